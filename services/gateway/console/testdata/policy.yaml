purposes:
  support: {description: Help a customer}
resources:
  order: id
  mailbox: email
actions:
  orders.read: {}
  refund.prepare: {}
  refund.execute:
    risk: high
    requires: refund.prepare
    warning: This pays out money, and a payment cannot be undone.
  mail.send: {}
  orders.delete:
    risk: high
    approvers: ['approver.role == "manager"']
tools:
  get_order:
    action: orders.read
    resources: ["order:{order_id}"]
    params: {type: object, properties: {order_id: {type: string}}}
  refund_order:
    action: refund.execute
    resources: ["order:{order_id}"]
    spends: {usd: amount}
    params: {type: object, properties: {order_id: {type: string}, amount: {type: number}, note: {type: string}}}
  send_mail:
    action: mail.send
    resources: ["mailbox:{to}"]
    params: {type: object, properties: {to: {type: string}}, additionalProperties: true}
  delete_order:
    action: orders.delete
    resources: ["order:{order_id}"]
    params: {type: object, properties: {order_id: {type: string}}}
agents:
  supervisor: {may_delegate: [orders.read]}
  reception: {may_call: [orders.read]}
  refunds: {may_call: [orders.read, orders.delete, refund.prepare, refund.execute, mail.send]}
rules:
  - {id: support-desk, effect: allow, actions: [orders.read, orders.delete, refund.execute, mail.send]}
  - id: large-refunds
    effect: deny
    actions: [refund.execute]
    when: [params.amount > 200]
    hint: Refunds above 200 go through the finance team.
