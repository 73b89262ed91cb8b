"""Lets a tool's back end check that writ allowed the very call that it has been sent.

A call passes only if all of these hold:

- Its token was signed for this scope, this audience, this tool and these arguments, at most 30 seconds ago.
- The token has not been used before.
- The back end's own check of the login names the same user. A token narrows a login and never replaces it.
"""

import asyncio
import hashlib
import inspect
import json
import threading
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, MutableMapping
from dataclasses import dataclass
from typing import Any

import httpx
import jwt

from . import api, exactjson
from .errors import WritError

HEADER = "Writ-Call-Token"

#: Says whether this is the first use of a token's id, and remembers the id until the given Unix time.
#: Of any number of concurrent calls with one id, at most one may say True.
Spend = Callable[[api.DecisionID, float], bool]

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]
#: The back end's own check of who is logged in, given the ASGI scope.
Login = Callable[[Message], Awaitable[api.UserID | None] | api.UserID | None]

_TYPE = "writ-call.v1+jwt"
_MAX_BODY_BYTES = 4 << 20
# How long a withdrawn key can still be trusted.
_KEYS_LIFE_SECONDS = 30
# How far ahead of this machine's clock writ's may be.
_MAX_SKEW_SECONDS = 30


@dataclass(frozen=True)
class CheckedCall:
    user_id: api.UserID
    #: The arguments. A number with a fraction or an exponent is a Decimal.
    params: dict[str, Any]
    #: All that the token says, such as `agent`, `resources` and `thread_id`.
    claims: dict[str, Any]


class Backend:
    """Checks call tokens for one audience. Replicas must share a `spend`; the default is in memory."""

    def __init__(self, server: str, scope: api.Scope, audience: str, *, spend: Spend | None = None) -> None:
        self._keys = _Keys(f"{server.rstrip('/')}/jwks/{scope}")
        self._scope = scope
        self._audience = audience
        self._spend = spend or _Memory().spend
        self._remembers_from = 0 if spend else int(time.time())

    def check(self, token: str, user: api.UserID, tool: api.ToolName, body: str | bytes) -> CheckedCall:
        """Admits one call, once. `user` must never be taken from the token. A WritError leaves the token unused."""
        claims = self._open(token)
        params, digest = _read_params(body)
        if claims["aud"] != self._audience:
            raise WritError("forbidden", "the token is for another back end")
        if claims["sub"] != user:
            raise WritError("forbidden", "the token is for another user than the one who is logged in")
        if claims["tool"] != tool:
            raise WritError("forbidden", "the token is for another tool")
        if claims["params_sha256"] != digest:
            raise WritError("forbidden", "the arguments are not the ones that writ allowed")
        if claims["iat"] < self._remembers_from:
            raise WritError("expired", "the token is from before the back end started, and may have been used")
        try:
            first = self._spend(claims["jti"], claims["exp"] + _MAX_SKEW_SECONDS)
        except Exception as error:
            raise WritError("unavailable", "the token's use could not be recorded") from error
        if not first:
            raise WritError("already_decided", "the token has been used")
        if time.time() >= claims["exp"]:  # Its first use may have been forgotten meanwhile.
            raise WritError("expired", "the token expired while it was being checked")
        return CheckedCall(claims["sub"], params, claims)

    def protect(self, app: App, tool: api.ToolName, login: Login) -> App:
        """ASGI middleware for one tool's route. The app finds the CheckedCall in `scope["writ_call"]`."""

        async def guarded(scope: Message, receive: Receive, send: Send) -> None:
            if scope["type"] != "http":
                raise RuntimeError("a call token covers only an HTTP request")
            try:
                call, body = await self._admit(scope, receive, tool, login)
            except WritError as error:
                await _refuse(send, error)
                return
            unread: list[Message] = [{"type": "http.request", "body": body}]

            async def replay() -> Message:
                return unread.pop() if unread else await receive()

            await app({**scope, "writ_call": call}, replay, send)

        return guarded

    async def _admit(self, scope: Message, receive: Receive, tool: api.ToolName, login: Login) -> tuple[CheckedCall, bytes]:
        if scope.get("query_string"):
            raise WritError("invalid_request", "the arguments go in the body: a call token does not cover a query")
        found = login(scope)
        user = await found if inspect.isawaitable(found) else found
        if not user:
            raise WritError("unauthenticated", "no user is logged in")
        body = await _read_body(receive)
        token = dict(scope["headers"]).get(HEADER.lower().encode(), b"").decode("latin-1")
        return await asyncio.to_thread(self.check, token, user, tool, body), body

    def _open(self, token: str) -> dict[str, Any]:
        try:
            header = jwt.get_unverified_header(token)
            key = self._keys.find(header.get("kid", "")) if header.get("typ") == _TYPE else None
            claims: dict[str, Any] = json.loads(jwt.PyJWS().decode(token, key.key, algorithms=["EdDSA"])) if key else {}
        except jwt.PyJWTError:
            claims = {}
        if claims.get("iss") != f"writ:{self._scope}":
            raise WritError("unauthenticated", f"the token is missing, or is no call token that a key of {self._scope} signed")
        if time.time() >= claims["exp"]:
            raise WritError("expired", "the token has expired")
        if claims["iat"] - time.time() > _MAX_SKEW_SECONDS:
            raise WritError("unavailable", "this machine's clock is over 30 seconds behind writ's")
        return claims


