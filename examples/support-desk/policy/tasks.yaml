# What the shop's application may start. Each task is one ticket.

tasks:
  order_status:
    description: Tell a customer where one order is
    params: &one_order
      required: [order_id]
      properties:
        order_id: {type: string}
    agent: reception
    purposes: [support]
    grants:
      - {actions: [orders.read], resources: ["order:{params.order_id}"]}

  support:
    description: Let the supervisor hand out questions about one order
    params: *one_order
    agent: "*"
    holder: supervisor
    purposes: [support]
    grants:
      - {actions: [orders.read], resources: ["order:{params.order_id}"]}

  refund:
    description: Pay a customer back for one order, once, if they agree
    params: *one_order
    agent: refunds
    purposes: [refund]
    grants:
      - {actions: [refund.prepare], resources: ["order:{params.order_id}"]}
    uses: 1
    ttl: 20m
