"""Runs a real writ inside a test.

@pytest.fixture
def server():
    with Server("policy") as server:
        yield server
"""

import contextlib
import json
import os
import secrets
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from . import api
from .binary import agent_tokens, command, find_binary
from .client import Person, Writ, person
from .errors import Approval


class Server:
    """Starts a writ and activates a policy folder, for the length of a `with` block.

    Where WRIT_TEST_SERVER and WRIT_TEST_TOKEN give the URL and the all-scope admin's token of a running writ, it uses that one
    instead. Either way each has a scope of its own.
    """

    url: str
    scope: api.Scope
    #: For the code under test. It cannot approve.
    writ: Writ
    #: Calls any operation.
    admin: Writ
    #: The variables that give another process the same access as `writ`.
    env: dict[str, str]

    def __init__(self, policy: str | os.PathLike[str]) -> None:
        self._policy = os.fspath(policy)

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup:
            self.url, token = cleanup.enter_context(_running())
            self.scope = f"test-{secrets.token_hex(6)}/test"
            as_admin = {"WRIT_SERVER": self.url, "WRIT_TOKEN": token, "WRIT_SCOPE": self.scope}
            command("policy", "push", self._policy, settings=as_admin)
            app, tool = agent_tokens(as_admin)
            self.env = as_admin | {"WRIT_TOKEN": app, "WRIT_TOOL_TOKEN": tool}
            self.writ = cleanup.enter_context(contextlib.closing(Writ(self.url, app, tool_token=tool, scope=self.scope)))
            self.admin = cleanup.enter_context(contextlib.closing(Writ(self.url, token, tool_token=token, scope=self.scope)))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def approve(self, approval: Approval, approver: Person) -> None:
        self.admin.send(api.APPROVAL_APPROVE({"approval_id": approval.id, "approver": person(approver)}))

    def reject(self, approval: Approval, approver: Person) -> None:
        self.admin.send(api.APPROVAL_REJECT({"approval_id": approval.id, "approver": person(approver)}))


@contextlib.contextmanager
def _running() -> Iterator[tuple[str, str]]:
    url, token = os.environ.get("WRIT_TEST_SERVER"), os.environ.get("WRIT_TEST_TOKEN")
    if url and token:
        yield url, token
        return
    if url or token:
        raise ValueError("set both WRIT_TEST_SERVER and WRIT_TEST_TOKEN, or neither")
    # The developer's own settings could point the server at a real database.
    env = {name: value for name, value in os.environ.items() if not name.startswith("WRIT_")}
    with tempfile.TemporaryDirectory(prefix="writ-test-") as data:
        args = ["up", "--data", data, "--http", "127.0.0.1:0", "--nats", "127.0.0.1:0", "--json", "--log-level", "warn"]
        with subprocess.Popen([find_binary(), *args], env=env, stdout=subprocess.PIPE) as server:
            try:
                # The server prints when it is ready, and closes its output if it fails.
                if not (server.stdout and server.stdout.readline()):
                    raise RuntimeError("writ did not start; its standard error says why")
                yield json.loads(Path(data, "server.json").read_bytes())["http"], Path(data, "admin.token").read_text().strip()
            finally:
                server.terminate()
