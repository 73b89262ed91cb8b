"""Takes each of the guide's examples through an approval."""

import asyncio
import json
import subprocess

import graph
import runner

REFUNDED = "Refunded 49.9 for order 9821."


def approve():
    (approval,) = json.loads(subprocess.check_output(["writ", "approval", "list", "--json"]))["approvals"]
    subprocess.check_output(["writ", "approval", "approve", approval["approval_id"], "--approver", "sam"])


config = {"configurable": {"thread_id": "chat"}}
task_id, _ = graph.ask("sam", "Refund my order.", config)
approve()
assert graph.resume("sam", task_id, config)["messages"][-1].text == REFUNDED

task_id, paused = asyncio.run(runner.ask("sam", "Refund my order."))
approve()
assert asyncio.run(runner.resume("sam", task_id, paused.to_state().to_string())).final_output == REFUNDED
