"""What a tool's JSON Schema says about the arguments that the tool will get."""

import json
from collections.abc import Mapping
from typing import Any

from . import exactjson
from .errors import Undecided, WritError


class Schema:
    def __init__(self, schema: Mapping[str, Any]) -> None:
        properties = {name: p for name, p in schema.get("properties", {}).items() if isinstance(p, Mapping)}
        self.names = properties.keys()
        self._defaults = {name: p["default"] for name, p in properties.items() if p.get("default") is not None}
        shared = json.dumps(schema.get("$defs"), default=str)
        texts = {name: json.dumps(p, default=str) for name, p in properties.items()}
        self._floats = [name for name, text in texts.items() if '"number"' in text or ('"$ref"' in text and '"number"' in shared)]

    def complete(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """Adds the defaults, so that writ checks what the tool will get. Refuses an integer that would be rounded to a float."""
        try:
            for name in self._floats:
                _check_fits_float(args.get(name))
        except ValueError as error:
            raise Undecided(WritError("invalid_request", str(error))) from error
        return {**args, **{name: value for name, value in self._defaults.items() if name not in args}}


def _check_fits_float(value: object) -> None:
    if isinstance(value, int):
        exactjson.to_float(value)
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            _check_fits_float(item)
