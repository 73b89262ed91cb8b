# What exists at a shop's support desk: its tools, what they touch, and the most that each agent may ever do.

purposes:
  support: {description: Tell a customer about their orders}
  refund: {description: Pay a customer back}

resources:
  order: id

actions:
  orders.read: {}
  # No tool has this action. A ticket that holds it may ask a person for refund.execute on the same order.
  refund.prepare: {}
  refund.execute:
    risk: high
    requires: refund.prepare
    warning: This pays out money, and a payment cannot be undone.

tools:
  get_order:
    action: orders.read
    # The resource comes from the call's real arguments, not from what the agent says it is doing.
    resources: ["order:{order_id}"]
    params:
      type: object
      properties:
        order_id: {type: string}
      required: [order_id]

  refund_order:
    action: refund.execute
    resources: ["order:{order_id}"]
    spends: {usd: amount}
    params:
      type: object
      properties:
        order_id: {type: string}
        amount: {type: number, exclusiveMinimum: 0}
      required: [order_id, amount]

agents:
  # The supervisor hands out work and calls no tool itself.
  supervisor:
    may_delegate: [orders.read]
  reception:
    may_call: [orders.read]
  refunds:
    may_call: [orders.read, refund.prepare, refund.execute]
