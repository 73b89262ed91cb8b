"""Guard an agent's tools with writ.

Start a task for a user. Every guarded tool that is called inside it is verified, run with the arguments that writ
allowed, and settled. The server decides; without its allow, no tool runs.
"""

from .call import Call, NotReached, current_call
from .client import Writ
from .decorator import guard
from .errors import Approval, ApprovalRequired, Denied, NotRun, Undecided, WritError
from .task import Task, ToolCall, current_task

__all__ = [
    "Approval",
    "ApprovalRequired",
    "Call",
    "Denied",
    "NotReached",
    "NotRun",
    "Task",
    "ToolCall",
    "Undecided",
    "Writ",
    "WritError",
    "current_call",
    "current_task",
    "guard",
]
