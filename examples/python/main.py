"""Runs an application, a tool host and a scripted agent against a writ with the support desk's policy."""

import os
import secrets
import sys
import threading
from decimal import Decimal

import agent
import tool_host
import writ

if not os.environ.get("WRIT_SERVER") or not os.environ.get("WRIT_TOKEN"):
    sys.exit("Set WRIT_SERVER to writ's HTTP URL, and WRIT_TOKEN to an admin token.")
server = os.environ["WRIT_SERVER"]
admin = writ.connect(server, os.environ["WRIT_TOKEN"], os.environ.get("WRIT_SCOPE"))


def credential(role, name, **more):
    """An operator does this once, and gives each program only its own token."""
    return writ.connect(server, admin("credential.create", role=role, name=name, ttl="10m", **more)["token"])


# The tool host.
payments = []


def get_order(user_id, order_id):
    return {"order_id": order_id, "owner": user_id, "paid": Decimal("49.90")}


def refund_order(user_id, order_id, amount):
    payments.append(amount)
    return {"refunded": amount}


tools = {"get_order": get_order, "refund_order": refund_order}
key = secrets.token_urlsafe()
host = tool_host.server(credential("tool", "orders", tools=list(tools)), tools, {"refunds": key})
threading.Thread(target=host.serve_forever, daemon=True).start()

# The application, which holds Sam's login.
app = credential("app", "shop")
thread = app("thread.open", user={"id": "sam"}, request="Please refund order 9821.")
ticket = app("ticket.issue", thread_id=thread["thread_id"], agent="refunds", purposes=["refund"],
             grants=[{"actions": ["orders.read", "refund.prepare"], "resources": ["order:9821"]}])


def ask_sam(approval_id):
    """A real application shows this to the signed-in user and waits for a click."""
    shown = app("approval.get", approval_id=approval_id)
    print("the script plays Sam, and approves", shown["tool"], writ.dumps(shown["params"]))
    app("approval.approve", approval_id=approval_id, approver={"id": "sam"})


# The agent, with a script in place of a model.
call = agent.tool_caller(credential("agent", "refunds"), f"http://127.0.0.1:{host.server_port}", key, ticket, ask_sam)
refund = ("refund_order", {"order_id": "9821", "amount": Decimal("49.90")}, "refund-9821")
try:
    for step in [("get_order", {"order_id": "9821"}), ("get_order", {"order_id": "7040"}), refund, refund]:
        print(step[0], writ.dumps(step[1]), "->", writ.dumps(call(*step)))
finally:
    app("thread.end", thread_id=thread["thread_id"])
print("payments:", writ.dumps(payments))
