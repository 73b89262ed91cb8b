/**
 * Lets a tool's back end check that writ allowed the very call that it has been sent. A call passes only if all of these hold:
 *
 * - Its token was signed for this scope, this audience, this tool and these arguments, at most 30 seconds ago.
 * - The token has not been used before.
 * - The back end's own check of the login names the same user. A token narrows a login and never replaces it.
 */
import { createHash, createPublicKey, verify, type JsonWebKey, type KeyObject } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import * as api from "./api.js";
import { WritError } from "./errors.js";
import { canonical, countMembers, decode, isObject } from "./json.js";
import type { Args } from "./task.js";

/** What a call token says, and the arguments that it covers. Times are seconds since the Unix epoch. */
export interface CheckedCall {
  iss: string;
  aud: string;
  jti: api.DecisionID;
  iat: number;
  exp: number;
  sub: api.UserID;
  act?: { sub: api.UserID };
  agent: api.AgentName;
  tool: api.ToolName;
  action: api.Action;
  resources: api.Resource[];
  purpose?: api.Purpose;
  thread_id: api.ThreadID;
  cap_id: api.CapID;
  params_sha256: api.Digest;
  /** A number that a double would write otherwise, such as 49.90, is an ExactNumber. */
  params: Args;
}

export interface BackendOptions {
  /** A writ gateway, which should be https unless it is on this machine. */
  server: string;
  scope: api.Scope;
  /** The audience that the policy gives this back end's tools. */
  audience: string;
  /**
   * Says whether this is the first use of a token's id, and remembers the id until the given time. Of any number of
   * concurrent calls with one id, at most one may say true. Replicas must share one. The default is in memory.
   */
  spend?: (id: api.DecisionID, until: Date) => boolean | Promise<boolean>;
}

/** The back end's own check of who is logged in. */
export type Login<R> = (request: R) => api.UserID | null | undefined | Promise<api.UserID | null | undefined>;

const header = "writ-call-token";
const maxBodyBytes = 4 << 20;
/** How long a withdrawn key can still be trusted. */
const keysLifeMs = 30_000;
/** How far ahead of this machine's clock writ's may be. */
const maxSkewSeconds = 30;

export class Backend {
  readonly #options: BackendOptions;
  /** When the default record of used tokens begins. */
  readonly #startedAt = Math.floor(Date.now() / 1000);
  readonly #used = new Map<api.DecisionID, Date>();
  #keys = { byId: new Map<string, KeyObject>(), askedAt: -Infinity };
  #fetching: Promise<void> | undefined;

  constructor(options: BackendOptions) {
    this.#options = options;
  }

