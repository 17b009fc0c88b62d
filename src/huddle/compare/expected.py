"""What a case expects today: its own values, and those that its query or its calls give."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from huddle.compare.cases import MAX_EXPECTED, Call, Case, Cells, Suite, Value
from huddle.compare.statements import as_number, as_value, figures_in
from huddle.compare.trials import Expected
from huddle.domains import gathered
from huddle.grounding.check import Evidence, check
from huddle.middleware.examples import Checked
from huddle.result import Result, Row, columns_of
from huddle.sql import raw
from huddle.sql.config import toolbox_config
from huddle.sql.guard import UnsafeSql
from huddle.team import Specialist, load_team
from huddle.team.checked_calls import run_checked
from huddle.tools.errors import ToolFailure
from huddle.tools.traits import traits
from huddle.turn.sentences import by_sentence, plainly

_MANY_ROWS, _FIRST_ROWS = 10, 5


class BrokenCall(Exception):
    """A case's call fails or gives nothing to expect, so the case is skipped."""


def check_sql(suite: Suite) -> None:
    """Raise for any mistake in an `expect_sql` that can be found without a database."""
    for case in suite.cases:
        if case.expect_sql:
            try:
                raw.check_sql(sql_tool_for(suite, case), case.expect_sql)
            except UnsafeSql as error:
                raise suite.mistake(case, "expect_sql", str(error)) from None


def sql_tool_for(suite: Suite, case: Case) -> str:
    tools = {entry.source: name for name, entry in toolbox_config().tools.items() if entry.raw_sql}
    source = case.source or next(iter(tools), "")
    if source not in tools:
        problem = f"the sources in tools.yaml with a tool for any SQL are: {', '.join(tools) or 'none'}"
        raise suite.mistake(case, "source" if case.source else "expect_sql", problem)
    return tools[source]


def maker_of(call: Call) -> Specialist | None:
    """The specialist that a call names, or else the first that has its tool."""
    if call.specialist:
        return next((member for member in load_team() if member.name == call.specialist), None)
    return next((member for member in load_team() if call.tool in member.named_tools), None)


async def expected_of(suite: Suite, case: Case) -> Expected:
    """Run a case's query and calls, on a running stack. Raises BrokenCall, or CompareError for a query."""
    rows: list[Cells] = [list(each) for each in case.expect if isinstance(each, list)]
    found = await _rows_of_sql(suite, case, case.expect_sql) if case.expect_sql else []
    for call in case.expect_call:
        try:
            # In a task of its own, since the call starts a turn that lasts as long as its task.
            found += await asyncio.create_task(_rows_of_call(call, case.question))
        except ToolFailure as error:
            raise BrokenCall(suite.mistake(case, "expect_call", str(error))) from None
    return Expected(
        [*case.values, *(cell for row in found for cell in row if cell is not None)], rows + found
    )


async def _rows_of_sql(suite: Suite, case: Case, sql: str) -> list[Cells]:
    try:
        found = await raw.run_sql(sql_tool_for(suite, case), sql, MAX_EXPECTED)
    except ToolFailure as error:
        raise suite.mistake(case, "expect_sql", str(error)) from None
    rows = [list(_cells(row)) for row in ([] if found.too_big else found.rows)]
    if not any(rows):
        raise suite.mistake(case, "expect_sql", "the query returns no rows")
    if max(sum(map(len, rows)), found.total) > MAX_EXPECTED:
        raise suite.mistake(case, "expect_sql", f"the query returns more than {MAX_EXPECTED} values")
    if any(None in row for row in rows):
        problem = "the query returns a NULL, a boolean or empty text, which no answer can state"
        raise suite.mistake(case, "expect_sql", problem)
    return rows


async def _rows_of_call(call: Call, question: str) -> list[Cells]:
    member = maker_of(call)
    if not (member or call.specialist):
        raise ToolFailure(f"No specialist has the tool {call.tool!r}.")
    given = call.model_dump(include={"tool", "arguments", "sql"})
    entry = Checked.model_construct(
        question=question, specialist=member.name if member else call.specialist, **given
    )
    result, rows = await run_checked(load_team(), entry)
    if result.main and not result.main.total:
        raise ToolFailure("It finds no rows.")
    rows = rows or (result.main.rows if result.main else [])
    if call.columns or call.rows:
        found = _chosen(call, result, rows)
    else:
        own_sentence = traits(member.named_tools[result.tool]).sentence if member else ""
        found = _usual(call.sentence, own_sentence, result, rows, question)
    if all(cell is None for row in found for cell in row):
        raise ToolFailure("It gives no value to expect. Name some in a `sentence`, such as `{total}`.")
    return found


def _chosen(call: Call, result: Result, rows: list[Row]) -> list[Cells]:
    """The cells and fields that a call's `columns` and `rows` name."""
    known = columns_of(rows)
    if unknown := [name for name in call.columns if name not in known and name not in result.own_row]:
        raise ToolFailure(f"Its result has no column {unknown[0]!r}.")
    if max(call.rows, default=0) > len(rows):
        raise ToolFailure(f"Its result has no row {max(call.rows)}.")
    columns = [name for name in call.columns or known if name in known]
    kept = [rows[number - 1] for number in call.rows] or _first(rows)
    fields = [[as_value(result.own_row[name])] for name in call.columns if name not in known]
    return [*_table(kept, columns), *fields]


def _usual(sentence: str, own_sentence: str, result: Result, rows: list[Row], question: str) -> list[Cells]:
    """A query's rows. For another tool, the values in `sentence`, or else those that code would say first."""
    entry = toolbox_config().tools.get(result.tool)
    if entry and (entry.raw_sql or entry.through):
        return _table(_first(rows), columns_of(rows))
    if sentence:
        known = {**result.own_row, "text": result.text or None, **(rows[0] if rows else {})}
        return [[as_value(known.get(name)) for name in dict.fromkeys(re.findall(r"\{([^{}]+)\}", sentence))]]
    worded = by_sentence(own_sentence, result) if own_sentence else None
    with suppress(LookupError):
        worded = worded or gathered("wordings")[result.tool](result)
    if rows and not worded:
        return _table(_first(rows), columns_of(rows))
    opening = (worded or plainly(result)).text.partition("\n\n")[0]
    asked = {figure.value for figure in figures_in(question)}
    cited = check(opening, Evidence([result])).citations
    values = (each.get("value", as_number(each["figure"])) for each in cited if each["source"] != "call")
    return [[as_value(value)] for value in dict.fromkeys(values) if value not in asked]


def _first(rows: list[Row]) -> list[Row]:
    return rows[:_FIRST_ROWS] if len(rows) > _MANY_ROWS else rows


def _table(rows: Sequence[Row], columns: Sequence[str]) -> list[Cells]:
    most = max(1, MAX_EXPECTED // (len(columns) or 1))
    return [[as_value(row.get(name)) for name in columns] for row in rows[:most] if columns]


def _cells(value: Any) -> Iterator[Value | None]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _cells(item)
    else:
        yield as_value(value)
