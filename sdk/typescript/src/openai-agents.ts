/** The adapter for the OpenAI Agents SDK. */
import type { FunctionTool, RunContext, RunToolApprovalItem } from "@openai/agents";
import { ApprovalRequired, NotRun, Undecided, WritError } from "./errors.js";
import { decode, inTypesOf, isObject } from "./json.js";
import { stillWaits } from "./pause.js";
import { withDefaults } from "./schema.js";
import { currentTask, type Args, type GuardOptions, type SubagentOptions, type ToolCall } from "./task.js";

// The SDK's own lists of tools are typed this loosely.
// eslint-disable-next-line @typescript-eslint/no-explicit-any
type AnyTool = FunctionTool<any, any, any>;

interface Guarded {
  original: AnyTool;
  describe(args: Args, id?: string): ToolCall;
}

// By `invoke`, which stays the same when a tool is copied.
const guardedTools = new WeakMap<object, Guarded>();

/** The SDK catches a tool's error before any wrapper can, and by default gives a result that begins so. */
const caughtError = "An error occurred while running the tool.";

/**
 * Gives tools whose calls pass through the current task. A call that may not run has a short text as its result.
 * A call that needs a person is an interruption of the run; see `answerApprovals`.
 */
export function guard<T extends AnyTool>(tools: readonly T[], options: GuardOptions = {}): T[] {
  return tools.map((tool) => guardOne(tool, options));
}

function guardOne<T extends AnyTool>(original: T, options: GuardOptions): T {
  if (original.type !== "function") throw new TypeError(`${original.name} is no function tool, so writ cannot guard it: add it after guard(...)`);
  if (guardedTools.has(original.invoke)) return original;
  const describe = (args: Args, id?: string) => ({ ...options, tool: original.name, args: withDefaults(args, original.parameters), id });

  const invoke: AnyTool["invoke"] = async (context, input, details) => {
    const task = currentTask();
    const args = parse(input);
    const call = args instanceof NotRun ? args : await task.verify({ ...describe(args, details?.toolCall?.callId), signal: details?.signal });
    if (call instanceof NotRun) return refusal(original, context, call);
    return call.run(async (allowed) => {
      const result: unknown = await original.invoke(context, JSON.stringify(allowed), details);
      if (typeof result === "string" && result.startsWith(caughtError)) call.outcome ??= "failed";
      return result;
    });
  };
  const needsApproval = async (context: RunContext, input: unknown, id?: string) => {
    const stopped = await currentTask().preview(describe(isObject(input) ? input : {}, id));
    return stopped instanceof ApprovalRequired || (!stopped && (await original.needsApproval(context, input, id)));
  };

  guardedTools.set(invoke, { original, describe });
  // With its prototype and hidden properties, where the SDK keeps a tool's namespace.
  return Object.assign(Object.create(Object.getPrototypeOf(original) as object, Object.getOwnPropertyDescriptors(original)) as T, {
    invoke,
    needsApproval,
  });
}

/** A tool with an output schema may return only what its `errorFunction` makes of an error. */
function refusal(tool: AnyTool, context: RunContext, stopped: NotRun): unknown {
  if (!tool.outputSchema) return stopped.message;
  if (!tool.errorFunction) throw stopped;
  return tool.errorFunction(context, stopped);
}

/** Reads the model's own text, so that a number that the SDK would round is refused. */
function parse(input: string): Args | NotRun {
  try {
    const args = inTypesOf(undefined, decode(input || "{}"));
    if (isObject(args)) return args;
  } catch (error) {
    if (error instanceof WritError) return new Undecided(error);
  }
  return new Undecided(new WritError("invalid_request", "the arguments are not a JSON object"));
}

/** What `answerApprovals` uses of a RunState. */
interface PausedRun {
  _context: RunContext;
  _currentAgent: object;
  getInterruptions(): RunToolApprovalItem[];
  approve(item: RunToolApprovalItem): void;
}

/**
 * Marks in a paused run each call that a person has answered, and says whether all have been. Call it inside the task.
 *
 * The mark approves nothing: it lets the call go on to writ, which runs it or tells the model why not.
 * An interruption that a tool's own `needsApproval` made is left for the application to answer.
 */
export async function answerApprovals(state: PausedRun): Promise<boolean> {
  let waits = false;
  for (const item of state.getInterruptions()) {
    const call = item.rawItem;
    if (call.type !== "function_call") continue;
    const tool = item.agent.tools.find((tool) => tool.type === "function" && tool.name === call.name);
    const guarded = tool?.type === "function" ? guardedTools.get(tool.invoke) : undefined;
    if (!guarded) continue;
    const args = parse(call.arguments);
    if (args instanceof NotRun) state.approve(item);
    else if (await stillWaits(guarded.describe(args, call.callId), item.agent !== state._currentAgent)) waits = true;
    else if (!(await guarded.original.needsApproval(state._context, args, call.callId))) state.approve(item);
  }
  return !waits;
}

/** Makes a tool from `agent.asTool` run its agent with a narrower ticket. It changes the tool, which the SDK knows by its identity. */
export function subagent<T extends AnyTool>(tool: T, options: SubagentOptions): T {
  const run = tool.invoke;
  tool.invoke = (...args) => currentTask().delegate(options, () => run(...args));
  return tool;
}
