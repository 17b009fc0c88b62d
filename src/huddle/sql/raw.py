"""Run SQL that a model or a suite wrote: guard it, send it, and say what looks wrong with it."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from huddle.result import Row, compact_json, squeezed
from huddle.settings import tools_file
from huddle.sql.access import catalog_of, catalog_to_query
from huddle.sql.config import toolbox_config
from huddle.sql.guard import MAX_RESULT_BYTES, UnsafeSql, guard
from huddle.sql.lookup.request import Lookup
from huddle.sql.toolbox import call_toolbox
from huddle.tools.errors import ToolFailure, ToolUnavailable

if TYPE_CHECKING:
    from huddle.sql.catalog import Catalog

# sqlglot is slow to import, and only a connected source needs it, so its users are imported late.

_PREAMBLE = re.compile(r"^error processing request: unable to execute query: (ERROR: )?")
# The codes for a table or a column that is not there, or may not be read.
_MISSING = re.compile(r"SQLSTATE (42703|42P01|42501)|Error (1054|1146|1142|1143|1356)\b")
_JOIN_CURE = "Unless that is meant, query again: aggregate before you join, use EXISTS, or COUNT(DISTINCT)."
_UNGROUPED = "SQLSTATE 42803"
_LOOSE_GROUPING = re.compile(r"Error (1055|1140|1463)\b")
_NUMERAL = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)T([\d:.]+)Z")


@dataclass(frozen=True)
class Rows:
    rows: list[Row]
    total: int
    too_big: bool = False  # the first row alone is over the limit, so its values are cut short
    warning: str = ""  # for the model
    doubt: str = ""  # for the user, if the answer rests on these rows
    note: str = ""  # for the user, in any case
    is_ruled: bool = False  # it is from only the rows that this user may see


def check_sql(tool: str, sql: str) -> None:
    check_against(catalog_of(tool), sql)


def check_against(catalog: "Catalog | None", sql: str) -> None:
    """Raise UnsafeSql for the mistakes that show without a database."""
    if not catalog:
        guard(sql)
    else:
        from huddle.sql.fence import guarded_for
        from huddle.sql.mistakes import unknown_columns
        from huddle.sql.syntax_tree import Query

        guarded_for(catalog, sql, 1)
        if (query := Query.read(sql, catalog)) and (unknown := unknown_columns(query)):
            raise UnsafeSql(" ".join(unknown))


def misfit_of(catalog: "Catalog", arguments: Mapping[str, Any]) -> str:
    """Why a query or a lookup could not run on a source as it is now. Empty if it could."""
    return _misfit(catalog, compact_json(arguments))


async def run_sql(tool: str, sql: str, max_rows: int) -> Rows:
    async def send(statement: str) -> list[Row]:
        return await call_toolbox(tool, {"sql": statement})

    catalog = await asyncio.to_thread(catalog_to_query, tool)
    limits_session = toolbox_config().tools[tool].limits_session
    try:
        if not catalog:
            return _from_postgres(*await send(await asyncio.to_thread(guard, sql, max_rows=max_rows)))
        from huddle.sql.fence import guarded_for

        query = await asyncio.to_thread(guarded_for, catalog, sql, max_rows, limits_session=limits_session)
    except UnsafeSql as error:
        raise ToolFailure(str(error)) from None
    from huddle.sql.mysql_guard import Statements
    from huddle.sql.postgres_fence import run_limited

    if isinstance(query, Statements):
        rows = await send(query.sql)
        await _check_grouping(send, query.grouping)
        total = len(rows) if len(rows) <= max_rows else (await send(query.counting))[0]["total"]
        return _from_mysql(rows[:max_rows], int(total), catalog)
    try:
        result, unseen = await run_limited(send, query, catalog, max_rows)
    except ToolFailure as error:
        if _UNGROUPED not in str(error) or query.regrouped == query.sql:
            raise
        result, unseen = await run_limited(send, query._replace(sql=query.regrouped), catalog, max_rows)
    note = (
        f"Row-level security lets Huddle's login see no row of {', '.join(unseen)}, so rows may be missing."
    )
    return replace(_from_postgres(result), note=note if unseen else "")


async def run_and_review(tool: str, sql: str, max_rows: int) -> Rows:
    """Run a query. On a connected source, add the nearest columns to an error, and warnings to a result."""
    if not (catalog := await asyncio.to_thread(catalog_to_query, tool)):
        return await run_sql(tool, sql, max_rows)
    from huddle.sql.joins import repeats
    from huddle.sql.mistakes import absent_values, filters_of, unknown_columns
    from huddle.sql.syntax_tree import Query

    async def look(probe: str) -> list[Row]:
        return (await run_sql(tool, probe, max_rows)).rows

    query = await asyncio.to_thread(Query.read, sql, catalog)
    try:
        found = await run_sql(tool, sql, max_rows)
    except ToolFailure as error:
        if isinstance(error, ToolUnavailable):
            raise
        advice = unknown_columns(query) if query else []
        if query and not advice:
            await check_for_drift(tool, catalog, query.tables.values(), error)
            advice = await absent_values(catalog, filters_of(query), look)
        raise ToolFailure(" ".join([plain_error(error), *advice])) from None
    absent = await absent_values(catalog, filters_of(query), look) if query and not found.note else []
    repeated = await asyncio.to_thread(repeats, query) if query else []
    found = replace(found, note=found.note or await asyncio.to_thread(age_of, catalog))
    joins = [
        f"The {each.kind} of {each.what} may be wrong: the join to {each.by} can repeat each row"
        f"{', going by keys that were inferred' if each.inferred else ''}."
        for each in repeated[:3]
    ]
    warnings = [found.note] if found.note else []
    if joins:
        warnings += [*joins, _JOIN_CURE]
    if absent:
        warnings += [*absent, "If you meant another value, query again with it."]
    is_ruled = any(map(catalog.rule_for, query.tables.values() if query else catalog.tables))
    return replace(found, warning=" ".join(warnings), doubt=" ".join([*joins, *absent]), is_ruled=is_ruled)


@lru_cache(4096)
def _misfit(catalog: "Catalog", arguments: str) -> str:
    from huddle.sql.lookup.compiler import compile_lookup

    given = json.loads(arguments)
    try:
        if "sql" in given:
            check_against(catalog, str(given["sql"]))
        else:
            compile_lookup(Lookup.model_validate(given), catalog)
    except UnsafeSql as error:
        return str(error)
    except ValidationError as error:
        return "{loc[0]}: {msg}.".format_map(error.errors()[0])
    return ""


async def _check_grouping(send: Callable[[str], Awaitable[list[Row]]], statement: str) -> None:
    """Have MariaDB check a GROUP BY. Its own message is withheld, as it may name a hidden column."""
    try:
        if statement:
            await send(statement)
    except ToolUnavailable:
        raise
    except ToolFailure as error:
        if _LOOSE_GROUPING.search(str(error)):
            raise ToolFailure(
                "A column is neither in GROUP BY nor inside an aggregate, so it would come from any one row. "
                "Add it to GROUP BY."
            ) from None


def age_of(catalog: "Catalog") -> str:
    """A note for the user if a source's files have changed since they were imported. Otherwise empty."""
    from huddle.sql.origins import newer_files

    if not (names := newer_files(tools_file().parent, catalog.file.origin, catalog.stamps)):
        return ""
    which = f"The file {names[0]} is" if len(names) == 1 else f"{names[0]} and other files are"
    return f"{which} newer than the copy that these figures are from. Run huddle connect to refresh it."


