"""Runs an agent for each order of ../../behaviours_test.go, and reports what happened."""

import asyncio
import json
import logging
import pickle
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from decimal import Decimal
from pathlib import Path

import shop
from agents import Agent, Runner, RunState, function_tool
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command
from models import LangChainModel, OpenAIModel

from writ import ApprovalRequired, NotReached, NotRun, ToolCall, Writ, WritError, current_task, langgraph, openai_agents

TOOL_ERRORS = (NotReached, LookupError, TimeoutError)
FUNCTIONS = {function.__name__: function for function in shop.TOOLS}


class Plain:
    """A loop of one's own, which keeps each result."""

    def __init__(self, order, saved):
        self.turns = order["turns"]
        self.told = json.loads(saved) if saved else {}

    def remaining(self):
        for turn in self.turns:
            if not current_task().approvals:
                calls = [c for c in turn if c["id"] not in self.told]
                yield [ToolCall(c["tool"], json.loads(c["args"], parse_float=Decimal), c["id"], labels=shop.labels) for c in calls]

    def execute(self, request, args):
        self.told[request.id] = FUNCTIONS[request.tool](**{k: float(v) if isinstance(v, Decimal) else v for k, v in args.items()})

    def failed(self, request, error):
        if not isinstance(error, ApprovalRequired):
            self.told[request.id] = str(error) or "failed"

    def call(self, request):
        try:
            with current_task().verify(request) as call:
                self.execute(request, call.args)
        except (NotRun, *TOOL_ERRORS) as error:
            self.failed(request, error)

    async def acall(self, request):
        try:
            async with await current_task().averify(request) as call:
                self.execute(request, call.args)
        except (NotRun, *TOOL_ERRORS) as error:
            self.failed(request, error)

    def run(self):
        for turn in self.remaining():
            with ThreadPoolExecutor() as pool:
                for future in [pool.submit(copy_context().run, self.call, request) for request in turn]:
                    future.result()

    async def arun(self):
        for turn in self.remaining():
            await asyncio.gather(*map(self.acall, turn))

    def save(self):
        return json.dumps(self.told).encode()


@wrap_tool_call
def report_errors(request, handler):
    try:
        return handler(request)
    except TOOL_ERRORS:
        return ToolMessage("failed", tool_call_id=request.tool_call["id"])


class Graph:
    def __init__(self, order, saved):
        self.model = LangChainModel(turns=order["turns"])
        self.saver = InMemorySaver()
        self.config = {"configurable": {"thread_id": "chat"}}
        self.input = {"messages": [("user", "Go.")]}
        if saved:
            storage, writes, blobs = pickle.loads(saved)
            self.saver.storage["chat"].update(storage)
            self.saver.writes.update(writes)
            self.saver.blobs.update(blobs)
            # Either resumes a graph.
            self.input = Command(resume=True) if order["client"] == "tool-node" else None
        tools = langgraph.guard(shop.TOOLS, labels=shop.labels)
        if order["client"] == "create-agent":
            self.graph = create_agent(self.model, tools, checkpointer=self.saver, middleware=[report_errors])
            return
        builder = StateGraph(MessagesState)
        builder.add_node("model", lambda state: {"messages": [self.model.invoke(state["messages"])]})
        builder.add_node("tools", ToolNode(tools, handle_tool_errors=TOOL_ERRORS))
        builder.add_edge(START, "model").add_edge("tools", "model").add_conditional_edges("model", tools_condition)
        self.graph = builder.compile(checkpointer=self.saver)

    @property
    def told(self):
        return self.model.told

    def run(self):
        check_paused("__interrupt__" in self.graph.invoke(self.input, self.config))

    async def arun(self):
        check_paused("__interrupt__" in await self.graph.ainvoke(self.input, self.config))

    def save(self):
        return pickle.dumps((dict(self.saver.storage["chat"]), dict(self.saver.writes), dict(self.saver.blobs)))


class OpenAI:
    def __init__(self, order, saved):
        self.model = OpenAIModel(order["turns"])
        tools = [function_tool(shop.get_order_with_outcome, name_override="get_order"), *map(function_tool, shop.TOOLS[1:])]
        self.agent = Agent(name="clerk", model=self.model, tools=openai_agents.guard(tools, labels=shop.labels))
        self.saved = saved

    @property
    def told(self):
        return self.model.told

    async def arun(self):
        state = "Go."
        if self.saved:
            state = await RunState.from_string(self.agent, self.saved.decode())
            await openai_agents.answer_approvals(state)
        result = await Runner.run(self.agent, state)
        check_paused(bool(result.interruptions))
        self.saved = result.to_state().to_string().encode()

    def save(self):
        return self.saved


def check_paused(paused):
    assert paused == bool(current_task().approvals), "the framework pauses just when an approval waits"


async def run_async(block, agent):
    async with block as task:
        await agent.arun()
    return task


def obey(order):
    client, checkpoint = order["client"], Path(order["checkpoint"])
    kind = Plain if client.startswith("plain") else OpenAI if client == "openai-agents" else Graph
    agent = kind(order, checkpoint.read_bytes() if order["resume"] else None)
    with closing(Writ(order["server"], order["token"], tool_token=order["tool_token"])) as writ:
        block = writ.resume(order["resume"], user=order["user"]) if order["resume"] else writ.task(order["task"], user=order["user"])
        if client.endswith("-async") or kind is OpenAI:
            task = asyncio.run(run_async(block, agent))
        else:
            with block as task:
                agent.run()
    checkpoint.write_bytes(agent.save())
    return {"task": task.id, "waiting": [approval.id for approval in task.approvals], "told": agent.told}


if __name__ == "__main__":
    logging.getLogger("writ").setLevel(logging.ERROR)
    logging.getLogger("openai.agents").setLevel(logging.CRITICAL)
    for line in sys.stdin:
        shop.ran.clear()
        try:
            report = obey(json.loads(line))
        except Exception as error:
            report = {"error": error.code if isinstance(error, WritError) else traceback.format_exc()}
        print(json.dumps(report | {"ran": shop.ran}), flush=True)
