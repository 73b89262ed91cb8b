tests:
  - name: statements stay in the user's department
    user: {id: kim, department: sales}
    ticket:
      agent: analyst
      grants: [{actions: [sql.select, sql.update], resources: ["table:orders"]}]
    calls:
      - tool: run_sql
        params: {query: SELECT * FROM orders}
        expect: ok
        runs_with: {query: SELECT * FROM orders JOIN (SELECT) writ_rows_1 ON orders.department = 'sales'}
      - tool: run_sql
        params: {query: UPDATE orders SET paid = true WHERE id = 7}
        expect: ok
        runs_with: {query: UPDATE orders SET paid = true WHERE orders.department = 'sales' AND id = 7}
      - {tool: run_sql, params: {query: UPDATE orders SET department = 'hr' WHERE id = 7}, expect: policy_denied}
      - {tool: run_sql, params: {query: SELECT * FROM orders WHERE id IN (SELECT id FROM salaries)}, expect: resource_denied}
      - {tool: run_sql, params: {query: DROP TABLE orders}, expect: action_denied}
      - {tool: run_sql, params: {query: UPDATE orders SET paid = true}, expect: invalid_params}
      - {tool: run_sql, params: {query: SELECT pg_sleep(60)}, expect: invalid_params}
