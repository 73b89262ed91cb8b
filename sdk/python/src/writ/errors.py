"""Failures of operations, and the reasons why a tool did not run."""

from dataclasses import dataclass

from . import api


class WritError(Exception):
    """An operation failed. The message is for a person, and may name hosts and credentials."""

    def __init__(self, code: api.Code, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


@dataclass(frozen=True)
class Approval:
    """A call that waits for a person. `url` is its page in the console."""

    id: api.ApprovalID
    tool: api.ToolName
    url: str


class NotRun(Exception):
    """The tool did not run. The text is short, and holds nothing that a model may not see."""


class Denied(NotRun):
    """writ denied the call."""

    def __init__(self, reason: api.Reason, advice: str = "") -> None:
        super().__init__(reason, advice)
        self.reason = reason
        self.advice = advice

    def __str__(self) -> str:
        return f"Not run: denied ({self.reason}). {self.advice}".rstrip()


class ApprovalRequired(NotRun):
    """A person has been asked. Once they approve, the same call runs."""

    def __init__(self, approval: Approval) -> None:
        super().__init__(approval)
        self.approval = approval

    def __str__(self) -> str:
        return "Not run: a person must approve this call (approval_required). Make the same call again to wait for them."


class Undecided(NotRun):
    """No decision was reached, as in an outage. `error` has the cause."""

    def __init__(self, error: WritError) -> None:
        super().__init__(error)
        self.error = error

    @property
    def in_the_call(self) -> bool:
        """Whether the cause lies in the call, so that trying again will not help."""
        return self.error.code in ("invalid_request", "too_large")

    def __str__(self) -> str:
        cause = self.error.message if self.in_the_call else ""
        return f"Not run: the call could not be checked ({self.error.code}). {cause}".rstrip()


def denial(reply: api.VerifyReply) -> Denied:
    reason = reply["reason"]
    advice = [reply.get("detail"), reply.get("hint")]
    if reason == "duplicate":
        advice.append(f"This call was made before, and its outcome is: {reply.get('outcome', 'unknown')}.")
    if reason == "revoked":
        advice.append("The task has ended, as it does when a person rejects a call.")
    return Denied(reason, " ".join(filter(None, advice)))
