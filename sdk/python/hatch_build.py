"""Puts the writ binary in a wheel. `make dist` sets the two variables; without them the wheel is pure Python."""

import os
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CarryBinary(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        binary = os.environ.get("WRIT_WHEEL_BINARY")
        if binary:
            build_data["shared_scripts"] = {binary: os.path.basename(binary)}
            build_data["extra_metadata"] = {os.path.join(self.root, "..", "..", "LICENSE"): "LICENSE"}
            build_data["pure_python"] = False
            build_data["tag"] = "py3-none-" + os.environ["WRIT_WHEEL_PLATFORM"]
