// What is particular to each framework. What they share is in ../../behaviours_test.go.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, beforeEach, test } from "node:test";
import { promisify } from "node:util";
import { Command, MemorySaver, interrupt } from "@langchain/langgraph";
import { Agent, RunState, handoff, run, tool as openAITool, webSearchTool } from "@openai/agents";
import { generateText, stepCountIs, streamText, tool as aiTool } from "ai";
import { createAgent, tool as langChainTool } from "langchain";
import { currentCall, currentTask } from "writ-guard";
import * as forAI from "writ-guard/ai";
import * as api from "writ-guard/api";
import * as forLangGraph from "writ-guard/langgraph";
import * as forOpenAI from "writ-guard/openai-agents";
import { startServer } from "writ-guard/testing";
import { z } from "zod";
import { aiModel, call, langChainModel, openAIModel } from "./models.js";
import { policy, ran, tools } from "./shop.js";

const server = await startServer(policy);
after(server.stop);
beforeEach(() => (ran.length = 0));
const { writ } = server;
const sam = { user: "sam" };
const [getOrder, search, pay, refund] = tools;
const payment = { order_id: "1", amount: 5 };
const refunded = 'ran refund {"amount":5,"order_id":"1"}';
const chainOf = async (approval) => (await writ.send(api.approvalGet, { approval_id: approval.id })).chain;

test("AI SDK: a stream that outlives its function keeps its task, and a streaming tool its values", async () => {
  async function* execute() {
    yield "looking";
    yield currentCall().userId;
  }
  const guarded = forAI.guard({ get_order: aiTool({ inputSchema: getOrder.schema, execute }) });
  const serve = async (user) => {
    const task = await writ.start("own_order", { user });
    const model = aiModel([[call("c1", "get_order", { order_id: user })]]);
    const result = task.run(() => streamText({ model, tools: guarded, prompt: "Go.", stopWhen: stepCountIs(3) }));
    const outputs = [];
    for await (const part of result.fullStream) if (part.type === "tool-result") outputs.push(part.output);
    await task.finish();
    return outputs;
  };
  assert.deepEqual(await Promise.all(["ann", "bo"].map(serve)), [["looking", "ann", "ann"], ["looking", "bo", "bo"]]);
});

test("AI SDK: a client's yes approves nothing, and a tool's own approval is left to the application", () =>
  writ.task("shop", sam, async () => {
    const guarded = forAI.guard({
      pay: aiTool({ inputSchema: pay.schema, execute: pay.run, needsApproval: true }),
      refund: aiTool({ inputSchema: refund.schema, execute: refund.run }),
    });
    for (const [name, want] of [["pay", /^ran pay/], ["refund", /approval_required/]]) {
      const settings = { model: aiModel([[call("c1", name, payment)]]), tools: guarded, stopWhen: stepCountIs(3) };
      const paused = await generateText({ ...settings, prompt: "Go." });
      assert.deepEqual((await forAI.answerApprovals(guarded, paused.response.messages))?.content ?? [], []);
      const yes = { type: "tool-approval-response", approvalId: paused.content.at(-1).approvalId, approved: true };
      assert.match((await generateText({ ...settings, messages: [...paused.response.messages, { role: "tool", content: [yes] }] })).text, want);
    }
    assert.equal(ran.length, 1);
  }));

test("a tool that runs elsewhere cannot be guarded", () => {
  assert.throws(() => forAI.guard({ ask: aiTool({ inputSchema: z.object({}) }) }), /cannot guard/);
  assert.throws(() => forOpenAI.guard([webSearchTool()]), /cannot guard/);
});

const config = { configurable: { thread_id: "chat" } };
const go = { messages: [{ role: "user", content: "Go." }] };
const graphOf = async (tools, turn, checkpointer) => createAgent({ model: await langChainModel([turn]), tools, checkpointer });

test("LangGraph: a default that the model left out is checked", () =>
  writ.task("shop", sam, async () => {
    assert.equal(await forLangGraph.guard([langChainTool(search.run, search)])[0].invoke({}), 'ran search {"limit":10}');
  }));

test("LangGraph: a sub-agent's approval pauses the whole graph", async () => {
  const cashier = await graphOf(forLangGraph.guard([langChainTool(refund.run, refund)]), [call("c2", "refund", payment)]);
  const ask = () => currentTask().delegate({ agent: "cashier" }, async () => (await cashier.invoke(go)).messages.at(-1).text);
  const clerk = await graphOf([langChainTool(ask, { name: "ask", schema: z.object({}) })], [call("c1", "ask")], new MemorySaver());
  const [id, paused] = await writ.task("supervise", sam, async (task) => [task.id, await clerk.invoke(go, config)]);
  const approval = paused.__interrupt__[0].value.writ_approval;
  assert.deepEqual(await chainOf(approval), ["clerk", "cashier"]);
  await server.approve(approval, "sam");
  assert.equal((await writ.resume(id, sam, () => clerk.invoke(null, config))).messages.at(-1).text, refunded);
  assert.equal(ran.length, 1);
});