  /** Admits one call, once. `user` must never be taken from the token. A WritError leaves the token unused. */
  async check(token: string, user: api.UserID, tool: api.ToolName, body: string | Uint8Array): Promise<CheckedCall> {
    const claims = await this.#open(token);
    const { params, digest } = readParams(body);
    if (claims.aud !== this.#options.audience) throw new WritError("forbidden", "the token is for another back end");
    if (claims.sub !== user) throw new WritError("forbidden", "the token is for another user than the one who is logged in");
    if (claims.tool !== tool) throw new WritError("forbidden", "the token is for another tool");
    if (claims.params_sha256 !== digest) throw new WritError("forbidden", "the arguments are not the ones that writ allowed");
    if (!this.#options.spend && claims.iat < this.#startedAt) {
      throw new WritError("expired", "the token is from before the back end started, and may have been used");
    }
    const first = await this.#spend(claims.jti, new Date((claims.exp + maxSkewSeconds) * 1000));
    if (!first) throw new WritError("already_decided", "the token has been used");
    // Its first use may have been forgotten meanwhile.
    if (Date.now() >= claims.exp * 1000) throw new WritError("expired", "the token expired while it was being checked");
    return { ...claims, params };
  }

  /** Wraps a handler of the Fetch API, as in Next.js or Hono. The body has been read: act on `call.params` alone. */
  protect(tool: api.ToolName, login: Login<Request>, handler: (call: CheckedCall, request: Request) => Response | Promise<Response>) {
    return async (request: Request): Promise<Response> => {
      const call = await this.#admit(tool, request.url, request.headers.get(header), () => login(request), request.body ?? []);
      return call instanceof WritError ? Response.json(failureOf(call), { status: api.statusOf[call.code] }) : handler(call, request);
    };
  }

  /** Middleware for Express and node:http, in place of a body parser. It sets `request.body` and `request.writCall`. */
  middleware<R extends IncomingMessage>(tool: api.ToolName, login: Login<R>) {
    return (request: R, response: ServerResponse, next: (error?: unknown) => void): void => {
      if (request.readableEnded) throw new Error("a body parser ran before writ's middleware, which must read the body itself");
      const body = request.iterator({ destroyOnReturn: false }) as Chunks;
      void this.#admit(tool, request.url ?? "", request.headers[header]?.toString(), () => login(request), body).then((call) => {
        if (call instanceof WritError) {
          response.writeHead(api.statusOf[call.code], { "content-type": "application/json" }).end(JSON.stringify(failureOf(call)));
          return;
        }
        Object.assign(request, { body: call.params, writCall: call });
        next();
      });
    };
  }

  /** Never rejects: a `next` that ignored an error would run the handler. */
  async #admit(tool: api.ToolName, url: string, token: string | null | undefined, login: Login<void>, body: Chunks) {
    try {
      if (/\?./.test(url)) return new WritError("invalid_request", "the arguments go in the body: a call token does not cover a query");
      const user = await login();
      if (!user) return new WritError("unauthenticated", "no user is logged in");
      return await this.check(token ?? "", user, tool, await readBody(body));
    } catch (error) {
      if (error instanceof WritError) return error;
      console.error("writ: a call could not be checked:", error);
      return new WritError("unavailable", "the call could not be checked");
    }
  }

  async #open(token: string): Promise<Omit<CheckedCall, "params">> {
    const [head = "", payload = "", signature = "", ...more] = token.split(".");
    const { typ, alg, kid } = readPart(head);
    if (more.length > 0 || typ !== "writ-call.v1+jwt" || alg !== "EdDSA" || typeof kid !== "string") {
      throw new WritError("unauthenticated", "the token is missing, or is not a JWT of the type writ-call.v1+jwt");
    }
    const key = await this.#key(kid);
    const signed = key && verify(null, Buffer.from(`${head}.${payload}`), key, Buffer.from(signature, "base64url"));
    const claims = readPart(payload) as unknown as CheckedCall;
    if (!signed || claims.iss !== `writ:${this.#options.scope}`) {
      throw new WritError("unauthenticated", `the token was not signed by a key of ${this.#options.scope}`);
    }
    if (!(Date.now() < claims.exp * 1000)) throw new WritError("expired", "the token has expired");
    if (claims.iat - Date.now() / 1000 > maxSkewSeconds) throw new WritError("unavailable", "this machine's clock is over 30 seconds behind writ's");
    return claims;
  }

  /** Looks in keys that either hold the id or were asked for after the call began, as a rotation requires. */
  async #key(id: string): Promise<KeyObject | undefined> {
    const began = performance.now();
    const known = began - this.#keys.askedAt < keysLifeMs && this.#keys.byId.has(id);
    while (!known && this.#keys.askedAt < began) {
      // One fetch at a time, however many made-up tokens arrive.
      this.#fetching ??= this.#fetchKeys().finally(() => (this.#fetching = undefined));
      await this.#fetching;
    }
    return this.#keys.byId.get(id);
  }

  async #fetchKeys(): Promise<void> {
    const askedAt = performance.now();
    try {
      const response = await fetch(`${this.#options.server.replace(/\/$/, "")}/jwks/${this.#options.scope}`, { signal: AbortSignal.timeout(5000) });
      if (!response.ok) throw new Error(`the status was ${response.status}`);
      const { keys } = (await response.json()) as { keys: (JsonWebKey & { kid: string })[] };
      this.#keys = { byId: new Map(keys.map((key) => [key.kid, createPublicKey({ key, format: "jwk" })])), askedAt };
    } catch (cause) {
      throw new WritError("unavailable", "writ's keys could not be fetched", { cause });
    }
  }

  async #spend(id: api.DecisionID, until: Date): Promise<boolean> {
    if (this.#options.spend) {
      try {
        return await this.#options.spend(id, until);
      } catch (cause) {
        throw new WritError("unavailable", "the token's use could not be recorded", { cause });
      }
    }
    for (const [oldest, forgetAt] of this.#used) {
      if (forgetAt.getTime() >= Date.now()) break;
      this.#used.delete(oldest);
    }
    if (this.#used.has(id)) return false;
    this.#used.set(id, until);
    return true;
  }
}

type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

async function readBody(body: Chunks): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > maxBodyBytes) throw new WritError("too_large", "the body is over the limit of 4 MiB");
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function readParams(body: string | Uint8Array): { params: Args; digest: api.Digest } {
  try {
    const text = typeof body === "string" ? body : new TextDecoder("utf-8", { fatal: true }).decode(body);
    const params = decode(text);
    const written = canonical(params);
    // Another parser might take the first of two equal keys, where this one took the last.
    if (isObject(params) && countMembers(written) === countMembers(text)) {
      return { params, digest: createHash("sha256").update(written).digest("hex") };
    }
  } catch {
    // Refused below.
  }
  throw new WritError("invalid_request", "the body is not one JSON object with no repeated key");
}

function readPart(part: string): Args {
  try {
    const value: unknown = JSON.parse(Buffer.from(part, "base64url").toString());
    return isObject(value) ? value : {};
  } catch {
    return {};
  }
}

function failureOf({ code, message }: WritError): api.FailureReply {
  return { error: { code, message } };
}
