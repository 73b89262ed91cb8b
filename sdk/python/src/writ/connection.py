"""The HTTP transport."""

import asyncio
import functools
import ssl
import time
from collections.abc import AsyncGenerator
from typing import Any
from urllib.parse import quote

import httpx

from . import api, exactjson
from .errors import WritError
from .operation import Request
from .settings import Access, Settings
from .steps import Sleep, Steps, T

# How much longer than the server the client waits, so that the server's own failure arrives first.
_SLACK_SECONDS = 2


class Connection:
    """Runs steps. It is safe for many threads and event loops at once."""

    def __init__(self, settings: Settings, tls: ssl.SSLContext | None) -> None:
        self._settings = settings
        self._tls = tls
        self._loops: dict[asyncio.AbstractEventLoop, tuple[httpx.AsyncClient, AsyncGenerator[None, None]]] = {}

    def run(self, steps: Steps[T]) -> T:
        answer: object = None
        while True:
            try:
                step = steps.throw(answer) if isinstance(answer, WritError) else steps.send(answer)
            except StopIteration as stop:
                return stop.value  # type: ignore[no-any-return]
            if isinstance(step, Sleep):
                time.sleep(step.seconds)
                answer = None
                continue
            try:
                answer = _read(self._client.send(self._request(self._settings.ready() or self._settings.access(), step)))
            except (httpx.HTTPError, WritError) as error:
                answer = _as_failure(step, error)

    async def arun(self, steps: Steps[T]) -> T:
        answer: object = None
        while True:
            try:
                step = steps.throw(answer) if isinstance(answer, WritError) else steps.send(answer)
            except StopIteration as stop:
                return stop.value  # type: ignore[no-any-return]
            if isinstance(step, Sleep):
                await asyncio.sleep(step.seconds)
                answer = None
                continue
            try:
                access = self._settings.ready()
                if access is None:
                    access = await asyncio.to_thread(self._settings.access)
                client = await self._async_client()
                answer = _read(await client.send(self._request(access, step)))
            except (httpx.HTTPError, WritError) as error:
                answer = _as_failure(step, error)

    def approval_url(self, approval: api.ApprovalID) -> str:
        return f"{self._settings.access().url}/console/approvals/{quote(approval, safe='')}"

    def close(self) -> None:
        if client := self.__dict__.pop("_client", None):
            client.close()

    def _request(self, access: Access, step: Request[Any]) -> httpx.Request:
        operation = step.operation
        try:
            body = exactjson.encode(step.fields).encode()
        except ValueError as error:
            cause = "some text is not valid Unicode" if isinstance(error, UnicodeError) else str(error)
            raise WritError("invalid_request", cause) from None
        headers = {"Authorization": "Bearer " + access.token(operation.roles), "Content-Type": "application/json"}
        if self._settings.scope:
            headers["Writ-Scope"] = self._settings.scope
        timeout = httpx.Timeout(operation.patience + _SLACK_SECONDS).as_dict()
        return httpx.Request("POST", _url(access.url, operation.name), content=body, headers=headers, extensions={"timeout": timeout})

    @functools.cached_property
    def _options(self) -> dict[str, Any]:
        # Redirects stay off, since one would carry the secrets in the body to wherever it points.
        return {
            "verify": self._tls or httpx.create_ssl_context(),
            # Waits for approvals must not use up the pool.
            "limits": httpx.Limits(max_connections=None, max_keepalive_connections=64),
            # As in Go, a proxy that the environment names is not for this machine.
            "mounts": {f"all://{host}": None for host in ("localhost", "127.0.0.1", "[::1]")},
        }

    @functools.cached_property
    def _client(self) -> httpx.Client:
        return httpx.Client(**self._options)

    async def _async_client(self) -> httpx.AsyncClient:
        """An asynchronous client works in only one event loop."""
        loop = asyncio.get_running_loop()
        if loop not in self._loops:
            client = httpx.AsyncClient(**self._options)
            closer = self._close_with_loop(loop, client)
            self._loops[loop] = client, closer
            await anext(closer)
        return self._loops[loop][0]

    async def _close_with_loop(self, loop: asyncio.AbstractEventLoop, client: httpx.AsyncClient) -> AsyncGenerator[None, None]:
        """A loop that shuts down closes its suspended generators, which is the only notice that it gives."""
        try:
            yield
        finally:
            del self._loops[loop]
            await client.aclose()


@functools.lru_cache(maxsize=256)
def _url(server: str, operation: str) -> httpx.URL:
    return httpx.URL(f"{server}/v1/{operation}")


def _read(response: httpx.Response) -> dict[str, Any]:
    try:
        reply = exactjson.decode(response.content.decode())
        if response.status_code == 200 and isinstance(reply, dict):
            return reply
        failure = WritError(reply["error"]["code"], reply["error"]["message"])
    except (ValueError, LookupError, TypeError):
        failure = WritError("unavailable", f"the answer, with the status {response.status_code}, is not one of writ's")
    raise failure


def _as_failure(step: Request[Any], error: httpx.HTTPError | WritError) -> WritError:
    if isinstance(error, WritError):
        return error
    return WritError("unavailable", f"{step.operation.name} got no answer: {error!r}")
