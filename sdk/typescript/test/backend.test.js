import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, test } from "node:test";
import { ExactNumber } from "writ-guard";
import * as api from "writ-guard/api";
import { Backend } from "writ-guard/backend";
import { startServer } from "writ-guard/testing";
import { policy } from "./shop.js";

const server = await startServer(policy);
after(server.stop);
const options = { server: server.url, scope: server.scope, audience: "payments" };
const backend = new Backend(options);
const note = { z: [1e-7, true, null], "\uffff": '\x7f\u2028"\\\n\x01:', "😀": "é", 10: 1, 9: 2 };
const args = { order_id: "1", amount: new ExactNumber("49.90"), note };
const allowed = () => server.writ.task("shop", { user: "sam" }, (task) => task.verify({ tool: "pay", args }));

function check(call, changes = {}) {
  const given = { backend, token: call.headers["Writ-Call-Token"], user: "sam", tool: "pay", body: call.body, ...changes };
  return given.backend.check(given.token, given.user, given.tool, given.body).then(
    ({ params }) => String(params.amount),
    (error) => error.code,
  );
}

test("a refusal leaves the token for the one right call", async () => {
  const call = await allowed();
  const token = call.headers["Writ-Call-Token"];
  for (const [code, changes] of [
    ["forbidden", { user: "eve" }],
    ["forbidden", { tool: "refund" }],
    ["forbidden", { body: call.body.replace("49.90", "49.9") }],
    ["forbidden", { backend: new Backend({ ...options, audience: "mail" }) }],
    ["invalid_request", { body: `{"amount":1,${call.body.slice(1)}` }],
    ["invalid_request", { body: Buffer.from([0xff]) }],
    ["unavailable", { backend: new Backend({ ...options, spend: () => Promise.reject(new Error("down")) }) }],
    ...["", "a.b.c", token.replace(/[^.]*$/, ""), token.slice(0, -8) + "AAAAAAAA"].map((bad) => ["unauthenticated", { token: bad }]),
  ]) {
    assert.equal(await check(call, changes), code);
  }
  assert.deepEqual((await Promise.all([check(call), check(call)])).sort(), ["49.90", "already_decided"]);
});

test("an old token, and one from before the start, are refused", async (t) => {
  const call = await allowed();
  let now = Date.now() + 2000;
  t.mock.method(Date, "now", () => now);
  assert.equal(await check(call, { backend: new Backend(options) }), "expired");
  now += 30_000;
  assert.equal(await check(call), "expired");
});

test("a rotated key is fetched", async () => {
  assert.equal(await check(await allowed()), "49.90");
  await server.admin.send(api.keyRotate, {});
  assert.equal(await check(await allowed()), "49.90");
});

async function admitsOnce(send, url) {
  const call = await allowed();
  const post = ({ query = "", user = "sam", body = call.body }) =>
    send(new Request(url + query, { method: "POST", body, headers: { ...call.headers, user } }));
  const refused = [{ query: "?amount=1" }, { user: "" }, { user: "eve" }, { body: " ".repeat((4 << 20) + 1) }];
  assert.deepEqual(await Promise.all(refused.map(async (change) => (await post(change)).status)), [400, 401, 403, 413]);
  assert.equal(await (await post({})).text(), "sam 49.90");
  assert.equal((await (await post({})).json()).error.code, "already_decided");
}

test("a handler of the Fetch API admits a call once", () => {
  const login = (request) => request.headers.get("user");
  return admitsOnce(backend.protect("pay", login, (call) => new Response(`${call.sub} ${call.params.amount}`)), "http://back-end/");
});

test("the middleware admits a call once", async (t) => {
  const middleware = backend.middleware("pay", (request) => request.headers.user);
  const http = createServer((request, response) =>
    middleware(request, response, () => response.end(`${request.writCall.sub} ${request.body.amount}`)),
  );
  await once(http.listen(0, "127.0.0.1"), "listening");
  t.after(() => http.close().closeAllConnections());
  await admitsOnce(fetch, `http://127.0.0.1:${http.address().port}/`);
});
