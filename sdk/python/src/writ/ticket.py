"""The ticket that a task holds."""

import time
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, Self, TypeAlias

from . import api
from .errors import WritError
from .exactjson import Secret
from .steps import Steps, insist

#: Stands in for the ticket of a task that has ended. The run goes on, so that the model can be told.
Ended: TypeAlias = Literal["revoked", "expired"]


@dataclass(frozen=True)
class Ticket:
    #: The ids from the task's own ticket down to this one.
    chain: tuple[api.CapID, ...]
    agent: api.AgentName
    token: Secret = field(repr=False)
    expires_at: float

    @classmethod
    def issued(cls, reply: api.IssuedTicket | api.StartedTask, ancestors: tuple[api.CapID, ...] = ()) -> Self:
        return cls((*ancestors, reply["cap_id"]), reply["agent"], Secret(reply["cap_token"]), _seconds(reply["expires_at"]))

    @property
    def id(self) -> api.CapID:
        return self.chain[-1]

    def expired(self) -> bool:
        return time.time() >= self.expires_at

    def renewed(self) -> Steps[Self]:
        return replace(self, expires_at=(yield from _renew(self.chain)))


def delegate(chain: tuple[api.CapID, ...], terms: api.TicketDelegateRequest, *, expired: bool) -> Steps[Ticket | Ended]:
    """Derives from the last of a chain, renewing it if need be. The child draws on the same uses and budgets."""
    try:
        return (yield from _derive(chain, terms, expired))
    except WritError as error:
        if error.code == "revoked" or error.code == "expired":
            return error.code
        raise


def _derive(chain: tuple[api.CapID, ...], terms: api.TicketDelegateRequest, expired: bool) -> Steps[Ticket]:
    if expired:
        yield from _renew(chain)
    try:
        # A repeat leaves only a ticket whose secret nobody has.
        return Ticket.issued((yield from insist(api.TICKET_DELEGATE(terms))), chain)
    except WritError as error:
        if expired or error.code != "expired":
            raise
    return (yield from _derive(chain, terms, expired=True))


def _renew(chain: tuple[api.CapID, ...]) -> Steps[float]:
    """A ticket cannot outlive its parent, so the root goes first, and each of the others lasts as long as it."""
    reply = yield from insist(api.TICKET_RENEW({"cap_id": chain[0]}))
    for cap_id in chain[1:]:
        reply = yield from insist(api.TICKET_RENEW({"cap_id": cap_id, "ttl": "24h"}))
    return _seconds(reply["expires_at"])


def _seconds(when: api.Time) -> float:
    return datetime.fromisoformat(when).timestamp()
