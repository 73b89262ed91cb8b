/** The adapter for LangGraph.js, and for LangChain's `createAgent`. */
import { ToolMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import { StructuredTool, type StructuredToolInterface, type ToolRunnableConfig } from "@langchain/core/tools";
import { toJsonSchema } from "@langchain/core/utils/json_schema";
import { interrupt, isGraphBubbleUp, type BaseCheckpointSaver } from "@langchain/langgraph";
import { ApprovalRequired, NotRun } from "./errors.js";
import { withDefaults } from "./schema.js";
import { currentTask, type Args, type GuardOptions, type ToolCall } from "./task.js";

/**
 * Gives tools whose calls pass through the current task. A call that may not run is a ToolMessage with the status "error".
 * A call that needs a person interrupts the graph, with the value `{ writ_approval }`; resume it with the input `null`.
 */
export function guard(tools: readonly StructuredToolInterface[], options: GuardOptions = {}): StructuredTool[] {
  return tools.map((tool) => (tool instanceof GuardedTool ? tool : new GuardedTool(tool, options)));
}

class GuardedTool extends StructuredTool {
  name: string;
  description: string;
  schema: StructuredToolInterface["schema"];
  readonly #original: StructuredToolInterface;
  readonly #options: GuardOptions;
  readonly #jsonSchema: unknown;

  constructor(original: StructuredToolInterface, options: GuardOptions) {
    super({ extras: original.extras, metadata: (original as Partial<StructuredTool>).metadata });
    this.name = original.name;
    this.description = original.description;
    this.schema = original.schema;
    this.returnDirect = original.returnDirect;
    this.#original = original;
    this.#options = options;
    this.#jsonSchema = toJsonSchema(original.schema);
  }

  // The base class's `invoke` ends here. Parsing and callbacks are left to the original, so that they happen once.
  override async call<R>(input: unknown, given?: unknown): Promise<R> {
    const config = (given ?? {}) as ToolRunnableConfig;
    const args = withDefaults(typeof input === "string" ? { input } : (input as Args), this.#jsonSchema);
    const request = { ...this.#options, tool: this.name, args, id: config.toolCall?.id, signal: config.signal };
    const node = new NodeRun(config);
    for (;;) {
      const result = await node.track(this.#attempt(request, config, node));
      if (!(result instanceof NotRun)) return result as R;
      if (!(result instanceof ApprovalRequired)) return this.#refusal(result, request.id) as R;
      await node.othersDone();
      // A resume value is no approval, so writ is asked again whatever this returns.
      interrupt({ writ_approval: result.approval });
    }
  }

  protected _call(): Promise<never> {
    return Promise.reject(new Error("a guarded tool is called with invoke"));
  }

  async #attempt(request: ToolCall, config: ToolRunnableConfig, node: NodeRun): Promise<unknown> {
    const { id } = request;
    // A tool that interrupted the graph itself starts again from its top, which is a new call.
    for (let entry = 0; ; entry++) {
      const key = id && (entry === 0 ? id : `${id}#${entry}`);
      const call = await currentTask().verify({ ...request, id: key });
      if (call instanceof NotRun) {
        const saved = call instanceof ApprovalRequired ? undefined : await node.load(key);
        if (saved?.interrupted) continue;
        return saved ? saved.result : call;
      }
      return call.run(async (args) => {
        try {
          const toolCall = id ? { type: "tool_call" as const, name: this.name, args, id } : undefined;
          const result: unknown = await this.#original.invoke(toolCall ?? args, { ...config, toolCall });
          if (ToolMessage.isInstance(result) && result.status === "error") call.outcome ??= "failed";
          await node.save(key, { result });
          return result;
        } catch (error) {
          if (isGraphBubbleUp(error)) {
            call.outcome ??= "unknown";
            await node.save(key, { interrupted: true });
          }
          throw error;
        }
      });
    }
  }

  #refusal(stopped: NotRun, id: string | undefined): ToolMessage | string {
    return id ? new ToolMessage({ content: stopped.message, tool_call_id: id, name: this.name, status: "error" }) : stopped.message;
  }
}

interface Saved {
  result?: unknown;
  interrupted?: boolean;
}

/** The guarded calls under way in each run of a node. */
const running = new Map<string, Set<Promise<unknown>>>();
const channel = "writ_result";

/**
 * One run of a graph's node. LangGraph runs an interrupted node again from its start, with all its calls, and writ refuses
 * those that have run. So each result is kept among the pending writes of the step's checkpoint, and given again from there.
 */
class NodeRun {
  readonly #checkpointer: BaseCheckpointSaver | undefined;
  readonly #checkpoint: RunnableConfig;
  readonly #name: string;

  constructor({ configurable = {} }: RunnableConfig) {
    const own = configurable as { thread_id?: string; checkpoint_ns?: string; checkpoint_map?: Record<string, string> };
    const graph = (own.checkpoint_ns ?? "").split("|").slice(0, -1).join("|");
    this.#checkpointer = (configurable.__pregel_checkpointer as BaseCheckpointSaver | undefined) || undefined;
    this.#checkpoint = { configurable: { thread_id: own.thread_id, checkpoint_ns: graph, checkpoint_id: own.checkpoint_map?.[graph] } };
    this.#name = own.checkpoint_ns ?? "";
  }

  async track<T>(work: Promise<T>): Promise<T> {
    const calls = running.get(this.#name) ?? new Set();
    running.set(this.#name, calls.add(work));
    try {
      return await work;
    } finally {
      calls.delete(work);
      if (calls.size === 0) running.delete(this.#name);
    }
  }

  /** An interrupt ends the node at once, and the program may then exit under a call that is half done. */
  async othersDone(): Promise<void> {
    await Promise.allSettled([...(running.get(this.#name) ?? [])]);
  }

  /** The tool has run, so a failure to save must not take the place of its result. */
  async save(key: string | undefined, saved: Saved): Promise<void> {
    if (!key) return;
    try {
      await this.#checkpointer?.putWrites(this.#checkpoint, [[channel, saved]], `writ:${key}`);
    } catch (error) {
      console.error(`writ: could not keep the result of the call ${key} in the checkpoint: ${String(error)}`);
    }
  }

  async load(key: string | undefined): Promise<Saved | undefined> {
    if (!key) return undefined;
    const checkpoint = await this.#checkpointer?.getTuple(this.#checkpoint);
    return checkpoint?.pendingWrites?.find(([task]) => task === `writ:${key}`)?.[2] as Saved | undefined;
  }
}
