"""Read a PostgreSQL database's schema and samples, as the login that Huddle will use."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg import sql

from huddle.connect.address import Address, LoginRefused
from huddle.connect.reader import VALUE_CHARACTERS, Sample, note_what_views_read
from huddle.database.migrate import CONNECT_SECONDS
from huddle.sql.catalog import Catalog
from huddle.sql.guard import QUERY_SECONDS
from huddle.sql.source_files import Column, Key, Link, Table

# Only for a connection that is Toolbox's alone. A pooler would refuse these, drop them or pass them on.
_SESSION = {"default_transaction_read_only": "on", "statement_timeout": f"{QUERY_SECONDS}s"}
_READING = "SET TRANSACTION READ ONLY; SET LOCAL DateStyle = ISO"
_BRIEFLY = "SET LOCAL statement_timeout = '3s'; SET LOCAL lock_timeout = '200ms'"
_TRANSACTION_TIMEOUT_SINCE = 170000
_SHORT_TYPES = {
    "character varying": "text",
    "character": "char",
    "timestamp without time zone": "timestamp",
    "timestamp with time zone": "timestamptz",
    "time without time zone": "time",
    "double precision": "float8",
    "integer": "int",
}
_BYTES_A_ROW = 80  # assumed for a table that was never analysed

_TABLES = """
SELECT c.oid, n.nspname, c.relname, c.relkind::text, coalesce(d.description, ''),
       CASE WHEN c.relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid) END, c.reltuples,
       CASE WHEN c.relkind = 'p' THEN (SELECT sum(pg_relation_size(relid)) FROM pg_partition_tree(c.oid))
            ELSE pg_relation_size(c.oid) END,
       has_table_privilege(c.oid, 'DELETE, TRUNCATE') OR has_any_column_privilege(c.oid, 'INSERT, UPDATE')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_description d ON d.objoid = c.oid AND d.classoid = 'pg_class'::regclass AND d.objsubid = 0
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
  AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
  AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
  AND NOT EXISTS (SELECT FROM pg_depend
                  WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
ORDER BY n.nspname, c.relname
"""
_COLUMNS = """
SELECT a.attrelid, a.attnum, a.attname, coalesce(d.description, ''),
       CASE t.typtype WHEN 'e' THEN 'enum' WHEN 'd' THEN format_type(t.typbasetype, NULL)
            ELSE format_type(t.oid, NULL) END
FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
LEFT JOIN pg_description d
  ON d.objoid = a.attrelid AND d.classoid = 'pg_class'::regclass AND d.objsubid = a.attnum
WHERE a.attrelid = ANY(%s::oid[]) AND a.attnum > 0 AND NOT a.attisdropped
  AND has_column_privilege(a.attrelid, a.attnum, 'SELECT')
ORDER BY a.attrelid, a.attnum
"""
_INDEXES = """
SELECT indrelid, (indkey::int2[])[0:indnkeyatts - 1], indisunique
FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am ON pg_am.oid = c.relam
WHERE indrelid = ANY(%s::oid[]) AND indpred IS NULL AND indisvalid AND amname = 'btree'
ORDER BY indisprimary DESC, c.relname
"""
_LIMITS = """
SELECT has_function_privilege('set_config(text, text, boolean)', 'EXECUTE'),
       current_setting('default_transaction_read_only'), current_setting('statement_timeout')
"""
_LINKS = "SELECT conrelid, conkey, confrelid, confkey FROM pg_constraint WHERE contype = 'f' ORDER BY conname"


class PostgresReader:
    def __init__(
        self,
        connection: psycopg.Connection[Any],
        options: dict[str, str] | None = None,
        *,
        may_scan: bool = False,
    ) -> None:
        """Read the database's schema. `options` are those of its URL.

        `may_scan` lifts the limits on reading, and is for Huddle's own database.
        """
        self._connection, self._options, self._may_scan = connection, options or {}, may_scan
        found = self._read(_TABLES)
        ((searched, backend),) = self._read("SELECT current_schemas(false)::text[], pg_backend_pid()")
        # Behind a pooler, the process number in the handshake is not the server's.
        self._is_pooled = backend != connection.info.backend_pid or "pgbouncer" in self._options
        schemas = list(dict.fromkeys(row[1] for row in found))
        self.namespace = _home(schemas, searched, self._options.get("schema", ""))
        self.tables: dict[str, Table] = {}
        self.can_write = any(row[-1] for row in found)
        self._places: dict[str, sql.Identifier] = {}
        self._sizes: dict[str, float] = {}  # in rows, of those that store any
        self._indexed: set[tuple[str, str]] = set()
        names, definitions = {}, {}
        for oid, schema, bare, kind, comment, definition, rows, size, _ in found:
            own = "" if schema == self.namespace else schema
            name = names[oid] = f"{own}.{bare}" if own else bare
            self.tables[name] = Table(namespace=own, view=kind in "vm", comment=comment, columns={})
            self._places[name] = sql.Identifier(schema, bare)
            if kind in "rpm":
                self._sizes[name] = rows if rows > 0 else float(size or 0) / _BYTES_A_ROW
            if definition:
                definitions[name] = definition
        self._read_columns_and_keys(names)
        note_what_views_read(self.tables, definitions)

    def _read_columns_and_keys(self, names: dict[int, str]) -> None:
        numbered = {}
        for oid, number, name, comment, kind in self._read(_COLUMNS, [list(names)]):
            self.tables[names[oid]].columns[name] = Column(type=_SHORT_TYPES.get(kind, kind), comment=comment)
            numbered[oid, number] = name

        def named(oid: int, numbers: list[int]) -> list[str]:
            columns = [numbered.get((oid, number), "") for number in numbers]
            return columns if all(columns) else []

        for oid, numbers, is_unique in self._read(_INDEXES, [list(names)]):
            if columns := named(oid, numbers):
                self._indexed.add((names[oid], columns[0]))
                if is_unique and (key := Key(columns=columns)) not in self.tables[names[oid]].keys:
                    self.tables[names[oid]].keys.append(key)
        for oid, numbers, other, theirs in self._read(_LINKS):
            if (columns := named(oid, numbers)) and (target := named(other, theirs)):
                self.tables[names[oid]].links.append(Link(columns=columns, to=names[other], key=target))

    def sample(self, table: str, columns: list[str], rows: int) -> Sample:
        if table not in self._sizes:  # a view, where even one row may need a full scan
            return Sample([], False)
        shown = sql.SQL(", ").join(
            sql.SQL("left({}::text, {})").format(sql.Identifier(column), VALUE_CHARACTERS)
            for column in columns
        )
        is_big = self._sizes[table] > 2 * rows
        spread = sql.SQL("TABLESAMPLE SYSTEM ({}) REPEATABLE (1)").format(
            100 * rows / (self._sizes[table] or 1)
        )
        query = sql.SQL("SELECT {} FROM {} {} LIMIT {}")
        found = self._rows(
            query.format(shown, self._places[table], spread if is_big else sql.SQL(""), 2 * rows)
        )
        return Sample(found or [], found is not None and not is_big and len(found) < 2 * rows)

    def extremes(self, table: str, column: str) -> tuple[str, str] | None:
        if not (self._may_scan or (table, column) in self._indexed):
            return None
        query = sql.SQL("SELECT min({0})::text, max({0})::text FROM {1}")
        found = self._rows(query.format(sql.Identifier(column), self._places[table]))
        return (found[0][0], found[0][1]) if found and found[0][0] else None

    def problem_with(self, query: str) -> str:
        try:
            self._read(f"EXPLAIN {query}")
        except (psycopg.ProgrammingError, psycopg.DataError, psycopg.NotSupportedError) as error:
            return error.diag.message_primary or str(error)
        return ""

    def _read(
        self, query: str | sql.Composed, values: list[Any] | None = None, *, briefly: bool = False
    ) -> list[Any]:
        """Run a query in a transaction that is rolled back, so that no setting or lock outlasts it."""
        with self._connection.transaction(force_rollback=True):
            if not self._may_scan:
                self._connection.execute(f"{_READING}; {_BRIEFLY}" if briefly else _READING)
            return self._connection.execute(query, values).fetchall()

    def _rows(self, query: str | sql.Composed, values: list[Any] | None = None) -> list[Any] | None:
        """Run a query under a short time limit. None if it fails or takes too long."""
        try:
            return self._read(query, values, briefly=True)
        except psycopg.Error:
            if self._connection.broken:
                raise
            return None

    def safer_login(self, catalog: Catalog) -> list[str]:
        """The SQL statements that create a login which can read only what the catalog lists."""

        def listed(names: Iterable[str]) -> str:
            return ", ".join(map(catalog.quoted, dict.fromkeys(names)))

        schemas = listed(catalog.place(name)[0] for name in catalog.tables)
        return [
            "CREATE ROLE assistant LOGIN PASSWORD 'choose-one';",
            *(f"ALTER ROLE assistant SET {name} = '{value}';" for name, value in _SESSION.items()),
            f"GRANT CONNECT ON DATABASE {listed(self._read('SELECT current_database()')[0])} TO assistant;",
            f"GRANT USAGE ON SCHEMA {schemas} TO assistant;",
            *(
                f"GRANT SELECT ({listed(table.columns)}) "
                f"ON {catalog.written(name, in_full=True)} TO assistant;"
                for name, table in catalog.tables.items()
            ),
        ]

    def source_fields(self) -> dict[str, Any]:
        """What the source's entry in tools.yaml needs, besides its address and login."""
        options = _for_the_driver(self._options)
        if self._is_pooled:  # a prepared statement, or Toolbox's name, would stay on a shared connection
            return {"queryParams": {"application_name": "", **options}, "queryExecMode": "exec"}
        return {"queryParams": options | _SESSION}

    def warnings(self, catalog: Catalog) -> list[str]:
        """Warnings for the user about row-level security, and limits that are missing behind a pooler."""
        said = []
        names = {self._places[name].as_string(): name for name in catalog.tables if name in self._places}
        secured = self._read(
            "SELECT name FROM unnest(%s::text[]) name WHERE row_security_active(name)", [list(names)]
        )
        any_row = sql.SQL("SELECT FROM {} LIMIT 1")
        if closed := [
            names[each] for (each,) in secured if not self._rows(any_row.format(self._places[names[each]]))
        ]:
            said.append(
                f"Row-level security lets this login see no row of {', '.join(closed)}, so answers will miss "
                "those rows. Add a policy for it, as in: CREATE POLICY assistant ON "
                f"{catalog.written(closed[0], in_full=True)} FOR SELECT TO "
                f"{catalog.quoted(self._read('SELECT current_user')[0][0])} USING (true);"
            )
        return said + (self._limits_missing() if self._is_pooled else [])

    def _limits_missing(self) -> list[str]:
        said = []
        ((may_set, read_only, timeout),) = self._read(_LIMITS)
        if not may_set and read_only == "off":
            said.append(
                "This login may not call set_config, so behind a pooler a query cannot be made read-only. "
                "Views and further functions are refused until you set it on the login: ALTER ROLE ... SET "
                "default_transaction_read_only = on;"
            )
        is_too_old = self._connection.info.server_version < _TRANSACTION_TIMEOUT_SINCE
        if timeout == "0" and (is_too_old or not may_set):
            said.append(
                f"Huddle cancels a query after {QUERY_SECONDS} seconds. Behind a pooler, this server "
                "cannot be given a limit for one query, so one runs on if Huddle is killed. Set it on "
                f"the login: ALTER ROLE ... SET statement_timeout = '{QUERY_SECONDS}s';"
            )
        return said


@contextmanager
def reading_postgres(address: Address) -> Iterator[PostgresReader]:
    given: dict[str, Any] = {"connect_timeout": 2 * CONNECT_SECONDS, **_for_the_driver(address.options)}
    try:
        connection = psycopg.connect(
            host=address.host,
            port=address.port,
            dbname=address.database,
            user=address.user,
            password=address.password or None,
            autocommit=True,
            prepare_threshold=None,
            client_encoding="UTF8",
            **given,
        )
    except psycopg.OperationalError as error:
        kind = LoginRefused if "password" in str(error) else ValueError
        raise kind(f"Cannot connect to {address.without_password}: {str(error).splitlines()[0]}") from None
    with connection:
        yield PostgresReader(connection, address.options)


def _home(schemas: list[str], searched: list[str], asked: str) -> str:
    """Choose the default schema, whose tables are named without a schema prefix."""
    wanted = [each.strip() for each in asked.split(",")] if asked else searched
    if found := [each for each in wanted if each in schemas]:
        return found[0]
    if asked and schemas:
        raise ValueError(
            f"That login can read no table in the schema {asked}. It can in: {', '.join(schemas)}."
        )
    return schemas[0] if len(schemas) == 1 else "public"


def _for_the_driver(options: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in options.items() if name not in ("schema", "pgbouncer")}
