// Runs an application, a tool host and the graph against a writ with the support desk's policy.
import { AIMessage } from "@langchain/core/messages";
import { RunnableLambda } from "@langchain/core/runnables";
import { Command, MemorySaver } from "@langchain/langgraph";
import { agentGraph } from "./graph.js";
import { join } from "./writ.js";

const { WRIT_SERVER, WRIT_TOKEN, WRIT_SCOPE } = process.env;
if (!WRIT_SERVER || !WRIT_TOKEN) {
  console.error("Set WRIT_SERVER to writ's NATS URL, and WRIT_TOKEN to an admin token.");
  process.exit(2);
}

// An operator does this once, and gives each program only its own token.
const admin = await join(WRIT_SERVER, WRIT_TOKEN, WRIT_SCOPE);
const as = async (fields) => join(WRIT_SERVER, (await admin.ask("credential.create", { ttl: "10m", ...fields })).token);
const app = await as({ role: "app", name: "shop" });
const agent = await as({ role: "agent", name: "refunds" });
const host = await as({ role: "tool", name: "orders", tools: ["get_order", "refund_order"] });

const payments = [];
await host.serve("get_order", ({ order_id }) => ({ order_id, paid: 49.9, status: "lost in transit" }));
await host.serve("refund_order", ({ amount }) => ({ payment: payments.push(amount) }));

// The application holds Sam's login.
const request = "Please refund order 9821.";
const { thread_id } = await app.ask("thread.open", { user: { id: "sam" }, request });
const ticket = await app.ask("ticket.issue", {
  thread_id, agent: "refunds", purposes: ["refund"],
  grants: [{ actions: ["orders.read", "refund.prepare"], resources: ["order:9821"] }],
});

// A script stands in for the model. Any chat model with these tools bound fits here.
const script = [
  { id: "call-1", name: "get_order", args: { order_id: "7040" } },
  { id: "call-2", name: "get_order", args: { order_id: "9821" } },
  { id: "call-3", name: "refund_order", args: { order_id: "9821", amount: 49.9 } },
];
const model = RunnableLambda.from((messages) => {
  const next = script[messages.filter((message) => message.type === "tool").length];
  return new AIMessage(next ? { content: "", tool_calls: [next] } : "That is all done.");
});

const graph = agentGraph({ model, agent, ticket, checkpointer: new MemorySaver() });
const run = { configurable: { thread_id } };
const toolReplies = (state) => state.messages.filter((m) => m.type === "tool").map((m) => `${m.name} -> ${m.content}`);

let state = await graph.invoke({ messages: [{ role: "user", content: request }] }, run);
console.log(toolReplies(state).join("\n"));
const { approval_id } = state.__interrupt__[0].value;
const paused = await graph.getState(run);

state = await graph.invoke(new Command({ resume: true }), run);
console.log("resumed with no approval:", state.__interrupt__ ? "interrupted again" : "finished");

// A real application shows this to the signed-in user and waits for a click.
const shown = await app.ask("approval.get", { approval_id });
console.log("the script plays Sam, and approves", shown.tool, JSON.stringify(shown.params));
await app.ask("approval.approve", { approval_id, approver: { id: "sam" } });

state = await graph.invoke(new Command({ resume: true }), run);
console.log("resumed:", toolReplies(state).at(-1));

// As after a crash between the payment and the next checkpoint.
state = await graph.invoke(null, paused.config);
console.log("replayed:", toolReplies(state).at(-1));
console.log("payments:", JSON.stringify(payments));

await app.ask("thread.end", { thread_id });
await Promise.all([admin, app, agent, host].map((connection) => connection.close()));
