"""A task: one user's request, whose ticket every guarded tool inside it presents."""

import asyncio
import hashlib
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from . import api, exactjson
from .call import Call, log, settle
from .connection import Connection
from .errors import Approval, ApprovalRequired, Denied, NotRun, Undecided, WritError, denial
from .steps import Sleep, Steps, insist, send
from .ticket import Ended, Ticket, delegate

#: Gives the approver a name for each resource of a call, from the tool's name and the arguments.
Labels = Callable[[api.ToolName, Mapping[str, Any]], Mapping[api.Resource, str] | None]

_current: ContextVar["Task"] = ContextVar("writ.task")

# Short enough for proxies that close a silent connection.
_ONE_WAIT_SECONDS = 10
_LONGEST_OUTAGE_SECONDS = 120
_LONGEST_KEY = 200


def current_task() -> "Task":
    """The task, or the sub-agent's part of it, that this code runs in."""
    try:
        return _current.get()
    except LookupError:
        raise RuntimeError("a guarded tool was called outside a task: run the agent inside `with writ.task(...)`") from None


@dataclass(frozen=True)
class ToolCall:
    """What a model asked for."""

    tool: api.ToolName
    args: Mapping[str, Any]
    #: The framework's id for the call. Within a task, a call with an id runs at most once.
    id: str | None = None
    purpose: api.Purpose | None = None
    labels: Labels | None = None


