/**
 * Guard an agent's tools with writ.
 *
 * Start a task for a user. Every guarded tool that is called inside it is verified, run with the arguments that writ
 * allowed, and settled. The server decides; without its allow, no tool runs.
 */
export { Call, NotReached, currentCall } from "./call.js";
export { Writ, type Person, type TaskOptions } from "./client.js";
export { ApprovalRequired, Denied, NotRun, Undecided, WritError, type Approval } from "./errors.js";
export { ExactNumber } from "./json.js";
export type { TokenSource, WritOptions } from "./settings.js";
export { Task, currentTask, type Args, type GuardOptions, type SubagentOptions, type ToolCall } from "./task.js";
export { guard } from "./wrapper.js";
