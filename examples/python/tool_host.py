"""A tool host: it verifies each call, runs the arguments that were allowed, and settles."""

import hmac
import logging
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import writ

MAX_BODY = 4 << 20


def insist(ask, operation, **fields):
    """Asks again if the answer is lost. That is safe for settle, and for verify with an attempt_id."""
    try:
        return ask(operation, **fields)
    except writ.Failure as failure:
        if failure.code != "unavailable":
            raise
        return ask(operation, **fields)


def run(ask, tools, agent, tool, cap_token, call):
    passed = {name: call.get(name) for name in ("cap_id", "params", "purpose", "intent", "idempotency_key")}
    decision = insist(ask, "verify", agent=agent, tool=tool, cap_token=cap_token, attempt_id=str(uuid.uuid4()), **passed)
    reply = {name: decision[name] for name in ("decision", "reason", "hint", "approval_id") if name in decision}
    if decision["decision"] != "allow":
        return reply
    try:
        # The policy may have changed the arguments, so the agent's own are not used again.
        reply["result"] = tools[tool](decision["user_id"], **decision.get("params", {}))
        outcome = "succeeded"
    except Exception:
        logging.exception("%s failed", tool)
        reply["error"] = {"code": "tool_outcome_unknown", "message": "the call may or may not have taken effect"}
        outcome = "unknown"
    try:
        insist(ask, "settle", decision_id=decision["decision_id"], outcome=outcome)
    except writ.Failure:
        logging.exception("could not settle")
    return reply


def server(ask, tools, agent_keys):
    """Serves POST /TOOL on loopback.

    writ takes this host's word for who is calling, so the host must find out. Here each agent has a key that it
    shares with the host; mutual TLS or a service mesh would do as well. Never read the name from the body.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            try:
                self.answer(200, run(ask, tools, self.agent(), self.tool(), self.headers["Writ-Cap-Token"], self.call()))
            except writ.Failure as failure:
                logging.warning("refused a call: %s", failure)
                status = {"unauthenticated": 401, "not_found": 404, "unavailable": 503}.get(failure.code, 400)
                self.answer(status, {"error": {"code": failure.code, "message": "no decision was reached"}})

        def agent(self):
            for name, key in agent_keys.items():
                if hmac.compare_digest(self.headers.get("Authorization", "").encode(), f"Bearer {key}".encode()):
                    return name
            raise writ.Failure("unauthenticated", "unknown key")

        def tool(self):
            if self.path[1:] not in tools:
                raise writ.Failure("not_found", "unknown tool")
            return self.path[1:]

        def call(self):
            try:
                size = int(self.headers.get("Content-Length", ""))
                if not 0 <= size <= MAX_BODY:
                    raise writ.Failure("too_large", f"the limit is {MAX_BODY} bytes")
                return dict(writ.loads(self.rfile.read(size)))
            except (ValueError, TypeError, RecursionError):
                raise writ.Failure("invalid_request", "the body is not a JSON object") from None

        def answer(self, status, reply):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(writ.dumps(reply).encode())

        def log_message(self, *_):
            pass

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)
