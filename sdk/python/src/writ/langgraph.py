"""The adapter for LangGraph, and for LangChain's `create_agent`."""

import asyncio
import contextlib
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from typing import Any, TypedDict

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as make_tool
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.errors import GraphBubbleUp
from langgraph.types import interrupt
from pydantic import PrivateAttr

from . import api
from .call import Call, log
from .errors import ApprovalRequired, NotRun
from .schema import Schema
from .task import Labels, ToolCall, current_task


def guard(tools: Iterable[Any], *, purpose: api.Purpose | None = None, labels: Labels | None = None) -> list[BaseTool]:
    """Gives tools whose calls pass through the current task. It takes LangChain tools and plain functions.

    A call that may not run is a ToolMessage with the status "error". A call that needs a person interrupts the graph, with the
    value `{"writ_approval": ...}`; resume it with the input None.
    """
    originals = [tool if isinstance(tool, BaseTool) else make_tool(tool) for tool in tools]
    return [tool if isinstance(tool, GuardedTool) else GuardedTool(tool, purpose, labels) for tool in originals]


def input_schema(tool: BaseTool) -> dict[str, Any]:
    """The arguments that a model gives."""
    schema: Any = tool.tool_call_schema
    if isinstance(schema, dict):
        return schema
    return dict(schema.model_json_schema() if hasattr(schema, "model_json_schema") else schema.schema())


class _Saved(TypedDict, total=False):
    result: Any
    interrupted: bool


