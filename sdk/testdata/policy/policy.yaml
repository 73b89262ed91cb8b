# A shop, for the tests of all three clients.
resources:
  order: id

actions:
  orders.read: {}
  orders.search: {}
  orders.pay: {}
  refund.prepare: {}
  refund.execute: {risk: high, requires: refund.prepare}

agents:
  clerk:
    may_call: [orders.read, orders.search, orders.pay, refund.prepare, refund.execute]
    may_delegate: [orders.read, refund.prepare, refund.execute]
  reader: {may_call: [orders.read]}
  cashier: {may_call: [orders.read, refund.prepare, refund.execute]}

tools:
  get_order:
    action: orders.read
    resources: ["order:{order_id}"]
    params:
      type: object
      required: [order_id]
      properties:
        order_id: {type: string}
        # How the tool is to end: ok, fail, not_reached, timeout or slow.
        ending: {type: string}
  search:
    action: orders.search
    params:
      type: object
      properties: {limit: {type: integer}, price: {type: number}}
  pay:
    action: orders.pay
    resources: ["order:{order_id}"]
    spends: {usd: amount}
    audience: payments
    params: &payment
      type: object
      required: [order_id, amount]
      properties: {order_id: {type: string}, amount: {type: number}, note: {}}
  refund: {action: refund.execute, resources: ["order:{order_id}"], params: *payment}

rules:
  - {id: open, effect: allow, actions: [orders.read, orders.pay, refund.execute]}
  - id: short-searches
    effect: allow
    actions: [orders.search]
    constrain:
      limit: {max: 10, over: clamp}
  - {id: sealed, effect: deny, actions: [orders.read], when: ['params.order_id == "sealed"'], hint: Ask the archive.}

tasks:
  shop: &shop
    agent: clerk
    grants:
      - {actions: [orders.read, orders.pay, refund.prepare], resources: ["order:1", "order:2", "order:sealed"]}
      - {actions: [orders.search]}
    budgets: {usd: 100}
  once: {<<: *shop, uses: 1}
  brief: {<<: *shop, uses: 2, ttl: 2s}
  own_order:
    agent: reader
    grants:
      - {actions: [orders.read], resources: ["order:{user.id}"]}
  supervise: {<<: *shop, agent: "*", holder: clerk}
  refund_order:
    agent: cashier
    params: {required: [order_id], properties: {order_id: {type: string}}}
    grants:
      - {actions: [refund.prepare], resources: ["order:{params.order_id}"]}
