# A lending library, with one of everything that the ledger cares about.
purposes:
  lending: {description: Lend and take back books}
  billing: {description: Deal with fines}

resources:
  book: id
  member: id

actions:
  books.read: {}
  books.search: {}
  books.reserve: {related: [notes.send]}
  books.discard:
    approvers: approver.role == "librarian" && (params.book != "rare" || approver.id == "head")
    approval: {wait: 1s}
  reviews.read: {}
  notes.send: {}
  fines.waive: {}
  fines.prepare: {}
  fines.refund: {risk: high, requires: fines.prepare, warning: The money is paid out at once.}
  shelves.move:
    approvers: approver.role == "librarian" && (params.shelf != "vault" || approver.id == "head")
    otherwise: confirm

agents:
  manager: {may_delegate: [books.read, fines.waive]}
  desk:
    may_call: [books.read, books.search, books.reserve, books.discard, reviews.read, notes.send, shelves.move]
    may_delegate: [books.read]
  cashier: {may_call: [books.read, fines.waive, fines.prepare, fines.refund]}

tools:
  get_book:
    action: books.read
    resources: ["book:{book}"]
    params: &book
      type: object
      required: [book]
      properties:
        book: {type: string}
        extra: {type: object, additionalProperties: true}
        pin: {type: string, writeOnly: true}
  reserve_book: {action: books.reserve, resources: ["book:{book}"], params: *book}
  discard_book: {action: books.discard, resources: ["book:{book}"], params: *book}
  read_reviews: {action: reviews.read, marks: [untrusted], params: {type: object}}
  search: {action: books.search, params: {type: object}}
  send_note: {action: notes.send, params: {type: object}}
  move_shelf:
    action: shelves.move
    params: {type: object, required: [shelf], properties: {shelf: {type: string}}}
  waive_fine:
    action: fines.waive
    resources: ["member:{member}"]
    spends: {eur: amount}
    params: &fine
      type: object
      required: [member, amount]
      properties: {member: {type: string}, amount: {type: number}}
  refund_fine: {action: fines.refund, resources: ["member:{member}"], spends: {eur: amount}, params: *fine}

rules:
  - {id: open, effect: allow, actions: [books.read, books.search, books.discard, reviews.read, notes.send, fines.waive, fines.refund]}
  - {id: members-reserve, effect: allow, actions: [books.reserve], when: ['user.member == true'], hint: Only members reserve.}
  - {id: sealed, effect: deny, actions: [books.read], when: ['params.book == "sealed"']}
  - {id: discards, effect: confirm, actions: [books.discard]}
  - {id: after-reviews, effect: confirm, actions: [notes.send], when: ['"untrusted" in marks']}