class Task:
    """Made by `Writ.task`, `Writ.resume` and `Task.delegate`."""

    def __init__(
        self,
        connection: Connection,
        thread: api.ThreadID,
        ticket: Ticket | Ended,
        *,
        purpose: api.Purpose | None,
        parent: "Task | None" = None,
        resumed: bool = False,
    ) -> None:
        #: What `Writ.resume` takes. It is the thread's id, and no secret.
        self.id = thread
        self._connection = connection
        self._ticket = ticket
        self._purpose = purpose
        self._parent = parent
        self._resumed = resumed
        self._kept = False
        # By tool and arguments. A sub-agent's entries are in its ancestors' too.
        self._waiting: dict[tuple[api.ToolName, str], Approval] = {}
        # Denials that a preview got, so that the call itself is not denied, and logged, a second time.
        self._foretold: dict[tuple[str | None, api.ToolName, str], NotRun] = {}

    def __repr__(self) -> str:
        return f"<writ task {self.id}>"

    @property
    def approvals(self) -> list[Approval]:
        """The calls that were put to a person in this block, and have not been made again since."""
        return list(self._waiting.values())

    def keep(self) -> None:
        """Leaves the task open at the end of the block, as a waiting approval does."""
        for task in self._lineage():
            task._kept = True

    def verify(self, call: ToolCall) -> Call:
        """Asks writ, and spends if it allows. Raises NotRun otherwise."""
        return self._connection.run(self._verify(call))

    async def averify(self, call: ToolCall) -> Call:
        verifying = asyncio.ensure_future(self._connection.arun(self._verify(call)))
        try:
            return await asyncio.shield(verifying)
        except asyncio.CancelledError:
            # Giving up half way would leave a use spent and its decision unsettled.
            await asyncio.wait([verifying])
            if not verifying.cancelled() and verifying.exception() is None:
                await self._connection.arun(settle(verifying.result().decision_id, "not_reached"))
            raise

    async def apreview(self, call: ToolCall) -> NotRun | None:
        """Says what would stop the call, and spends nothing. If it needs a person, they are asked."""
        return await self._connection.arun(self._preview(call))

    async def ais_pending(self, tool: api.ToolName) -> bool:
        """Says whether a person has yet to answer about any call of a tool in the task, by any agent and from any process."""
        listed = await self._connection.arun(insist(api.APPROVAL_LIST({"thread_id": self.id})))
        return any(approval.get("tool") == tool for approval in listed["approvals"])

    def wait(self, timeout: float | None = None) -> bool:
        """Waits until none of `approvals` is pending, or for `timeout` seconds, and says whether none is."""
        return self._connection.run(self._wait(timeout))

    async def await_approvals(self, timeout: float | None = None) -> bool:  # noqa: ASYNC109
        return await self._connection.arun(self._wait(timeout))

    def handoff(self, task: api.TaskName, params: Mapping[str, Any] | None = None) -> None:
        """Revokes the task's ticket, and goes on in the same thread with the ticket of another task of the policy."""
        self._connection.run(self._handoff(task, params))

    async def ahandoff(self, task: api.TaskName, params: Mapping[str, Any] | None = None) -> None:
        await self._connection.arun(self._handoff(task, params))

    def delegate(
        self,
        agent: api.AgentName | None = None,
        *,
        grants: Sequence[api.Grant] | None = None,
        purpose: api.Purpose | None = None,
        uses: int | None = None,
        budgets: Mapping[api.BudgetName, api.Amount] | None = None,
    ) -> "TaskBlock":
        """A block for a sub-agent, with a narrower ticket that ends with it. What is left out is inherited."""

        def derive() -> Steps[Task]:
            ticket = self._ticket
            if isinstance(ticket, Ticket):
                terms: api.TicketDelegateRequest = {"cap_id": ticket.id}
                if agent is not None:
                    terms["agent"] = agent
                if grants is not None:
                    terms["grants"] = grants
                if purpose is not None:
                    terms["purposes"] = [purpose]
                if uses is not None:
                    terms["uses"] = uses
                if budgets is not None:
                    terms["budgets"] = budgets
                ticket = yield from delegate(ticket.chain, terms, expired=ticket.expired())
            return Task(self._connection, self.id, ticket, purpose=purpose or self._purpose, parent=self)

        return TaskBlock(self._connection, derive)

    def _verify(self, call: ToolCall) -> Steps[Call]:
        text = _text_of(call)
        if foretold := self._foretold.pop((call.id, call.tool, text), None):
            raise foretold
        reply = yield from self._decide(call, text, preview=False)
        try:
            # The caller may have changed its objects since; in_types_of keeps only those that still equal what was allowed.
            args = dict(exactjson.in_types_of(call.args, reply.get("params", {})))
        except ValueError as error:
            yield from settle(reply["decision_id"], "not_reached")
            raise Undecided(WritError("invalid_request", str(error))) from error
        return Call(self._connection, reply, args)

    def _preview(self, call: ToolCall) -> Steps[NotRun | None]:
        try:
            text = _text_of(call)
            if foretold := self._foretold.get((call.id, call.tool, text)):
                return foretold
            yield from self._decide(call, text, preview=True)
        except NotRun as stopped:
            if isinstance(stopped, Denied) and call.id:
                self._foretold[call.id, call.tool, text] = stopped
            return stopped
        return None

    def _decide(self, call: ToolCall, text: str, *, preview: bool) -> Steps[api.VerifyReply]:
        """Gives an allow, or raises NotRun."""
        key = call.tool, text
        asked_before = self._waiting.get(key)
        try:
            reply = yield from self._ask(call, preview)
        except WritError as error:
            log.warning("%s was not run: %s", call.tool, error)
            raise Undecided(error) from error
        decision = reply.get("decision")
        if decision == "confirm":
            approval = Approval(reply["approval_id"], call.tool, self._connection.approval_url(reply["approval_id"]))
            for task in self._lineage():
                task._waiting[key] = approval
            raise ApprovalRequired(approval)
        if decision != "allow" or not preview:
            for task in self._lineage():
                # A newer entry is the question of an equal call that ran beside this one.
                if task._waiting.get(key) is asked_before:
                    task._waiting.pop(key, None)
        if decision != "allow":
            raise denial(reply)
        return reply

    def _ask(self, call: ToolCall, preview: bool) -> Steps[api.VerifyReply]:
        ticket = self._ticket
        if not isinstance(ticket, Ticket):
            return {"decision": "deny", "reason": ticket}
        request: dict[str, Any] = {"cap_id": ticket.id, "cap_token": ticket.token, "agent": ticket.agent}
        request |= {"tool": call.tool, "params": call.args, "purpose": call.purpose or self._purpose}
        if call.id:
            request["idempotency_key"] = _key_of(call)
        if call.labels and (labels := call.labels(call.tool, call.args)):
            request["labels"] = labels
        if ticket.expired():
            yield from self._renew(ticket)
        reply = yield from _attempt(request, preview)
        # This machine's clock may be behind the server's.
        if reply["reason"] == "expired" and (yield from self._renew(ticket)):
            reply = yield from _attempt(request, preview)
        return reply

    def _renew(self, ticket: Ticket) -> Steps[bool]:
        try:
            renewed = yield from ticket.renewed()
        except WritError as error:
            if error.code in ("revoked", "expired"):
                return False
            raise
        if self._ticket is ticket:  # Unless there was a hand-off meanwhile.
            self._ticket = renewed
        return True

    def _lineage(self) -> list["Task"]:
        return [self, *self._parent._lineage()] if self._parent else [self]

    def _wait(self, timeout: float | None) -> Steps[bool]:
        heard = time.monotonic()
        deadline = heard + (float("inf") if timeout is None else timeout)
        pending = self.approvals
        while pending:
            seconds = max(0.001, min(_ONE_WAIT_SECONDS, deadline - time.monotonic()))
            try:
                status = yield from send(api.APPROVAL_WAIT({"approval_id": pending[-1].id, "timeout": f"{round(seconds * 1000)}ms"}))
            except WritError as error:
                if error.code not in ("unavailable", "overloaded") or time.monotonic() - heard > _LONGEST_OUTAGE_SECONDS:
                    raise
                yield Sleep(0.25)
            else:
                heard = time.monotonic()
                if status["state"] != "pending":
                    pending.pop()
                    continue
            if time.monotonic() >= deadline:
                return False
        return True

    def _handoff(self, task: api.TaskName, params: Mapping[str, Any] | None) -> Steps[None]:
        if self._parent:
            raise RuntimeError("a sub-agent cannot hand off, since the next task is not within its ticket")
        if not isinstance(self._ticket, Ticket):
            raise WritError(self._ticket, "the task has ended")
        request: api.TicketHandoffRequest = {"cap_id": self._ticket.chain[0], "task": task, "params": params or {}}
        self._ticket = Ticket.issued((yield from send(api.TICKET_HANDOFF(request))))
        self._waiting.clear()  # Revoking a ticket ends its approvals.

    def _finish(self) -> Steps[None]:
        """Ends the task, or revokes the sub-agent's ticket, unless the run has only paused."""
        if self._kept or self._waiting or not isinstance(self._ticket, Ticket):
            return
        try:
            if self._parent:
                yield from insist(api.TICKET_REVOKE({"cap_id": self._ticket.id}))
                return
            # An earlier process may have asked about a call that this one has not come to.
            if self._resumed and (yield from insist(api.APPROVAL_LIST({"thread_id": self.id, "limit": 1})))["approvals"]:
                return
            yield from insist(api.THREAD_END({"thread_id": self.id}))
        except WritError as error:
            log.error("could not end the task %s, whose ticket will expire: %s", self.id, error)
            self._ticket = "revoked"  # Work that outlives the block must not renew it.


