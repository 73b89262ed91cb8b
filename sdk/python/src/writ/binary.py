"""Runs the writ command."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Mapping
from typing import Any

from .errors import WritError


def find_binary() -> str:
    """The binary that was installed with this package, or else the one on PATH."""
    folders = [sysconfig.get_path("scripts"), os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)]
    found = shutil.which("writ", path=os.pathsep.join(folders))
    if found is None:
        raise WritError("unavailable", "the writ command is not on PATH: install a wheel from `make dist`, or `go install ./cmd/writ`")
    return found


def command(*args: str, settings: Mapping[str, str]) -> Any:
    """Gives the command's JSON output. Settings go in the environment, where other users cannot see them."""
    done = subprocess.run([find_binary(), *args, "--json"], env={**os.environ, **settings}, capture_output=True, encoding="utf-8")
    if done.returncode == 0:
        return json.loads(done.stdout)
    try:
        failure = json.loads(done.stdout)["error"]
    except (ValueError, KeyError):
        raise WritError("invalid_request", (done.stderr or done.stdout).strip()) from None
    raise WritError(failure["code"], failure["message"])


def agent_tokens(settings: Mapping[str, str]) -> tuple[str, str]:
    """Creates the application's and the tool host's credential for a day. Neither can approve."""
    create = ("credential", "create", "--name", "local-agent", "--ttl", "24h")
    app = command(*create, "--role", "app", "--tasks", "*", settings=settings)
    tool = command(*create, "--role", "tool", "--tools", "*", settings=settings)
    return app["token"], tool["token"]
