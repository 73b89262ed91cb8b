"""Scripted models. A script is a list of turns, and a turn a list of calls, each with an id, a tool and its args as text."""

import json

from agents import Model, ModelResponse, Usage
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText


def call(id, tool, **args):
    return {"id": id, "tool": tool, "args": json.dumps(args)}


def next_turn(turns, told):
    return next((turn for turn in turns if turn[0]["id"] not in told), [])


class LangChainModel(BaseChatModel):
    turns: list
    told: dict = {}  # noqa: RUF012

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        self.told = {m.tool_call_id: m.text for m in messages if isinstance(m, ToolMessage)}
        calls = [{"id": c["id"], "name": c["tool"], "args": json.loads(c["args"])} for c in next_turn(self.turns, self.told)]
        answer = AIMessage("" if calls else "\n".join(self.told.values()), tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=answer)])


class OpenAIModel(Model):
    def __init__(self, turns):
        self.turns = turns
        self.told = {}

    async def get_response(self, system_instructions, input, *args, **kwargs):
        items = [] if isinstance(input, str) else input
        self.told = {item["call_id"]: item["output"] for item in items if item.get("type") == "function_call_output"}
        output = [
            ResponseFunctionToolCall(type="function_call", call_id=c["id"], name=c["tool"], arguments=c["args"])
            for c in next_turn(self.turns, self.told)
        ]
        text = ResponseOutputText(type="output_text", text="\n".join(self.told.values()), annotations=[])
        answer = ResponseOutputMessage(id="m", type="message", role="assistant", status="completed", content=[text])
        return ModelResponse(output=output or [answer], usage=Usage(), response_id=None)

    def stream_response(self, *args, **kwargs):
        raise NotImplementedError
