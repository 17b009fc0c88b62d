"""Put a result into words by code. Each figure gets its mark, so it is cited like any other."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from huddle.grounding.cells import Cell
from huddle.grounding.citation import mark_of
from huddle.result import Result, Row, Table, clipped
from huddle.turn.readable import FOR_MODELS, as_code, escaped, grid, has_numbers, in_words, written_cells

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_SHORT_TEXT = 200
_LONGEST_TEXT = 3000


class Worded(NamedTuple):
    """A result in words, as Markdown: the answer and its caveats."""

    text: str
    caveats: Sequence[str] = ()


Wording = Callable[[Result], Worded]


class Column(NamedTuple):
    heading: str
    form: str = "{}"  # around a number, such as "${}"
    text: Callable[[str], str] = str  # how to write a text


class Cells:
    """Formats a result's fields and one table's cells (by default the main table's), with citation marks."""

    def __init__(self, result: Result, table: Table | None = None) -> None:
        self._result, self._table = result, table or result.main
        self.rows: list[Row] = self._table.rows if self._table else []

    def mark(self, row: int, column: str) -> str:
        return mark_of(Cell(self._result, self._table, row, column, self.rows[row]))

    def cell(self, row: int, column: str, form: str = "{}", *, unsigned: bool = False) -> str:
        written = written_cells(self.rows, column)[row]
        return written and _marked(
            written.removeprefix("-") if unsigned else written, form, self.mark(row, column)
        )

    def field(self, name: str, form: str = "{}", *, unsigned: bool = False) -> str:
        own = self._result.own_row
        (written,) = written_cells([own], name)
        mark = mark_of(Cell(self._result, None, 0, name, own)) if type(own[name]) in (int, float) else ""
        return _marked(written.removeprefix("-") if unsigned else written, form, mark)

    def table(self, columns: Mapping[str, Column]) -> str:
        """A Markdown table of these columns, without any that is empty."""
        names = [name for name in columns if any(row.get(name) is not None for row in self.rows)]
        lines = [[self._entry(row, name, columns[name]) for name in names] for row in range(len(self.rows))]
        right = [has_numbers(self.rows, name) for name in names]
        # If a limit was asked for, nothing is missing.
        is_cut = self._table and self._result.arguments.get("limit") != len(lines)
        total = self._table.total if self._table and is_cut else 0
        return grid([columns[name].heading for name in names], right, lines, total)

    def _entry(self, row: int, name: str, column: Column) -> str:
        value, table = self.rows[row].get(name), self._table
        if value is None or table is None:
            return ""
        is_a_number = type(value) in (int, float)
        written = written_cells(self.rows, name)[row]
        written, form = (written, column.form) if is_a_number else (column.text(written), "{}")
        if not self._result.handle:
            return _marked(written, form, self.mark(row, name) if is_a_number else "")
        # This longer mark tells the check that code wrote the cell, so that an id or a name is no figure.
        named = self._result.handle if table is self._result.main else f"{self._result.handle}.{table.name}"
        return _marked(written, form, f"{named}[{row}][{table.columns.index(name)}]")


def notes_of(result: Result) -> list[str]:
    """A tool's own caveats, as Markdown."""
    notes = result.fields.get("notes")
    return [escaped(str(note)) for note in notes] if isinstance(notes, list) else []


def by_sentence(sentence: str, result: Result) -> Worded | None:
    """Fill each `{name}` of a sentence from the first row, a field or an argument. None if one is missing."""
    cells = Cells(result)

    def value(placeholder: re.Match[str]) -> str:
        name = placeholder[1]
        if cells.rows and cells.rows[0].get(name) is not None:
            return cells.cell(0, name)
        if name == "text" and result.text:
            return cells.field("")
        if result.own_row.get(name) is not None:
            return cells.field(name)
        return written_cells([{name: result.arguments[name]}], name)[0]

    with suppress(KeyError):
        rest = _whole_table(result, result.main) if result.main and len(cells.rows) > 1 else ""
        return Worded(f"{_PLACEHOLDER.sub(value, sentence)}\n\n{rest}".strip(), notes_of(result))
    return None


def plainly(result: Result) -> Worded:
    """Word a result that has no sentence of its own: one row as a list, and more as a table."""
    parts, cells = [_text_of(result)], Cells(result)
    for table in result.tables:
        title = "" if len(result.tables) == 1 else f"{_heading(table.name)}:\n\n"
        if len(table.rows) == table.total == 1:
            row = Cells(result, table)
            written = {name: row.cell(0, name, _form(result, name)) or "none" for name in table.columns}
            parts.append(title + _listed(written))
        else:
            parts.append(title + (_whole_table(result, table) if table.rows else "Nothing matched."))
    hidden = ("", "notes", "total_rows", "too_big", *FOR_MODELS)
    fields = {name: cells.field(name) for name, value in result.own_row.items() if name not in hidden}
    parts.append(_listed({name: value for name, value in fields.items() if value}))
    return Worded("\n\n".join(filter(None, parts)), notes_of(result))


def _marked(written: str, form: str, mark: str) -> str:
    signed = f"-{form.format(written[1:])}" if written.startswith("-") else form.format(written)
    return f"{signed}[{mark}]" if mark and any(map(str.isdigit, written)) else signed


def _text_of(result: Result) -> str:
    text = result.text.strip()
    if "\n" in text or len(text) > _SHORT_TEXT:
        return as_code(clipped(text, _LONGEST_TEXT), block=True)
    return f"The result is {as_code(text)}." if text and result.computes else escaped(text)


def _whole_table(result: Result, table: Table) -> str:
    return Cells(result, table).table(
        {name: Column(_heading(name), _form(result, name)) for name in table.columns}
    )


def _form(result: Result, column: str) -> str:
    """Where a column's currency or unit goes: a sign before the number, and a word or % after it."""
    unit = escaped(result.formats.get(column, "")).replace("{", "{{").replace("}", "}}")
    return "{}%" if unit == "%" else f"{{}} {unit}" if unit[-1:].isalpha() else f"{unit}{{}}"


def _listed(values: Mapping[str, Any]) -> str:
    lines = [f"{_heading(name)}: {value}" for name, value in values.items()]
    return lines[0] if len(lines) == 1 else "\n".join(f"- {line}" for line in lines)


def _heading(name: str) -> str:
    words = escaped(in_words(name))
    return words[:1].upper() + words[1:]
