"""What `connect` asks of a database of any engine, and what it learns from a sample of each table's rows."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from typing import Protocol

from huddle.domains.domain import OnProgress
from huddle.sql.catalog import Catalog, is_date, is_number, is_text
from huddle.sql.source_files import Seen, SourceFile, Table, ValuesFile

VALUE_CHARACTERS = 61  # longer text is read only this far
MOST_VALUES = 50
_ROWS_IN_ALL = 300_000
_FEWEST_ROWS, _MOST_ROWS = 300, 5000
_KEPT_FOR_LINKS = 100
_MANY_ROWS = 10  # a value that so many rows share identifies nobody
_IN_CATEGORIES = 0.8  # a column has categories only if its common values cover this share of its rows
_IDENTIFIER = re.compile(r"\S@\S|(\d[ ().-]{0,2}){7}")  # an email address, or a phone or account number
_DAY, _MONTH, _YEAR = 10, 7, 4  # characters of a date


@dataclass(frozen=True)
class Sample:
    rows: list[tuple[str | None, ...]]
    is_whole: bool


class Reader(Protocol):
    namespace: str  # the schema whose tables go by their bare names
    tables: dict[str, Table]

    def sample(self, table: str, columns: list[str], rows: int) -> Sample:
        """Read about `rows` rows as text, without scanning a big table. Empty if it is unreadable."""

    def extremes(self, table: str, column: str) -> tuple[str, str] | None:
        """A column's least and greatest values, or None if finding them would be slow."""

    def problem_with(self, query: str) -> str:
        """Why the database cannot plan a query that the guard has passed. Empty if it can."""


def with_left_out(earlier: SourceFile, found: dict[str, Table]) -> dict[str, Table]:
    """Add to `found` the columns that `earlier` leaves out and that the login can no longer see.

    Without them, `leave_out` would seem to be misspelt once a more restricted login is in use.
    """
    tables = dict(found)
    for name, table in earlier.tables.items():
        seen = found[name].columns if name in found else {}
        unseen = {
            column: about.model_copy(update={"note": ""})
            for column, about in table.columns.items()
            if column not in seen and earlier.leaves_out(name, column)
        }
        if unseen:
            now = found.get(name) or Table(namespace=table.namespace, view=table.view, columns={})
            tables[name] = now.model_copy(update={"columns": seen | unseen})
    return tables


def note_what_views_read(tables: dict[str, Table], definitions: dict[str, str]) -> None:
    """Set each view's `reads` to the names that its definition mentions, which errs towards too many."""
    for view, definition in definitions.items():
        text = definition.lower()
        words = set(re.findall(r"\w+", text))

        def mentions(name: str, text: str = text, words: set[str] = words) -> bool:
            return name.lower() in (words if re.fullmatch(r"\w+", name) else text)

        takes_all = bool(re.search(r"(select|distinct|[.,])\s*\*", text))
        reads = []
        for name, table in tables.items():
            if name != view and mentions(name.removeprefix(f"{table.namespace}.")):
                reads += [name, *(f"{name}.{each}" for each in table.columns if takes_all or mentions(each))]
        tables[view].reads = reads if definition else ["*"]


@dataclass
class Looked:
    """What the sample of one table showed. It stays in memory, and no model sees it."""

    rows: int = 0
    is_whole: bool = False
    unique: dict[str, set[int]] = field(default_factory=dict)  # hashes, for the columns with no repeat or gap
    some: dict[str, set[int]] = field(default_factory=dict)  # hashes of a few values of each column


def look_through(
    reader: Reader, catalog: Catalog, progress: OnProgress
) -> tuple[ValuesFile, dict[str, Looked]]:
    """Sample the catalog's tables, and return the values to save and the evidence for inferring keys."""
    values, looked = ValuesFile(), {}
    rows = max(_FEWEST_ROWS, min(_MOST_ROWS, _ROWS_IN_ALL // (len(catalog.tables) or 1)))
    for done, (name, table) in enumerate(catalog.tables.items(), start=1):
        columns = [
            column
            for column, about in table.columns.items()
            if is_text(about.type) or is_date(about.type) or is_number(about.type) or about.type == "uuid"
        ]
        sample = reader.sample(name, columns, rows) if columns else Sample([], False)
        looked[name] = Looked(len(sample.rows), sample.is_whole)
        for column, cells in zip(columns, zip(*sample.rows, strict=True), strict=False):
            counts = Counter(filter(None, cells))
            looked[name].some[column] = set(map(hash, islice(counts, _KEPT_FOR_LINKS)))
            if len(counts) == len(cells):
                looked[name].unique[column] = set(map(hash, counts))
            if catalog.file.values and counts:
                seen = _seen(reader, name, column, counts, sample) or Seen()
                seen.has_gaps = None in cells
                seen.is_a_flag = is_number(table.columns[column].type) and counts.keys() == {"0", "1"}
                if seen != Seen():
                    values.tables.setdefault(name, {})[column] = seen
        progress("Reading tables", done, len(catalog.tables))
    return values, looked


def _seen(reader: Reader, table: str, column: str, counts: Counter[str], sample: Sample) -> Seen | None:
    kind = reader.tables[table].columns[column].type
    if is_date(kind) and counts.total() >= _MANY_ROWS:
        exact = (min(counts), max(counts)) if sample.is_whole else reader.extremes(table, column)
        first, last = (_blurred(end, counts) for end in exact or (min(counts), max(counts)))
        return Seen(period=f"{first} to {last}", partial=not exact)
    is_short = len(counts) <= MOST_VALUES and max(map(len, counts)) < VALUE_CHARACTERS
    if not (is_text(kind) and is_short) or any(map(_IDENTIFIER.search, counts)):
        return None
    common = {value for value, rows in counts.items() if rows >= _MANY_ROWS}
    categories = (
        common if sum(counts[value] for value in common) >= _IN_CATEGORIES * counts.total() else set()
    )
    return Seen(
        categories=sorted(categories), values=sorted(counts.keys() - categories), partial=not sample.is_whole
    )


def _blurred(moment: str, counts: Counter[str]) -> str:
    """Cut a date to the finest of day, month or year that many rows share, as it may be a birthday."""
    for length in (_DAY, _MONTH):
        if sum(rows for each, rows in counts.items() if each[:length] == moment[:length]) >= _MANY_ROWS:
            return moment[:length]
    return moment[:_YEAR]
