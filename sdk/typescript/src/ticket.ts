import * as api from "./api.js";
import type { Connection } from "./connection.js";
import { failedWith } from "./errors.js";

/** Stands in for the ticket of a task that has ended. The run goes on, so that the model can be told. */
export type Ended = "revoked" | "expired";

/** The ticket that a task holds. Its secret is in a private field, which nothing prints or copies. */
export class Ticket {
  readonly id: api.CapID;
  /** The ids from the task's own ticket down to this one. */
  readonly chain: readonly [api.CapID, ...api.CapID[]];
  readonly #agent: api.AgentName;
  readonly #token: api.Token;
  #expiresAt: number;

  constructor(reply: api.IssuedTicket, ancestors?: Ticket["chain"]) {
    const issued = reply as Required<api.IssuedTicket>;
    this.id = issued.cap_id;
    this.chain = ancestors ? [...ancestors, this.id] : [this.id];
    this.#agent = issued.agent;
    this.#token = issued.cap_token;
    this.#expiresAt = Date.parse(issued.expires_at);
  }

  present(): Pick<api.VerifyRequest, "cap_id" | "cap_token" | "agent"> {
    return { cap_id: this.id, cap_token: this.#token, agent: this.#agent };
  }

  expired(): boolean {
    return Date.now() >= this.#expiresAt;
  }

  /** Says whether the ticket could be renewed. */
  async renew(connection: Connection): Promise<boolean> {
    const until = await unlessEnded(renewChain(connection, this.chain));
    if (typeof until === "number") this.#expiresAt = until;
    return typeof until === "number";
  }
}

/** Derives from the last of a chain, renewing it if need be. The child draws on the same uses and budgets. */
export async function delegate(
  connection: Connection,
  chain: Ticket["chain"],
  terms: api.TicketDelegateRequest,
  expired: boolean,
): Promise<Ticket | Ended> {
  const derive = async () => {
    if (expired) await renewChain(connection, chain);
    // A repeat leaves only a ticket whose secret nobody has.
    return new Ticket(await connection.insist(api.ticketDelegate, terms), chain);
  };
  const child = await unlessEnded(derive());
  return child === "expired" && !expired ? delegate(connection, chain, terms, true) : child;
}

/** A ticket cannot outlive its parent, so the root goes first, and each of the others lasts as long as it. */
async function renewChain(connection: Connection, [root, ...derived]: Ticket["chain"]): Promise<number> {
  let reply = await connection.insist(api.ticketRenew, { cap_id: root });
  for (const id of derived) reply = await connection.insist(api.ticketRenew, { cap_id: id, ttl: "24h" });
  return Date.parse(reply.expires_at ?? "");
}

async function unlessEnded<T>(work: Promise<T>): Promise<T | Ended> {
  try {
    return await work;
  } catch (error) {
    if (failedWith(error, "revoked", "expired")) return error.code as Ended;
    throw error;
  }
}
