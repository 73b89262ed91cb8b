import type * as api from "./api.js";
import { NotRun } from "./errors.js";
import { currentTask, type GuardOptions } from "./task.js";

/** The key under which a guarded function has its tool's name, for drafting a policy. */
export const toolName = Symbol.for("writ.tool");

/**
 * Makes each call of a function pass through the current task. One that may not run throws NotRun.
 * The first parameter is the tool's arguments; writ does not see the others.
 */
export function guard<A extends object, Rest extends unknown[], R>(
  tool: api.ToolName,
  run: (args: A, ...rest: Rest) => R,
  options: GuardOptions = {},
): (args: A, ...rest: Rest) => Promise<Awaited<R>> {
  if (/Generator/.test(run.constructor.name)) throw new TypeError(`${tool} is a generator, which would run after its call was settled`);
  const guarded = async (args: A, ...rest: Rest): Promise<Awaited<R>> => {
    const call = await currentTask().verify({ ...options, tool, args: args ?? ({} as A) });
    if (call instanceof NotRun) throw call;
    return call.run((allowed) => run(allowed, ...rest));
  };
  return Object.assign(guarded, { [toolName]: tool });
}
