"""The adapter for the OpenAI Agents SDK."""

import copy
import inspect
from collections.abc import Iterable
from typing import Any

from agents import FunctionTool, RunContextWrapper, RunState
from agents.tool_context import ToolContext

from . import api, exactjson
from .errors import ApprovalRequired, NotRun, Undecided, WritError
from .schema import Schema
from .task import Labels, ToolCall, current_task

# The SDK catches a tool's error before any wrapper can, and by default gives a result that begins so.
_CAUGHT_ERROR = "An error occurred while running the tool."


def guard(tools: Iterable[FunctionTool], *, purpose: api.Purpose | None = None, labels: Labels | None = None) -> list[FunctionTool]:
    """Gives tools whose calls pass through the current task.

    A call that may not run has a short text as its result. A call that needs a person is an interruption of the run; see
    `answer_approvals`.
    """
    return [_guard_one(tool, purpose, labels) for tool in tools]


def _guard_one(tool: FunctionTool, purpose: api.Purpose | None, labels: Labels | None) -> FunctionTool:
    if not isinstance(tool, FunctionTool):
        raise TypeError(f"{type(tool).__name__} is no function tool, so writ cannot guard it: add it after guard(...)")
    if isinstance(tool.on_invoke_tool, _Guarded):
        return tool
    guarded, result = _Guarded(tool, purpose, labels), copy.copy(tool)
    result.on_invoke_tool = guarded
    result.needs_approval = guarded.needs_approval
    return result


class _Guarded:
    def __init__(self, original: FunctionTool, purpose: api.Purpose | None, labels: Labels | None) -> None:
        self._original = original
        self._schema = Schema(original.params_json_schema)
        self._purpose = purpose
        self._labels = labels

    def describe(self, args: object, call_id: str) -> ToolCall:
        if not isinstance(args, dict):
            raise Undecided(WritError("invalid_request", "the arguments are not a JSON object"))
        return ToolCall(self._original.name, self._schema.complete(args), call_id, self._purpose, self._labels)

    async def __call__(self, context: ToolContext[Any], text: str) -> Any:
        try:
            call = await current_task().averify(self.describe(_parse(text), context.tool_call_id))
        except NotRun as stopped:
            return str(stopped)
        async with call:
            result = await self._original.on_invoke_tool(context, exactjson.encode(call.args))
            if isinstance(result, str) and result.startswith(_CAUGHT_ERROR):
                call.outcome = call.outcome or "failed"
            return result

    async def needs_approval(self, context: RunContextWrapper[Any], args: dict[str, Any], call_id: str) -> bool:
        # The SDK heeds the application's own no only for a call that needs approval.
        if context.get_approval_status(self._original.name, call_id) is False:
            return True
        try:
            stopped = await current_task().apreview(self.describe(args, call_id))
        except NotRun:
            return False
        return isinstance(stopped, ApprovalRequired) or (stopped is None and await self.asks_by_itself(context, args, call_id))

    async def asks_by_itself(self, context: RunContextWrapper[Any], args: dict[str, Any], call_id: str) -> bool:
        own = self._original.needs_approval
        answer: Any = own(context, args, call_id) if callable(own) else own
        return bool(await answer if inspect.isawaitable(answer) else answer)


def _parse(text: str) -> Any:
    """Reads the model's own text, so that a number that the SDK would round is refused."""
    try:
        decoded = exactjson.decode(text or "{}")
    except (ValueError, ArithmeticError, RecursionError):
        raise Undecided(WritError("invalid_request", "the arguments are not a JSON object")) from None
    try:
        return exactjson.in_types_of(None, decoded)
    except (ValueError, RecursionError) as error:
        raise Undecided(WritError("invalid_request", str(error))) from error


async def answer_approvals(state: RunState[Any, Any]) -> bool:
    """Marks in a paused run each call that a person has answered, and says whether all have been. Call it inside the task.

    The mark approves nothing: it lets the call go on to writ, which runs it or tells the model why not. If an approval has lapsed,
    a person is asked again. An interruption that a tool's own `needs_approval` made is left for the application to answer.
    """
    waits = False
    for item in state.get_interruptions():
        invokers = (tool.on_invoke_tool for tool in item.agent.tools if isinstance(tool, FunctionTool) and tool.name == item.name)
        guarded = next(invokers, None)
        if not isinstance(guarded, _Guarded) or item.call_id is None:
            continue
        try:
            args = _parse(item.arguments or "")
            call = guarded.describe(args, item.call_id)
        except NotRun:
            state.approve(item)
            continue
        if await _still_waits(call, by_subagent=item.agent is not state._current_agent):
            waits = True
        elif not await guarded.asks_by_itself(state._context or RunContextWrapper(None), args, item.call_id):
            state.approve(item)
    return not waits


async def _still_waits(call: ToolCall, *, by_subagent: bool) -> bool:
    """An outage raises, since resuming then would use up the pause and not run the call."""
    task = current_task()
    try:
        if by_subagent:  # A preview would present this task's ticket, and so put another agent's question.
            return await task.ais_pending(call.tool)
        stopped = await task.apreview(call)
        if isinstance(stopped, Undecided) and not stopped.in_the_call:
            raise stopped.error
        return isinstance(stopped, ApprovalRequired)
    except WritError:
        task.keep()
        raise


def subagent(tool: FunctionTool, agent: api.AgentName | None = None, **terms: Any) -> FunctionTool:
    """Makes a tool from `Agent.as_tool` run its agent with a narrower ticket. The rest is as for `Task.delegate`."""

    async def invoke(context: ToolContext[Any], text: str) -> Any:
        async with current_task().delegate(agent, **terms):
            return await tool.on_invoke_tool(context, text)

    result = copy.copy(tool)
    result.on_invoke_tool = invoke
    return result
