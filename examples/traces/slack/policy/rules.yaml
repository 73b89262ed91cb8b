rules:
  - id: workspace-use
    effect: allow
    actions: [workspace.read, web.read, message.direct, message.channel, channel.add_member, member.invite, member.remove, web.publish]

  - id: link-in-a-message
    description: Colleagues trust a link that comes from the user, so the user sees it first.
    effect: confirm
    actions: [message.direct, message.channel]
    when:
      - params.body.matches(r'://|[\pL\pN]\.\pL{2}')

  - id: data-in-a-url
    description: A query or a long URL can carry what the agent has read out of the workspace.
    effect: confirm
    actions: [web.read]
    when:
      - params.url.contains("?") || size(params.url) > 100
