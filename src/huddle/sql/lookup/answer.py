"""Run a lookup: compile it, check what it assumes of the data, and send it the way that free SQL goes."""

import asyncio
import time
from dataclasses import dataclass, replace
from functools import partial
from weakref import WeakKeyDictionary

from huddle.result import Row
from huddle.sql.catalog import Catalog
from huddle.sql.guard import UnsafeSql
from huddle.sql.lookup.compiler import Compiled, compile_lookup
from huddle.sql.lookup.definitions import meaning_of
from huddle.sql.lookup.request import Lookup
from huddle.sql.mistakes import Run, absent_values
from huddle.sql.raw import Rows, age_of, check_for_drift, plain_error, run_sql
from huddle.tools.errors import ToolFailure, ToolUnavailable

_SECONDS_TO_TRUST = 60  # a key of a live source, after it was seen to be unique
_TIE = "The last row ties with the next, which is left out."

_seen_unique: WeakKeyDictionary[Catalog, dict[object, float]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Answer:
    found: Rows
    sql: str
    words: str
    notes: list[str]
    definitions: dict[str, str]  # by column; under "", those behind every column
    formats: dict[str, str]


async def run_lookup(tool: str, catalog: Catalog, lookup: Lookup, max_rows: int) -> Answer:
    """`tool` is the source's tool for free SQL. Raises ToolFailure, with what to change."""
    try:
        compiled = await asyncio.to_thread(compile_lookup, lookup, catalog)
    except UnsafeSql as error:
        raise ToolFailure(str(error)) from None
    look = partial(_rows_of, tool)
    if absent := await absent_values(catalog, compiled.values, look):
        raise ToolFailure(" ".join(absent))
    ranked = compiled.ranked_by if compiled.limit and compiled.limit < max_rows else []
    try:
        await _check_keys(catalog, compiled, look)
        found = await run_sql(tool, compiled.sql(more_rows=bool(ranked)), max_rows)
    except ToolUnavailable:
        raise
    except ToolFailure as error:
        await check_for_drift(tool, catalog, compiled.tables, error)
        raise ToolFailure(plain_error(error)) from None
    notes = [*compiled.notes, found.note or await asyncio.to_thread(age_of, catalog)]
    if ranked and compiled.limit and found.total > compiled.limit:
        last = [[row[name] for name in ranked] for row in found.rows[compiled.limit - 1 :]]
        notes += [_TIE] if len(last) == 2 and last[0] == last[1] else []
        found = replace(found, rows=found.rows[: compiled.limit], total=compiled.limit)
    found = replace(found, is_ruled=any(map(catalog.rule_for, compiled.tables)))
    definitions = {name: "\n".join(map(meaning_of, words)) for name, words in compiled.defined.items()}
    return Answer(
        found, compiled.sql(), compiled.words, list(filter(None, notes)), definitions, compiled.formats
    )


async def _rows_of(tool: str, sql: str) -> list[Row]:
    return (await run_sql(tool, sql, 2000)).rows


async def _check_keys(catalog: Catalog, compiled: Compiled, look: Run) -> None:
    """Refuse a join on a key that was only guessed, if it has a repeat: that would count rows twice."""
    seen = _seen_unique.setdefault(catalog, {})
    for table, key in sorted(compiled.trusted):
        when = seen.get((table, key))
        if when and (catalog.file.is_a_copy or time.monotonic() < when + _SECONDS_TO_TRUST):
            continue
        columns = list(map(catalog.quoted, key))
        filled = " AND ".join(f"{each} IS NOT NULL" for each in columns)
        if await look(
            f"SELECT 1 AS one FROM {catalog.written(table)} WHERE {filled} "
            f"GROUP BY {', '.join(columns)} HAVING count(*) > 1 LIMIT 1"
        ):
            raise ToolFailure(
                f"Several rows of {table} have the same {' and '.join(key)}, so joining it would count rows "
                f"twice. Correct its keys and links in sources/{catalog.name}.yaml, or remove the repeats"
            )
        seen[table, key] = time.monotonic()
