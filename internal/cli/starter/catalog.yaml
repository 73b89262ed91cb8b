# yaml-language-server: $schema=.writ-policy.schema.json
# What exists: the reasons for a task, the things it touches, the tools and the agents.

purposes:
  take_notes: {description: Keep the user's notes in order}

resources:
  note: id

actions:
  notes.read: {}
  notes.write: {}
  notes.delete:
    risk: high             # A person approves every call.
    requires: notes.write  # The ticket must have this action for the same note.
    warning: A deleted note cannot be brought back.

agents:
  assistant:
    may_call: [notes.read, notes.write, notes.delete]

tools:
  read_note:
    action: notes.read
    resources: ["note:{id}"]  # The ticket must cover the note that the argument id names.
    params: &one_note
      type: object
      required: [id]
      properties:
        id: {type: string}
  write_note:
    action: notes.write
    resources: ["note:{id}"]
    params:
      type: object
      required: [id, text]
      properties:
        id: {type: string}
        text: {type: string}
  delete_note:
    action: notes.delete
    resources: ["note:{id}"]
    params: *one_note