def plain_error(error: ToolFailure) -> str:
    """The database's own words, without Toolbox's."""
    return f"{_PREAMBLE.sub('', str(error)).rstrip('.')}."


async def check_for_drift(tool: str, catalog: "Catalog", tables: Iterable[str], failure: ToolFailure) -> None:
    """Raise ToolUnavailable if a query failed because one of its tables is no longer as it was catalogued."""
    for table in dict.fromkeys(tables) if _MISSING.search(str(failure)) else ():
        try:
            await run_sql(tool, f"SELECT * FROM {catalog.written(table)} LIMIT 0", 1)
        except ToolFailure as error:
            if _MISSING.search(str(error)):
                raise ToolUnavailable(
                    f"The table {table} of the source {catalog.name!r} has changed since it was "
                    "connected, or may no longer be read. Run `huddle connect`."
                ) from None


def _from_postgres(result: Row) -> Rows:
    total, rows = int(result["total"]), json.loads(result["rows"])
    return Rows([json.loads(result["sample"])], total, True) if total and not rows else Rows(rows, total)


def _from_mysql(rows: list[Row], total: int, catalog: "Catalog") -> Rows:
    """MySQL's rows with their types restored: Toolbox gives decimals as text, and dates as UTC times."""
    from huddle.sql.catalog import is_text

    texts = {
        name.lower()
        for table in catalog.tables.values()
        for name, about in table.columns.items()
        if is_text(about.type)
    }
    for name in rows[0] if rows else ():
        values = [row[name] for row in rows if row[name] is not None]
        if name.lower() not in texts and all(isinstance(value, str) for value in values):
            for row in rows:
                row[name] = row[name] and _typed(row[name])
    kept, size = [], 0
    for row in rows:
        if (size := size + len(compact_json(row))) > MAX_RESULT_BYTES:
            break
        kept.append(row)
    return Rows([squeezed(rows[0])], total, True) if rows and not kept else Rows(kept, total)


def _typed(text: str) -> Any:
    if len(text) < 100 and _NUMERAL.fullmatch(text):
        return json.loads(text)
    if moment := _MOMENT.fullmatch(text):
        return moment[1] if moment[2] == "00:00:00" else text.removesuffix("Z")
    return text
