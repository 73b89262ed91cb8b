"""An agent's side of a tool call. The model picks the tool and the arguments, and never sees the ticket."""

import writ


def tool_caller(ask, host, key, ticket, on_confirm):
    """Returns call(tool, params, idempotency_key), whose replies a model may see in full."""
    headers = {"Authorization": f"Bearer {key}", "Writ-Cap-Token": ticket["cap_token"]}

    def call(tool, params, idempotency_key=None):
        body = {"cap_id": ticket["cap_id"], "params": params, "idempotency_key": idempotency_key}
        reply = writ.post(f"{host}/{tool}", headers, body)
        if reply["decision"] != "confirm":
            return reply
        on_confirm(reply["approval_id"])
        while ask("approval.wait", approval_id=reply["approval_id"])["state"] == "pending":
            pass
        # Whatever the answer was, writ decides the call afresh.
        return writ.post(f"{host}/{tool}", headers, body)

    return call
