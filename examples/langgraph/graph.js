// An agent loop whose tool calls go through writ, and which pauses for a person's approval.
import { ToolMessage } from "@langchain/core/messages";
import { END, MessagesAnnotation, START, StateGraph, interrupt } from "@langchain/langgraph";

/** The ticket stays in this closure. State and config reach checkpoints, traces and prompts. */
export function agentGraph({ model, agent, ticket, checkpointer }) {
  async function tools({ messages }) {
    const replies = [];
    for (const { id, name, args } of messages.at(-1).tool_calls) {
      // LangGraph runs a node again from its start after an interrupt or a crash. The tool call's id is in the
      // checkpoint, so as the idempotency key it makes writ refuse a second run of the same call.
      const send = () => agent.call(ticket, name, { params: args, idempotency_key: id });
      let reply = await send();
      while (reply.decision === "confirm") {
        // Resuming approves nothing: until a person has, writ answers confirm again.
        interrupt({ approval_id: reply.approval_id });
        reply = await send();
      }
      replies.push(new ToolMessage({ tool_call_id: id, name, content: JSON.stringify(reply) }));
    }
    return { messages: replies };
  }

  return new StateGraph(MessagesAnnotation)
    .addNode("model", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
    .addNode("tools", tools)
    .addEdge(START, "model")
    .addConditionalEdges("model", ({ messages }) => (messages.at(-1).tool_calls?.length ? "tools" : END))
    .addEdge("tools", "model")
    .compile({ checkpointer });
}
