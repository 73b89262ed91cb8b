/** The adapter for the Vercel AI SDK. */
import type { ModelMessage, ToolApprovalResponse, ToolModelMessage, ToolSet } from "ai";
import { ApprovalRequired, NotRun } from "./errors.js";
import { stillWaits } from "./pause.js";
import { currentTask, type GuardOptions, type ToolCall } from "./task.js";

interface Step {
  toolCallId: string;
  messages: ModelMessage[];
  abortSignal?: AbortSignal;
}

/** What this adapter uses of a tool, in versions 6 and 7 alike. */
interface Executable {
  execute?: (input: unknown, step: Step) => unknown;
  needsApproval?: boolean | ((input: unknown, step: Step) => boolean | PromiseLike<boolean>);
}

interface Guarded {
  original: Executable;
  describe(input: unknown, step: Step): ToolCall<unknown>;
}

// By `execute`, which stays the same when a tool is copied.
const guardedTools = new WeakMap<object, Guarded>();

/**
 * Gives tools whose calls pass through the current task. A call that may not run is a tool error, which the model reads.
 * A call that needs a person is a `tool-approval-request`; see `answerApprovals`.
 */
export function guard<Tools extends ToolSet>(tools: Tools, options: GuardOptions = {}): Tools {
  return Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, guardOne(name, tool, options)])) as Tools;
}

function guardOne(name: string, original: Executable, options: GuardOptions): Executable {
  const run = original.execute?.bind(original);
  if (!run) throw new TypeError(`${name} has no execute, so it runs where writ cannot guard it: add it after guard(...)`);
  if (guardedTools.has(original.execute as object)) return original;
  const describe = (args: unknown, step: Step) => ({ ...options, tool: name, args, id: step.toolCallId, signal: step.abortSignal });

  async function allow(input: unknown, step: Step) {
    const call = await currentTask().verify(describe(input, step));
    if (call instanceof NotRun) throw call;
    return call;
  }
  async function once(input: unknown, step: Step) {
    return (await allow(input, step)).run((args) => lastOf(run?.(args, step)));
  }
  async function* streaming(input: unknown, step: Step) {
    yield* (await allow(input, step)).stream((args) => run?.(args, step) as AsyncIterable<unknown>);
  }
  async function needsApproval(input: unknown, step: Step) {
    // On resuming, version 6 asks again, and takes a no to mean that the approval was forged.
    if (isAnswered(step)) return true;
    const stopped = await currentTask().preview(describe(input, step));
    return stopped instanceof ApprovalRequired || (!stopped && (await asksByItself(original, input, step)));
  }

  const execute = original.execute?.constructor.name === "AsyncGeneratorFunction" ? streaming : once;
  guardedTools.set(execute, { original, describe });
  return { ...original, execute, needsApproval };
}

/** A plain function may return a stream too, whose last value is the result. */
async function lastOf(result: unknown): Promise<unknown> {
  if (typeof result !== "object" || result === null || !(Symbol.asyncIterator in result)) return result;
  let last: unknown;
  for await (const value of result as AsyncIterable<unknown>) last = value;
  return last;
}

async function asksByItself({ needsApproval }: Executable, input: unknown, step: Step): Promise<boolean> {
  return typeof needsApproval === "function" ? needsApproval(input, step) : needsApproval === true;
}

function partsOf(messages: ModelMessage[]) {
  return messages.flatMap((message) => (typeof message.content === "string" ? [] : [...message.content]));
}

function isAnswered({ messages, toolCallId }: Step): boolean {
  const answers = partsOf(messages.slice(-1)).flatMap((part) => (part.type === "tool-approval-response" ? [part.approvalId] : []));
  if (answers.length === 0) return false;
  return partsOf(messages).some(
    (part) => part.type === "tool-approval-request" && part.toolCallId === toolCallId && answers.includes(part.approvalId),
  );
}

/**
 * Gives the message that resumes a paused run, or undefined while a person has yet to answer. Call it inside the task.
 *
 * The message approves nothing: it lets each call go on to writ, which runs it or tells the model why not.
 * A request that a tool's own `needsApproval` made is left out, for the application to answer in the same message.
 */
export async function answerApprovals(tools: ToolSet, messages: ModelMessage[]): Promise<ToolModelMessage | undefined> {
  const parts = partsOf(messages);
  const answered = new Set(parts.flatMap((part) => (part.type === "tool-approval-response" ? [part.approvalId] : [])));
  const content: ToolApprovalResponse[] = [];
  let waits = false;
  for (const request of parts) {
    if (request.type !== "tool-approval-request" || answered.has(request.approvalId)) continue;
    const call = parts.findLast((part) => part.type === "tool-call" && part.toolCallId === request.toolCallId);
    if (call?.type !== "tool-call") continue;
    const guarded = guardedTools.get(tools[call.toolName]?.execute as object);
    if (!guarded) continue;
    const step = { toolCallId: call.toolCallId, messages };
    if (await stillWaits(guarded.describe(call.input, step))) waits = true;
    else if (!(await asksByItself(guarded.original, call.input, step))) {
      content.push({ type: "tool-approval-response", approvalId: request.approvalId, approved: true });
    }
  }
  return waits ? undefined : { role: "tool", content };
}
