"""Logic that talks to writ is written once, as a generator of what to send. A Connection runs it with or without asyncio."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from .errors import WritError
from .operation import Reply, Request

T = TypeVar("T")


@dataclass(slots=True)
class Sleep:
    seconds: float


Steps = Generator[Request[Any] | Sleep, Any, T]

_PAUSES = (0.025, 0.125, 0.625)


def send(request: Request[Reply]) -> Steps[Reply]:
    """Asks once. After `unavailable`, the operation may or may not have taken effect."""
    return cast(Reply, (yield request))


def insist(request: Request[Reply]) -> Steps[Reply]:
    """Asks again when the answer is lost, for a request that is safe to repeat."""
    for pause in _PAUSES:
        try:
            return (yield from send(request))
        except WritError as error:
            # A scope that is overloaded should hear less, unless the request finishes work already begun.
            if error.code != "unavailable" and (error.code, request.operation.name) != ("overloaded", "settle"):
                raise
        yield Sleep(pause)
    return (yield from send(request))
