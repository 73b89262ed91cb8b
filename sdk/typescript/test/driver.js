// Runs an agent for each order of ../../behaviours_test.go, and reports what happened.
// Each agent takes the script and its saved state, if it resumes, and gives { told, paused, state }.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { deserialize, serialize } from "node:v8";
import { tool as langChainTool } from "@langchain/core/tools";
import { Command, MemorySaver, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { Agent, RunState, run, tool as openAITool } from "@openai/agents";
import * as ai6 from "ai";
import * as ai7 from "ai7";
import { createAgent } from "langchain";
import { ApprovalRequired, NotReached, NotRun, Writ, WritError, currentCall, currentTask } from "writ-guard";
import * as forAI from "writ-guard/ai";
import * as forLangGraph from "writ-guard/langgraph";
import * as forOpenAI from "writ-guard/openai-agents";
import { aiModel, langChainModel, openAIModel } from "./models.js";
import { labels, ran, tools } from "./shop.js";

async function plain(turns, told = {}) {
  const make = async ({ id, tool, args }) => {
    const call = await currentTask().verify({ id, tool, args: JSON.parse(args), labels });
    if (call instanceof ApprovalRequired) return;
    told[id] = call instanceof NotRun ? call.message : await call.run(tools.find(({ name }) => name === tool).run).catch(String);
  };
  for (const turn of turns) if (currentTask().approvals.length === 0) await Promise.all(turn.filter(({ id }) => !told[id]).map(make));
  return { told, paused: currentTask().approvals.length > 0, state: told };
}

const vercel = (sdk) => async (turns, saved) => {
  const made = tools.map(({ name, schema, run }) => [name, sdk.tool({ inputSchema: schema, execute: run })]);
  const guarded = forAI.guard(Object.fromEntries(made), { labels });
  const messages = saved ? JSON.parse(saved) : [{ role: "user", content: "Go." }];
  if (saved) {
    const answers = await forAI.answerApprovals(guarded, messages);
    if (!answers) return { told: {}, paused: true, state: saved };
    messages.push(answers);
  }
  const model = aiModel(turns);
  const result = await sdk.generateText({ model, tools: guarded, messages, stopWhen: sdk.stepCountIs(10) });
  const paused = result.content.some((part) => part.type === "tool-approval-request");
  return { told: model.told, paused, state: JSON.stringify([...messages, ...(result.responseMessages ?? result.response.messages)]) };
};

function toolNodeGraph({ model, tools, checkpointer }) {
  return new StateGraph(MessagesAnnotation)
    .addNode("model", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
    .addNode("tools", new ToolNode(tools))
    .addEdge(START, "model")
    .addEdge("tools", "model")
    .addConditionalEdges("model", toolsCondition)
    .compile({ checkpointer });
}

const langGraph = (build, resumeWith) => async (turns, saved) => {
  const checkpointer = Object.assign(new MemorySaver(), saved);
  const model = await langChainModel(turns);
  const made = tools.map(({ name, schema, run }) => langChainTool(run, { name, schema }));
  const graph = build({ model, tools: forLangGraph.guard(made, { labels }), checkpointer });
  const input = saved ? resumeWith() : { messages: [{ role: "user", content: "Go." }] };
  const result = await graph.invoke(input, { configurable: { thread_id: "chat" } });
  return { told: model.told, paused: "__interrupt__" in result, state: { storage: checkpointer.storage, writes: checkpointer.writes } };
};

async function openAI(turns, saved) {
  // This framework hides a tool's errors, so the tool names its own outcome.
  const withOutcome = (tool) => async (args) => {
    try {
      return await tool(args);
    } catch (error) {
      if (error instanceof NotReached) currentCall().outcome = "not_reached";
      throw error;
    }
  };
  const made = tools.map(({ name, schema, run }) => openAITool({ name, description: name, parameters: schema, execute: withOutcome(run) }));
  const model = await openAIModel(turns);
  const agent = new Agent({ name: "clerk", model, tools: forOpenAI.guard(made, { labels }) });
  const input = saved ? await RunState.fromString(agent, saved) : "Go.";
  if (saved) await forOpenAI.answerApprovals(input);
  const result = await run(agent, input);
  return { told: model.told, paused: result.interruptions.length > 0, state: result.state.toString() };
}

const agents = {
  plain,
  ai6: vercel(ai6),
  ai7: vercel(ai7),
  // Either input resumes a graph.
  "tool-node": langGraph(toolNodeGraph, () => new Command({ resume: true })),
  "create-agent": langGraph(createAgent, () => null),
  "openai-agents": openAI,
};

function obey({ client, server, token, tool_token, task, user, turns, resume, checkpoint }) {
  const work = async ({ id }) => {
    const { told, paused, state } = await agents[client](turns, resume ? deserialize(readFileSync(checkpoint)) : undefined);
    const waiting = currentTask().approvals.map((approval) => approval.id);
    assert.equal(paused, waiting.length > 0, "the framework pauses just when an approval waits");
    writeFileSync(checkpoint, serialize(state));
    return { task: id, waiting, told };
  };
  const writ = new Writ({ server, token, toolToken: tool_token });
  return resume ? writ.resume(resume, { user }, work) : writ.task(task, { user }, work);
}

globalThis.AI_SDK_LOG_WARNINGS = false;
console.warn = () => {};
for await (const line of createInterface({ input: process.stdin })) {
  ran.length = 0;
  const report = await obey(JSON.parse(line)).catch((error) => ({ error: error instanceof WritError ? error.code : error.stack }));
  console.log(JSON.stringify({ ...report, ran }));
}
