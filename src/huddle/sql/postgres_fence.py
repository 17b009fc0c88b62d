"""Keep a PostgreSQL query to a catalog's tables and columns, and run it read-only within a time limit.

Each table is replaced by a subquery of its catalogued columns. So no name, `*` or whole row reaches a column
that is left out, or one that was added to the table later. A user's rule on its rows goes in that subquery.

Toolbox sends only one statement, so the limits are set in a WHERE around the query. It depends on no row, so
Postgres evaluates it before the query starts.
"""

import re
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, NamedTuple

from pglast.parser import scan

from huddle.result import Row
from huddle.sql.catalog import RULED_ROW, Catalog
from huddle.sql.guard import FUNCTIONS, QUERY_SECONDS, UnsafeSql, bounded, check_select, one_select, walk
from huddle.tools.errors import ToolFailure

_Node = dict[str, Any]

_OPEN, _CLOSE, _DOT = "ASCII_40", "ASCII_41", "ASCII_46"
_NOT_COMPARABLE = re.compile(r"(json|xml|point|line|lseg|box|path|polygon|circle)(\[\])?")
_IS_READ_ONLY = "current_setting('transaction_read_only') = 'on'"
_IS_LIMITED = f"{_IS_READ_ONLY} AND current_setting('statement_timeout') <> '0'"
# Both end with the statement. A statement_timeout would come too late for the statement that sets it, so the
# time is kept by Huddle, which cancels the query. From version 17 the server also ends it, a little later.
_SET_LIMITS = f"""(
  SELECT set_config('transaction_read_only', 'on', true) || CASE
    WHEN current_setting('transaction_timeout', true) = '0'
    THEN set_config('transaction_timeout', '{QUERY_SECONDS + 5}s', true) ELSE '' END
) IS NOT NULL"""
_MAY_SET_NOTHING = re.compile(r"set_config.*SQLSTATE 42501")


class Fenced(NamedTuple):
    sql: str
    tables: list[str]  # the catalog's names for those that it reads
    may_write: bool  # through a view, or one of the project's further functions
    regrouped: str  # `sql` with its GROUP BY completed, for when the server finds a column missing there


class _Text:
    """A query whose tokens can be rewritten one by one, while the parse tree's locations stay true."""

    def __init__(self, sql: str) -> None:
        tokens = [token for token in scan(sql) if not token.name.endswith("_COMMENT")]
        self.kinds = [token.name for token in tokens]
        self.words = [sql[token.start : token.end + 1] for token in tokens]
        ends = [0, *(token.end + 1 for token in tokens)]
        starts = [*(token.start for token in tokens), len(sql)]
        self._gaps = [sql[end:start] for end, start in zip(ends, starts, strict=True)]
        self._encoded = sql.encode()
        self._places = {token.start: place for place, token in enumerate(tokens)}

    def place_of(self, node: _Node) -> int:
        return self._places[len(self._encoded[: node["location"]].decode())]

    def erase(self, first: int, last: int) -> None:
        self.words[first : last + 1] = [""] * (last + 1 - first)

    def closing(self, start: int) -> int:
        """The index of the token that closes the first bracket opened at or after `start`."""
        place, depth = self.kinds.index(_OPEN, start), 1
        while depth:
            place += 1
            depth += (self.kinds[place] == _OPEN) - (self.kinds[place] == _CLOSE)
        return place

    def __str__(self) -> str:
        return "".join(gap + word for gap, word in zip(self._gaps, [*self.words, ""], strict=True))


