"""Guards a plain function."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, ParamSpec, TypeVar, overload

from . import api
from .task import Labels, ToolCall, current_task

P = ParamSpec("P")
R = TypeVar("R")


@overload
def guard(function: Callable[P, R], /) -> Callable[P, R]: ...
@overload
def guard(
    *, name: api.ToolName | None = None, purpose: api.Purpose | None = None, labels: Labels | None = None, ignore: Collection[str] = ()
) -> Callable[[Callable[P, R]], Callable[P, R]]: ...
def guard(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: api.ToolName | None = None,
    purpose: api.Purpose | None = None,
    labels: Labels | None = None,
    ignore: Collection[str] = (),
) -> Callable[..., Any]:
    """Makes each call of a function, or of a coroutine function, pass through the current task. One that may not run raises NotRun.

    `ignore` names parameters that are no arguments of the tool, such as a database handle. `self` and `cls` always are.
    """
    if function is None:
        return functools.partial(_wrap, name=name, purpose=purpose, labels=labels, ignore=ignore)
    return _wrap(function, name, purpose, labels, ignore)


def _wrap(
    function: Callable[..., Any], name: api.ToolName | None, purpose: api.Purpose | None, labels: Labels | None, ignore: Collection[str]
) -> Callable[..., Any]:
    tool = name or function.__name__
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"{tool} is a generator, which would run after its call was settled")
    signature = inspect.signature(function)
    hidden = {*ignore, *({"self", "cls"} & set(list(signature.parameters)[:1]))}
    parameters = {key: parameter for key, parameter in signature.parameters.items() if key not in hidden}
    if any(parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) for parameter in parameters.values()):
        raise TypeError(f"{tool} has *args or **kwargs, and a policy needs each argument's name")

    def describe(bound: inspect.BoundArguments) -> ToolCall:
        bound.apply_defaults()
        # None stands for an argument that was left out, where that is its default.
        args = {key: bound.arguments[key] for key, p in parameters.items() if bound.arguments[key] is not None or p.default is not None}
        return ToolCall(tool, args, purpose=purpose, labels=labels)

    def rebind(bound: inspect.BoundArguments, allowed: Mapping[str, Any]) -> None:
        if unknown := allowed.keys() - parameters.keys():
            raise TypeError(f"the policy sets {min(unknown)}, which {tool} does not take")
        for key, parameter in parameters.items():
            bound.arguments[key] = allowed.get(key, None if parameter.default is parameter.empty else parameter.default)

    def guarded(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        with current_task().verify(describe(bound)) as call:
            rebind(bound, call.args)
            return function(*bound.args, **bound.kwargs)

    async def aguarded(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        async with await current_task().averify(describe(bound)) as call:
            rebind(bound, call.args)
            return await function(*bound.args, **bound.kwargs)

    wrapper = functools.wraps(function)(aguarded if inspect.iscoroutinefunction(function) else guarded)
    wrapper.__dict__["writ_tool"] = (tool, parameters)
    return wrapper
