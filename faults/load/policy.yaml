resources:
  account: id
actions:
  pay: {}
tools:
  pay:
    action: pay
    resources: ["account:{account}"]
    spends: {usd: amount}
    params:
      type: object
      properties:
        account: {type: string}
        amount: {type: integer}
      required: [account, amount]
agents:
  worker:
    may_call: [pay]
rules:
  - {id: pay, effect: allow, actions: [pay]}
