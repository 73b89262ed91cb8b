# The rules that depend on an order's status, stock or a balance are the back end's: writ sees only the call.
rules:
  - id: customer-service
    effect: allow
    actions:
      - shop.read
      - conversation.transfer
      - order.cancel
      - order.change_items
      - order.change_payment
      - order.change_address
      - order.return
      - customer.change_address

  - id: one-customer-a-conversation
    effect: deny
    actions: [shop.read, customer.change_address]
    when:
      - has(params.user_id)
      - marks.exists(m, m.startsWith("served:customer:") && m != "served:customer:" + params.user_id)
    hint: You can help only one customer in a conversation.

  - id: item-for-item
    effect: deny
    actions: [order.change_items]
    when:
      - size(params.item_ids) != size(params.new_item_ids)
    hint: Give one new item for each item that it replaces.

  # A person is asked, and the call is not denied, because the first change may have failed.
  - id: items-change-once
    description: This order's items were changed earlier in the conversation, which normally closes it to changes.
    effect: confirm
    actions: [order.change_items, order.change_payment, order.change_address, order.cancel]
    when:
      - '"items-changed:order:" + params.order_id in marks'
