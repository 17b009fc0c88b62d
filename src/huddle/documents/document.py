"""Gather answers with all that they cite, to be saved as one file."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from langchain_core.messages import BaseMessage

from huddle.result import Result, Row, clipped
from huddle.state import is_interim
from huddle.tools.charts.store import Chart, stored_chart
from huddle.turn.evidence import past_evidence
from huddle.turn.store import Past, ThreadStore, stored_table
from huddle.turn.stream import with_plain_dollars
from huddle.turn.upgrade import current_messages

_CHART = re.compile(r"!\[[^\n]*?/charts/([0-9a-f]{32})\.png\)")


@dataclass(frozen=True)
class Entry:
    """One question with its answer."""

    question: str
    text: str  # Markdown
    marks: list[dict[str, Any]] = field(default_factory=list)  # its citations and doubts
    results: list[Result] = field(default_factory=list)  # only those that it cites
    tables: dict[str, tuple[list[Row], int]] = field(default_factory=dict)  # by handle, with their totals
    charts: dict[str, Chart] = field(default_factory=dict)
    fetched: list[datetime] = field(default_factory=list)  # when each result behind it was


@dataclass(frozen=True)
class Document:
    title: str
    entries: Sequence[Entry]
    problems: Sequence[str] = ()  # shown before all else
    made: datetime = field(default_factory=lambda: datetime.now(UTC))

    def when(self, entries: Sequence[Entry]) -> str:
        """When the data of some entries was fetched, in words. Empty if they have none."""
        times = sorted(each.astimezone(self.made.tzinfo) for entry in entries for each in entry.fetched)
        first, last = (
            f"{e.day} {e:%b %Y, %H:%M} {e.tzname()}" for e in times[:1] + times[-1:] or [self.made] * 2
        )
        return (
            ""
            if not times
            else f"Data fetched on {first}"
            if first == last
            else f"Data fetched from {first} to {last}"
        )


async def conversation_of(
    store: ThreadStore, messages: Sequence[BaseMessage], *, only_the_last: bool
) -> Document:
    """A thread's answers, oldest first, under its first question."""
    messages = current_messages(messages)
    places = [
        place
        for place, each in enumerate(messages)
        if each.type == "ai" and each.text and (not is_interim(each) or "receipt" in each.response_metadata)
    ]
    entries = [await _entry(store, messages[: place + 1]) for place in places[-1 if only_the_last else 0 :]]
    return Document(clipped(entries[0].question, 120) if entries else "", entries)


async def _entry(store: ThreadStore, messages: Sequence[BaseMessage]) -> Entry:
    answer, past = messages[-1], Past(messages)
    about, receipt = answer.response_metadata, answer.response_metadata.get("receipt") or {}
    citations = receipt.get("citations", [])
    cited = {place.get("call") for each in citations for place in (each, *each.get("inputs", []))}
    marks = [
        {**each, "kind": "citation", "also": [e for e in each.get("also", []) if e.get("call") in cited]}
        for each in citations
    ]
    doubts = about.get("doubts") or [{"figure": each} for each in receipt.get("unsupported", [])]
    known = (await past_evidence(store, past)).results
    results = list({each.id: each for each in known if each.id in cited}.values())
    handles = {table.handle for each in results for table in each.tables if table.handle}
    tables = {handle: rows for handle in handles if (rows := await stored_table(store, past.table(handle)))}
    charts = await asyncio.gather(*map(stored_chart, ids := _CHART.findall(answer.text)))
    # An answer that only lists names cites nothing, but its data was fetched all the same.
    own = known[len(known) - sum(call["ok"] for call in receipt.get("tool_calls", [])) :]
    return Entry(
        next((each.text for each in reversed(messages) if each.type == "human"), ""),
        with_plain_dollars(answer.text) if about.get("escaped_dollars") else answer.text,
        [*marks, *({**each, "kind": "doubt"} for each in doubts)],
        results,
        tables,
        {name: chart for name, chart in zip(ids, charts, strict=True) if chart},
        [datetime.fromisoformat(each.fetched) for each in results or own if each.fetched],
    )
