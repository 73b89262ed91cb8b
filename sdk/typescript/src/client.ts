import * as api from "./api.js";
import { Connection } from "./connection.js";
import { WritError } from "./errors.js";
import type { Operation } from "./operation.js";
import type { WritOptions } from "./settings.js";
import { Task, type Args } from "./task.js";
import { Ticket, delegate } from "./ticket.js";

/** An id, or an object with an id and any attributes that the policy reads. */
export type Person = api.UserID | { id: api.UserID; [attribute: string]: unknown };

export function person(given: Person): Exclude<Person, string> {
  return typeof given === "object" ? given : { id: given };
}

export interface TaskOptions extends Pick<api.TaskStartRequest, "params" | "budgets"> {
  /** The logged-in user. Give this or `userToken`. */
  user?: Person;
  /** The user's own JWT, from the scope's identity provider. */
  userToken?: api.Token;
  /** The user's own words. */
  request?: string;
  /** The purpose of the task's calls, if its ticket has several. */
  purpose?: api.Purpose;
  actor?: Person;
  context?: Args;
  /** How long the task may last, pauses included. The default is 24 hours. */
  ttl?: api.Duration;
  onReject?: api.OnReject;
}

type ResumeOptions = { user: Person } & Pick<TaskOptions, "purpose">;

/** A connection to writ, for all of a program's users. */
export class Writ {
  readonly #connection: Connection;

  constructor(options: WritOptions = {}) {
    this.#connection = new Connection(options);
  }

  /** Runs `work` in a task of the policy. The task ends with it, unless a call waits for a person. */
  async task<R>(name: api.TaskName, options: TaskOptions, work: (task: Task) => R): Promise<Awaited<R>> {
    return (await this.start(name, options)).complete(work);
  }

  /** Goes on with a paused task, in any process. `user` must be the one for whom it was started. */
  async resume<R>(taskId: api.ThreadID, options: ResumeOptions, work: (task: Task) => R): Promise<Awaited<R>> {
    return (await this.reopen(taskId, options)).complete(work);
  }

  /** Like `task`, for work that outlives its function, as a stream does: call the task's `run`, and later its `finish`. */
  async start(name: api.TaskName, options: TaskOptions): Promise<Task> {
    const { user, userToken, actor, purpose, onReject, ttl = "24h", ...rest } = options;
    const people = { user: user ? person(user) : undefined, user_token: userToken, actor: actor === undefined ? undefined : person(actor) };
    const request = { ...rest, ...people, task: name, ttl, on_reject: onReject };
    // A repeat leaves only a ticket whose secret nobody has.
    const started = (await this.#connection.insist(api.taskStart, request)) as Required<api.StartedTask>;
    return new Task(this.#connection, started.thread_id, new Ticket(started), { purpose });
  }

  /** Is to `resume` what `start` is to `task`. */
  async reopen(taskId: api.ThreadID, { user, purpose }: ResumeOptions): Promise<Task> {
    const thread = await this.#connection.insist(api.threadGet, { thread_id: taskId });
    if (thread.user_id !== String(person(user).id)) throw new WritError("forbidden", "the task belongs to another user");
    const root = await this.#rootTicket(taskId);
    const ticket = root?.cap_id ? await delegate(this.#connection, [root.cap_id], { cap_id: root.cap_id }, root.state === "expired") : "revoked";
    return new Task(this.#connection, taskId, ticket, { purpose, resumed: true });
  }

  /** Calls any operation of `writ-guard/api`, once. */
  send<Request, Reply>(operation: Operation<Request, Reply>, request: NoInfer<Request>): Promise<Reply> {
    return this.#connection.send(operation, request);
  }

  /** The ticket of the task, or of the last one that it was handed off to. */
  async #rootTicket(thread: api.ThreadID): Promise<api.Ticket | undefined> {
    const isRoot = (ticket: api.Ticket) => (ticket.origin === "login" || ticket.origin === "handoff") && ticket.state !== "revoked";
    let root: api.Ticket | undefined;
    let cursor: string | undefined;
    do {
      const page = await this.#connection.insist(api.ticketList, { thread_id: thread, limit: 1000, cursor });
      root = page.tickets.findLast(isRoot) ?? root;
      cursor = page.cursor;
    } while (cursor);
    return root;
  }
}
