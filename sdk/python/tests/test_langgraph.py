import asyncio
from typing import Annotated

import pytest
import shop
from langchain.agents import create_agent
from langchain.tools import InjectedState, InjectedToolCallId, ToolRuntime, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from models import LangChainModel, call

from writ import api, current_task
from writ.langgraph import guard

CONFIG = {"configurable": {"thread_id": "chat"}}
GO = {"messages": [("user", "Go.")]}


@pytest.fixture(params=["sync", "async"])
def invoke(request):
    return lambda graph, given: graph.invoke(given, CONFIG) if request.param == "sync" else asyncio.run(graph.ainvoke(given, CONFIG))


def agent_of(tools, *turns, checkpointer=None):
    return create_agent(LangChainModel(turns=list(turns)), tools, checkpointer=checkpointer)


def test_injected_arguments_reach_the_tool_and_not_writ(writ, invoke):
    @tool
    def get_order(order_id: str, state: Annotated[dict, InjectedState], id: Annotated[str, InjectedToolCallId], runtime: ToolRuntime):
        """Look up an order."""
        return f"{order_id} {state['messages'][0].text} {id} {runtime.tool_call_id}"

    guarded = guard(guard([get_order]))
    assert convert_to_openai_tool(guarded[0]) == convert_to_openai_tool(get_order)
    with writ.task("once", user="sam"):
        assert invoke(agent_of(guarded, [call("c1", "get_order", order_id="1")]), GO)["messages"][-1].text == "1 Go. c1 c1"


def test_a_default_that_the_model_left_out_is_checked(writ):
    with writ.task("shop", user="sam"):
        assert guard([shop.search])[0].invoke({}) == 'ran search {"limit":10}'


def test_a_subagents_approval_pauses_the_whole_graph(writ, server, invoke):
    cashier = agent_of(guard([shop.refund]), [call("c2", "refund", order_id="1", amount=5)])

    @tool
    def ask_cashier() -> str:
        """Have the cashier refund the order."""
        with current_task().delegate("cashier", grants=[{"actions": ["refund.prepare"], "resources": ["order:1"]}]):
            return cashier.invoke(GO)["messages"][-1].text

    clerk = agent_of([ask_cashier], [call("c1", "ask_cashier")], checkpointer=InMemorySaver())
    with writ.task("supervise", user="sam") as task:
        (paused,) = invoke(clerk, GO)["__interrupt__"]
    (approval,) = task.approvals
    assert paused.value["writ_approval"]["id"] == approval.id
    assert writ.send(api.APPROVAL_GET({"approval_id": approval.id}))["chain"] == ["clerk", "cashier"]
    server.approve(approval, "sam")
    with writ.resume(task.id, user="sam"):
        assert invoke(clerk, None)["messages"][-1].text == 'ran refund {"amount":5,"order_id":"1"}'
    assert len(shop.ran) == 1


def test_a_tool_that_interrupts_by_itself_is_checked_again(writ, invoke):
    @tool
    def get_order(order_id: str) -> str:
        """Look up an order."""
        return interrupt("Which page?")

    agent = agent_of(guard([get_order]), [call("c1", "get_order", order_id="1")], checkpointer=InMemorySaver())
    with writ.task("brief", user="sam") as task:
        assert invoke(agent, GO)["__interrupt__"][0].value == "Which page?"
        assert invoke(agent, Command(resume="the first"))["messages"][-1].text == "the first"
        assert writ.send(api.TICKET_LIST({"thread_id": task.id}))["tickets"][0]["uses_left"] == 0
