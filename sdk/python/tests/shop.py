"""The tools of ../../testdata/policy. Each records its run, and returns that record."""

import json
import time

from writ import NotReached, current_call

ran = []


def record(tool, **args):
    given = {name: int(value) if isinstance(value, float) and value.is_integer() else value for name, value in args.items()}
    line = f"{tool} {json.dumps({k: v for k, v in given.items() if v is not None}, sort_keys=True, separators=(',', ':'))}"
    ran.append(line)
    return "ran " + line


def get_order(order_id: str, ending: str | None = None) -> str:
    """Look up an order."""
    if ending == "slow":
        time.sleep(0.2)
    result = record("get_order", order_id=order_id, ending=ending)
    if ending == "not_reached":
        raise NotReached
    if ending in ("fail", "timeout"):
        raise TimeoutError if ending == "timeout" else LookupError
    return result


def get_order_with_outcome(order_id: str, ending: str | None = None) -> str:
    """Look up an order, in a framework that hides the tool's errors."""
    try:
        return get_order(order_id, ending)
    except NotReached:
        current_call().outcome = "not_reached"
        raise


def search(limit: int = 100, price: float | None = None) -> str:
    """Search orders."""
    return record("search", limit=limit, price=price)


def pay(order_id: str, amount: float) -> str:
    """Pay for an order."""
    return record("pay", order_id=order_id, amount=amount)


def refund(order_id: str, amount: float) -> str:
    """Refund an order."""
    return record("refund", order_id=order_id, amount=amount)


TOOLS = [get_order, search, pay, refund]


def labels(tool, args):
    return {f"order:{args['order_id']}": f"Order no. {args['order_id']}"} if "order_id" in args else None
