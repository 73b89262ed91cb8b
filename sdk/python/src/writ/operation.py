"""The type of the operations that `writ.api` declares."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

Fields = TypeVar("Fields")
Reply = TypeVar("Reply")


@dataclass(frozen=True)
class Operation(Generic[Fields, Reply]):
    """Call it with its fields to make a request for `Writ.send`."""

    name: str
    #: The roles that may call it, besides an admin.
    roles: Sequence[str]
    #: How many seconds the server may take.
    patience: int

    def __call__(self, fields: Fields) -> "Request[Reply]":
        return Request(self, fields)


@dataclass(slots=True)
class Request(Generic[Reply]):
    operation: Operation[Any, Reply]
    fields: object = field(repr=False)
