resources:
  account: id
actions:
  pay: {}
  store: {}
tools:
  pay:
    action: pay
    resources: ["account:{account}"]
    params: {type: object, required: [account], properties: {account: {type: string}, amount: {type: integer}}}
  store:
    action: store
    params:
      type: object
      properties:
        rows: {type: array, items: {type: object, additionalProperties: true}}
        names: {type: array, items: {type: string, maxLength: 255, pattern: "[a-z0-9]{1,255}\\.pdf$"}}
agents:
  worker:
    may_call: [pay, store]
rules:
  - {id: open, effect: allow, actions: [pay, store]}
