import { AsyncLocalStorage } from "node:async_hooks";
import { createHash, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import * as api from "./api.js";
import { Call, settle } from "./call.js";
import type { Connection } from "./connection.js";
import { ApprovalRequired, Denied, NotRun, Undecided, WritError, failedWith, type Approval } from "./errors.js";
import { encode, inTypesOf } from "./json.js";
import { Ticket, delegate, type Ended } from "./ticket.js";

export type Args = Record<string, unknown>;

export interface GuardOptions {
  /** The purpose of these tools' calls, in place of the task's. */
  purpose?: api.Purpose;
  /** Gives the approver a name for each resource of a call. */
  labels?: (tool: api.ToolName, args: Args) => Labels | Promise<Labels>;
}

type Labels = Record<api.Resource, string> | undefined;

/** What a model asked for. */
export interface ToolCall<A = Args> extends GuardOptions {
  tool: api.ToolName;
  args: A;
  /** The framework's id for the call. Within a task, a call with an id runs at most once. */
  id?: string;
  /** If it has fired by the time of the allow, the call is given back. */
  signal?: AbortSignal;
}

/** A sub-agent's ticket. What is left out is inherited. */
export interface SubagentOptions extends Pick<api.TicketDelegateRequest, "agent" | "grants" | "uses" | "budgets"> {
  purpose?: api.Purpose;
}

interface Origin {
  purpose?: api.Purpose;
  parent?: Task;
  resumed?: boolean;
}

const current = new AsyncLocalStorage<Task>();

/** Short enough for proxies that close a silent connection. */
const oneWaitMs = 10_000;
const longestOutageMs = 120_000;
const longestKey = 200;

/** The task, or the sub-agent's part of it, that this code runs in. */
export function currentTask(): Task {
  const task = current.getStore();
  if (!task) throw new Error("a guarded tool was called outside a task: run the agent inside writ.task(...)");
  return task;
}

/** One user's request, whose ticket every guarded tool inside it presents. */
export class Task {
  readonly #connection: Connection;
  readonly #origin: Origin;
  #ticket: Ticket | Ended;
  #kept = false;
  /** By tool and arguments. A sub-agent's entries are in its ancestors' too. */
  readonly #waiting = new Map<string, Approval>();
  /** Denials that a preview got, so that the call itself is not denied, and logged, a second time. */
  readonly #foretold = new Map<string, Denied>();

  constructor(
    connection: Connection,
    /** What `Writ.resume` takes. It is the thread's id, and no secret. */
    readonly id: api.ThreadID,
    ticket: Ticket | Ended,
    origin: Origin,
  ) {
    this.#connection = connection;
    this.#ticket = ticket;
    this.#origin = origin;
  }

  /** The calls that were put to a person in this run, and have not been made again since. */
  get approvals(): Approval[] {
    return [...this.#waiting.values()];
  }

  /** Makes this the current task for `work` and all that it starts. */
  run<R>(work: (task: Task) => R): R {
    return current.run(this, work, this);
  }

  /** Like `run`, and then `finish`. */
  async complete<R>(work: (task: Task) => R): Promise<Awaited<R>> {
    try {
      return await this.run(work);
    } finally {
      await this.finish();
    }
  }

  /** Leaves the task open at its finish, as a waiting approval does. */
  keep(): void {
    for (const task of this.#lineage()) task.#kept = true;
  }

  /** Ends the task, or revokes the sub-agent's ticket, unless the run has only paused. */
  async finish(): Promise<void> {
    if (this.#kept || this.#waiting.size > 0 || !(this.#ticket instanceof Ticket)) return;
    try {
      if (this.#origin.parent) await this.#connection.insist(api.ticketRevoke, { cap_id: this.#ticket.id });
      else if (!(await this.#waitsFromBefore())) await this.#connection.insist(api.threadEnd, { thread_id: this.id });
    } catch (error) {
      console.error(`writ: could not end the task ${this.id}, whose ticket will expire: ${String(error)}`);
      this.#ticket = "revoked"; // Work that outlives the task must not renew it.
    }
  }

  /** Asks writ, and spends if it allows. */
  async verify<A>(call: ToolCall<A>): Promise<Call<A> | NotRun> {
    try {
      const key = keyOf(call);
      const reply = this.#takeForetold(call, key) ?? (await this.#decide(call, key, false));
      return reply instanceof NotRun ? reply : await this.#allowed(call, reply);
    } catch (error) {
      return undecided(call, error);
    }
  }

  /** Says what would stop the call, and spends nothing. If it needs a person, they are asked. */
  async preview<A>(call: ToolCall<A>): Promise<NotRun | undefined> {
    try {
      const key = keyOf(call);
      const reply = this.#takeForetold(call, key) ?? (await this.#decide(call, key, true));
      if (reply instanceof Denied && call.id) this.#foretold.set(call.id + key, reply);
      return reply instanceof NotRun ? reply : undefined;
    } catch (error) {
      return undecided(call, error);
    }
  }

  /** Says whether a person has yet to answer about any call of a tool in the task, by any agent and from any process. */
  async isPending(tool: api.ToolName): Promise<boolean> {
    const { approvals } = await this.#connection.insist(api.approvalList, { thread_id: this.id });
    return approvals.some((approval) => approval.tool === tool);
  }

  /** Waits until none of `approvals` is pending, or for `timeoutMs`, and says whether none is. */
  async wait(timeoutMs = Infinity): Promise<boolean> {
    let heard = performance.now();
    const deadline = heard + timeoutMs;
    for (const approval of this.approvals) {
      for (;;) {
        const timeout = `${Math.ceil(Math.max(1, Math.min(oneWaitMs, deadline - performance.now())))}ms`;
        try {
          const status = await this.#connection.send(api.approvalWait, { approval_id: approval.id, timeout });
          heard = performance.now();
          if (status.state !== "pending") break;
        } catch (error) {
          if (!failedWith(error, "unavailable", "overloaded") || performance.now() - heard > longestOutageMs) throw error;
          await sleep(250);
        }
        if (performance.now() >= deadline) return false;
      }
    }
    return true;
  }

  /** Revokes the task's ticket, and goes on in the same thread with the ticket of another task of the policy. */
  async handoff(task: api.TaskName, params?: Args): Promise<void> {
    if (this.#origin.parent) throw new Error("a sub-agent cannot hand off, since the next task is not within its ticket");
    if (!(this.#ticket instanceof Ticket)) throw new WritError(this.#ticket, "the task has ended");
    this.#ticket = new Ticket(await this.#connection.send(api.ticketHandoff, { cap_id: this.#ticket.chain[0], task, params }));
    this.#waiting.clear(); // Revoking a ticket ends its approvals.
  }

  /** Runs a sub-agent with a narrower ticket, which ends with it. */
  async delegate<R>({ purpose, ...terms }: SubagentOptions, work: (task: Task) => R): Promise<Awaited<R>> {
    let ticket = this.#ticket;
    if (ticket instanceof Ticket) {
      const purposes = purpose === undefined ? undefined : [purpose];
      ticket = await delegate(this.#connection, ticket.chain, { ...terms, purposes, cap_id: ticket.id }, ticket.expired());
    }
    return new Task(this.#connection, this.id, ticket, { purpose: purpose ?? this.#origin.purpose, parent: this }).complete(work);
  }

  #takeForetold<A>(call: ToolCall<A>, key: string): Denied | undefined {
    if (!call.id) return undefined;
    const denied = this.#foretold.get(call.id + key);
    this.#foretold.delete(call.id + key);
    return denied;
  }

  async #decide<A>(call: ToolCall<A>, key: string, preview: boolean): Promise<api.VerifyReply | NotRun> {
    const askedBefore = this.#waiting.get(key);
    const reply = await this.#ask(call, preview);
    if (reply.decision === "confirm" && reply.approval_id) {
      const approval = { id: reply.approval_id, tool: call.tool, url: await this.#connection.approvalUrl(reply.approval_id) };
      for (const task of this.#lineage()) task.#waiting.set(key, approval);
      return new ApprovalRequired(approval);
    }
    if (!reply.reason) throw new WritError("unavailable", "the answer is not one of writ's");
    if (reply.decision !== "allow" || !preview) {
      // A newer entry is the question of an equal call that ran beside this one.
      for (const task of this.#lineage()) if (task.#waiting.get(key) === askedBefore) task.#waiting.delete(key);
    }
    return reply.decision === "allow" ? reply : new Denied({ ...reply, reason: reply.reason });
  }

  async #ask<A>(call: ToolCall<A>, preview: boolean): Promise<api.VerifyReply> {
    const ticket = this.#ticket;
    if (!(ticket instanceof Ticket)) return { decision: "deny", reason: ticket };
    const labels = await call.labels?.(call.tool, call.args as Args);
    const request: api.VerifyRequest = {
      ...ticket.present(),
      tool: call.tool,
      params: call.args as Args,
      purpose: call.purpose ?? this.#origin.purpose,
      idempotency_key: idempotencyKey(call),
      labels: labels && Object.keys(labels).length > 0 ? labels : undefined,
    };
    // The same attempt id gets the first answer again, so each execution needs its own and each retry the same.
    const attempt = () => this.#connection.insist(api.verify, preview ? { ...request, preview } : { ...request, attempt_id: randomUUID() });
    if (ticket.expired()) await ticket.renew(this.#connection);
    const reply = await attempt();
    if (reply.reason !== "expired") return reply;
    // This machine's clock may be behind the server's.
    const renewed = await ticket.renew(this.#connection);
    return renewed ? attempt() : reply;
  }

  async #allowed<A>(call: ToolCall<A>, reply: api.VerifyReply): Promise<Call<A>> {
    try {
      call.signal?.throwIfAborted();
      // The caller may have changed its objects since; inTypesOf keeps only those that still equal what was allowed.
      return new Call(this.#connection, reply, inTypesOf(call.args, reply.params ?? {}) as A);
    } catch (error) {
      await settle(this.#connection, reply.decision_id ?? "", "not_reached");
      throw error;
    }
  }

  /** An earlier process may have asked about a call that this one has not come to. */
  async #waitsFromBefore(): Promise<boolean> {
    if (!this.#origin.resumed) return false;
    const { approvals } = await this.#connection.insist(api.approvalList, { thread_id: this.id, limit: 1 });
    return approvals.length > 0;
  }

  #lineage(): Task[] {
    return this.#origin.parent ? [this, ...this.#origin.parent.#lineage()] : [this];
  }
}

function keyOf<A>(call: ToolCall<A>): string {
  return encode([call.tool, call.args]);
}

/** Some providers' ids are longer than a key may be. */
function idempotencyKey<A>(call: ToolCall<A>): api.IdempotencyKey | undefined {
  if (!call.id) return undefined;
  const key = `${call.tool}:${call.id}`;
  return key.length <= longestKey ? key : createHash("sha256").update(key).digest("hex");
}

function undecided<A>(call: ToolCall<A>, error: unknown): Undecided {
  if (!(error instanceof WritError)) throw error;
  console.warn(`writ: ${call.tool} was not run: ${error.code}: ${error.message}`);
  return new Undecided(error);
}
