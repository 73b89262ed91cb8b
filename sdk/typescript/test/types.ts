// Compiled and never run: each framework must take guarded tools as it takes its own.
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { Agent, RunState, tool as openAITool } from "@openai/agents";
import { generateText, tool as aiTool, type ModelMessage } from "ai";
import { createAgent, tool as langChainTool } from "langchain";
import { z } from "zod";
import * as forAI from "../src/ai.js";
import * as api from "../src/api.js";
import { Writ, guard } from "../src/index.js";
import * as forLangGraph from "../src/langgraph.js";
import * as forOpenAI from "../src/openai-agents.js";

const schema = z.object({ order_id: z.string() });
const execute = ({ order_id }: { order_id: string }) => order_id.length;

export async function vercel(messages: ModelMessage[]): Promise<number | undefined> {
  const tools = forAI.guard({ get_order: aiTool({ inputSchema: schema, execute }) });
  const answers = await forAI.answerApprovals(tools, messages);
  const result = await generateText({ model: "any", tools, messages: answers ? [...messages, answers] : messages });
  return result.staticToolResults[0]?.output;
}

export function langGraph() {
  const tools = forLangGraph.guard([langChainTool(execute, { name: "get_order", schema })]);
  return [new ToolNode(tools), createAgent({ model: "any", tools })];
}

export async function openAI(saved: string): Promise<boolean> {
  const tools = forOpenAI.guard([
    openAITool({ name: "get_order", description: "", parameters: schema, execute }),
    openAITool({ name: "search", description: "", parameters: z.object({ limit: z.int() }), execute: String }),
  ]);
  const helper = forOpenAI.subagent(new Agent({ name: "reader", tools }).asTool({}), { agent: "reader" });
  return forOpenAI.answerApprovals(await RunState.fromString(new Agent({ name: "clerk", tools: [...tools, helper] }), saved));
}

export function plain(writ: Writ): Promise<number> {
  const getOrder = guard("get_order", execute);
  return writ.task("shop", { user: { id: "sam", tier: "gold" }, budgets: { usd: 50 } }, async (task) => {
    // @ts-expect-error The operation has no such field.
    await writ.send(api.threadGet, { thread: task.id });
    return getOrder({ order_id: "1" });
  });
}
