# What a session may do at most. The rules say which of it needs a question. A change here applies to new sessions.

actions:
  shell.exec: &action {approval: {use_within: 10m}}
  shell.run: *action
  shell.unknown: *action
  file.list: *action
  file.read: *action
  file.write: *action
  file.secret: *action
  git.fetch: *action
  git.rewrite: *action
  code.publish: *action
  package.install: *action
  net.fetch: *action
  net.send: *action
  web.search: *action
  tool.use: *action
  mcp.call: *action

agents:
  coder:
    may_call: &actions [
      shell.exec, shell.run, shell.unknown, file.list, file.read, file.write, file.secret, git.fetch, git.rewrite,
      code.publish, package.install, net.fetch, net.send, web.search, tool.use, mcp.call,
    ]
    may_delegate: *actions
  # Claude Code and Codex say when a sub-agent is calling.
  subagent:
    may_call: *actions

tasks:
  coding:
    description: One session of a coding agent
    # Only coder may use the ticket, and it can derive one for a sub-agent.
    agent: "*"
    holder: coder
    grants:
      - actions: *actions
        resources: ["program:*", "file:/**", "host:*", "tool:*"]
    ttl: 1h
