# yaml-language-server: $schema=.writ-policy.schema.json
# What an application may start. A task becomes a ticket for one agent, and calls outside it are denied.

tasks:
  edit_note:
    description: Work on one note
    params:
      required: [id]
      properties:
        id: {type: string}
    agent: assistant
    purposes: [take_notes]
    grants:
      - {actions: [notes.read, notes.write], resources: ["note:{params.id}"]}
