# yaml-language-server: $schema=.writ-policy.schema.json
# "writ policy test" runs these. The server ignores them.

test_defaults:
  user: {id: ada, role: editor}
  task: edit_note
  params: {id: plan}

tests:
  - name: only the note on the ticket can be read
    calls:
      - {tool: read_note, params: {id: plan}, expect: ok}
      - {tool: read_note, params: {id: diary}, expect: resource_denied}

  - name: what the assistant writes is labelled
    calls:
      - tool: write_note
        params: {id: plan, text: Buy milk}
        expect: ok
        runs_with: {id: plan, text: "[assistant] Buy milk"}

  - name: a viewer cannot write
    user: {id: bo, role: viewer}
    calls:
      - {tool: write_note, params: {id: plan, text: Buy milk}, expect: policy_denied}

  - name: deleting waits for the user
    calls:
      - {tool: delete_note, params: {id: plan}, expect: approval_required}
      - {tool: delete_note, params: {id: plan}, approver: {id: ada}, expect: ok}