class _Keys:
    def __init__(self, url: str) -> None:
        self._url = url
        self._latest: tuple[float, dict[str, jwt.PyJWK]] = (float("-inf"), {})
        # One fetch at a time, however many made-up tokens arrive.
        self._fetching = threading.Lock()

    def find(self, key_id: str) -> jwt.PyJWK | None:
        """Looks in keys that either hold the id or were asked for after the call began, as a rotation requires."""
        began = time.monotonic()
        asked_at, keys = self._latest
        if began - asked_at < _KEYS_LIFE_SECONDS and key_id in keys:
            return keys[key_id]
        with self._fetching:
            if self._latest[0] <= began:
                self._latest = time.monotonic(), self._fetch()
            return self._latest[1].get(key_id)

    def _fetch(self) -> dict[str, jwt.PyJWK]:
        try:
            return {key["kid"]: jwt.PyJWK(key) for key in httpx.get(self._url, timeout=5).raise_for_status().json()["keys"]}
        except (httpx.HTTPError, jwt.PyJWTError, ValueError, KeyError) as error:
            raise WritError("unavailable", "writ's keys could not be fetched") from error


class _Memory:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._used: OrderedDict[api.DecisionID, float] = OrderedDict()

    def spend(self, token_id: api.DecisionID, until: float) -> bool:
        with self._lock:
            while self._used and next(iter(self._used.values())) < time.time():
                self._used.popitem(last=False)
            first = token_id not in self._used
            self._used.setdefault(token_id, until)
            return first


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Another parser might take the first of two equal keys, where this one would take the last."""
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("a key is repeated")
    return members


def _read_params(body: str | bytes) -> tuple[dict[str, Any], api.Digest]:
    try:
        text = body if isinstance(body, str) else body.decode()
        params = json.loads(text, parse_float=exactjson.Number, parse_int=exactjson.integer, object_pairs_hook=_members)
        if isinstance(params, dict):
            return params, hashlib.sha256(exactjson.encode(params, sort_keys=True).encode()).hexdigest()
    except (ValueError, ArithmeticError, RecursionError):
        pass
    raise WritError("invalid_request", "the body is not one JSON object with no repeated key")


async def _read_body(receive: Receive) -> bytes:
    body = bytearray()
    while True:
        message = await receive()
        body += message.get("body", b"")
        if len(body) > _MAX_BODY_BYTES:
            raise WritError("too_large", "the body is over the limit of 4 MiB")
        if not message.get("more_body"):
            return bytes(body)


async def _refuse(send: Send, error: WritError) -> None:
    await send({"type": "http.response.start", "status": api.STATUS_OF[error.code], "headers": [(b"content-type", b"application/json")]})
    await send({"type": "http.response.body", "body": json.dumps({"error": {"code": error.code, "message": error.message}}).encode()})