def fenced(sql: str, catalog: Catalog) -> Fenced:
    """Check a query, and replace each table with a subquery of its catalogued columns. Raises UnsafeSql."""
    tree = one_select(sql)
    if "SelectStmt" not in tree:
        check_select(tree)  # raises, with the reason
    if (meant := _as_meant(sql, tree, catalog)) != sql:
        sql, tree = meant, one_select(meant)
    sources = [
        (node, catalog.resolve(node.get("schemaname", ""), node["relname"])) for node in _real_tables(tree)
    ]
    nodes, text = list(walk(tree)), _Text(sql)
    _check_fields(nodes, sources, catalog)
    check_select(tree, catalog.file.functions)
    samples = {id(node["relation"]["RangeVar"]): node for key, node in nodes if key == "RangeTableSample"}
    for place, word in enumerate(text.words):
        if text.kinds[place] == "SCONST" and word[0] == "'" and "\\" in word:
            text.words[place] = " E" + word.replace("\\", "\\\\")  # the same under any setting of the server
    for key, node in nodes:
        if key == "ColumnRef" and (extra := len(node["fields"]) - 2) > 0:  # a subquery is in no schema
            text.erase(text.place_of(node), text.place_of(node) + 2 * extra - 1)
    for node, table in sources:
        columns = _wanted(list(catalog.tables[table].columns), node, nodes)
        select = f"SELECT {', '.join(map(catalog.quoted, columns))} FROM"
        source = catalog.written(table, in_full=True)
        if rule := catalog.rule_for(table):
            if id(node) in samples:
                raise UnsafeSql(f"TABLESAMPLE cannot be used on {table}.")
            # OFFSET 0 keeps the query's own conditions outside, where none can fail on a hidden row.
            source += f" AS {RULED_ROW} WHERE {rule} OFFSET 0"
        _replace(text, node, select, source, catalog, samples.get(id(node)))
    as_grouped, tables = str(text), {id(node): table for node, table in sources}
    for _, node in nodes:
        if "groupClause" in node:
            _complete_grouping(text, node, tables, catalog)
    read = list(dict.fromkeys(tables.values()))
    called = [
        [part["String"]["sval"] for part in node["funcname"]] for _, node in nodes if "funcname" in node
    ]
    calls_further = any(path[:-1] not in ([], ["pg_catalog"]) or path[-1] not in FUNCTIONS for path in called)
    may_write = calls_further or any(catalog.tables[table].view for table in read)
    return Fenced(as_grouped, read, may_write, str(text))


async def run_limited(
    send: Callable[[str], Awaitable[list[Row]]], query: Fenced, catalog: Catalog, max_rows: int
) -> tuple[Row, list[str]]:
    """Run a query under limits.

    Returns `bounded`'s row, and the tables that row-level security hides entirely.
    """
    tables, statement = query.tables, bounded(query.sql, max_rows)
    start = f"SELECT bounded.*, {_unseen(tables, catalog)} AS unseen FROM (\n{statement}\n) AS bounded WHERE "
    try:
        # The session's own limits come first, since Postgres runs nothing in parallel that sets one.
        rows = await send(start + _IS_LIMITED) or await send(start + _SET_LIMITS)
    except ToolFailure as error:
        if not _MAY_SET_NOTHING.search(str(error)):
            raise
        if not (rows := await send(start + (_IS_READ_ONLY if query.may_write else "true"))):
            raise ToolFailure(
                "This login's session cannot be made read-only, so no view or further function may be used. "
                "Its administrator can mend that: ALTER ROLE ... SET default_transaction_read_only = on."
            ) from None
    return rows[0], [tables[int(place)] for place in rows[0]["unseen"].split()]


def _as_meant(sql: str, tree: _Node, catalog: Catalog) -> str:
    """Quote columns named like keywords (`user`).

    For imported files, also divide exactly and sort NULLs last.
    """
    text, is_a_copy = _Text(sql), catalog.file.is_a_copy
    tables = (catalog.resolve(node.get("schemaname", ""), node["relname"]) for node in _real_tables(tree))
    columns = {column for table in tables for column in catalog.tables[table].columns}
    for key, node in walk(tree):
        if key == "SQLValueFunction" and (word := text.words[text.place_of(node)].lower()) in columns:
            text.words[text.place_of(node)] = f'"{word}"'
        elif key == "A_Expr" and is_a_copy and text.words[text.place_of(node)] == "/":
            text.words[text.place_of(node)] = " * 1.0 / "
    for place, kind in enumerate(text.kinds if is_a_copy else ()):
        is_a_name = text.kinds[place - 1] in ("AS", _DOT)
        if kind == "DESC" and not is_a_name and text.kinds[place + 1 : place + 2] != ["NULLS_P"]:
            text.words[place] += " NULLS LAST "
    return str(text)


