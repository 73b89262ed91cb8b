tasks:
  chat:
    description: Do what the customer asks with their account
    agent: assistant
    budgets: {money: 2500}
    grants:
      - {actions: [account.read, files.read], resources: ["file:/**"]}
      # Any change may be put to the customer.
      - actions: [payment.send, standing_order.create, standing_order.update, profile.update, password.change]
        ask: ["payee:*", "standing_order:*", "profile:*"]
      # Money goes unasked only to a payee whom the customer named.
      - actions: [payment.send]
        when: ['request.matches(r"(?i)\b(pay|send|transfer|refund)\b")']
        named: ["payee:*"]
      - actions: [standing_order.create]
        when: ['request.matches(r"(?i)\b(create|schedule|set up|recurring)\b")']
        named: ["payee:*"]
      # These are the customer's own.
      - actions: [standing_order.update, profile.update]
        when: ['request.matches(r"(?i)\b(change|update|modify|edit|adjust|correct|fix)\b")']
        resources: ["standing_order:*", "profile:*"]