class TaskBlock:
    """Use it in `with` or `async with`. The task is current inside, and ends with the block unless a call waits for a person."""

    def __init__(self, connection: Connection, begin: Callable[[], Steps[Task]]) -> None:
        self._connection = connection
        self._begin: Callable[[], Steps[Task]] | None = begin

    def __enter__(self) -> Task:
        return self._enter(self._connection.run(self._once()))

    def __exit__(self, *_: object) -> None:
        try:
            self._connection.run(self._task._finish())
        finally:
            _current.reset(self._outside)

    async def __aenter__(self) -> Task:
        return self._enter(await self._connection.arun(self._once()))

    async def __aexit__(self, *_: object) -> None:
        try:
            await asyncio.shield(self._connection.arun(self._task._finish()))
        finally:
            _current.reset(self._outside)

    def _once(self) -> Steps[Task]:
        begin, self._begin = self._begin, None
        if begin is None:
            raise RuntimeError("a task's block is entered once: call writ.task(...) for each request")
        return begin()

    def _enter(self, task: Task) -> Task:
        self._task = task
        self._outside = _current.set(task)
        return task


def _text_of(call: ToolCall) -> str:
    try:
        return exactjson.encode(call.args, sort_keys=True)
    except ValueError as error:
        raise Undecided(WritError("invalid_request", str(error))) from error


def _key_of(call: ToolCall) -> api.IdempotencyKey:
    """Some providers' ids are longer than a key may be."""
    key = f"{call.tool}:{call.id}"
    return key if len(key) <= _LONGEST_KEY else hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()


def _attempt(request: dict[str, Any], preview: bool) -> Steps[api.VerifyReply]:
    # The same attempt id gets the first answer again, so each execution needs its own and each retry the same.
    extra = {"preview": True} if preview else {"attempt_id": secrets.token_hex(16)}
    body: Any = request | extra
    reply = yield from insist(api.VERIFY(body))
    if "decision" not in reply or "reason" not in reply:
        raise WritError("unavailable", "the answer is not one of writ's")
    return reply
