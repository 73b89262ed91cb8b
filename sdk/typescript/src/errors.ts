import type * as api from "./api.js";

/** An operation failed. The message is for a person, and may name hosts and credentials. */
export class WritError extends Error {
  override name = "WritError";

  constructor(
    readonly code: api.Code,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export function failedWith(error: unknown, ...codes: api.Code[]): error is WritError {
  return error instanceof WritError && codes.includes(error.code);
}

/** A call that waits for a person. */
export interface Approval {
  id: api.ApprovalID;
  tool: api.ToolName;
  /** Its page in the console. */
  url: string;
}

/** The tool did not run. The message is short, and holds nothing that a model may not see. */
export class NotRun extends Error {
  override name = "NotRun";
}

/** writ denied the call. */
export class Denied extends NotRun {
  override name = "Denied";
  readonly reason: api.Reason;

  constructor(reply: api.VerifyReply & { reason: api.Reason }) {
    const parts = [`Not run: denied (${reply.reason}).`, reply.detail, reply.hint];
    if (reply.reason === "duplicate") parts.push(`This call was made before, and its outcome is: ${reply.outcome ?? "unknown"}.`);
    if (reply.reason === "revoked") parts.push("The task has ended, as it does when a person rejects a call.");
    super(parts.filter(Boolean).join(" "));
    this.reason = reply.reason;
  }
}

/** A person has been asked. Once they approve, the same call runs. */
export class ApprovalRequired extends NotRun {
  override name = "ApprovalRequired";

  constructor(readonly approval: Approval) {
    super("Not run: a person must approve this call (approval_required). Make the same call again to wait for them.");
  }
}

/** No decision was reached, as in an outage. */
export class Undecided extends NotRun {
  override name = "Undecided";
  /** Whether the cause lies in the call, so that trying again will not help. */
  readonly inTheCall: boolean;

  constructor(readonly error: WritError) {
    const inTheCall = error.code === "invalid_request" || error.code === "too_large";
    super(`Not run: the call could not be checked (${error.code}).${inTheCall ? " " + error.message : ""}`);
    this.inTheCall = inTheCall;
  }
}
