"""A document as an Excel workbook: its answers on one sheet, and each table that they cite on another."""

import io
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from xlsxwriter import Workbook

from huddle.documents.document import Document, Entry
from huddle.documents.html import as_text
from huddle.result import Result, Row, columns_of, compact_json
from huddle.turn.readable import FOR_MODELS

_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(\.\d+)?)?")
_LONGEST_TEXT = 32_767  # Excel's limits
_MOST_DIGITS = 15
_ROWS_FOR_A_CHART = 26


def as_workbook(document: Document) -> bytes:
    output = io.BytesIO()
    with Workbook(output, {"in_memory": True}) as book:
        book.set_properties({"title": document.title[:250]})
        writer, answers = _Writer(book), [{"Question": "", "Answer": each} for each in document.problems]
        first, index, pictures = book.add_worksheet("Answers"), list[Row](), list[bytes]()
        for entry in document.entries:
            words = as_text(Document("", [Entry("", entry.text)])).strip()
            answers.append({"Question": entry.question, "Answer": words, "Fetched": document.when([entry])})
            pictures += [chart.png for chart in entry.charts.values()]
            for result, rows, total in _tables(entry):
                name = f"Table {len(index) + 1}"
                writer.fill(book.add_worksheet(name), rows)
                call = f"{result.tool} {compact_json(result.arguments)}"
                extent = len(rows) if len(rows) >= total else f"The first {len(rows):,} of {total:,}"
                index.append({"Sheet": name, "Question": entry.question, "Rows": extent, "Call": call})
        writer.fill(first, answers, wraps=True)
        if index:
            writer.fill(book.add_worksheet("Sources"), index, wraps=True)
        if pictures:
            charts = book.add_worksheet("Charts")
            for number, png in enumerate(pictures):
                picture = {"image_data": io.BytesIO(png), "x_scale": 0.5, "y_scale": 0.5}
                charts.insert_image(number * _ROWS_FOR_A_CHART, 0, "chart.png", picture)
    return output.getvalue()


def _tables(entry: Entry) -> Iterator[tuple[Result, Sequence[Row], int]]:
    for result in entry.results:
        for table in result.tables:
            rows, total = entry.tables.get(table.handle, (table.rows, table.total))
            yield from [(result, rows, total)] if rows else []
        named = {name or "text": value for name, value in result.own_row.items() if value not in ("", None)}
        if fields := {
            name: value for name, value in named.items() if name not in (*FOR_MODELS, "total_rows")
        }:
            yield result, [fields], 1


class _Writer:
    def __init__(self, book: Any) -> None:
        self._heading, self._wrapped = (
            book.add_format({"bold": True}),
            book.add_format({"text_wrap": True, "valign": "top"}),
        )
        self._day, self._moment = (
            book.add_format({"num_format": e}) for e in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss")
        )

    def fill(self, sheet: Any, rows: Sequence[Row], *, wraps: bool = False) -> None:
        for place, name in enumerate(columns_of(rows)):
            sheet.write_string(0, place, name, self._heading)
            for number, row in enumerate(rows, start=1):
                self._write(sheet, (number, place), row.get(name), wraps)
            widest = max(len(str(each)) for each in (name, *(row.get(name) for row in rows[:200])))
            sheet.set_column(place, place, min(widest + 2, 80))
        sheet.freeze_panes(1, 0)

    def _write(self, sheet: Any, cell: tuple[int, int], value: Any, wraps: bool) -> None:
        """Each kind by its own method, so that no text is ever taken for a formula, a link or a number."""
        if isinstance(value, str) and not wraps and (found := _MOMENT.fullmatch(value)):
            with suppress(ValueError):
                if (moment := datetime.fromisoformat(value)).year >= 1900:  # Excel has no earlier date
                    sheet.write_datetime(*cell, moment, self._moment if found[1] else self._day)
                    return
        if isinstance(value, bool):
            sheet.write_boolean(*cell, value)
        elif (type(value) is int and abs(value) < 10**_MOST_DIGITS) or (
            type(value) is float and math.isfinite(value)
        ):
            sheet.write_number(*cell, value, self._wrapped if wraps else None)
        elif value is not None:
            text = value if isinstance(value, str) else compact_json(value)
            sheet.write_string(*cell, text[:_LONGEST_TEXT], self._wrapped if wraps else None)
