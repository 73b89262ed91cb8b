import { ApprovalRequired, Undecided } from "./errors.js";
import { currentTask, type ToolCall } from "./task.js";

/**
 * Says whether a paused call should stay paused. If its approval has lapsed, a person is asked again.
 * An outage throws, since resuming then would use up the pause and not run the call.
 */
export async function stillWaits<A>(call: ToolCall<A>, bySubagent = false): Promise<boolean> {
  const task = currentTask();
  try {
    // A preview would present this task's ticket, and so put another agent's question.
    if (bySubagent) return await task.isPending(call.tool);
    const stopped = await task.preview(call);
    if (stopped instanceof Undecided && !stopped.inTheCall) throw stopped.error;
    return stopped instanceof ApprovalRequired;
  } catch (error) {
    task.keep();
    throw error;
  }
}
