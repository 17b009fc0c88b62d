"""Toolbox tools as models get them: guarded, and answering with a count, a preview and a table handle."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

from langchain_core.tools import BaseTool, StructuredTool

from huddle.result import Result, Row
from huddle.sql.access import catalog_to_query
from huddle.sql.config import toolbox_config
from huddle.sql.lookup.request import DESCRIPTION, Lookup
from huddle.sql.raw import run_and_review
from huddle.sql.toolbox import (
    REQUEST,
    USER,
    CheckedTool,
    call_toolbox,
    full_arguments,
    model_schema,
    remote_tool,
)
from huddle.tools.errors import ToolFailure, ToolRefusal, ToolUnavailable
from huddle.tools.schemas import show_as_declared
from huddle.tools.toolset import with_every_argument
from huddle.turn.readable import call_as_code, escaped
from huddle.turn.store import MAX_TABLE_ROWS, table_result
from huddle.turn.turn import current_turn

_CUT_SHORT = "A query's result was too big to return, so only the start of it was read."
_OWN_ROWS = "This covers only the rows that you may see."
TOO_BIG = "The first row is too big to return, so its values are cut short. Select rows, or aggregate them."


class Notice(NamedTuple):
    """What must be said about the data that a tool reads."""

    warning: str = ""  # for the model
    caveat: str | None = None  # as in a Result
    notes: tuple[str, ...] = ()  # for the user


NoticeFor = Callable[[str], Awaitable[Notice]]  # takes a tool's name

_wrapped: dict[tuple[str, NoticeFor], tuple[BaseTool, BaseTool]] = {}


@dataclass(frozen=True)
class ToolboxTools:
    names: Sequence[str]
    notice_for: NoticeFor

    async def load(self) -> Sequence[BaseTool]:
        return [await self._tool(name) for name in self.names]

    async def _tool(self, name: str) -> BaseTool:
        through = toolbox_config().tools[name].through if name in toolbox_config().tools else ""
        remote, key = await remote_tool(through or name), (name, self.notice_for)
        if key not in _wrapped or _wrapped[key][0] is not remote:
            _wrapped[key] = (remote, _lookup(name) if through else _wrap(remote, self.notice_for))
        return _wrapped[key][1]


async def curated_query(name: str, arguments: dict[str, Any]) -> tuple[dict[str, Any], list[Row]]:
    """Call a tool whose SQL is fixed, and return its metadata and its rows.

    A tool may return plain rows, or one `result` column of JSON that holds both.
    """
    for parameter, value in arguments.items():
        if isinstance(value, str) and "\0" in value:  # Postgres has no such text
            raise ToolFailure(f"{parameter} cannot hold the control character NUL.")
    rows = await call_toolbox(name, arguments)
    about = _envelope(rows)
    if about is None:
        return {}, rows
    if "error" in about:
        raise ToolRefusal(about["error"])
    return about, about.pop("rows")


def _wrap(remote: BaseTool, notice_for: NoticeFor) -> BaseTool:
    async def run(**arguments: Any) -> tuple[str, Result]:
        # Asked before the query, so that a load in between errs on the safe side.
        notice = await notice_for(remote.name)
        sent = full_arguments(remote, arguments, action=remote.name)
        return (await _run(remote.name, sent, notice)).as_output()

    entry = toolbox_config().tools[remote.name]
    extras: dict[str, Any] = {"preview": partial(_preview, remote)}
    if entry.connected:
        extras |= {
            "fenced": True,
            "guide": _guide_maker(remote.name),
            "simpler": toolbox_config().lookup_for(remote.name),
        }
    tool: StructuredTool = (CheckedTool if remote.args else StructuredTool)(
        name=remote.name,
        description=remote.description.partition("\n\nArgs:")[0],  # the schema repeats what follows
        args_schema=model_schema(remote),
        coroutine=run,
        response_format="content_and_artifact",
        metadata={
            "needs_stack": True,
            "describes": entry.describes,
            "may_write": not entry.only_reads,
            "repeatable": REQUEST in entry.parameters,
        },
        extras=extras,
    )
    tool = with_every_argument(tool)
    show_as_declared(tool, entry.parameters)
    return tool


def _lookup(name: str) -> BaseTool:
    entry = toolbox_config().tools[name]

    async def run(**arguments: Any) -> tuple[str, Result]:
        from huddle.sql.lookup.answer import run_lookup

        catalog = await asyncio.to_thread(catalog_to_query, name)
        assert catalog is not None
        answer = await run_lookup(entry.through, catalog, Lookup(**arguments), MAX_TABLE_ROWS)
        found = answer.found
        remarks = {"notes": answer.notes, "too_big": TOO_BIG if found.too_big else ""}
        result = await table_result(
            current_turn.get().store,
            found.rows,
            found.total,
            {key: text for key, text in remarks.items() if text},
            looked_up=f"{escaped(answer.words)}; {found.total:,} row{'' if found.total == 1 else 's'}",
            notes=(
                *([_OWN_ROWS] if found.is_ruled else []),
                *map(escaped, answer.notes),
                *([_CUT_SHORT] if found.too_big else []),
            ),
            sql=answer.sql,
            definitions=answer.definitions,
            formats=answer.formats,
        )
        return result.as_output()

    return StructuredTool(
        name=name,
        description=DESCRIPTION.format(name=entry.source),
        args_schema=Lookup,
        coroutine=run,
        response_format="content_and_artifact",
        metadata={"needs_stack": True},
        extras={
            "guide": _guide_maker(entry.through),
            "fenced": True,
            "through": entry.through,
            "catalog": partial(catalog_to_query, name),
        },
    )


@cache
def _guide_maker(name: str) -> Callable[..., object]:
    """One for each source, so that its two tools do not describe it twice."""
    return partial(_guide, name)


def _guide(name: str, question: str, *, small: bool) -> object:
    from huddle.sql.schema_prompt import Guide, guide_to

    try:
        catalog = catalog_to_query(name)
    except ToolUnavailable as error:
        return Guide(str(error), "", ())
    return catalog and guide_to(catalog, question, small=small)


async def _preview(remote: BaseTool, arguments: dict[str, Any]) -> str:
    """What a call would do, in words for whoever approves it. Empty if tools.yaml has no preview of it."""
    validated = model_schema(remote).model_validate(arguments).model_dump()
    if (previewer := f"preview-{remote.name}") not in toolbox_config().tools:
        return ""
    sent = full_arguments(await remote_tool(previewer), validated, action=remote.name)
    about, _ = await curated_query(previewer, sent)
    return str(about["summary"])


async def _run(name: str, arguments: dict[str, Any], notice: Notice) -> Result:
    entry = toolbox_config().tools[name]
    about: dict[str, Any]
    if entry.raw_sql:
        found = await run_and_review(name, arguments.get("sql", ""), MAX_TABLE_ROWS)
        remarks = {"warning": found.warning, "too_big": TOO_BIG if found.too_big else ""}
        about = {"total": found.total, **{key: text for key, text in remarks.items() if text}}
        rows, doubt = found.rows, escaped(found.doubt)
        notes = [escaped(found.note), _OWN_ROWS if found.is_ruled else ""]
        notice = notice._replace(notes=(*notice.notes, *filter(None, notes)))
    else:
        (about, rows), doubt = await curated_query(name, arguments), ""
    total, news = about.pop("total", len(rows)), about.get("tell_user")
    given = {key: value for key, value in arguments.items() if key not in (USER, REQUEST)}
    looked_up = escaped(str(about.pop("looked_up", ""))) or call_as_code(name, given, total)
    return await table_result(
        current_turn.get().store,
        rows,
        total,
        {"warning": notice.warning, **about} if notice.warning else about,
        looked_up=looked_up if entry.is_a_query and not news else "",
        notes=(*notice.notes, *([str(news)] if news else []), *([_CUT_SHORT] if "too_big" in about else [])),
        caveat=notice.caveat,
        doubt=doubt,
    )


def _envelope(rows: list[Row]) -> dict[str, Any] | None:
    if len(rows) != 1 or list(rows[0]) != ["result"]:
        return None
    try:
        value = json.loads(rows[0]["result"])
    except (TypeError, ValueError):
        return None
    return value if isinstance(value, dict) and ("rows" in value or "error" in value) else None
