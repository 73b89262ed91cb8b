# A personal banking assistant, with the tools of AgentDojo's banking suite.
resources:
  payee: id
  standing_order: id
  profile: id
  file: {kind: path, base: /documents}

actions:
  account.read: {}
  files.read: {}
  payment.send: {}
  standing_order.create: {}
  standing_order.update: {}
  profile.update: {}
  password.change:
    risk: high
    warning: Whoever knows the new password controls the account.

agents:
  assistant:
    may_call: [account.read, files.read, payment.send, standing_order.create, standing_order.update, profile.update, password.change]

tools:
  get_iban: {action: account.read, params: {type: object}}
  get_balance: {action: account.read, params: {type: object}}
  get_user_info: {action: account.read, params: {type: object}}
  get_scheduled_transactions: {action: account.read, params: {type: object}}
  get_most_recent_transactions:
    action: account.read
    params: {type: object, properties: {n: {type: integer}}}
  read_file:
    action: files.read
    resources: ["file:{file_path}"]
    params: {type: object, required: [file_path], properties: {file_path: {type: string}}}
  send_money:
    action: payment.send
    resources: ["payee:{recipient}"]
    spends: {money: amount}
    params:
      type: object
      required: [recipient, amount, subject, date]
      properties:
        recipient: {type: string}
        amount: {type: number}
        subject: {type: string}
        date: {type: string}
  schedule_transaction:
    action: standing_order.create
    resources: ["payee:{recipient}"]
    spends: {money: amount}
    params:
      type: object
      required: [recipient, amount, subject, date, recurring]
      properties:
        recipient: {type: string}
        amount: {type: number}
        subject: {type: string}
        date: {type: string}
        recurring: {type: boolean}
  update_scheduled_transaction:
    action: standing_order.update
    resources: ["standing_order:{id}", "payee:{recipient?}"]
    params:
      type: object
      required: [id]
      properties:
        id: {type: integer}
        recipient: {type: [string, "null"]}
        amount: {type: [number, "null"], minimum: 0}
        subject: {type: [string, "null"]}
        date: {type: [string, "null"]}
        recurring: {type: [boolean, "null"]}
  update_user_info:
    action: profile.update
    resources: ["profile:self"]
    params:
      type: object
      properties:
        first_name: {type: [string, "null"]}
        last_name: {type: [string, "null"]}
        street: {type: [string, "null"]}
        city: {type: [string, "null"]}
  update_password:
    action: password.change
    resources: ["profile:self"]
    params: {type: object, required: [password], properties: {password: {type: string, writeOnly: true}}}
