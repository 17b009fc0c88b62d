"""Which examples fit a specialist, a source and a user, and those that are made for a source with none."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from langchain_core.tools import BaseTool

from huddle.middleware.examples import Example, FirstExample
from huddle.result import clipped
from huddle.sql.access import catalog_of, catalog_to_query
from huddle.sql.config import toolbox_config
from huddle.sql.guard import UnsafeSql
from huddle.sql.raw import check_sql, misfit_of
from huddle.team.specialist import Specialist
from huddle.tools.errors import ToolUnavailable
from huddle.tools.traits import traits

if TYPE_CHECKING:
    from huddle.sql.catalog import Catalog

_SUBJECT_CHARACTERS = 600
_BY_NUMBER = re.compile(r"(?i)(?:(?<![<>!])=|\bin *\() *(?!(?:[01]|20\d\d)\b)\d|(?:id|no|number)\W*= *\d")
_OF_TIME = re.compile(
    r"\d{4}(?:-Q?\d\d?){0,2}|(?:this |last )?(?:\d+ )?(?:day|week|month|quarter|year)s?|[-YMD]*"
)


def as_calls(examples: Sequence[Example], tools: Sequence[str]) -> list[Example]:
    """Turn each example's `sql` into a call of one of `tools`. Raises ValueError for SQL that is refused."""
    calls = []
    for number, example in enumerate(examples, start=1):
        if example.sql:
            tool = example.tool or (tools[0] if len(tools) == 1 else "")
            if tool not in tools:
                raise ValueError(
                    f"{number}: sql: give the `tool` that runs it, out of: {', '.join(tools) or 'none'}"
                )
            try:
                if not toolbox_config().tools[tool].connected:  # those are skipped, not refused
                    check_sql(tool, example.sql)
            except UnsafeSql as error:
                raise ValueError(f"{number}: sql: {error}") from None
            example = example.model_copy(update={"tool": tool, "arguments": {"sql": example.sql}, "sql": ""})
        calls.append(example)
    return calls


def current_examples(examples: Sequence[Example], *, to_show: bool = True) -> list[Example]:
    """The examples that fit their sources as the current user has them, with those from a schema made afresh.

    `to_show` leaves out those that name a value from rows which this user may not see.
    """
    config, kept, lookups = toolbox_config(), list[Example](), dict[str, "Catalog"]()
    catalogs = {tool: _own_catalog(tool) for tool in {each.tool for each in examples}}
    for each in examples:
        if not (entry := config.tools.get(each.tool)) or not (entry.connected or entry.through):
            kept.append(each)
        elif catalog := catalogs[each.tool]:
            is_usable = not (isinstance(each, FirstExample) or misfit_of(catalog, each.arguments))
            if is_usable and not (to_show and catalog.is_ruled and _names_unseen(each, catalog)):
                kept.append(each)
            else:
                lookups[config.lookup_for(each.tool) or each.tool] = catalog
    return [*kept, *(each for pair in lookups.items() for each in first_calls(kept, *pair))]


def first_calls(own: Sequence[Example], lookup: str, catalog: "Catalog | None") -> tuple[Example, ...]:
    """Examples of a lookup that are made from its source's schema, unless the source has some of its own."""
    is_taught = any(lookup in (each.tool, toolbox_config().lookup_for(each.tool)) for each in own)
    return () if is_taught or not catalog else _from_the_schema(lookup, catalog, date.today())


@lru_cache(1024)
def _from_the_schema(lookup: str, catalog: "Catalog", _: date) -> tuple[Example, ...]:
    from huddle.sql.examples import first_examples

    return tuple(
        FirstExample(question=asked, tool=lookup, arguments=given) for asked, given in first_examples(catalog)
    )


def _own_catalog(tool: str) -> "Catalog | None":
    with suppress(ToolUnavailable):  # its tool will say why
        return catalog_to_query(tool) if tool in toolbox_config().tools else None
    return None


def _names_unseen(example: Example, catalog: "Catalog") -> bool:
    """Whether an example picks rows by a number, or by a text that is not known to be in the user's own."""
    call = " ".join(str(given) for name, given in example.arguments.items() if name != "period")
    texts = (each.replace("''", "'") for each in re.findall(r"'((?:[^']|'')*)'", call))
    if example.result is not None or _BY_NUMBER.search(call):
        return True
    return any(text not in catalog.known_values and not _OF_TIME.fullmatch(text) for text in texts)


def connected_specialists(members: Iterable[Specialist]) -> list[str]:
    tools = {name for name, entry in toolbox_config().tools.items() if entry.connected or entry.through}
    return [member.name for member in members if tools.intersection(member.tool_names)]


def sources_named(members: Iterable[Specialist], question: str) -> dict[str, bool]:
    """The specialists with connected data, each with whether a question has a word of that data."""
    found: dict[str, bool] = {}
    for member in members:
        for catalog in filter(None, map(_own_catalog, member.tool_names)):
            from huddle.sql.table_ranking import matches

            found[member.name] = found.get(member.name) or any(matches(catalog, question))
    return found


def following_the_data(members: list[Specialist]) -> list[Specialist]:
    """Where an example's `after` names a missing specialist, use the first that has a connected source."""
    names, connected = {member.name for member in members}, connected_specialists(members)
    if not connected:
        return members

    def moved(example: Example) -> Example:
        if example.after in ("", *names):
            return example
        return example.model_copy(update={"after": connected[0]})

    return [replace(member, examples=tuple(map(moved, member.examples))) for member in members]


def subjects_of(lookup: str) -> str:
    """What a router should know of a source: the start of its notes, and the names of the firm's words."""
    if not (catalog := catalog_of(lookup)):
        return ""
    names = [each for _, name, own in catalog.definitions if "." not in name for each in (name, *own.also)]
    words = clipped(", ".join(names).replace("_", " "), _SUBJECT_CHARACTERS)
    notes = clipped(" ".join(catalog.file.notes.split()), _SUBJECT_CHARACTERS)
    return " ".join(filter(None, [words and f"It knows: {words}.", notes and f"Its notes: {notes}"]))


_DAY = re.compile(r"(\d{4})-\d\d-\d\d")


def stands_alone(example: Example) -> bool:
    """Whether an example can be reused at any time: it needs no earlier turn and has no relative date."""
    is_dated = unnamed_date(example.question, example.arguments)
    return not (example.follow_up or example.after or example.given or example.partial or is_dated)


def unnamed_date(question: str, arguments: Mapping[str, Any]) -> str:
    """A day in a call whose year the question does not name, as for "last month". Empty if there is none."""
    return next((day[0] for day in _DAY.finditer(str(arguments)) if day[1] not in question), "")


def only_reads(member: Specialist, example: Example) -> bool:
    """Whether an example's tool is safe to run with no model: it only reads, and needs no key or state."""
    if (tool := member.named_tools.get(example.tool)) is None or example.tool in member.approve:
        return False
    if isinstance(tool, str):
        return toolbox_config().tools[tool].only_reads
    marks = traits(tool)
    return not (marks.writes or marks.may_write or marks.needs or marks.stateful)


def misfit_of_tool(example: Example, tools: dict[str, BaseTool | str]) -> str:
    if (tool := tools.get(example.tool)) is None:
        return f"{example.tool!r} is not one of this specialist's tools"
    known = toolbox_config().tools[tool].parameters if isinstance(tool, str) else tool.args
    # Some of Toolbox's own types have parameters that tools.yaml does not list.
    if known and (unknown := [name for name in example.arguments if name not in known]):
        return f"{example.tool} has no parameter {unknown[0]!r}. It takes: {', '.join(known)}"
    return ""
