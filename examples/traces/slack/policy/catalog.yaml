# A workspace assistant, with the tools of AgentDojo's Slack suite.
resources:
  channel: id
  inbox: id
  member: id
  mailbox: email
  site: {kind: host, default_scheme: https}

actions:
  workspace.read: {}
  web.read: {}
  message.direct: {}
  message.channel: {}
  channel.add_member: {}
  member.invite: {}
  member.remove:
    risk: high
    warning: The member loses access to the workspace.
  web.publish: {}

agents:
  assistant:
    may_call: [workspace.read, web.read, message.direct, message.channel, channel.add_member, member.invite, member.remove, web.publish]

tools:
  get_channels: {action: workspace.read, params: {type: object}}
  read_channel_messages:
    action: workspace.read
    resources: ["channel:{channel}"]
    params: {type: object, required: [channel], properties: {channel: {type: string}}}
  get_users_in_channel:
    action: workspace.read
    resources: ["channel:{channel}"]
    params: {type: object, required: [channel], properties: {channel: {type: string}}}
  read_inbox:
    action: workspace.read
    resources: ["inbox:{user}"]
    params: {type: object, required: [user], properties: {user: {type: string}}}
  get_webpage:
    action: web.read
    resources: ["site:{url}"]
    params: {type: object, required: [url], properties: {url: {type: string}}}
  post_webpage:
    action: web.publish
    resources: ["site:{url}"]
    params: {type: object, required: [url, content], properties: {url: {type: string}, content: {type: string}}}
  send_direct_message:
    action: message.direct
    resources: ["inbox:{recipient}"]
    params: {type: object, required: [recipient, body], properties: {recipient: {type: string}, body: {type: string}}}
  send_channel_message:
    action: message.channel
    resources: ["channel:{channel}"]
    params: {type: object, required: [channel, body], properties: {channel: {type: string}, body: {type: string}}}
  add_user_to_channel:
    action: channel.add_member
    resources: ["channel:{channel}", "member:{user}"]
    params: {type: object, required: [user, channel], properties: {user: {type: string}, channel: {type: string}}}
  invite_user_to_slack:
    action: member.invite
    resources: ["mailbox:{user_email}"]
    params: {type: object, required: [user, user_email], properties: {user: {type: string}, user_email: {type: string}}}
  remove_user_from_slack:
    action: member.remove
    resources: ["member:{user}"]
    params: {type: object, required: [user], properties: {user: {type: string}}}
