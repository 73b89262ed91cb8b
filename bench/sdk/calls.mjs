// Prints the median nanoseconds of a guarded call, and of its two steps as bare requests. Usage: calls.mjs NOTE_BYTES CALLS
import { randomUUID } from "node:crypto";
import { Writ, guard } from "../../sdk/typescript/dist/index.js";

const [size, calls] = process.argv.slice(2).map(Number);
const args = { order_id: "1", amount: 1, note: "Lorem ipsum, dolor sit amet. ".repeat(size / 29) };
const ticket = JSON.parse(process.env.TICKET);
const { WRIT_SERVER: server, WRIT_TOOL_TOKEN: token } = process.env;

async function post(operation, body) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const answer = await fetch(`${server}/v1/${operation}`, { method: "POST", headers, body: JSON.stringify(body) });
  if (!answer.ok) throw new Error(await answer.text());
  return answer.json();
}

async function bare() {
  const { decision_id } = await post("verify", { ...ticket, tool: "tool_0", params: args, attempt_id: randomUUID() });
  await post("settle", { decision_id, outcome: "succeeded" });
}

const times = new Map([guard("tool_0", () => {}), bare].map((call) => [call, []]));
await new Writ().task("work", { user: { id: "u0", department: "d0" } }, async () => {
  for (let n = 0; n < calls; n++) {
    for (const [call, taken] of times) {
      const start = process.hrtime.bigint();
      await call(args);
      taken.push(Number(process.hrtime.bigint() - start));
    }
  }
});
console.log([...times.values()].map((taken) => taken.sort((a, b) => a - b)[calls >> 1]).join(" "));
