"""What lies behind an answer: its results, their tables, its charts' values, and the turn as a case.

The Store is closed to clients. These routes read it only for a thread that the server shows to the caller.
"""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any
from uuid import UUID

import yaml
from fastapi import APIRouter, Depends, HTTPException, Request
from langchain_core.messages import BaseMessage, HumanMessage, convert_to_messages

from huddle.documents.tables import (
    chart_table,
    page_result,
    page_table,
)
from huddle.grounding.citation import Citation
from huddle.grounding.labels import labels_of, terms
from huddle.middleware.examples import Example
from huddle.result import Result, Row, columns_of
from huddle.server.auth import Caller
from huddle.server.charts import kept_chart
from huddle.server.inside import as_the_caller, servers_store
from huddle.state import writes_told
from huddle.team import load_team
from huddle.team.examples import only_reads
from huddle.tools.traits import traits
from huddle.turn.evidence import past_evidence
from huddle.turn.store import Past, ThreadStore, stored_table
from huddle.turn.upgrade import current_messages

_MOST_EARLIER = 20
_HEADING = (
    "# A case for `huddle compare`. It expects what one answer did: keep only what you know is right.\n"
)
_APPROVES = "# With `approve`, each trial really makes its changes.\n"
_EMPTY = "# This answer made no call. The case is skipped until you fill in `expect`.\n"

router = APIRouter()


def citations_of(answer: BaseMessage) -> list[Citation]:
    return list((answer.response_metadata.get("receipt") or {}).get("citations", []))


def case_yaml(
    messages: Sequence[BaseMessage], results: Sequence[Result], tables: Mapping[str, list[Row]]
) -> str:
    """The last turn as a YAML case for `huddle compare`: the calls behind its figures, or else its tools."""
    *earlier, question = [str(each.text) for each in messages if isinstance(each, HumanMessage)] or [""]
    case: dict[str, Any] = {"earlier": earlier[-_MOST_EARLIER:]} if earlier else {}
    case["question"] = question
    cited = [(result, call) for result in results if (call := _cited_call(result, messages[-1], tables))]
    # A computation's arguments are figures that were looked up, and would go stale.
    calls = [call for result, call in cited if not result.computes] or [call for _, call in cited]
    made = (messages[-1].response_metadata.get("receipt") or {}).get("tool_calls", [])
    tools = list(dict.fromkeys(call["tool"] for call in made if call["ok"]))
    writes = bool(writes_told(messages))
    if calls:
        case["expect_call"] = calls
    if tools and (writes or not calls):
        case["tools"] = tools
    if writes:
        case["approve"] = True
    if not (calls or tools):
        case["expect"] = []
    heading = _HEADING + (_APPROVES if writes else "") + (_EMPTY if "expect" in case else "")
    return heading + yaml.safe_dump([case], allow_unicode=True, sort_keys=False, width=110)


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
    evidence = await past_evidence(answer.store, Past(answer.messages))
    return {"yaml": await asyncio.to_thread(case_yaml, answer.messages, evidence.results, tables)}


@router.get("/charts/{chart_id}")
async def chart_values(chart_id: str) -> dict[str, Any] | None:
    """A chart's values as a table, or None if an earlier release drew it. Anyone with its id may read it."""
    return await asyncio.to_thread(chart_table, await kept_chart(chart_id))


def _cited_call(result: Result, answer: BaseMessage, tables: Mapping[str, list[Row]]) -> dict[str, Any]:
    """A result's call, with the cells that the answer gave. Empty if it gave none, or no case can make it."""
    cited = [each for each in citations_of(answer) if each.get("call") == result.id]
    cited = [each for each in cited if each["source"] == "result" or "table" in each]
    if not cited or not _can_run_alone(result):
        return {}
    cells, rows = [each for each in cited if "table" in each], result.main.rows if result.main else []
    rows, numbers = tables.get(result.handle, rows), sorted({each["row"] for each in cells})
    columns = [
        *(_labels_named(answer, [rows[n] for n in numbers if n < len(rows)]) if len(rows) > 1 else []),
        *(each["column"] for each in cells),
        *(each["field"] for each in cited if "field" in each),
    ]
    chosen = {"columns": list(dict.fromkeys(columns)), "rows": [number + 1 for number in numbers]}
    return {"tool": result.tool, "arguments": result.arguments} | {k: v for k, v in chosen.items() if v}


def _can_run_alone(result: Result) -> bool:
    """Whether a result's call only reads, and needs nothing of its conversation."""
    call = Example.model_construct(question="", tool=result.tool)
    tools = [member.named_tools[call.tool] for member in load_team() if only_reads(member, call)]
    return bool(tools) and not traits(tools[0]).reads_tables


def _labels_named(answer: BaseMessage, rows: Sequence[Row]) -> list[str]:
    """The columns of labels whose value in each of these rows is in the answer's own words."""
    said = terms(answer.text[: answer.response_metadata.get("words")])
    return [
        name
        for name in columns_of(rows)
        if all(str(row.get(name)) in labels_of(row) and terms(str(row[name])) <= said for row in rows)
    ]
