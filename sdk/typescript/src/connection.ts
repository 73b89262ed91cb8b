/** The HTTP transport. */
import { setTimeout as sleep } from "node:timers/promises";
import type * as api from "./api.js";
import { WritError, failedWith } from "./errors.js";
import { decode, encode, isObject } from "./json.js";
import type { Operation } from "./operation.js";
import { accessFrom, readToken, type Access, type WritOptions } from "./settings.js";

/** How much longer than the server the client waits, so that the server's own failure arrives first. */
const slackSeconds = 2;
const pausesMs = [25, 125, 625];

export class Connection {
  readonly #access: () => Promise<Access>;
  readonly #scope: api.Scope | undefined;
  readonly #fetch: typeof fetch | undefined;

  constructor(options: WritOptions) {
    this.#scope = options.scope ?? process.env.WRIT_SCOPE;
    this.#access = accessFrom(options, this.#scope);
    this.#fetch = options.fetch;
  }

  /** Asks once. After `unavailable`, the operation may or may not have taken effect. */
  async send<Request, Reply>(operation: Operation<Request, Reply>, request: NoInfer<Request>): Promise<Reply> {
    const body = encode(request);
    const access = await this.#access();
    const token = await readToken(operation.roles.includes("tool") && !operation.roles.includes("app") ? access.toolToken : access.token);
    const headers: Record<string, string> = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    if (this.#scope) headers["writ-scope"] = this.#scope;
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(new Error("timed out")), (operation.patience + slackSeconds) * 1000);
    try {
      // A redirect would carry the secrets in the body to wherever it points.
      const init = { method: "POST", headers, body, redirect: "error", signal: late.signal } as const;
      const response = await (this.#fetch ?? fetch)(`${access.url}/v1/${operation.name}`, init);
      return read(response.status, await response.text()) as Reply;
    } catch (cause) {
      if (cause instanceof WritError) throw cause;
      const root = cause instanceof Error && cause.cause instanceof Error ? cause.cause : cause;
      throw new WritError("unavailable", `${operation.name} got no answer: ${String(root)}`, { cause });
    } finally {
      clearTimeout(timer);
    }
  }

  /** Asks again when the answer is lost, for a request that is safe to repeat. */
  async insist<Request, Reply>(operation: Operation<Request, Reply>, request: NoInfer<Request>): Promise<Reply> {
    for (const pause of pausesMs) {
      try {
        return await this.send(operation, request);
      } catch (error) {
        // A scope that is overloaded should hear less, unless the request finishes work already begun.
        const again = failedWith(error, "unavailable") || (failedWith(error, "overloaded") && operation.name === "settle");
        if (!again) throw error;
      }
      await sleep(pause);
    }
    return this.send(operation, request);
  }

  async approvalUrl(approval: api.ApprovalID): Promise<string> {
    return `${(await this.#access()).url}/console/approvals/${encodeURIComponent(approval)}`;
  }
}

function read(status: number, text: string): unknown {
  let reply: unknown;
  try {
    reply = decode(text);
  } catch {
    reply = undefined; // The parser's error quotes the text, which may hold a token.
  }
  if (isObject(reply) && status === 200) return reply;
  const failure = isObject(reply) ? (reply as api.FailureReply).error : undefined;
  if (failure?.code) throw new WritError(failure.code, failure.message ?? "");
  throw new WritError("unavailable", `the answer, with the status ${status}, is not one of writ's`);
}
