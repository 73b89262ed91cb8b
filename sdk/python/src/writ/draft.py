"""The writ-draft command: drafts a policy from a program's own tools, through `writ policy import`."""

import inspect
import json
import os
import re
import runpy
import subprocess
import sys
import typing
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from .binary import find_binary
from .errors import WritError

_USAGE = """Usage: writ-draft FILE[:NAME] [flags of "writ policy import"]

Imports FILE, or a module, and drafts a policy from its NAME, "tools" by default: a list of tools, or an agent that has one."""

_TYPES = {str: "string", int: "integer", float: "number", Decimal: "number", bool: "boolean", list: "array", dict: "object"}


def main() -> None:
    target, *flags = sys.argv[1:] or [""]
    if not target or target.startswith("-"):
        print(_USAGE, file=sys.stderr)
        sys.exit(0 if target in ("-h", "--help") else 2)
    try:
        tools = json.dumps({"tools": [_describe(tool) for tool in _load(target)]})
        sys.exit(subprocess.run([find_binary(), "policy", "import", "-", *flags], input=tools.encode()).returncode)
    except (WritError, OSError, ImportError, ValueError) as error:
        sys.exit(f"writ-draft: {error}")


def _load(target: str) -> list[Any]:
    named = re.fullmatch(r"(.+):(\w+)", target)
    source, name = named.groups() if named else (target, "tools")
    is_file = source.endswith(".py")
    sys.path.insert(0, os.path.dirname(os.path.abspath(source)) if is_file else os.getcwd())
    found = (runpy.run_path(source) if is_file else runpy.run_module(source)).get(name)
    tools = getattr(found, "tools", found)
    if not isinstance(tools, list | tuple):
        raise ValueError(f"{source} has no list of tools named {name}")
    return list(tools)


def _describe(tool: Any) -> dict[str, Any]:
    if hasattr(tool, "params_json_schema"):
        return {"name": tool.name, "description": tool.description, "inputSchema": tool.params_json_schema}
    if hasattr(tool, "tool_call_schema"):
        from .langgraph import input_schema  # LangGraph may not be installed.

        return {"name": tool.name, "description": tool.description, "inputSchema": input_schema(tool)}
    if inspect.isroutine(tool):
        name, parameters = getattr(tool, "writ_tool", None) or (tool.__name__, inspect.signature(tool).parameters)
        return {"name": name, "description": inspect.getdoc(tool) or "", "inputSchema": _schema_of(tool, parameters)}
    raise ValueError(f"a {type(tool).__name__} is no tool of LangChain or the OpenAI Agents SDK, and no function")


def _schema_of(function: Callable[..., Any], parameters: Mapping[str, inspect.Parameter]) -> dict[str, Any]:
    """Only plain types are described. Any other parameter may hold any value."""
    hints = typing.get_type_hints(function)
    types = {name: _TYPES.get(typing.get_origin(hints.get(name)) or hints.get(name)) for name in parameters}  # type: ignore[arg-type]
    return {
        "type": "object",
        "properties": {name: {"type": kind} if kind else {} for name, kind in types.items()},
        "required": [name for name, parameter in parameters.items() if parameter.default is parameter.empty],
    }
