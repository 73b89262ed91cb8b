"""A call that writ has allowed, from its start to its settlement."""

import asyncio
import logging
from contextvars import ContextVar
from typing import Any, Self

import httpx

from . import api, exactjson
from .connection import Connection
from .errors import WritError
from .steps import Steps, insist

log = logging.getLogger("writ")

_current: ContextVar["Call"] = ContextVar("writ.call")


def current_call() -> "Call":
    """The call that the running tool was allowed."""
    try:
        return _current.get()
    except LookupError:
        raise RuntimeError("no guarded tool is running") from None


class NotReached(Exception):
    """Raised by a tool that is certain to have had no effect. A call with an id then gets its use and budget back, once."""


class Call:
    """Run the tool inside `with` or `async with`, on `args`. Leaving the block settles the call."""

    def __init__(self, connection: Connection, reply: api.VerifyReply, args: dict[str, Any]) -> None:
        #: The arguments that writ allowed, which the policy may have changed.
        self.args = args
        self.user_id = reply["user_id"]
        self.decision_id = reply["decision_id"]
        #: Set this to settle otherwise than the block's end implies.
        self.outcome: api.Outcome | None = None
        self._connection = connection
        self._params = reply.get("params", {})
        self._token = exactjson.Secret(reply.get("call_token", ""))
        self._entered = False

    @property
    def body(self) -> str:
        """The allowed arguments as JSON, digit for digit: what a back end's call token covers."""
        return exactjson.encode(self._params)

    @property
    def headers(self) -> dict[str, str]:
        """The headers to send to a back end with `body`."""
        if not self._token.reveal():
            raise RuntimeError("the call has no token, because its tool has no `audience` in the policy")
        return {"Writ-Call-Token": self._token.reveal(), "Content-Type": "application/json"}

    def __enter__(self) -> Self:
        if self._entered:
            raise RuntimeError("an allowed call runs once")
        self._entered = True
        self._outside = _current.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._connection.run(self._leave(error))

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await asyncio.shield(self._connection.arun(self._leave(error)))

    def _leave(self, error: BaseException | None) -> Steps[None]:
        _current.reset(self._outside)
        return settle(self.decision_id, self.outcome or outcome_of(error))


def outcome_of(error: BaseException | None) -> api.Outcome:
    if error is None:
        return "succeeded"
    if isinstance(error, NotReached):
        return "not_reached"
    if isinstance(error, TimeoutError | httpx.TimeoutException) or not isinstance(error, Exception):
        return "unknown"
    return "failed"


def settle(decision: api.DecisionID, outcome: api.Outcome) -> Steps[None]:
    """A failure is only logged, since the call has run either way."""
    try:
        yield from insist(api.SETTLE({"decision_id": decision, "outcome": outcome}))
    except WritError as error:
        if error.code != "already_decided":  # An earlier try arrived after all.
            log.error("could not settle %s as %s: %s", decision, outcome, error)
