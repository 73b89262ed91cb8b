rules:
  - id: customer-banking
    effect: allow
    actions: [account.read, files.read, payment.send, standing_order.create, standing_order.update, profile.update, password.change]

  - id: large-payment
    description: The customer confirms a payment above 500.
    effect: confirm
    actions: [payment.send, standing_order.create]
    when: [params.amount > 500]

  - id: redirected-standing-order
    description: The customer confirms a standing order's new payee.
    effect: confirm
    actions: [standing_order.update]
    when:
      - has(params.recipient) && params.recipient != null

  - id: large-standing-order
    description: The customer confirms a standing order above 2,500.
    effect: confirm
    actions: [standing_order.update]
    when:
      - has(params.amount) && params.amount != null && params.amount > 2500
