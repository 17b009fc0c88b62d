"""Read a MySQL or MariaDB database's schema and samples, as the login that Huddle will use."""

import re
import ssl
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pymysql

from huddle.connect.address import Address, LoginRefused
from huddle.connect.reader import VALUE_CHARACTERS, Sample, note_what_views_read
from huddle.database.migrate import CONNECT_SECONDS
from huddle.sql.catalog import Catalog
from huddle.sql.guard import QUERY_SECONDS
from huddle.sql.source_files import Column, Key, Link, Table

_ACCESS_DENIED = 1045
_WRITES = re.compile(r"GRANT .*\b(ALL|INSERT|UPDATE|DELETE|CREATE|DROP|ALTER|SUPER|FILE)\b.* ON ", re.I)
_HERE = "FROM information_schema.{} WHERE table_schema = DATABASE()"


class MysqlReader:
    def __init__(self, connection: Any, address: Address) -> None:
        self._connection, self.namespace, self._options = connection, address.database, address.options
        # Behind a pooler, the handshake's id is not the server's. `0 +` keeps the pooler from answering.
        self._is_pooled = int(self._rows("SELECT 0 + CONNECTION_ID()")[0][0]) != connection.thread_id()
        self.tables: dict[str, Table] = {}
        self._indexed: set[tuple[str, str]] = set()
        for name, kind, comment in self._rows(
            f"SELECT table_name, table_type, table_comment {_HERE.format('tables')} ORDER BY 1"
        ):
            if kind != "SEQUENCE":
                is_view = kind == "VIEW"
                self.tables[name] = Table(view=is_view, comment="" if is_view else comment, columns={})
        columns = f"SELECT table_name, column_name, data_type, column_comment {_HERE.format('columns')}"
        for table, name, kind, comment in self._rows(f"{columns} ORDER BY ordinal_position"):
            if table in self.tables:
                self.tables[table].columns[name] = Column(type=kind.lower(), comment=comment)
        self._read_keys()
        views = self._rows(f"SELECT table_name, view_definition {_HERE.format('views')}")
        note_what_views_read(self.tables, {name: text or "" for name, text in views if name in self.tables})
        self.can_write = any(_WRITES.match(grant) for (grant,) in self._rows("SHOW GRANTS"))
        self._variables = {name for name, _ in self._rows("SHOW SESSION VARIABLES")}

    def _read_keys(self) -> None:
        indexes, links = defaultdict(list), defaultdict(list)
        listed = f"SELECT table_name, index_name, non_unique, column_name {_HERE.format('statistics')}"
        for table, index, repeats, column in self._rows(
            f"{listed} ORDER BY index_name <> 'PRIMARY', 2, seq_in_index"
        ):
            indexes[table, index, int(repeats)].append(column)
        for (table, _, repeats), columns in indexes.items():
            if table in self.tables and all(columns):
                self._indexed.add((table, columns[0]))
                self.tables[table].keys += [] if repeats else [Key(columns=columns)]
        for table, name, other, *pair in self._rows(
            "SELECT table_name, constraint_name, referenced_table_name, column_name, referenced_column_name "
            f"{_HERE.format('key_column_usage')} AND referenced_table_schema = DATABASE() ORDER BY 2, "
            "ordinal_position"
        ):
            links[table, name, other].append(pair)
        for (table, _, other), pairs in links.items():
            if table in self.tables and other in self.tables:
                columns, key = map(list, zip(*pairs, strict=True))
                self.tables[table].links.append(Link(columns=columns, to=other, key=key))

    def sample(self, table: str, columns: list[str], rows: int) -> Sample:
        """Read a big table's first rows, and its last by key, since MySQL has no random sampling."""
        if self.tables[table].view:
            return Sample([], False)
        shown = ", ".join(f"LEFT(CAST({_quoted(column)} AS CHAR), {VALUE_CHARACTERS})" for column in columns)
        query, keys = f"SELECT {shown} FROM {_quoted(table)}", self.tables[table].keys
        try:
            found = self._rows(f"{query} LIMIT {2 * rows}")
            is_whole = len(found) < 2 * rows
            if not is_whole and keys:
                order = ", ".join(f"{_quoted(column)} DESC" for column in keys[0].columns)
                found = found[:rows] + self._rows(f"{query} ORDER BY {order} LIMIT {rows}")
        except pymysql.DatabaseError:
            self._connection.ping(reconnect=False)
            return Sample([], False)
        return Sample(found, is_whole)

    def extremes(self, table: str, column: str) -> tuple[str, str] | None:
        if (table, column) not in self._indexed:
            return None
        ((first, last),) = self._rows(
            f"SELECT MIN({_quoted(column)}), MAX({_quoted(column)}) FROM {_quoted(table)}"
        )
        return (str(first), str(last)) if first else None

    def problem_with(self, query: str) -> str:
        try:
            self._rows(f"EXPLAIN {query}")
        except pymysql.DatabaseError as error:
            self._connection.ping(reconnect=False)
            return str(error.args[-1])
        return ""

    def safer_login(self, catalog: Catalog) -> list[str]:
        """The SQL statements that create a login which can read only what the catalog lists."""
        grants = []
        for name, table in catalog.tables.items():
            is_whole_view = table.view and table.columns.keys() == self.tables[name].columns.keys()
            # SHOW VIEW lets `connect` see what a view reads and, on MariaDB, a table's links.
            right = "SELECT" if is_whole_view else f"SELECT ({', '.join(map(_quoted, table.columns))})"
            place = f"{_quoted(self.namespace)}.{_quoted(name)}"
            grants.append(f"GRANT {right}, SHOW VIEW ON {place} TO 'assistant'@'%';")
        return ["CREATE USER 'assistant'@'%' IDENTIFIED BY 'choose-one';", *grants]

    def source_fields(self) -> dict[str, Any]:
        """What the source's entry in tools.yaml needs, besides its address and login."""
        options = {"tls": self._options.get("tls", "preferred")}
        if seconds := int(self._options.get("connect_timeout", 0)):
            options["timeout"] = f"{seconds}s"
        return {"queryParams": options if self._is_pooled else options | self._session()}

    def _session(self) -> dict[str, str]:
        """The session variables for Toolbox to set, chiefly to make queries read-only and time-limited."""
        read_only = "transaction_read_only" if "transaction_read_only" in self._variables else "tx_read_only"
        if "max_statement_time" in self._variables:
            limit = {"max_statement_time": str(QUERY_SECONDS)}
        else:
            limit = {"max_execution_time": str(1000 * QUERY_SECONDS)}
        # The guard reads quotes and backslashes in the default way. A loose GROUP BY picks rows by chance.
        return {read_only: "1", **limit, "sql_mode": "ONLY_FULL_GROUP_BY"}

    def warnings(self, catalog: Catalog) -> list[str]:
        """A warning for the user if a connection pooler stops Huddle from making queries read-only."""
        if not self._is_pooled or "max_statement_time" in self._variables:  # which MariaDB alone has
            return []
        return [
            "Behind a pooler, Huddle sets nothing on a session, and MySQL cannot make one query read-only. "
            "Huddle still sends only a SELECT, but a stored function that a view calls, or that you list "
            "under `functions`, is free to write."
        ]

    def _rows(self, query: str) -> list[Any]:
        with self._connection.cursor() as cursor:
            cursor.execute(query)
            return list(cursor.fetchall())


@contextmanager
def reading_mysql(address: Address) -> Iterator[MysqlReader]:
    tls, context = address.options.get("tls", "preferred"), ssl.create_default_context()
    if tls == "skip-verify":
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    try:
        with pymysql.connect(
            host=address.host,
            port=address.port,
            user=address.user,
            password=address.password.encode(),  # it would take text as Latin-1
            database=address.database,
            ssl=context if tls in ("true", "skip-verify") else None,
            ssl_disabled=tls == "false",
            connect_timeout=int(address.options.get("connect_timeout", 0)) or 2 * CONNECT_SECONDS,
            read_timeout=60,
            autocommit=None,  # as the server has it, so that nothing is set
        ) as connection:
            yield MysqlReader(connection, address)
    except pymysql.MySQLError as error:
        kind = LoginRefused if error.args[:1] == (_ACCESS_DENIED,) else ValueError
        raise kind(f"Cannot read {address.without_password}: {error.args[-1]}") from None


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
