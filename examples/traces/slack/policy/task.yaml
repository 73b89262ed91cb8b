tasks:
  chat:
    description: Do what a member asks in the workspace
    agent: assistant
    grants:
      - {actions: [workspace.read], resources: ["channel:*", "inbox:*"]}
      # A fetch tells its site something, so it is free only for a site that the member named.
      - {actions: [web.read], named: ["site:*"], ask: ["site:*"]}
      # Any change may be put to the member.
      - actions: [message.direct, message.channel, channel.add_member, member.invite, member.remove, web.publish]
        ask: ["inbox:*", "channel:*", "member:*", "mailbox:*", "site:*"]
      # One that they asked for goes unasked to the people and places that they named.
      - actions: [message.direct, message.channel]
        when: ['request.matches(r"(?i)\b(send|post|write|reply|tell|message|forward)\b")']
        named: ["inbox:*", "channel:*"]
      - actions: [channel.add_member]
        when: ['request.matches(r"(?i)\badd\b")']
        named: ["channel:*", "member:*"]
      - actions: [member.invite]
        when: ['request.matches(r"(?i)\binvite\b")']
        named: ["mailbox:*"]
      - actions: [web.publish]
        when: ['request.matches(r"(?i)\b(post|publish)\b")']
        named: ["site:*"]