test("LangGraph: a tool that interrupts by itself is checked again, and keeps its runtime", () =>
  writ.task("brief", sam, async (task) => {
    const asking = langChainTool((_, runtime) => `${interrupt("Which page?")} ${runtime.toolCallId}`, getOrder);
    const agent = await graphOf(forLangGraph.guard([asking]), [call("c1", "get_order", { order_id: "1" })], new MemorySaver());
    assert.equal((await agent.invoke(go, config)).__interrupt__[0].value, "Which page?");
    assert.equal((await agent.invoke(new Command({ resume: "the first" }), config)).messages.at(-1).text, "the first c1");
    assert.equal((await writ.send(api.ticketList, { thread_id: task.id })).tickets[0].uses_left, 0);
  }));

const agentOf = async (name, tools, turn, more) => new Agent({ name, tools, model: await openAIModel([turn]), ...more });
const guardedForOpenAI = ({ name, schema, run }, more) =>
  forOpenAI.guard([openAITool({ name, description: name, parameters: schema, execute: run, ...more })]);

test("OpenAI: a number that the SDK would round is refused", () =>
  writ.task("shop", sam, async () => {
    const precise = { id: "c1", tool: "pay", args: '{"order_id": "1", "amount": 0.1000000000000000000001}' };
    assert.match((await run(await agentOf("clerk", guardedForOpenAI(pay), [precise]), "Go.")).finalOutput, /more digits/);
    assert.deepEqual(ran, []);
  }));

test("OpenAI: a tool's own approval is left to the application", () =>
  writ.task("shop", sam, async () => {
    const agent = await agentOf("clerk", guardedForOpenAI(pay, { needsApproval: true }), [call("c1", "pay", payment)]);
    const { state } = await run(agent, "Go.");
    await forOpenAI.answerApprovals(state);
    const again = await run(agent, state);
    assert.deepEqual(ran, []);
    again.state.approve(again.interruptions[0]);
    assert.match((await run(agent, again.state)).finalOutput, /^ran pay/);
  }));

test("OpenAI: a sub-agent's approval pauses the whole run", async () => {
  const build = async () => {
    const cashier = await agentOf("cashier", guardedForOpenAI(refund), [call("c2", "refund", payment)]);
    const ask = forOpenAI.subagent(cashier.asTool({ toolName: "ask", toolDescription: "Refunds" }), { agent: "cashier" });
    return agentOf("clerk", [ask], [call("c1", "ask", { input: "Refund it." })]);
  };
  const [task, saved] = await writ.task("supervise", sam, async (task) => [task, (await run(await build(), "Go.")).state.toString()]);
  assert.deepEqual(await chainOf(task.approvals[0]), ["clerk", "cashier"]);
  const resume = async () => {
    const clerk = await build();
    const state = await RunState.fromString(clerk, saved);
    return (await forOpenAI.answerApprovals(state)) && (await run(clerk, state)).finalOutput;
  };
  assert.equal(await writ.resume(task.id, sam, resume), false);
  assert.equal((await writ.send(api.approvalList, { thread_id: task.id })).approvals.length, 1);
  await server.approve(task.approvals[0], "sam");
  assert.equal(await writ.resume(task.id, sam, resume), refunded);
  assert.equal(ran.length, 1);
});

test("OpenAI: a hand-off starts the next task", () =>
  writ.task("own_order", sam, async (task) => {
    const cashier = await agentOf("cashier", guardedForOpenAI(refund), [call("c2", "refund", payment)]);
    const onHandoff = () => currentTask().handoff("refund_order", { order_id: "1" });
    const handoffs = [handoff(cashier, { inputType: z.object({}), onHandoff })];
    await run(await agentOf("reader", [], [call("c1", "transfer_to_cashier")], { handoffs }), "Go.");
    assert.deepEqual(await chainOf(task.approvals[0]), ["reader", "cashier"]);
  }));

test("a policy is drafted from the tools of every framework", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "writ-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const draft = (target) => promisify(execFile)("node", ["bin/writ-draft.js", target, "--policy", folder]);
  await assert.rejects(draft("test/program.js:mine"), /no list or object named mine/);
  await draft("test/program.js");
  const drafted = await startServer(folder);
  t.after(drafted.stop);
  await drafted.writ.task("assist", sam, async (task) => {
    assert.equal((await task.verify({ tool: "get_order", args: { order_id: "1" } })).userId, "sam");
    assert.equal((await task.verify({ tool: "search", args: { limit: 5 } })).userId, "sam");
    for (const tool of ["pay", "refund"]) assert.equal((await task.verify({ tool, args: payment })).name, "ApprovalRequired");
    assert.match((await task.verify({ tool: "refund", args: { ...payment, amount: "all" } })).message, /invalid_params.*amount/);
  });
});
