import type { ExactNumber } from "./json.js";

/** The type of the operations that `writ-guard/api` declares. */
export interface Operation<Request, Reply> {
  name: string;
  /** The roles that may call it, besides an admin. */
  roles: readonly string[];
  /** How many seconds the server may take. */
  patience: number;
  /** Never set: it only carries the types. */
  types?: [Request, Reply];
}

/** A number that a double cannot hold arrives as an ExactNumber. */
export type Amount = number | bigint | ExactNumber;
