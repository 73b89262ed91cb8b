"""writ's HTTP interface, with the standard library alone."""

import json
import urllib.error
import urllib.request
from decimal import Decimal


class Failure(Exception):
    """A failed operation. A denial is no failure: it is a reply with a reason."""

    def __init__(self, code, message):
        super().__init__(f"{code}: {message}")
        self.code = code


def loads(text):
    """Reads JSON. A float would round an amount, so decimals stay decimals."""
    return json.loads(text, parse_float=Decimal)


def dumps(value):
    """Writes JSON, with decimals digit for digit."""
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(k)}:{dumps(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(dumps, value)) + "]"
    return json.dumps(value)


def post(url, headers, body):
    request = urllib.request.Request(url, dumps(body).encode(), {"Content-Type": "application/json"})
    for name, value in headers.items():
        request.add_unredirected_header(name, value)
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            return loads(response.read())
    except urllib.error.HTTPError as refusal:
        if refusal.headers.get_content_type() != "application/json":
            raise Failure("unavailable", refusal) from None
        raise Failure(**loads(refusal.read())["error"]) from None
    except OSError as cause:
        raise Failure("unavailable", cause) from None


def connect(server, token, scope=None):
    """Returns a function that calls any operation: ask("thread.open", user={"id": "sam"})."""
    headers = {"Authorization": f"Bearer {token}"}
    if scope:
        headers["Writ-Scope"] = scope
    return lambda operation, **fields: post(f"{server.rstrip('/')}/v1/{operation}", headers, fields)
