# Prometheus alert rules. Load the file with rule_files, or set monitoring.enabled in the chart.
groups:
  - name: writ
    rules:
      - alert: WritNotReady
        expr: writ_check_failing{check!="settings"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} fails its {{ $labels.check }} check. Its log has the cause."
      - alert: WritUnsafeSettings
        expr: writ_check_failing{check=~"settings|ledger"} == 1
        labels: {severity: critical}
        annotations:
          summary: NATS or the database is now in a state that breaks a promise. The log of {{ $labels.instance }} says which.
      - alert: WritSilent
        expr: absent(writ_check_failing)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No writ service is reporting.
      - alert: WritChecksFailing
        expr: |
          sum(rate(writ_requests_total{service="verifier", code="unavailable"}[5m]))
            / sum(rate(writ_requests_total{service="verifier"}[5m])) > 0.01
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: More than 1% of checks get no decision, so their tool calls do not run.
      - alert: WritRevocationsFailing
        expr: sum(increase(writ_requests_total{op=~"ticket.revoke|thread.end|user.logout|credential.revoke", code="unavailable"}[5m])) > 0
        for: 6m
        labels: {severity: critical}
        annotations:
          summary: Revocations keep failing. What they name may still be usable.
      - alert: WritOverloaded
        expr: sum(rate(writ_requests_total{code="overloaded"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A scope is at its limit of requests in flight, or of events that wait for the log.
      - alert: WritSlowChecks
        expr: histogram_quantile(0.99, sum by (le) (rate(writ_request_seconds_bucket{service="verifier"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One check in a hundred takes over 250 ms.
      - alert: WritSlowFence
        expr: histogram_quantile(0.99, sum by (le) (rate(writ_fence_seconds_bucket[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The fence is slow. Look at the NATS servers' disks and the network between them.
      - alert: WritAuditLag
        expr: max(writ_audit_lag_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Events wait in the journal. Once a scope's part of it is full, its checks are refused.
      - alert: WritApprovalsPilingUp
        expr: max(writ_pending_approvals) > 100
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: More than 100 approvals have been waiting for people for half an hour.
      - alert: WritWebhookFailing
        expr: max(writ_webhooks_failing) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A webhook's receiver is not accepting its events, so people may not hear of approvals. "writ webhook list" has the cause.
