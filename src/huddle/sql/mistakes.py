"""Name the column or the value that a query probably meant."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher

from sqlglot import exp

from huddle.result import Row
from huddle.sql.catalog import Catalog, is_text, nearest
from huddle.sql.syntax_tree import Query
from huddle.tools.errors import ToolFailure

Run = Callable[[str], Awaitable[list[Row]]]

_MOST_FILTERS = 8
_LOOK_SECONDS = 3
_CANDIDATES = 2000
_LONGEST_VALUE = 200
_FEW = 12  # a column with no more categories has them all listed
_CLOSE = 0.8  # how alike a value that is no category must be, to be named


@dataclass(frozen=True)
class Filter:
    table: str
    column: str
    value: str
    is_a_pattern: bool = False


def unknown_columns(query: Query) -> list[str]:
    """A sentence for each column that none of the query's tables has."""
    catalog, said = query.catalog, {}
    defined = {
        name.name
        for alias in query.tree.find_all(exp.TableAlias)
        for name in (alias.this, *alias.columns)
        if name
    }
    defined |= {alias.alias for alias in query.tree.find_all(exp.Alias) if alias.alias != alias.this.name}
    used = list(dict.fromkeys(query.tables.values()))
    neighbours = [other for each in used for other in catalog.neighbours[each]]
    for scope in query.scopes:
        for node in scope.find_all(exp.Column):
            own = query.table_of(scope, node.table)
            is_elsewhere = not own and (
                node.table or node.name in defined or _having(catalog, used, node.name)
            )
            if node.is_star or is_elsewhere or query.column_of(scope, node):
                continue
            searched = [own] if own else used
            near = nearest(node.name, (name for each in searched for name in catalog.tables[each].columns))
            others = _having(catalog, [*used, *neighbours, *catalog.tables], node.name)
            advice = [f"{own or 'The query'} has no column {node.name}."]
            if others:
                advice.append(f"It is in {' and '.join(map(catalog.written, others[:3]))}.")
            listed = near or (list(catalog.tables[own].columns)[:30] if own and not others else [])
            if listed:
                advice.append(
                    f"{'The nearest are' if near else 'It has'}: {', '.join(map(catalog.quoted, listed))}."
                )
            said[own, node.name] = " ".join(advice)
    return list(said.values())[:5]


async def absent_values(catalog: Catalog, filters: Iterable[Filter], run: Run) -> list[str]:
    """A sentence for each text that a query filters on, and that its column nowhere holds."""
    said = []
    with suppress(TimeoutError):  # a table too big to look through soon goes unchecked
        async with asyncio.timeout(_LOOK_SECONDS):
            for each in list(dict.fromkeys(filters))[:_MOST_FILTERS]:
                with suppress(ToolFailure):
                    if not await _occurs(catalog, each, run):
                        said.append(await _with_nearest(catalog, each, run))
    return said


def _having(catalog: Catalog, tables: list[str], column: str) -> list[str]:
    return [name for name in dict.fromkeys(tables) if _has(catalog, name, column)]


def filters_of(query: Query) -> Iterator[Filter]:
    for scope in query.scopes:
        for test in scope.find_all(exp.EQ, exp.NEQ, exp.In, exp.Like):
            sides = [test.this, *(test.expressions or [test.expression])]
            texts = [side.name for side in sides if side and side.is_string]
            for table, column in filter(None, (query.column_of(scope, side) for side in sides)):
                if is_text(query.catalog.tables[table].columns[column].type):
                    for text in texts:
                        if 0 < len(text) <= _LONGEST_VALUE:
                            yield Filter(table, column, text, isinstance(test, exp.Like))


def _parts(catalog: Catalog, wanted: Filter) -> tuple[str, str]:
    """A filter's column and table as SQL. An enum is cast to text, since it refuses an unknown value."""
    column = catalog.quoted(wanted.column)
    is_enum = (
        catalog.dialect == "postgres" and catalog.tables[wanted.table].columns[wanted.column].type == "enum"
    )
    return f"CAST({column} AS text)" if is_enum else column, catalog.written(wanted.table)


def _literal(catalog: Catalog, text: str) -> str:
    return exp.Literal.string(text).sql(catalog.dialect)


async def _occurs(catalog: Catalog, wanted: Filter, run: Run) -> bool:
    if wanted.value in catalog.seen(wanted.table, wanted.column).known:
        return True
    (column, table), test = _parts(catalog, wanted), "LIKE" if wanted.is_a_pattern else "="
    value = _literal(catalog, wanted.value)
    return bool(await run(f"SELECT 1 AS one FROM {table} WHERE {column} {test} {value} LIMIT 1"))


async def _with_nearest(catalog: Catalog, wanted: Filter, run: Run) -> str:
    sought = f"like {wanted.value!r}" if wanted.is_a_pattern else repr(wanted.value)
    absent = f"No row of {wanted.table} has {wanted.column} {sought}."
    if not catalog.file.values:
        return absent
    seen, text = catalog.seen(wanted.table, wanted.column), wanted.value.strip("%")
    known = seen.known
    if not known or seen.partial:
        column, table = _parts(catalog, wanted)
        plain = re.sub(r"[%_\\]", "_", text.lower().strip())
        for fragments in ([plain], [plain[:3], plain[-3:]]):
            like = " OR ".join(f"LOWER({column}) LIKE {_literal(catalog, f'%{each}%')}" for each in fragments)
            if rows := await run(
                f"SELECT DISTINCT {column} AS v FROM {table} WHERE {like} LIMIT {_CANDIDATES}"
            ):
                known = [*known, *(str(row["v"]) for row in rows if len(str(row["v"])) <= _LONGEST_VALUE)]
                break
    if near := await asyncio.to_thread(_nearest_values, text, known, seen.categories):
        return f"{absent} The nearest {'are' if len(near) > 1 else 'is'} {', '.join(map(repr, near))}."
    if 0 < len(seen.categories) <= _FEW:
        others = ", among others" if seen.values else ""
        return f"{absent} It has {', '.join(map(repr, seen.categories))}{others}."
    return absent


def _nearest_values(text: str, known: list[str], categories: list[str]) -> list[str]:
    """The known values that resemble `text`.

    Outside `categories` they may be personal, so must match closely.
    """
    wanted = text.strip().casefold()
    as_words = re.compile(rf"(?<!\w){re.escape(wanted)}(?!\w)")

    def is_meant(value: str) -> bool:
        folded = value.strip().casefold()
        return bool(as_words.search(folded)) or SequenceMatcher(None, folded, wanted).ratio() >= _CLOSE

    return nearest(text, [value for value in known if value in categories or is_meant(value)])


def _has(catalog: Catalog, table: str, column: str) -> bool:
    return column in map(str.lower, catalog.tables[table].columns)
