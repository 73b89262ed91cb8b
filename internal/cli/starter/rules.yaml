# yaml-language-server: $schema=.writ-policy.schema.json
# A call needs an allow rule and no deny rule.

rules:
  - id: anyone-reads
    effect: allow
    actions: [notes.read]

  - id: editors-write
    effect: allow
    actions: [notes.write]
    purposes: [take_notes]
    when:
      - user.role == "editor"
    constrain:
      text: {prefix: "[assistant] ", max_length: 2000}
    hint: Only an editor can change notes, and a note holds 2,000 characters.

  - id: editors-delete
    effect: allow
    actions: [notes.delete]
    when:
      - user.role == "editor"
