# A call needs a ticket that covers it, an allow rule, and no deny rule.

rules:
  - id: read-orders
    description: Any order on the ticket may be read.
    effect: allow
    actions: [orders.read]

  - id: pay-refunds
    description: Refunds are paid only in a task that is about a refund.
    effect: allow
    actions: [refund.execute]
    purposes: [refund]

  - id: large-refunds
    description: Nobody is even asked about a large refund.
    effect: deny
    actions: [refund.execute]
    when:
      - params.amount > 200
    hint: Refunds above 200 go through the finance team.
