"""Examples whose call is SQL: the user's, which are checked, and those made for a source with none."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from huddle.middleware.examples import Example, FirstExample
from huddle.result import clipped
from huddle.sql.config import toolbox_config
from huddle.sql.guard import UnsafeSql
from huddle.sql.raw import catalog_of, check_sql, is_outdated
from huddle.team.specialist import Specialist

if TYPE_CHECKING:
    pass

_SUBJECT_CHARACTERS = 600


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


def current_examples(examples: Sequence[Example]) -> list[Example]:
    """The examples whose SQL still fits its source, with the automatically generated examples rebuilt."""
    own = [each for each in examples if not isinstance(each, FirstExample)]
    kept = [each for each in own if not is_outdated(each.tool, each.arguments)]
    first: list[Example] = []
    for tool in dict.fromkeys(
        toolbox_config().lookup_for(e.tool) or e.tool for e in examples if e not in kept
    ):
        with suppress(ValueError):  # the source's file is broken or gone, which its tool will say
            first += first_calls(kept, [tool])
    return kept + first


def first_calls(own: Sequence[Example], tools: Sequence[str]) -> tuple[Example, ...]:
    """Examples for each of these lookups on a source that has none, made from its schema."""
    calls, config = [], toolbox_config()
    for tool in (each for each in tools if config.tools[each].through):
        is_taught = any(tool in (each.tool, config.lookup_for(each.tool)) for each in own)
        if not is_taught and (catalog := catalog_of(tool)):
            from huddle.sql.examples import first_examples

            calls += [
                FirstExample(question=asked, tool=tool, arguments=given)
                for asked, given in first_examples(catalog)
            ]
    return tuple(calls)


def connected_specialists(members: Iterable[Specialist]) -> list[str]:
    tools = {name for name, entry in toolbox_config().tools.items() if entry.connected or entry.through}
    return [member.name for member in members if tools.intersection(member.tool_names)]


def sources_named(members: Iterable[Specialist], question: str) -> dict[str, bool]:
    """The specialists with connected data, each with whether a question has a word of that data."""
    found: dict[str, bool] = {}
    for member in members:
        for tool in filter(toolbox_config().tools.get, member.tool_names):
            with suppress(ValueError):  # the source's file is broken or gone, which its tool will say
                if catalog := catalog_of(tool):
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
