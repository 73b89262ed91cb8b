# An analyst's query tool, confined to the user's department. docs/sql.md explains it.
resources:
  table: id

actions:
  sql.select: {}
  sql.update: {}
  sql.delete:
    risk: high
    warning: Deleted rows cannot be brought back.

agents:
  analyst:
    may_call: [sql.select, sql.update, sql.delete]

tools:
  run_sql:
    sql: {argument: query}
    params: {type: object, required: [query], properties: {query: {type: string}}}

rules:
  - id: own-department
    effect: allow
    actions: [sql.select, sql.update, sql.delete]
    constrain:
      query: {rows: {department: user.department}}
    hint: Work only with the rows of the user's own department.