class GuardedTool(BaseTool):
    """Parsing and callbacks are left to the original, so that they happen once."""

    # ToolNode reads their annotations to find what to inject.
    func: Any = None
    coroutine: Any = None

    _original: BaseTool = PrivateAttr()
    _schema: Schema = PrivateAttr()
    _template: ToolCall = PrivateAttr()

    def __init__(self, original: BaseTool, purpose: api.Purpose | None, labels: Labels | None) -> None:
        copied = ("name", "description", "args_schema", "return_direct", "tags", "metadata", "extras", "func", "coroutine")
        super().__init__(**{name: getattr(original, name, None) for name in copied})
        self._original = original
        self._schema = Schema(input_schema(original))
        self._template = ToolCall(original.name, {}, purpose=purpose, labels=labels)

    def get_input_schema(self, config: RunnableConfig | None = None) -> Any:
        return self._original.get_input_schema(config)

    @property
    def tool_call_schema(self) -> Any:
        return self._original.tool_call_schema

    def _run(self) -> None:
        raise NotImplementedError("a guarded tool is called with invoke")

    def run(self, tool_input: str | dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        node, call_id = _NodeRun(kwargs.get("config")), kwargs.get("tool_call_id")
        given, injected = self._split(tool_input)
        keys = _keys(call_id)
        key = next(keys)
        while True:
            try:
                call = current_task().verify(replace(self._template, args=self._schema.complete(given), id=key))
                break
            except ApprovalRequired as asked:
                _pause(asked)
            except NotRun as stopped:
                saved = node.load(key)
                if not saved.get("interrupted"):
                    return saved.get("result", self._refusal(stopped, call_id))
                key = next(keys)
        with call:
            try:
                result = self._original.run(call.args | injected, *args, **kwargs)
            except GraphBubbleUp:
                node.save(key, _interrupted(call))
                raise
            node.save(key, _returned(call, result))
            return result

    async def arun(self, tool_input: str | dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        node = _NodeRun(kwargs.get("config"))
        while True:
            try:
                with node.tracking():
                    return await self._attempt(node, tool_input, args, kwargs)
            except _Asked as asked:
                await node.others_done()
                _pause(asked.cause)

    async def _attempt(self, node: "_NodeRun", tool_input: str | dict[str, Any], args: Any, kwargs: dict[str, Any]) -> Any:
        call_id = kwargs.get("tool_call_id")
        given, injected = self._split(tool_input)
        for key in _keys(call_id):
            try:
                call = await current_task().averify(replace(self._template, args=self._schema.complete(given), id=key))
                break
            except ApprovalRequired as asked:
                raise _Asked(asked) from None
            except NotRun as stopped:
                saved = await node.aload(key)
                if not saved.get("interrupted"):
                    return saved.get("result", self._refusal(stopped, call_id))
        async with call:
            try:
                result = await self._original.arun(call.args | injected, *args, **kwargs)
            except GraphBubbleUp:
                await node.asave(key, _interrupted(call))
                raise
            await node.asave(key, _returned(call, result))
            return result

    def _split(self, tool_input: str | dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Separates the model's arguments from what the graph injects, such as its state, which writ must not be sent."""
        if isinstance(tool_input, str):
            return {next(iter(self._schema.names), "input"): tool_input}, {}
        given = self._original._filter_injected_args(tool_input).keys() | self._schema.names
        return {k: v for k, v in tool_input.items() if k in given}, {k: v for k, v in tool_input.items() if k not in given}

    def _refusal(self, stopped: NotRun, call_id: str | None) -> ToolMessage | str:
        return ToolMessage(str(stopped), tool_call_id=call_id, name=self.name, status="error") if call_id else str(stopped)


class _Asked(Exception):
    """Tells this call's ApprovalRequired from one that the tool itself raised."""

    def __init__(self, cause: ApprovalRequired) -> None:
        self.cause = cause


def _pause(asked: ApprovalRequired) -> None:
    """A resume value is no approval, so the caller asks writ again whenever this returns."""
    interrupt({"writ_approval": asdict(asked.approval)})


def _keys(call_id: str | None) -> Iterator[str | None]:
    """A tool that interrupted the graph itself starts again from its top, which is a new call."""
    yield call_id
    yield from (f"{call_id}#{entry}" for entry in itertools.count(1))


def _interrupted(call: Call) -> _Saved:
    call.outcome = call.outcome or "unknown"
    return {"interrupted": True}


def _returned(call: Call, result: object) -> _Saved:
    if isinstance(result, ToolMessage) and result.status == "error":
        call.outcome = call.outcome or "failed"
    return {"result": result}


# The guarded asynchronous calls under way in each run of a node.
_running: dict[tuple[asyncio.AbstractEventLoop, str], set[asyncio.Future[None]]] = {}


class _NodeRun:
    """One run of a graph's node.

    LangGraph runs an interrupted node again from its start, with all its calls, and writ refuses those that have run. So each
    result is kept among the pending writes of the step's checkpoint, and given again from there.
    """

    def __init__(self, config: RunnableConfig | None) -> None:
        own = ensure_config(config).get("configurable", {})
        self._name: str = own.get("checkpoint_ns", "")
        graph = self._name.rpartition("|")[0]
        self._checkpointer: BaseCheckpointSaver[Any] | None = own.get("__pregel_checkpointer") or None
        checkpoint_id = own.get("checkpoint_map", {}).get(graph)
        self._checkpoint = RunnableConfig(
            configurable={"thread_id": own.get("thread_id"), "checkpoint_ns": graph, "checkpoint_id": checkpoint_id}
        )

    def save(self, key: str | None, saved: _Saved) -> None:
        if key and self._checkpointer:
            with _logging_failure(key):
                self._checkpointer.put_writes(self._checkpoint, [("writ_result", saved)], f"writ:{key}")

    async def asave(self, key: str | None, saved: _Saved) -> None:
        if key and self._checkpointer:
            with _logging_failure(key):
                await self._checkpointer.aput_writes(self._checkpoint, [("writ_result", saved)], f"writ:{key}")

    def load(self, key: str | None) -> _Saved:
        return _find(self._checkpointer.get_tuple(self._checkpoint), key) if key and self._checkpointer else {}

    async def aload(self, key: str | None) -> _Saved:
        return _find(await self._checkpointer.aget_tuple(self._checkpoint), key) if key and self._checkpointer else {}

    @contextlib.contextmanager
    def tracking(self) -> Iterator[None]:
        loop = asyncio.get_running_loop()
        done = loop.create_future()
        calls = _running.setdefault((loop, self._name), set())
        calls.add(done)
        try:
            yield
        finally:
            done.set_result(None)
            calls.remove(done)
            if not calls:
                del _running[loop, self._name]

    async def others_done(self) -> None:
        """An interrupt ends an asynchronous node at once, and the program may then exit under a call that is half done."""
        if calls := _running.get((asyncio.get_running_loop(), self._name)):
            await asyncio.wait(calls)


def _find(checkpoint: CheckpointTuple | None, key: str) -> _Saved:
    writes = checkpoint.pending_writes if checkpoint else None
    return next((saved for task, _, saved in writes or () if task == f"writ:{key}"), _Saved())


@contextlib.contextmanager
def _logging_failure(key: str) -> Iterator[None]:
    """The tool has run, so a failure to save must not take the place of its result."""
    try:
        yield
    except Exception:
        log.exception("could not keep the result of the call %s in the checkpoint", key)
