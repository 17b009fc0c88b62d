"""What lies behind an answer: its results, their tables, its charts' values, and the turn as a case.

The Store is closed to clients. These routes read it only for a thread that the server shows to the caller.
"""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any
from uuid import UUID

import yaml
from fastapi import APIRouter, Depends, HTTPException, Request
from langchain_core.messages import BaseMessage, HumanMessage, convert_to_messages

from huddle.grounding.citation import Citation
from huddle.grounding.figures import read_figures
from huddle.result import Result, Row, columns_of
from huddle.server.auth import Caller
from huddle.server.charts import kept_chart
from huddle.server.inside import as_the_caller, servers_store
from huddle.tools.charts.picture import Drawing
from huddle.turn.evidence import past_evidence
from huddle.turn.readable import FOR_MODELS, cell_text, column_writer, in_words
from huddle.turn.store import Past, ThreadStore, stored_table
from huddle.turn.upgrade import current_messages

_MOST_EARLIER, _MOST_EXPECTED = 20, 100
_HEADING = (
    "# A case for `huddle compare`. It expects what one answer gave: keep only what you know is right.\n"
)
_EXACT_IN_JAVASCRIPT = 2**53

router = APIRouter()


def citations_of(answer: BaseMessage) -> list[Citation]:
    return list((answer.response_metadata.get("receipt") or {}).get("citations", []))


def case_yaml(messages: Sequence[BaseMessage], tables: Mapping[str, list[Row]]) -> str:
    """The last turn as a YAML case for `huddle compare`, expecting its cited figures, or else its tools."""
    *earlier, question = [str(each.text) for each in messages if isinstance(each, HumanMessage)] or [""]
    looked_up = [each for each in citations_of(messages[-1]) if each["source"] in ("cell", "result")]
    values = dict.fromkeys(_expected_value(each, tables) for each in looked_up)
    calls = (messages[-1].response_metadata.get("receipt") or {}).get("tool_calls", [])
    tools = list(dict.fromkeys(call["tool"] for call in calls if call["ok"]))
    case: dict[str, Any] = {"earlier": earlier[-_MOST_EARLIER:]} if earlier else {}
    case["question"] = question
    if expected := [value for value in values if value is not None][:_MOST_EXPECTED]:
        case["expect"] = expected
    else:
        case |= {"tools": tools} if tools else {"expect": []}
    return _HEADING + yaml.safe_dump([case], allow_unicode=True, sort_keys=False, width=110)


def page_table(rows: Sequence[Row], total: int) -> dict[str, Any]:
    """A table as the page shows it. `total` is how many rows it had before it was cut short."""
    writers = {name: column_writer(name, [row.get(name) for row in rows]) for name in columns_of(rows)}
    return {
        "columns": list(writers),
        "headings": list(map(in_words, writers)),
        "rows": [[_value(row.get(name)) for name in writers] for row in rows],
        "written": [[write(row.get(name)) for name, write in writers.items()] for row in rows],
        "total": total,
    }


def page_fields(result: Result) -> list[dict[str, Any]]:
    """A result's values outside its tables, for the page. Those marked `aside` are shown only if cited."""
    return [
        {
            "name": name,
            "heading": in_words(name).replace(".", ": "),
            "written": cell_text(name.rpartition(".")[2], value),
            "aside": name in (*FOR_MODELS, "total_rows"),
        }
        for name, value in result.own_row.items()
        if name and value is not None
    ]


@dataclass
class _Answer:
    store: ThreadStore
    messages: list[BaseMessage]  # the thread, up to and including it

    async def table(self, handle: str) -> tuple[list[Row], int] | None:
        """A stored table's rows, and how many it had before it was cut short."""
        return await stored_table(self.store, Past(self.messages).table(handle))


async def _answer(request: Request, user: Caller, thread: UUID, answer: str) -> _Answer:
    async with as_the_caller(request.scope) as server:
        response = await server.get(f"/threads/{thread}/state")
    if response.is_server_error:
        raise HTTPException(503, "The conversation cannot be read just now. Try again in a moment.")
    stored = (response.json()["values"] or {}).get("messages", []) if response.is_success else []
    ids = [message.get("id") for message in stored]
    if answer not in ids:
        raise HTTPException(
            404, "There is no such answer. The conversation may have been changed or deleted."
        )
    messages = current_messages(convert_to_messages(stored[: ids.index(answer) + 1]))
    return _Answer(ThreadStore(await servers_store(), user, str(thread)), messages)


Answer = Annotated[_Answer, Depends(_answer)]


@router.get("/threads/{thread}/results")
async def results(answer: Answer) -> list[dict[str, Any]]:
    """The results that the answer could draw on, oldest first."""
    evidence = await past_evidence(answer.store, Past(answer.messages))
    return await asyncio.to_thread(list, map(page_result, evidence.results))


@router.get("/threads/{thread}/tables/{handle}")
async def table(answer: Answer, handle: str) -> dict[str, Any]:
    if not (saved := await answer.table(handle)):
        raise HTTPException(404, "This conversation has no such table.")
    return await asyncio.to_thread(page_table, *saved)


@router.get("/threads/{thread}/case")
async def case(answer: Answer) -> dict[str, str]:
    handles = {each["table"] for each in citations_of(answer.messages[-1]) if each.get("table")}
    tables = {handle: saved[0] for handle in handles if (saved := await answer.table(handle))}
    return {"yaml": case_yaml(answer.messages, tables)}


@router.get("/charts/{chart_id}")
async def chart_values(chart_id: str) -> dict[str, Any] | None:
    """A chart's values as a table, or None if an earlier release drew it. Anyone with its id may read it."""
    if not (drawing := (await kept_chart(chart_id)).drawing):
        return None
    rows = await asyncio.to_thread(lambda: Drawing.model_validate_json(drawing).rows())
    return await asyncio.to_thread(page_table, rows, len(rows))


def _expected_value(citation: Citation, tables: Mapping[str, list[Row]]) -> float | None:
    """The number that a case should expect for a citation: the unrounded cell, or else the figure."""
    if not (figures := read_figures(citation["figure"])):
        return None
    figure = figures[0]
    with suppress(LookupError):
        cell = tables[citation["table"]][citation["row"]][citation["column"]]
        if isinstance(cell, int | float) and figure.low <= abs(cell) <= figure.high:
            return cell
    value = -figure.value if figure.written.startswith(("-", "\u2212")) else figure.value
    return int(value) if value.is_integer() else value


def _value(value: Any) -> str | float | None:
    if type(value) in (int, float):
        return value if abs(value) < _EXACT_IN_JAVASCRIPT else str(value)
    return None if value is None else cell_text("", value)


def page_result(result: Result) -> dict[str, Any]:
    """A result as the page shows it. A stored table has only the rows that the model was shown."""
    return {
        **result.model_dump(include={"id", "tool", "arguments", "fetched", "text", "sql", "definitions"}),
        "fields": page_fields(result),
        "tables": [
            {"name": each.name, "handle": each.handle, **page_table(each.rows, each.total)}
            for each in result.tables
        ],
    }
