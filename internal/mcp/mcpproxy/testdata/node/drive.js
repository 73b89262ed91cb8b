// Drives a proxy with the official TypeScript client, and prints what each step gave.
// PLAN is {revision, command | url and headers, steps: [{tool, arguments, cancel?}]}.
const plan = JSON.parse(process.env.PLAN);

// Version 2 of the client has the stateless revision. Version 1 is what most clients are built on.
const stateless = plan.revision >= "2026-07-28";
const { Client, StdioClientTransport, StreamableHTTPClientTransport } = stateless
  ? { ...(await import("@modelcontextprotocol/client")), ...(await import("@modelcontextprotocol/client/stdio")) }
  : {
      ...(await import("@modelcontextprotocol/sdk/client/index.js")),
      ...(await import("@modelcontextprotocol/sdk/client/stdio.js")),
      ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
    };

const transport = plan.url
  ? new StreamableHTTPClientTransport(new URL(plan.url), { requestInit: { headers: plan.headers } })
  : new StdioClientTransport({ command: plan.command[0], args: plan.command.slice(1), env: { WRIT_NOTIFY: "false" } });

let revision;
if (!stateless) {
  // Version 1 always asks for its latest revision.
  const send = transport.send.bind(transport);
  transport.send = (message, options) => {
    if (message.method === "initialize") message.params.protocolVersion = plan.revision;
    return send(message, options);
  };
  const set = transport.setProtocolVersion?.bind(transport);
  transport.setProtocolVersion = (agreed) => set?.((revision = agreed)) ?? (revision = agreed);
}
const client = new Client({ name: "drive", version: "1" }, stateless ? { versionNegotiation: { mode: { pin: plan.revision } } } : {});
await client.connect(transport);

console.log(revision ?? client.getNegotiatedProtocolVersion());
console.log((await client.listTools()).tools.map((tool) => tool.name).join(" "));
for (const step of plan.steps) {
  const abort = new AbortController();
  const params = { name: step.tool, arguments: step.arguments };
  const options = { signal: abort.signal, onprogress: () => step.cancel && abort.abort() };
  try {
    const result = await (stateless ? client.callTool(params, options) : client.callTool(params, undefined, options));
    console.log(JSON.stringify((result.isError ? "!" : "") + result.content.map((part) => part.text ?? "").join("")));
  } catch (error) {
    if (!abort.signal.aborted) throw error;
    console.log(JSON.stringify("cancelled after progress"));
  }
}
await client.close();
