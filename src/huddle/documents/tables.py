"""Results and their tables, in the form that the page's scripts draw."""

from collections.abc import Sequence
from typing import Any

from huddle.result import Result, Row, columns_of
from huddle.tools.charts.picture import Drawing
from huddle.tools.charts.store import Chart
from huddle.turn.readable import FOR_MODELS, cell_text, column_writer, in_words

_EXACT_IN_JAVASCRIPT = 2**53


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


def chart_table(chart: Chart) -> dict[str, Any] | None:
    """A chart's values, or None if an earlier release drew it."""
    rows = Drawing.model_validate_json(chart.drawing).rows() if chart.drawing else None
    return None if rows is None else page_table(rows, len(rows))
