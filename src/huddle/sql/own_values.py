"""Sample the values in a user's own rows, for their prompts and starters, in place of the source's sample."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from huddle.sql.access import SAMPLE_SECONDS, catalog_of, catalog_to_query, sampled
from huddle.sql.config import toolbox_config
from huddle.sql.raw import run_sql
from huddle.tools.errors import ToolFailure

if TYPE_CHECKING:
    from huddle.sql.catalog import Catalog

_ROWS = 2000
_SECONDS = 3


async def sample_own_values(tools: Iterable[object]) -> None:
    """Do so for the current user, on these tools' sources, where it is due. What is slow is skipped."""
    entries = toolbox_config().tools
    named = (entries[each].through or each for each in tools if isinstance(each, str))
    for tool in (each for each in dict.fromkeys(named) if entries[each].connected):
        with suppress(ToolFailure, ValueError):
            own = await asyncio.to_thread(catalog_to_query, tool, with_values=False)
            is_due = own and (own not in sampled or time.monotonic() > sampled[own][1] + SAMPLE_SECONDS)
            if own and own.is_ruled and is_due and (whole := await asyncio.to_thread(catalog_of, tool)):
                sampled[own] = await _with_values(tool, own, whole), time.monotonic()


async def _with_values(tool: str, own: "Catalog", whole: "Catalog") -> "Catalog":
    from huddle.sql.catalog import Catalog
    from huddle.sql.source_files import Seen

    values = own.values.model_copy(update={"tables": dict(own.values.tables)})
    with suppress(TimeoutError):
        async with asyncio.timeout(_SECONDS):
            for table in (each for each in own.tables if own.rule_for(each)):
                if not (
                    columns := [each for each in own.tables[table].columns if whole.seen(table, each).known]
                ):
                    continue
                listed = ", ".join(map(own.quoted, columns))
                rows = f"SELECT {listed} FROM {own.written(table)} LIMIT {_ROWS}"
                found = await run_sql(
                    tool,
                    f"SELECT {listed}, count(*) AS huddle_rows FROM ({rows}) AS few GROUP BY {listed}",
                    _ROWS,
                )
                is_partial = sum(row["huddle_rows"] for row in found.rows) == _ROWS
                values.tables[table] = {}
                for column in columns:
                    seen, present = whole.seen(table, column), {str(row[column]) for row in found.rows}
                    values.tables[table][column] = Seen(
                        categories=[each for each in seen.categories if each in present],
                        values=[each for each in seen.values if each in present],
                        partial=seen.partial or is_partial,
                    )
    return Catalog(own.name, own.file, values, own.rows)
