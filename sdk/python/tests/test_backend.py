import asyncio
import time
from decimal import Decimal

import httpx
import pytest

from writ import ToolCall, WritError, api
from writ.backend import HEADER, Backend

NOTE = {"z": [1e-7, True, None], "\uffff": '\x7f\u2028"\\\n\x01', "😀": "é"}


@pytest.fixture
def backend(server):
    return Backend(server.url, server.scope, "payments")


@pytest.fixture
def call(writ, backend):
    with writ.task("shop", user="sam") as task:
        request = ToolCall("pay", {"order_id": "1", "amount": Decimal("49.90"), "note": NOTE})
        with task.verify(request) as call:
            yield call


def code_of(backend, call, **changes):
    with pytest.raises(WritError) as refused:
        backend.check(**{"token": call.headers[HEADER], "user": "sam", "tool": "pay", "body": call.body} | changes)
    return refused.value.code


def test_a_refusal_leaves_the_token_for_the_one_right_call(backend, call, server):
    token = call.headers[HEADER]
    assert code_of(backend, call, user="eve") == "forbidden"
    assert code_of(backend, call, tool="refund") == "forbidden"
    assert code_of(backend, call, body=call.body.replace("49.90", "49.9")) == "forbidden"
    assert code_of(backend, call, body='{"amount":1,' + call.body[1:]) == "invalid_request"
    assert code_of(backend, call, body=b"\xff") == "invalid_request"
    assert code_of(Backend(server.url, server.scope, "mail"), call) == "forbidden"
    for bad in ("", "a.b.c", token.rpartition(".")[0] + ".", token[:-8] + "A" * 8):
        assert code_of(backend, call, token=bad) == "unauthenticated"
    assert str(backend.check(token, "sam", "pay", " " + call.body).params["amount"]) == "49.90"
    assert code_of(backend, call) == "already_decided"


def test_an_old_token_and_one_from_before_the_start_are_refused(backend, call, server, monkeypatch):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 2)
    assert code_of(Backend(server.url, server.scope, "payments"), call) == "expired"
    monkeypatch.setattr(time, "time", lambda: now + 31)
    assert code_of(backend, call) == "expired"


def test_a_use_that_cannot_be_recorded_is_refused(call, server):
    assert code_of(Backend(server.url, server.scope, "payments", spend=lambda *_: 1 / 0), call) == "unavailable"


def test_a_rotated_key_is_fetched(backend, writ, server):
    with writ.task("shop", user="sam") as task:
        for _ in range(2):
            with task.verify(ToolCall("pay", {"order_id": "1", "amount": 1})) as call:
                assert backend.check(call.headers[HEADER], "sam", "pay", call.body).claims["agent"] == "clerk"
            server.admin.send(api.KEY_ROTATE({}))


def test_the_middleware_admits_a_call_once(backend, call):
    async def route(scope, receive, send):
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": scope["writ_call"].user_id.encode() + (await receive())["body"]})

    async def post(path="/", user="sam", body=call.body):
        app = backend.protect(route, "pay", lambda scope: dict(scope["headers"])[b"user"].decode())
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://back-end") as client:
            return await client.post(path, content=body, headers=call.headers | {"user": user})

    refused = [post("/?amount=1"), post(user=""), post(user="eve"), post(body=" " * (5 << 20))]
    assert [asyncio.run(request).status_code for request in refused] == [400, 401, 403, 413]
    assert asyncio.run(post()).text == "sam" + call.body
    assert asyncio.run(post()).json()["error"]["code"] == "already_decided"
