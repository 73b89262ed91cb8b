import { AsyncLocalStorage } from "node:async_hooks";
import * as api from "./api.js";
import type { Connection } from "./connection.js";
import { failedWith } from "./errors.js";
import { encode } from "./json.js";

const current = new AsyncLocalStorage<Call<unknown>>();

/** The call that the running tool was allowed. */
export function currentCall(): Call<unknown> {
  const call = current.getStore();
  if (!call) throw new Error("no guarded tool is running");
  return call;
}

/** Thrown by a tool that is certain to have had no effect. A call with an id then gets its use and budget back, once. */
export class NotReached extends Error {
  override name = "NotReached";
}

/** A call that writ has allowed. `run` or `stream` runs the tool, once, and settles. */
export class Call<A> {
  readonly userId: api.UserID;
  readonly decisionId: api.DecisionID;
  /** Set this to settle otherwise than the tool's end implies. */
  outcome?: api.Outcome;
  readonly #connection: Connection;
  readonly #reply: api.VerifyReply;
  #started = false;

  constructor(
    connection: Connection,
    reply: api.VerifyReply,
    /** The arguments that writ allowed, which the policy may have changed. */
    readonly args: A,
  ) {
    this.#connection = connection;
    this.#reply = reply;
    this.userId = reply.user_id ?? "";
    this.decisionId = reply.decision_id ?? "";
  }

  /** The allowed arguments as JSON, digit for digit: what a back end's call token covers. */
  get body(): string {
    return encode(this.#reply.params ?? {});
  }

  /** The headers to send to a back end with `body`. */
  get headers(): Record<string, string> {
    if (!this.#reply.call_token) throw new Error("the call has no token, because its tool has no `audience` in the policy");
    return { "Writ-Call-Token": this.#reply.call_token, "Content-Type": "application/json" };
  }

  async run<R>(tool: (args: A) => R): Promise<Awaited<R>> {
    this.#start();
    try {
      return await current.run(this, tool, this.args);
    } catch (error) {
      this.outcome ??= outcomeOf(error);
      throw error;
    } finally {
      await settle(this.#connection, this.decisionId, this.outcome ?? "succeeded");
    }
  }

  /** Like `run`, for a tool that yields. It settles after the last value, and as unknown if the reader stops before that. */
  async *stream<R>(tool: (args: A) => AsyncIterable<R>): AsyncGenerator<R> {
    this.#start();
    let values: AsyncIterator<R> | undefined;
    try {
      const iterator = (values = current.run(this, tool, this.args)[Symbol.asyncIterator]());
      for (;;) {
        const next = await current.run(this, () => iterator.next());
        if (next.done) break;
        yield next.value;
      }
      this.outcome ??= "succeeded";
    } catch (error) {
      this.outcome ??= outcomeOf(error);
      throw error;
    } finally {
      await settle(this.#connection, this.decisionId, this.outcome ?? "unknown");
      await values?.return?.();
    }
  }

  #start(): void {
    if (this.#started) throw new Error("an allowed call runs once");
    this.#started = true;
  }
}

function outcomeOf(error: unknown): api.Outcome {
  if (error instanceof NotReached) return "not_reached";
  return error instanceof Error && /(Abort|Timeout)Error$/.test(error.name) ? "unknown" : "failed";
}

/** A failure is only logged, since the call has run either way. */
export async function settle(connection: Connection, decision: api.DecisionID, outcome: api.Outcome): Promise<void> {
  try {
    await connection.insist(api.settle, { decision_id: decision, outcome });
  } catch (error) {
    const arrivedBefore = failedWith(error, "already_decided");
    if (!arrivedBefore) console.error(`writ: could not settle ${decision} as ${outcome}: ${String(error)}`);
  }
}
