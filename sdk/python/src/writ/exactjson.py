"""JSON in which no number loses a digit."""

import dataclasses
import datetime
import enum
import json
import pathlib
import re
import secrets
import uuid
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, NoReturn, Self


class Number(Decimal):
    """A JSON number that remembers how it was written."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __str__(self) -> str:
        return self.text


class Secret:
    """A token that only `encode` reveals: it cannot be printed, pickled or put in a checkpoint."""

    __slots__ = ("reveal",)

    def __init__(self, token: str) -> None:
        self.reveal: Callable[[], str] = lambda: token

    def __repr__(self) -> str:
        return "[redacted]"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a writ task cannot be stored: keep task.id, and give it to Writ.resume")


# The standard encoder cannot write a Decimal's digits. They pass through it in a string that no input can guess.
_MARK = secrets.token_hex(16)
_MARKED = re.compile(f'"{_MARK}([^"]+)"')


def _simplify(value: object) -> object:
    match value:
        case Secret():
            return value.reveal()
        case Decimal() if value.is_finite():
            return _MARK + str(value)
        case enum.Enum():
            return value.value
        case datetime.date() | datetime.time():
            return value.isoformat()
        case uuid.UUID() | pathlib.PurePath():
            return str(value)
        case Mapping():
            return dict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):
        return value.model_dump()
    raise ValueError(f"a value of the type {type(value).__name__} has no JSON form")


_ENCODERS = {
    ordered: json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), sort_keys=ordered, default=_simplify)
    for ordered in (False, True)
}


def encode(value: object, *, sort_keys: bool = False) -> str:
    """Raises ValueError for what JSON cannot hold."""
    try:
        text = _ENCODERS[sort_keys].encode(value)
    except (TypeError, RecursionError) as error:
        raise ValueError(str(error)) from error
    return _MARKED.sub(r"\1", text) if _MARK in text else text


def integer(text: str) -> int | Number:
    """Keeps the one integer that an int would write otherwise."""
    return Number(text) if text == "-0" else int(text)


_DECODER = json.JSONDecoder(parse_float=Number, parse_int=integer)


def decode(text: str) -> Any:
    """A number with a fraction or an exponent becomes a Number."""
    return _DECODER.decode(text)


def to_float(number: Decimal | int) -> float:
    rounded = float(Decimal(number))
    if Decimal(repr(rounded)) != number:
        raise ValueError("a number has more digits than the tool can take")
    return rounded


def _is_plain(value: object) -> bool:
    return type(value) is str or (type(value) is dict and all(type(key) is str for key in value))


def in_types_of(sent: object, value: Any) -> Any:
    """Gives decoded JSON the types of the value that was sent in its place. Raises ValueError if that would change it."""
    # Text and plain dicts are rebuilt below for less than it costs to compare them.
    if sent is not None and not _is_plain(sent) and encode(sent, sort_keys=True) == encode(value, sort_keys=True):
        return sent
    if isinstance(value, dict) and hasattr(sent, "model_validate"):
        return sent.model_validate(in_types_of(None, value))
    if isinstance(sent, enum.Enum):
        return type(sent)(value)
    if not isinstance(sent, str | int | float | Decimal | list | tuple | Mapping | None):
        raise ValueError(f"the policy changed an argument of the type {type(sent).__name__}, which cannot be rebuilt")
    if isinstance(value, list):
        before = sent if isinstance(sent, list | tuple) else ()
        return [in_types_of(before[i] if i < len(before) else None, item) for i, item in enumerate(value)]
    if isinstance(value, dict):
        members = sent if isinstance(sent, Mapping) else {}
        return {key: in_types_of(members.get(key), item) for key, item in value.items()}
    if isinstance(value, bool) or not isinstance(value, int | Decimal):
        return value
    if isinstance(sent, Decimal):
        return Decimal(value)
    return to_float(value) if isinstance(value, Decimal) or isinstance(sent, float) else value
