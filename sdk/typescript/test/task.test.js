import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { ExactNumber, Writ, currentCall, currentTask, guard } from "writ-guard";
import * as api from "writ-guard/api";
import { startServer } from "writ-guard/testing";
import { policy } from "./shop.js";

const server = await startServer(policy);
after(server.stop);
const { writ } = server;
const sam = { user: "sam" };
const getOrder = (order_id) => guard("get_order", () => currentCall().userId)({ order_id });
const refund = (order_id) => guard("refund", () => "refunded")({ order_id, amount: 5 });
const pay = guard("pay", (args) => ({ args, body: currentCall().body }));
const asked = async (order) => (await refund(order).catch((error) => error)).approval;

test("a tool outside a task does not run", () => assert.rejects(getOrder("1"), /outside a task/));

test("concurrent users never share a ticket", async () => {
  const users = Array.from({ length: 20 }, (_, n) => String(n));
  const serve = (user) =>
    writ.task("own_order", { user }, async () => {
      await assert.rejects(getOrder(String((Number(user) + 1) % 20)), { reason: "resource_denied" });
      return getOrder(user);
    });
  assert.deepEqual(await Promise.all(users.map(serve)), users);
});

test("no token can be printed or stored", () =>
  writ.task("shop", sam, async (task) => {
    const call = await task.verify({ tool: "pay", args: { order_id: "1", amount: 1 } });
    const shown = inspect([writ, task, call], { depth: null, showHidden: true }) + JSON.stringify([writ, task, call]);
    for (const secret of ["wct_", "writ1.", call.headers["Writ-Call-Token"]]) assert.ok(!shown.includes(secret));
    await call.run(() => {});
    await assert.rejects(call.run(assert.fail), /runs once/);
  }));

test("the agent's credentials cannot approve", () =>
  writ.task("shop", sam, async () => {
    const request = { approval_id: (await asked("1")).id, approver: { id: "sam" } };
    await assert.rejects(writ.send(api.approvalApprove, request), { code: "forbidden" });
  }));

test("waiting ends with the answer", () =>
  writ.task("shop", sam, async (task) => {
    const approval = await asked("1");
    assert.equal(approval.url, `${server.url}/console/approvals/${approval.id}`);
    assert.equal(await task.wait(10), false);
    await server.approve(approval, "sam");
    assert.equal(await task.wait(), true);
    assert.equal(await refund("1"), "refunded");
    assert.deepEqual(task.approvals, []);
  }));

for (const behindMs of [0, 60_000]) {
  test(`an expired ticket is renewed with the uses that it had left, on a clock ${behindMs} ms behind`, (t) =>
    writ.task("brief", sam, (task) =>
      task.delegate({}, async () => {
        await getOrder("1");
        const { tickets } = await writ.send(api.ticketList, { thread_id: task.id });
        await sleep(Date.parse(tickets[0].expires_at) - Date.now() + 10);
        const now = Date.now;
        t.mock.method(Date, "now", () => now() - behindMs);
        await getOrder("1");
        await assert.rejects(getOrder("1"), { reason: "exhausted" });
      }),
    ));
}

test("a sub-agent has a narrower ticket that ends with it", () =>
  writ.task("supervise", sam, async (task) => {
    const reader = await task.delegate({ agent: "reader", grants: [{ actions: ["orders.read"], resources: ["order:1"] }] }, async () => {
      await getOrder("1");
      await assert.rejects(getOrder("2"), { reason: "resource_denied" });
      return currentTask();
    });
    await assert.rejects(reader.run(() => getOrder("1")), { reason: "revoked" });
    await getOrder("2");
    await assert.rejects(task.delegate({ grants: [] }, assert.fail), { code: "invalid_request" });
  }));

test("a hand-off starts the next task, and is resumed there", async () => {
  const id = await writ.task("shop", sam, async (task) => {
    await task.handoff("refund_order", { order_id: "2" });
    await assert.rejects(getOrder("1"), { reason: "action_denied" });
    await server.approve(await asked("2"), "sam");
    return task.id;
  });
  await writ.resume(id, sam, async () => {
    await assert.rejects(refund("1"), { reason: "resource_denied" });
    assert.equal(await refund("2"), "refunded");
  });
});

test("a resumed task stays open for an approval that it has not come to", async () => {
  const id = await writ.task("shop", sam, async (task) => (await asked("1")) && task.id);
  await writ.resume(id, sam, () => {});
  assert.ok(!(await writ.send(api.threadGet, { thread_id: id })).ended);
});

test("a call aborted during its check is given back", () =>
  writ.task("once", sam, async (task) => {
    await assert.rejects(task.verify({ tool: "get_order", args: { order_id: "1" }, id: "c1", signal: AbortSignal.abort() }));
    assert.equal(await getOrder("1"), "sam");
  }));

test("exact numbers keep their digits, and what JSON cannot hold is refused", (t) =>
  writ.task("shop", sam, async () => {
    const sent = { order_id: "1", amount: new ExactNumber("49.90"), note: [2n ** 64n, new Date(0)] };
    const { args, body } = await pay(sent);
    assert.deepEqual(args, sent);
    assert.match(body, /"amount":49\.90,"note":\[18446744073709551616,/);
    t.mock.method(console, "warn", () => {});
    for (const note of [NaN, 2 ** 53, new Map(), () => {}, "\ud800"]) {
      await assert.rejects(pay({ order_id: "1", amount: 1, note }), /invalid_request/);
    }
  }));

test("a token file is read for each request", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "writ-"));
  t.after(() => rmSync(folder, { recursive: true }));
  t.mock.method(console, "warn", () => {});
  const file = join(folder, "token");
  writeFileSync(file, `\ufeff${server.env.WRIT_TOOL_TOKEN}\r\n`);
  await new Writ({ server: server.url, token: async () => server.env.WRIT_TOKEN, toolToken: `@${file}` }).task("shop", sam, async () => {
    await getOrder("1");
    writeFileSync(file, "writ1.two\nlines");
    await assert.rejects(getOrder("1"), ({ error }) => error.code === "unauthenticated" && !error.message.includes("writ1"));
  });
});

test("a task needs a user, or a token that writ accepts", async () => {
  await assert.rejects(writ.start("shop", { userToken: "a.b.c" }), { code: "unauthenticated" });
  await assert.rejects(writ.start("shop", {}), { code: "invalid_request" });
});

test("half a setting does not fall back to the local server", () => {
  for (const options of [{ server: server.url }, { token: "t" }, { server: "", token: "" }]) assert.throws(() => new Writ(options), /both/);
});

test("the fixture starts and stops a server of its own", async () => {
  delete process.env.WRIT_TEST_SERVER;
  delete process.env.WRIT_TEST_TOKEN;
  const own = await startServer(policy);
  assert.equal(await own.writ.task("shop", sam, () => getOrder("1")).finally(own.stop), "sam");
  await assert.rejects(own.admin.send(api.credentialList, {}), { code: "unavailable" });
});
