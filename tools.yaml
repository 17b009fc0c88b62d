kind: source
name: hdb
type: postgres
host: ${HUDDLE_DB_HOST}
port: ${HUDDLE_DB_PORT}
database: ${HUDDLE_DB_NAME}
user: huddle_reader
password: "${HUDDLE_READER_PASSWORD}"
queryParams:
  sslmode: ${HUDDLE_DB_SSLMODE:prefer}
  pool_max_conns: "16"
---
kind: tool
name: execute-sql-tool
type: postgres-execute-sql
source: hdb
description: >-
  Run one PostgreSQL SELECT, only when no other tool can answer. Sales are in
  hdb_combined_resale_flat_prices; read its columns with postgres-list-tables first. Always filter
  on month, since the data starts in 1990.
---
kind: tool
name: postgres-list-tables
type: postgres-sql
source: hdb
description: List the columns that execute-sql-tool can read, with their types and meanings.
statement: |
  SELECT json_build_object('total', count(*), 'rows', coalesce(json_agg(json_build_object(
           'table', c.relname, 'column', a.attname, 'type', format_type(a.atttypid, NULL),
           'comment', col_description(c.oid, a.attnum)) ORDER BY c.relname, a.attnum), '[]'))::text AS result
  FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
  WHERE c.relnamespace = 'public'::regnamespace AND c.relkind IN ('r', 'p', 'v', 'm')
    AND c.relname <> 'hdb_data_status' AND has_table_privilege(c.oid, 'SELECT')
---
kind: tool
name: data-status
type: postgres-sql
source: hdb
description: Whether the sales are loaded, and the months that they cover.
statement: |
  SELECT state, detail, loaded_at, to_char(first_month, 'YYYY-MM') AS first_month,
         to_char(last_month, 'YYYY-MM') AS last_month, sales
  FROM hdb_data_status,
       (SELECT min(month) AS first_month, max(month) AS last_month, count(*) AS sales
        FROM hdb_combined_resale_flat_prices) AS coverage
---
kind: toolset
name: hdb
tools: [postgres-list-tables, execute-sql-tool]
---
kind: toolset
name: status
tools: [data-status]
