"""Fit a checked question to the team, and make its call with no model."""

import asyncio
import logging
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from huddle.middleware.examples import Checked, Example
from huddle.result import Result, Row
from huddle.small.nearness import nearest
from huddle.sql.access import catalog_of
from huddle.sql.config import toolbox_config
from huddle.sql.raw import misfit_of
from huddle.team.checked import FILE_NAME, key_of, load_checked
from huddle.team.examples import as_calls, current_examples, misfit_of_tool, only_reads
from huddle.team.lone_call import call_alone, loaded
from huddle.team.specialist import Specialist
from huddle.tools.errors import ToolFailure
from huddle.turn.turn import current_turn

logger = logging.getLogger(__name__)

_SHOWN = 3
_CANDIDATES = 30
_NEAR = 0.15  # a less similar one would only mislead


class Outcome(NamedTuple):
    result: Result
    rows: list[Row]  # all that were kept of its main table


def as_call(member: Specialist, entry: Checked) -> Example:
    """An entry as an example of its specialist's. Raises ValueError, with the cause, if it does not fit."""
    entries = toolbox_config().tools
    raw_sql = [name for name in member.tool_names if name in entries and entries[name].raw_sql]
    if entry.specialist in member.merged_from and f"query-{entry.specialist}" in raw_sql:
        raw_sql = [f"query-{entry.specialist}"]
    try:
        (call,) = as_calls([entry], raw_sql)
    except ValueError as error:
        raise ValueError(str(error).removeprefix("1: ")) from None
    if not call.tool:
        raise ValueError("give the `sql`, or the `tool` and its `arguments`.")
    problem = misfit_of_tool(call, member.named_tools)
    catalog = catalog_of(call.tool) if call.tool in entries and not problem else None
    if problem := problem or (misfit_of(catalog, call.arguments) if catalog else ""):
        raise ValueError(problem)
    return call


def fitting(member: Specialist, entries: Iterable[Checked], *, to_show: bool) -> list[Example]:
    """Those of these entries that are a specialist's, and that the current user can use."""
    calls = []
    for entry in (each for each in entries if each.specialist in (member.merged_from or [member.name])):
        try:
            calls.append(as_call(member, entry))
        except ValueError as error:
            _warn(entry.line, str(error))
    return [each for each in current_examples(calls, to_show=to_show) if isinstance(each, Checked)]


def withheld_question() -> str:
    """With the shortcut off, the turn's own question: a model is then to answer it without being told how."""
    turn = current_turn.get()
    return turn.user_words[-1] if turn.user_words and not turn.context.shortcut else ""


def checked_near(member: Specialist, task: str, withheld: str = "") -> list[Example]:
    """A specialist's few checked questions that are most like a task, but for any in the words `withheld`."""
    own, words = member.merged_from or [member.name], key_of(withheld)
    entries = load_checked().sharing_words(task, _CANDIDATES)
    entries = [each for each in entries if each.specialist in own and key_of(each.question) != words]
    ranked: Sequence[Checked] = [each for score, each in nearest(task, entries, ()) if score >= _NEAR]  # type: ignore[misc]
    return fitting(member, ranked[: 2 * _SHOWN], to_show=True)[:_SHOWN]


async def run_checked(team: Iterable[Specialist], entry: Checked) -> Outcome:
    """Make an entry's call as the current user, on a running stack. Raises ToolFailure with the cause."""
    members = {member.name: member for member in team}
    if not (member := members.get(entry.specialist)):
        raise ToolFailure(f"The specialists are {', '.join(members)}; {entry.specialist!r} is not one.")
    try:
        call = await asyncio.to_thread(as_call, member, entry)
    except ValueError as error:
        raise ToolFailure(str(error)) from None
    if not only_reads(member, call):
        raise ToolFailure(
            f"{call.tool} may write, or needs a key or a session, so it never runs with no model."
        )
    _, result, rows = await call_alone(await loaded(member.named_tools[call.tool]), call.arguments)
    return Outcome(result, rows)


@lru_cache(4096)
def _warn(line: int, problem: str) -> None:
    logger.warning("%s: line %d: %s It is skipped.", FILE_NAME, line, problem)
