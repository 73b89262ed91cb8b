variables:
  asks_for_change: request.matches(r"(?i)\b(change|update|modify|edit|adjust|correct|fix|switch|swap|exchange|replace)\b")

tasks:
  chat:
    description: Serve one signed-in customer
    agent: support
    # The shop's back end shows a customer only their own orders, account and means of payment.
    grants:
      - {actions: [shop.read, conversation.transfer], resources: ["order:*", "customer:*"]}
      # Any change may be put to the customer.
      - actions: [order.cancel, order.return, order.change_items, order.change_payment, order.change_address, customer.change_address]
        ask: ["order:*", "customer:*", "payment_method:*", "street:*", "postcode:*"]
      - actions: [order.cancel]
        when: ['request.matches(r"(?i)\bcancel\b")']
        resources: ["order:*"]
      - actions: [order.return]
        when: ['request.matches(r"(?i)\breturn\b")']
        resources: ["order:*", "payment_method:*"]
      - actions: [order.change_items, order.change_payment]
        when: [variables.asks_for_change]
        resources: ["order:*", "payment_method:*"]
      # Goods go unasked only to an address that the customer named.
      - actions: [order.change_address, customer.change_address]
        when: [variables.asks_for_change]
        resources: ["order:*", "customer:*"]
        named: ["street:*", "postcode:*"]