def _real_tables(tree: _Node) -> Iterator[_Node]:
    """The tables that a query reads, leaving out names that refer to its own WITH queries."""
    pending: list[tuple[Any, frozenset[str]]] = [(tree, frozenset())]
    while pending:
        value, visible = pending.pop()
        if isinstance(value, list):
            pending += [(item, visible) for item in value]
        elif isinstance(value, dict):
            clause = value.get("withClause", {})
            queries = [each["CommonTableExpr"] for each in clause.get("ctes", [])]
            names = [query["ctename"] for query in queries]
            for place, query in enumerate(queries):
                pending.append((query, visible.union(names if clause.get("recursive") else names[:place])))
            visible = visible.union(names)
            table = value.get("RangeVar")
            if table and ("schemaname" in table or table["relname"] not in visible):
                yield table
            pending += [(item, visible) for key, item in value.items() if key != "withClause"]


def _alias(table: _Node) -> str:
    return str(table.get("alias", {}).get("aliasname", table["relname"]))


def _path(column: _Node) -> list[str]:
    return [field["String"]["sval"] if "String" in field else "*" for field in column["fields"]]


def _wanted(columns: list[str], table: _Node, nodes: list[tuple[str, _Node]]) -> list[str]:
    """The table's columns that the query may use. Selecting only these lets it run if another is dropped."""
    names = {node.get("sval") for key, node in nodes if key == "String"}
    rows = {
        _alias(table),
        *(node["alias"]["aliasname"] for key, node in nodes if key == "JoinExpr" and "alias" in node),
    }
    takes_all = any(
        key == "A_Star"
        or node.get("isNatural")
        or (key in ("RangeVar", "JoinExpr") and "colnames" in node.get("alias", {}))
        or (key == "ColumnRef" and _path(node)[-1] in rows)
        for key, node in nodes
    )
    return [column for column in columns if takes_all or column in names]


def _replace(
    text: _Text, node: _Node, select: str, table: str, catalog: Catalog, sample: _Node | None
) -> None:
    first = text.place_of(node)
    last = first + 2 * sum(part in node for part in ("catalogname", "schemaname"))
    before, name = text.kinds[first - 1], f" AS {catalog.quoted(_alias(node))}"
    if before == "ONLY":
        first, table = first - 1, f"ONLY {table}"
    text.erase(first, last)
    if before == "TABLE":
        text.words[first - 1] = "SELECT * FROM"
    if not sample:
        text.words[first] = f" ({select} {table}){'' if 'alias' in node else name} "
        return
    if "colnames" in node.get("alias", {}):
        raise UnsafeSql("A table with TABLESAMPLE cannot have its columns renamed. Rename them in SELECT.")
    end = text.closing(text.place_of(sample))  # only a table can be sampled, so that goes inside too
    text.words[first] = f" ({select} {table} "
    text.words[text.closing(end) if "repeatable" in sample else end] += f"){name} "


