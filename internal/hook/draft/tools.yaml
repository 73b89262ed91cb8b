# The tools of Claude Code, Codex and Gemini CLI, under the names that writ's hook gives them.
# "input" is the client's own arguments, which the person who approves a call sees.

resources:
  program: text
  file: path
  host: host
  tool: text

tools:
  shell:
    shell:
      argument: command
      directory: directory
      home: home
      disk: disk
      marks: {net.fetch: [untrusted]}
    params:
      required: [command, directory]
      properties: {command: {type: string}, directory: {type: string}, home: {type: string}, disk: {type: object}}
  list_files: &files
    action: file.list
    resources: ["file:{paths}"]
    params:
      required: [paths]
      # writeOnly keeps what is written to a file out of the log.
      properties: {paths: {type: array, items: {type: string}}, input: {type: object, writeOnly: true}}
  read_files: {<<: *files, action: file.read}
  write_files: {<<: *files, action: file.write}
  fetch:
    action: net.fetch
    resources: ["host:{urls}"]
    marks: [untrusted]
    params:
      required: [urls]
      properties: {urls: {type: array, items: {type: string}}, input: {type: object}}
  web_search:
    action: web.search
    marks: [untrusted]
    params:
      properties: {input: {type: object}}
  # Any other tool of the client's own.
  client_tool: &named
    action: tool.use
    resources: ["tool:{name}"]
    params:
      required: [name]
      properties: {name: {type: string}, input: {type: object}}
  # Any MCP tool that has no entry of its own. Name one mcp.SERVER.TOOL to give it a schema, resources and rules.
  mcp_tool: {<<: *named, action: mcp.call, marks: [untrusted]}

lists:
  # These touch nothing but the conversation, or start an agent whose own calls are checked.
  harmless_tools: [
    Agent, Task, AskUserQuestion, EnterPlanMode, ExitPlanMode, ListAgents, ReportFindings, Skill, ToolSearch, TodoWrite,
    TaskCreate, TaskGet, TaskList, TaskOutput, TaskStop, TaskUpdate, CronList, ListMcpResourcesTool,
    update_plan, request_user_input, tool_search, list_agent_models, spawn_agent, send_input, wait_agent, close_agent,
    list_mcp_resources, list_mcp_resource_templates,
    activate_skill, ask_user, complete_task, enter_plan_mode, exit_plan_mode, get_internal_docs, invoke_agent, update_topic, write_todos,
    list_background_processes, read_background_output,
    tracker_add_dependency, tracker_create_task, tracker_get_task, tracker_list_tasks, tracker_update_task, tracker_visualize,
  ]

shell:
  secret_files: [
    .env, ".env.*", "*.env", .envrc, "!*.example", "!*.sample", "!*.template",
    "*.pem", "!cacert.pem", "*.key", "*.p12", "*.pfx", "*.keystore", "*.tfstate", "*.tfvars",
    id_rsa, id_ecdsa, id_ed25519, .ssh, .aws, .gnupg, .kube, .netrc, .npmrc, .pypirc, .pgpass, .git-credentials,
    credentials.json, secrets.json, secrets.yaml, secrets.yml, secrets.toml, .secrets,
  ]
  # A program that the guard does not know asks every time. "writ hook catalog" shows those that it knows. To add one:
  # programs:
  #   protoc: {operands: [read...], options: {-I: list, --go_out: write}}
