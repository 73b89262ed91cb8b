import asyncio

import pytest
import shop
from agents import Agent, Runner, RunState, WebSearchTool, function_tool, handoff
from models import OpenAIModel, call

from writ import api, current_task
from writ.openai_agents import answer_approvals, guard, subagent

REFUND = call("c2", "refund", order_id="1", amount=5)


def agent_of(name, tools, *turns, **options):
    return Agent(name=name, model=OpenAIModel(list(turns)), tools=tools, **options)


def run(agent, given="Go."):
    return asyncio.run(Runner.run(agent, given))


def test_a_number_that_the_sdk_would_round_is_refused(writ):
    precise = {"id": "c1", "tool": "pay", "args": '{"order_id": "1", "amount": 0.1000000000000000000001}'}
    with writ.task("shop", user="sam"):
        assert "more digits" in run(agent_of("clerk", guard([function_tool(shop.pay)]), [precise])).final_output
    assert shop.ran == []


def test_a_hosted_tool_cannot_be_guarded():
    with pytest.raises(TypeError, match="cannot guard"):
        guard([WebSearchTool()])


def test_a_tools_own_approval_is_left_to_the_application(writ):
    agent = agent_of("clerk", guard([function_tool(shop.pay, needs_approval=True)]), [call("c1", "pay", order_id="1", amount=5)])
    with writ.task("shop", user="sam"):
        state = run(agent).to_state()
        asyncio.run(answer_approvals(state))
        state = run(agent, state).to_state()
        assert shop.ran == []
        state.approve(state.get_interruptions()[0])
        assert run(agent, state).final_output.startswith("ran pay")


def test_the_frameworks_yes_approves_nothing_and_its_no_stands(writ, server):
    agent = agent_of("clerk", guard([function_tool(shop.refund)]), [REFUND])
    with writ.task("shop", user="sam") as task:
        state = run(agent).to_state()
        state.approve(state.get_interruptions()[0])
        assert "approval_required" in run(agent, state).final_output
        state = run(agent).to_state()
        server.approve(task.approvals[0], "sam")
        state.reject(state.get_interruptions()[0])
        run(agent, state)
    assert shop.ran == []


def test_a_subagents_approval_pauses_the_whole_run(writ, server):
    def clerk():
        cashier = agent_of("cashier", guard([function_tool(shop.refund)]), [REFUND])
        tool = subagent(cashier.as_tool("ask_cashier", "Refunds"), "cashier")
        return agent_of("clerk", [tool], [call("c1", "ask_cashier", input="Refund it.")])

    async def resume(agent, saved):
        async with writ.resume(task.id, user="sam"):
            state = await RunState.from_string(agent, saved)
            await answer_approvals(state)
            return await Runner.run(agent, state)

    with writ.task("supervise", user="sam") as task:
        saved = run(clerk()).to_state().to_string()
    assert writ.send(api.APPROVAL_GET({"approval_id": task.approvals[0].id}))["chain"] == ["clerk", "cashier"]
    assert asyncio.run(resume(clerk(), saved)).interruptions
    assert len(writ.send(api.APPROVAL_LIST({"thread_id": task.id}))["approvals"]) == 1
    server.approve(task.approvals[0], "sam")
    assert asyncio.run(resume(clerk(), saved)).final_output == 'ran refund {"amount":5,"order_id":"1"}'
    assert len(shop.ran) == 1


def test_a_handoff_starts_the_next_task(writ):
    cashier = agent_of("cashier", guard([function_tool(shop.refund)]), [REFUND])

    async def start_refund(context):
        await current_task().ahandoff("refund_order", {"order_id": "1"})

    to_cashier = handoff(cashier, on_handoff=start_refund)
    with writ.task("own_order", user="sam") as task:
        assert run(agent_of("reader", [], [call("c1", "transfer_to_cashier")], handoffs=[to_cashier])).interruptions
    assert writ.send(api.APPROVAL_GET({"approval_id": task.approvals[0].id}))["chain"] == ["reader", "cashier"]
