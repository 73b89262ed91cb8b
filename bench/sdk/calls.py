"""Prints the median nanoseconds of a guarded call, and of its two steps as bare requests. Usage: calls.py sync|async NOTE_BYTES CALLS"""

import asyncio
import json
import os
import statistics
import sys
import time
import uuid

import httpx

from writ import Writ, guard

mode, size, calls = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
server = os.environ["WRIT_SERVER"]
headers = {"Authorization": "Bearer " + os.environ["WRIT_TOOL_TOKEN"]}
args = {"order_id": "1", "amount": 1, "note": "Lorem ipsum, dolor sit amet. " * (size // 29)}


def check_request():
    return json.loads(os.environ["TICKET"]) | {"tool": "tool_0", "params": args, "attempt_id": uuid.uuid4().hex}


def settle_request(answer):
    return {"decision_id": answer.json()["decision_id"], "outcome": "succeeded"}


@guard(name="tool_0")
def guarded(order_id, amount, note):
    pass


@guard(name="tool_0")
async def guarded_async(order_id, amount, note):
    pass


async def main():
    client = (httpx.Client if mode == "sync" else httpx.AsyncClient)(base_url=server, headers=headers)

    async def post(path, body):
        answer = client.post(path, json=body)
        return (answer if mode == "sync" else await answer).raise_for_status()

    async def bare():
        await post("/v1/settle", settle_request(await post("/v1/verify", check_request())))

    async def through_package():
        return guarded(**args) if mode == "sync" else await guarded_async(**args)

    times = {through_package: [], bare: []}
    async with Writ().task("work", user={"id": "u0", "department": "d0"}):
        for _ in range(calls):
            for call, taken in times.items():
                start = time.perf_counter_ns()
                await call()
                taken.append(time.perf_counter_ns() - start)
    print(*map(statistics.median_low, times.values()))


asyncio.run(main())
