tasks:
  lend:
    params: {required: [book], properties: {book: {type: string}}}
    when: ['user.member == true']
    agent: desk
    purposes: [lending]
    grants: [{actions: [books.read, books.discard], resources: ["book:{params.book}"]}]
    uses: 3
  chat:
    agent: desk
    ttl: 2h
    grants:
      - {actions: [books.read], named: ["book:*"]}
      - {actions: [books.reserve], ask: ["book:*"]}
      - {actions: [books.reserve], named: ["book:*"], when: ['request.matches("(?i)\\breserve\\b")']}
  settle_fines:
    agent: cashier
    grants: [{actions: [fines.waive], resources: ["member:{user.id}"]}]
    budgets: {eur: 8}
