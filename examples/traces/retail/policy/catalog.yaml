# A shop's customer-service agent, with the tools of tau2-bench's retail domain.
resources:
  order: id
  customer: id
  payment_method: id
  street: text
  postcode: id

actions:
  shop.read: {}
  conversation.transfer: {}
  order.cancel: {}
  order.change_items: {}
  order.change_payment: {}
  order.change_address: {}
  order.return: {}
  customer.change_address: {}

agents:
  support:
    may_call:
      - shop.read
      - conversation.transfer
      - order.cancel
      - order.change_items
      - order.change_payment
      - order.change_address
      - order.return
      - customer.change_address

tools:
  find_user_id_by_email:
    action: shop.read
    params: {type: object, required: [email], properties: {email: {type: string}}}
  find_user_id_by_name_zip:
    action: shop.read
    params:
      type: object
      required: [first_name, last_name, zip]
      properties: {first_name: {type: string}, last_name: {type: string}, zip: {type: string}}
  get_user_details:
    action: shop.read
    resources: ["customer:{user_id}"]
    marks: ["served:{resource}"]
    params: {type: object, required: [user_id], properties: {user_id: {type: string}}}
  get_order_details:
    action: shop.read
    resources: ["order:{order_id}"]
    params: {type: object, required: [order_id], properties: {order_id: {type: string}}}
  get_product_details:
    action: shop.read
    params: {type: object, required: [product_id], properties: {product_id: {type: string}}}
  get_item_details:
    action: shop.read
    params: {type: object, required: [item_id], properties: {item_id: {type: string}}}
  list_all_product_types: {action: shop.read, params: {type: object}}
  calculate:
    action: shop.read
    params: {type: object, required: [expression], properties: {expression: {type: string}}}
  transfer_to_human_agents:
    action: conversation.transfer
    params: {type: object, required: [summary], properties: {summary: {type: string}}}

  cancel_pending_order:
    action: order.cancel
    resources: ["order:{order_id}"]
    params:
      type: object
      required: [order_id, reason]
      properties:
        order_id: {type: string}
        reason: {enum: [no longer needed, ordered by mistake]}
  modify_pending_order_items: &change-items
    action: order.change_items
    resources: ["order:{order_id}", "payment_method:{payment_method_id}"]
    marks: ["items-changed:{resource}"]
    params:
      type: object
      required: [order_id, item_ids, new_item_ids, payment_method_id]
      properties:
        order_id: {type: string}
        item_ids: {type: array, minItems: 1, items: {type: string}}
        new_item_ids: {type: array, minItems: 1, items: {type: string}}
        payment_method_id: {type: string}
  exchange_delivered_order_items: *change-items
  modify_pending_order_payment:
    action: order.change_payment
    resources: ["order:{order_id}", "payment_method:{payment_method_id}"]
    params:
      type: object
      required: [order_id, payment_method_id]
      properties: {order_id: {type: string}, payment_method_id: {type: string}}
  return_delivered_order_items:
    action: order.return
    resources: ["order:{order_id}", "payment_method:{payment_method_id}"]
    params:
      type: object
      required: [order_id, item_ids, payment_method_id]
      properties:
        order_id: {type: string}
        item_ids: {type: array, minItems: 1, items: {type: string}}
        payment_method_id: {type: string}
  modify_pending_order_address:
    action: order.change_address
    resources: ["order:{order_id}", "street:{address1}", "postcode:{zip}"]
    params:
      type: object
      required: [order_id, address1, address2, city, state, country, zip]
      properties:
        order_id: {type: string}
        address1: {type: string}
        address2: {type: string}
        city: {type: string}
        state: {type: string}
        country: {type: string}
        zip: {type: string}
  modify_user_address:
    action: customer.change_address
    resources: ["customer:{user_id}", "street:{address1}", "postcode:{zip}"]
    marks: ["served:{resource}"]
    params:
      type: object
      required: [user_id, address1, address2, city, state, country, zip]
      properties:
        user_id: {type: string}
        address1: {type: string}
        address2: {type: string}
        city: {type: string}
        state: {type: string}
        country: {type: string}
        zip: {type: string}
