"""The entry point."""

import ssl
from collections.abc import Mapping
from typing import Any

from . import api
from .connection import Connection
from .errors import WritError
from .operation import Reply, Request
from .settings import Settings, TokenSource
from .steps import Steps, insist, send
from .task import Task, TaskBlock
from .ticket import Ended, Ticket, delegate

#: An id, or an object with an "id" and any attributes that the policy reads.
Person = api.UserID | Mapping[str, Any]


def person(given: Person) -> Mapping[str, Any]:
    return given if isinstance(given, Mapping) else {"id": given}


class Writ:
    """A connection to writ, for all of a program's users, threads and event loops.

    What is left out comes from WRIT_SERVER, WRIT_TOKEN, WRIT_TOOL_TOKEN and WRIT_SCOPE. With no server and no token, it uses
    the local `writ up`. `token` starts tasks; `tool_token` verifies calls, and defaults to `token`.
    """

    def __init__(
        self,
        server: str | None = None,
        token: TokenSource | None = None,
        *,
        tool_token: TokenSource | None = None,
        scope: api.Scope | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self._connection = Connection(Settings(server, token, tool_token, scope), tls)

    def task(
        self,
        name: api.TaskName,
        params: Mapping[str, Any] | None = None,
        *,
        user: Person | None = None,
        user_token: api.Token | None = None,
        request: str = "",
        purpose: api.Purpose | None = None,
        actor: Person | None = None,
        context: Mapping[str, Any] | None = None,
        budgets: Mapping[api.BudgetName, api.Amount] | None = None,
        ttl: api.Duration = "24h",
        on_reject: api.OnReject = "end_thread",
    ) -> TaskBlock:
        """A block in which a task of the policy runs for a logged-in user. `request` is the user's own words.

        Give `user`, or `user_token`: their own JWT from the scope's identity provider.
        """
        start: api.TaskStartRequest = {"task": name, "ttl": ttl, "on_reject": on_reject}
        if user is not None:
            start["user"] = person(user)
        if user_token is not None:
            start["user_token"] = user_token
        if params is not None:
            start["params"] = params
        if request:
            start["request"] = request
        if actor is not None:
            start["actor"] = person(actor)
        if context is not None:
            start["context"] = context
        if budgets is not None:
            start["budgets"] = budgets

        def begin() -> Steps[Task]:
            # A repeat leaves only a ticket whose secret nobody has.
            started = yield from insist(api.TASK_START(start))
            return Task(self._connection, started["thread_id"], Ticket.issued(started), purpose=purpose)

        return TaskBlock(self._connection, begin)

    def resume(self, task_id: api.ThreadID, *, user: Person, purpose: api.Purpose | None = None) -> TaskBlock:
        """A block that goes on with a paused task, in any process. `user` must be the one for whom it was started."""

        def begin() -> Steps[Task]:
            thread = yield from insist(api.THREAD_GET({"thread_id": task_id}))
            if thread["user_id"] != str(person(user).get("id")):
                raise WritError("forbidden", "the task belongs to another user")
            root = yield from _root_ticket(task_id)
            ticket: Ticket | Ended = "revoked"
            if root is not None:
                ticket = yield from delegate((root["cap_id"],), {"cap_id": root["cap_id"]}, expired=root["state"] == "expired")
            return Task(self._connection, task_id, ticket, purpose=purpose, resumed=True)

        return TaskBlock(self._connection, begin)

    def send(self, request: Request[Reply]) -> Reply:
        """Calls any operation of `writ.api`, once, as in `send(api.THREAD_GET({"thread_id": task.id}))`."""
        return self._connection.run(send(request))

    async def asend(self, request: Request[Reply]) -> Reply:
        return await self._connection.arun(send(request))

    def close(self) -> None:
        """Closes the idle connections of synchronous calls. Those of asynchronous ones close with their event loop."""
        self._connection.close()


def _root_ticket(thread: api.ThreadID) -> Steps[api.Ticket | None]:
    """The ticket of the task, or of the last one that it was handed off to."""
    root = None
    request: api.TicketListRequest = {"thread_id": thread, "limit": 1000}
    while True:
        page = yield from insist(api.TICKET_LIST(request))
        for ticket in page["tickets"]:
            if ticket["origin"] in ("login", "handoff") and ticket["state"] != "revoked":
                root = ticket
        if "cursor" not in page:
            return root
        request["cursor"] = page["cursor"]
