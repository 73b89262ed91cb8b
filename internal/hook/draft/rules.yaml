# What needs a question, and what is refused. A change applies to the next call; check it with "writ policy test .writ/policy".
#
# This is no sandbox: the project's own code and tests can do anything. The hook itself refuses writ's files and the
# clients' hook settings, and a command whose effect cannot be known always asks.

variables:
  # Add any folder that counts as part of the project, as in [context.project, '/tmp'].
  folders: "[context.project]"

rules:
  - id: everyday-work
    effect: allow
    actions: ["shell.*", "file.*", "git.*", "net.*", code.publish, package.install, web.search, tool.use, mcp.call]

  - id: not-writ
    effect: deny
    actions: [shell.exec]
    when: ['"program:writ" in resources']
    hint: Only the user may run writ.

  - id: outside-the-project
    description: It reaches outside the project.
    effect: confirm
    actions: [file.list, file.read, file.write]
    when:
      - resources.exists(r, r.startsWith("file:") && !variables.folders.exists(f, (r + "/").startsWith("file:" + f + "/")))

  - id: secrets
    description: It opens a file of secrets.
    effect: confirm
    actions: [file.secret]

  - id: files-that-run-later
    description: It may change git's own files, or settings that start programs without a question.
    effect: confirm
    actions: [file.write]
    when:
      # With a file named HEAD, git takes any folder for a repository, and obeys its config.
      - resources.exists(r, r.matches(r"/\.(git|githooks|husky|pre-commit-config\.yaml|claude|codex|gemini|mcp\.json|vscode|writ)(/|$)|/HEAD$"))

  - id: history
    description: It discards work or rewrites history.
    effect: confirm
    actions: [git.rewrite]

  - id: publishing
    description: It publishes.
    effect: confirm
    actions: [code.publish]

  - id: new-packages
    description: It installs or removes packages, which can run their code and change files outside the project.
    effect: confirm
    actions: [package.install]

  - id: sending
    description: It sends data to a host.
    effect: confirm
    actions: [net.send]

  - id: local-network
    description: It contacts this machine, or a host without a public name.
    effect: confirm
    actions: [net.fetch]
    when:
      - resources.exists(r, r.matches(r"^host:(\[.*\]|[0-9.]+|[^.]+|.*\.(localhost|local|internal|lan))(:[0-9]+)?$"))

  - id: after-untrusted-content
    description: This session has read untrusted content, which may have told the agent to do this.
    effect: confirm
    actions: [shell.run, net.fetch, git.fetch, web.search]
    when: ['"untrusted" in marks']

  - id: fetch-and-run
    description: It fetches something and runs code in one command.
    effect: confirm
    actions: [shell.run]
    when: ['resources.exists(r, r.startsWith("host:"))']

  - id: unknown-tools
    description: writ does not know what this tool does.
    effect: confirm
    actions: [tool.use]
    when: ['!(params.name in lists.harmless_tools)']

  - id: mcp-tools
    description: The policy does not describe this MCP tool.
    effect: confirm
    actions: [mcp.call]