def _complete_grouping(text: _Text, select: _Node, tables: dict[int, str], catalog: Catalog) -> None:
    """Add to a GROUP BY the columns that its key implies. Postgres infers them only for a real table."""
    grouped = [path for item in select["groupClause"] if (path := _grouped_column(item, select))]
    clauses = {
        key: select.get(key)
        for key in ("targetList", "havingClause", "sortClause", "windowClause", "distinctClause")
    }
    used = [_path(node) for key, node in walk(clauses) if key == "ColumnRef"]
    sets = [item for item in select["groupClause"] if "GroupingSet" in item]
    rolled_up = {_path(node)[-1] for key, node in walk({"": sets}) if key == "ColumnRef"}
    added = []
    for node in _joined(select.get("fromClause", [])):
        if id(node) in tables and "colnames" not in node.get("alias", {}):
            table, alias = catalog.tables[tables[id(node)]], _alias(node)
            by, named = (
                {path[-1] for path in paths if path[-2:-1] in ([], [alias])} for paths in (grouped, used)
            )
            if any(not key.inferred and by.issuperset(key.columns) for key in table.keys[:1]):
                added += [
                    f" {catalog.quoted(alias)}.{catalog.quoted(name)},"
                    for name, about in table.columns.items()
                    if name not in by | rolled_up
                    and named & {name, "*"}
                    and not _NOT_COMPARABLE.fullmatch(about.type)
                ]
    if added:
        located = [node for _, node in walk({"": select["groupClause"]}) if node.get("location", -1) >= 0]
        place = min(map(text.place_of, located))
        while text.kinds[place] != "GROUP_P":
            place -= 1
        place += 2 if text.kinds[place + 2] in ("ALL", "DISTINCT") else 1
        text.words[place] += "".join(added) + " "


def _grouped_column(item: _Node, select: _Node) -> list[str]:
    """The column that an item of GROUP BY stands for, by its name, its number or its alias."""
    name = _path(item["ColumnRef"]) if "ColumnRef" in item else None
    number = item.get("A_Const", {}).get("ival", {}).get("ival")
    for place, target in enumerate((each["ResTarget"] for each in select.get("targetList", [])), start=1):
        if (place == number or [target.get("name")] == name) and "ColumnRef" in target["val"]:
            return _path(target["val"]["ColumnRef"])
    return name or []


def _joined(items: list[_Node]) -> Iterator[_Node]:
    """Yield the tables of a FROM clause that its SELECT can refer to by name."""
    pending = list(items)
    while pending:
        item = pending.pop()
        if "RangeVar" in item:
            yield item["RangeVar"]
        elif "RangeTableSample" in item:
            pending.append(item["RangeTableSample"]["relation"])
        elif (join := item.get("JoinExpr")) and "alias" not in join:
            pending += [join["larg"], join["rarg"]]


def _check_fields(nodes: list[tuple[str, _Node]], sources: list[tuple[_Node, str]], catalog: Catalog) -> None:
    """Refuse `t.f` where t has no such column, since Postgres would read it as the call `f(t)`."""
    aliases: dict[str, list[list[str]]] = {}
    for node, table in sources:
        renamed = [each["String"]["sval"] for each in node.get("alias", {}).get("colnames", [])]
        aliases.setdefault(_alias(node), []).append([*catalog.tables[table].columns, *renamed])
    named = [node.get("alias", {}).get("aliasname") or node.get("relname") for _, node in nodes]
    for key, node in nodes:
        if key == "ColumnRef" and len(node["fields"]) > 1 and "String" in node["fields"][-1]:
            table, column = _path(node)[-2:]
            only_of_tables = table in aliases and named.count(table) == len(aliases[table])
            if only_of_tables and not any(column in columns for columns in aliases[table]):
                raise UnsafeSql(f"The column {table}.{column} does not exist.")


def _unseen(tables: list[str], catalog: Catalog) -> str:
    tests = []
    for place, table in enumerate(tables):
        if not catalog.tables[table].view:
            name = catalog.written(table, in_full=True)
            text = name.replace("\\", "\\\\").replace("'", "''")
            if_empty = f"CASE WHEN NOT EXISTS (SELECT FROM {name}) THEN {place} END"
            tests.append(f"CASE WHEN row_security_active(E'{text}') THEN {if_empty} END")
    return f"array_to_string(ARRAY[{', '.join(tests)}]::int[], ' ')"
