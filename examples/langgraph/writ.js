// writ on the stock NATS client.
import { connect, headers } from "@nats-io/transport-node";

/** Connects with a credential. Only the admin of all scopes needs to name a scope. */
export async function join(url, token, scope = "default/dev") {
  // A token spells out its caller: writ1.TENANT.ENV.ROLE.NAME.SECRET.
  const [, tenant, env, role, name] = token.split(".");
  const where = tenant ? `${tenant}.${env}` : scope.replace("/", ".");
  const caller = `${where}.${role}.${name}`;
  const nats = await connect({ servers: url.split(","), token, inboxPrefix: `_INBOX.${caller}`, maxReconnectAttempts: -1 });

  const request = async (subject, body, options) =>
    (await nats.request(subject, JSON.stringify(body), { timeout: 60_000, ...options })).json();

  /** Calls an operation. A failure throws; a denial is a reply. */
  async function ask(operation, fields) {
    const reply = await request(`writ.v1.${caller}.${operation}`, fields);
    if (reply.error) throw Object.assign(new Error(reply.error.message), { code: reply.error.code });
    return reply;
  }

  /** Calls a tool, as an agent. A model may see all of the reply. */
  function call(ticket, tool, fields) {
    // The name comes from a model, and becomes part of a subject.
    if (!/^[\w-]+(\.[\w-]+)*$/.test(tool)) return { error: { code: "invalid_request", message: "that is not a tool's name" } };
    const secret = headers();
    secret.set("Writ-Cap-Token", ticket.cap_token);
    return request(`writ.call.${where}.${name}.${tool}`, { ...fields, cap_id: ticket.cap_id }, { headers: secret });
  }

  /** Serves a tool, as a tool host. */
  async function serve(tool, run) {
    const answer = async (message) => {
      const agent = message.subject.split(".")[4];
      // The bus does not check reply subjects, and a host may write to every agent's inbox.
      if (!message.reply?.startsWith(`_INBOX.${where}.agent.${agent}.`)) return;
      const reply = await execute(ask, agent, tool, message, run).catch((cause) => {
        console.error(cause);
        return { error: { code: "unavailable", message: "the call could not be completed" } };
      });
      message.respond(JSON.stringify(reply));
    };
    nats.subscribe(`writ.call.${where}.*.${tool}`, {
      queue: "tools",
      callback: (error, message) => void (error ? console.error(error) : answer(message).catch(console.error)),
    });
    await nats.flush();
  }

  return { ask, call, serve, close: () => nats.close() };
}

/** Verifies, runs the arguments that were allowed, and settles. */
async function execute(ask, agent, tool, message, run) {
  const { cap_id, params, purpose, intent, idempotency_key } = message.json();
  const verified = await ask("verify", {
    cap_id, params, purpose, intent, idempotency_key,
    agent, tool, cap_token: message.headers?.get("Writ-Cap-Token"), attempt_id: crypto.randomUUID(),
  });
  const { decision, reason, hint, approval_id, decision_id } = verified;
  const reply = { decision, reason, hint, approval_id };
  if (decision !== "allow") return reply;
  let outcome = "succeeded";
  try {
    reply.result = await run(verified.params, verified.user_id);
  } catch (cause) {
    console.error(cause);
    outcome = "unknown";
    reply.error = { code: "tool_outcome_unknown", message: "the call may or may not have taken effect" };
  }
  await ask("settle", { decision_id, outcome }).catch(console.error);
  return reply;
}
