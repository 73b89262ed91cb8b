import sys

import pytest

from writ import ApprovalRequired, Denied, ToolCall, draft
from writ.testing import Server

PROGRAMS = {
    "plain": "from writ import guard\ntools = [guard(tool) for tool in TOOLS]",
    "langgraph": "from writ.langgraph import guard\ntools = guard(TOOLS)",
    "openai": "from agents import Agent, function_tool\ntools = Agent(name='clerk', tools=[function_tool(tool) for tool in TOOLS])",
}


def run_draft(monkeypatch, *args):
    monkeypatch.setattr(sys, "argv", ["writ-draft", *map(str, args)])
    with pytest.raises(SystemExit) as ended:
        draft.main()
    return ended.value.code


@pytest.mark.parametrize("kind", PROGRAMS)
def test_a_drafted_policy_runs_reads_and_asks_about_the_rest(kind, tmp_path, monkeypatch):
    (tmp_path / "agent.py").write_text(f"from shop import TOOLS\n{PROGRAMS[kind]}\nassert __name__ != '__main__'")
    assert run_draft(monkeypatch, tmp_path / "agent.py", "--policy", tmp_path / "policy") == 0
    with Server(tmp_path / "policy") as server, server.writ.task("assist", user="sam") as task:
        assert task.verify(ToolCall("get_order", {"order_id": "1", "ending": None})).user_id == "sam"
        with pytest.raises(ApprovalRequired):
            task.verify(ToolCall("refund", {"order_id": "1", "amount": 5}))
        with pytest.raises(Denied, match=r"invalid_params.*amount"):
            task.verify(ToolCall("refund", {"order_id": "1", "amount": "all"}))


def test_a_missing_list_is_named(tmp_path, monkeypatch):
    (tmp_path / "agent.py").write_text("")
    assert "no list of tools named mine" in run_draft(monkeypatch, f"{tmp_path}/agent.py:mine")
