purposes:
  support: {description: Help a customer}
resources:
  order: id
  mailbox: email
  file: id
  page: id
actions:
  orders.read: {}
  refund.prepare: {}
  refund.execute:
    risk: high
    requires: refund.prepare
    warning: This pays out money, and a payment cannot be undone.
  mail.send: {}
  web.read: {}
  files.edit: {}
  files.delete:
    risk: high
    warning: A deleted file cannot be brought back.
  payouts.send:
    risk: high
    approval: {people: 2}
    approvers: ['approver.role == "manager"']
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
  read_page:
    action: web.read
    resources: ["page:{url}"]
    marks: [untrusted]
    params: {type: object, properties: {url: {type: string}}}
  edit_file:
    action: files.edit
    resources: ["file:{id}"]
    params: {type: object, properties: {id: {type: string}, old_text: {type: string}, new_text: {type: string}, pin: {type: string, writeOnly: true}}}
  delete_file:
    action: files.delete
    resources: ["file:{id}"]
    params: {type: object, properties: {id: {type: string}}}
  pay_out:
    action: payouts.send
    resources: ["order:{order_id}"]
    params: {type: object, required: [order_id, payee], properties: {order_id: {type: string}, payee: {type: string}, note: {type: string}}}
agents:
  supervisor: {may_delegate: [orders.read]}
  reception: {may_call: [orders.read]}
  refunds: {may_call: [orders.read, orders.delete, refund.prepare, refund.execute, mail.send, web.read, files.edit, files.delete, payouts.send]}
rules:
  - {id: support-desk, effect: allow, actions: [orders.read, orders.delete, refund.execute, mail.send, web.read, files.edit, files.delete, payouts.send]}
  - {id: default-pin, effect: deny, actions: [files.edit], when: ['has(params.pin) && params.pin == "0000"']}
  - id: large-refunds
    effect: deny
    actions: [refund.execute]
    when: [params.amount > 200]
    hint: Refunds above 200 go through the finance team.
limits:
  - {id: daily-refunds, actions: [refund.execute], per: [user.id], budgets: {usd: 400}, window: 24h}
tasks:
  order_status:
    params: {required: [order_id], properties: {order_id: {type: string}}}
    agent: reception
    grants:
      - {actions: [orders.read], resources: ["order:{params.order_id}"]}
