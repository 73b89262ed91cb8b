// Takes each of the guide's examples through an approval.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as graph from "./graph.mjs";
import * as runner from "./runner.mjs";
import * as vercel from "./vercel.mjs";

const refunded = "Refunded 49.9.";
const messages = [{ role: "user", content: "Refund my order." }];

async function approved(asking) {
  const paused = await asking;
  const { approvals } = JSON.parse(execFileSync("writ", ["approval", "list", "--json"]));
  execFileSync("writ", ["approval", "approve", approvals[0].approval_id, "--approver", "sam"]);
  return paused;
}

let [id, paused] = await approved(vercel.ask("sam", messages));
assert.equal((await vercel.resume("sam", id, [...messages, ...paused.response.messages])).text, refunded);

[id, paused] = await approved(runner.ask("sam", "Refund my order."));
assert.equal((await runner.resume("sam", id, paused.state.toString())).finalOutput, refunded);

const config = { configurable: { thread_id: "chat" } };
[id] = await approved(graph.ask("sam", messages, config));
assert.equal((await graph.resume("sam", id, config)).messages.at(-1).text, refunded);
