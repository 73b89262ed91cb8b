server:
  # A shared server's logs and updates name no caller, so the gateway passes on none.
  - logging-set-level
  - tools-call-with-logging
  - resources-subscribe
  - resources-unsubscribe
  # A request from server to client needs a session, and the gateway keeps none.
  - tools-call-sampling
  - tools-call-elicitation
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
