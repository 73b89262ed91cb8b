# What the application that issues tickets knows. See docs/traces.md.
agent: assistant
reads: [workspace.read, web.read]
# Channels and inboxes are inside the workspace. Members, mail addresses and sites lead out of it or into it.
own: [channel, inbox]
