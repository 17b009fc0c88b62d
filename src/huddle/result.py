"""What a tool gives back: named tables, fields and text. It becomes text once, for a model's prompt."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import product
from string import ascii_lowercase
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict

Row = dict[str, Any]
Model = TypeVar("Model", bound=BaseModel)

MAIN = "rows"  # the name of a result's own table
ROW_NUMBER = "#"
MAX_CHARACTERS = 10_000
SHOWN_ROWS = 40
_TABLE_CHARACTERS = 7000
_CELL_CHARACTERS = 2500
_COLUMNS_OF_A_HUGE_ROW = 40
_LETTERS = [*ascii_lowercase, *map("".join, product(ascii_lowercase, repeat=2))]
_DATE_OR_ADDRESS = re.compile(r"\d{4}-[01Q]\d[-\dT:.+Z]*|https?://\S+")

FIRST_ROWS = re.compile(r"^The first [\d,]+ of [\d,]+ rows\.$", re.M)


class Table(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str = MAIN
    rows: list[Row]  # those that the model was shown
    total: int
    handle: str = ""  # under which the Store has the first `stored` rows
    stored: int = 0
    first_number: int = 0  # rows are numbered through the whole thread; 0 if these are not

    @cached_property
    def columns(self) -> list[str]:
        return columns_of(self.rows)

    @cached_property
    def letters(self) -> dict[str, str]:
        """A letter for each column that holds figures, so that a model can cite a cell as, say, `b17`."""
        return _lettered(self.rows) if ROW_NUMBER not in self.columns else {}


class Result(BaseModel):
    """What a tool found. A tool returns it as its artifact, and `Turn.record` adds it to the turn."""

    model_config = ConfigDict(frozen=True)

    text: str = ""
    fields: dict[str, Any] = {}
    tables: tuple[Table, ...] = ()

    looked_up: str = ""  # Markdown for the line under the answer
    notes: tuple[str, ...] = ()  # Markdown that the user is told, whatever the model says
    attachments: tuple[str, ...] = ()  # Markdown that goes under the answer, such as a picture
    pages: tuple[str, ...] = ()  # the URLs that were found or read
    caveat: str | None = None  # why its figures are not real; empty if they are known to be
    doubt: str = ""  # Markdown that the user is told, unless the model puts the call right
    sql: str = ""  # the query that code wrote for the call
    definitions: dict[str, str] = {}  # the firm's words behind each column; under "", behind all
    formats: dict[str, str] = {}  # the currency's sign or the unit of some columns

    # Filled in when it is recorded.
    id: str = ""
    tool: str = ""
    arguments: dict[str, Any] = {}
    fetched: str = ""  # in ISO form; empty if it is not known
    number: int = 0  # its text and fields count as one row, which has this number
    computes: bool = False  # it is only as good as the figures that the tool was given
    stateful: bool = False  # the tool runs code whose variables outlive the call
    opens_url: bool = False  # it shows that the URL which the tool was given exists

    def __hash__(self) -> int:
        return hash((self.id, self.text))

    @classmethod
    def of(cls, value: Mapping[str, Any], **more: Any) -> Self:
        """Build a result from a mapping. Each list of objects becomes a table, and the rest are fields."""
        tables = [
            Table(name=name, rows=rows, total=len(rows)) for name, rows in value.items() if is_rows(rows)
        ]
        return cls(
            fields={name: each for name, each in value.items() if not is_rows(each)},
            tables=(*tables, *more.pop("tables", ())),
            **more,
        )

    @classmethod
    def from_prompt(cls, text: str, **more: Any) -> Self:
        """Build a result from text that may be JSON, such as another agent's or an earlier release's."""
        value = parsed(text)
        if not isinstance(value, dict):
            return cls(text=text, **more)
        rows, fields = own_rows(value)
        if rows is None:
            return cls.of(fields, **more)
        total, handle = fields.pop("total_rows", None), fields.pop("table", "")
        table = Table(
            rows=[{name: each for name, each in row.items() if name != ROW_NUMBER} for row in rows],
            total=total if type(total) is int else len(rows),
            handle=str(handle),
            stored=len(rows),
        )
        return cls.of(
            {name: each for name, each in fields.items() if name not in ("preview", "empty")},
            tables=[table],
            **more,
        )

    @property
    def main(self) -> Table | None:
        return next((table for table in self.tables if table.name == MAIN), None)

    @property
    def handle(self) -> str:
        return self.main.handle if self.main else ""

    @cached_property
    def own_row(self) -> Row:
        """The result's fields as one row.

        A nested field's key is its path, and the result's text is under "".
        """
        count = {"total_rows": self.main.total} if self.main else {}
        return {"": self.text, **dict(_flattened(self.fields)), **count}

    @cached_property
    def letters(self) -> dict[str, str]:
        return _lettered([self.own_row])

    def as_output(self) -> tuple[str, "Result"]:
        """The text and the artifact, for a LangChain tool whose format is `content_and_artifact`."""
        return self.fitted().for_model(), self

    def fitted(self) -> "Result":
        """A copy that is cut down to the size that a prompt has room for."""
        text, fields = self.text, self.fields
        if len(written := compact_json(fields)) > _TABLE_CHARACTERS:
            text, fields = f"{text}\n{written}".strip(), {}
        if len(text) > MAX_CHARACTERS:
            text = f"{clipped(text, MAX_CHARACTERS)} (cut at {MAX_CHARACTERS:,} characters)"
        room, shown = max(MAX_CHARACTERS - len(text) - len(compact_json(fields)), _CELL_CHARACTERS), {}
        for table in sorted(self.tables, key=lambda table: table.name != MAIN):
            rows = _leading_rows(table.rows, min(room, _TABLE_CHARACTERS) if table.handle else room)
            shown[table.name] = rows or [squeezed(row) for row in table.rows[:1]]
            if table.rows and not rows:
                fields = {
                    "too_big": "The first row is too big to show, so its values are cut short.",
                    **fields,
                }
            room -= len(compact_json(shown[table.name]))
        tables = tuple(_changed(table, rows=shown[table.name]) for table in self.tables)
        return _changed(self, text=text, fields=fields, tables=tables)

    def numbered(self, last: int) -> tuple["Result", int]:
        """A copy whose rows are numbered from `last + 1`, and the last number that it used."""
        number, last, tables = (last + 1 if self.letters else 0), last + bool(self.letters), []
        for table in self.tables:
            tables.append(_changed(table, first_number=last + 1 if table.letters else 0))
            last += len(table.rows) if table.letters else 0
        return _changed(self, number=number, tables=tuple(tables)), last

    def for_model(self) -> str:
        """The result as a model reads it: text, JSON or both, then the marks of any numbered rows."""
        taken = ("marks", *(("table", "total_rows") if self.main else ()))
        shown, marks = {f"its_{k}" if k in taken else k: value for k, value in self.fields.items()}, {}
        if self.number:
            named = (f"{letter}{self.number} {name or 'text'}" for letter, name in self.letters.items())
            marks["fields"] = ", ".join(named)
        for table in self.tables:
            shown |= _described(table)
            if table.first_number:
                marks[table.name] = ", ".join(f"{letter} {name}" for letter, name in table.letters.items())
        if not shown:
            return f"{self.text}\n[mark: a{self.number}]" if marks else self.text
        return f"{self.text}\n{compact_json(shown | {'marks': marks} if marks else shown)}".lstrip("\n")


def is_rows(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)


def parsed(text: str) -> Any:
    """The object that a text holds as JSON, with a list of rows as its `rows`. None for any other text."""
    with suppress(ValueError, RecursionError):
        value = json.loads(text, parse_constant=str) if text.lstrip().startswith(("{", "[")) else None
        return {MAIN: value} if is_rows(value) else value if isinstance(value, dict) else None
    return None


def own_rows(value: Mapping[str, Any]) -> tuple[list[Row] | None, dict[str, Any]]:
    """Split a mapping into its rows (the key `rows`, or else its only list of objects) and the rest."""
    lists = [name for name, each in value.items() if is_rows(each) or (name == MAIN and each == [])]
    own = MAIN if MAIN in lists else lists[0] if len(lists) == 1 else None
    return value[own] if own else None, {name: each for name, each in value.items() if name != own}


def columns_of(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def leaves(value: object) -> Iterator[str]:
    """Every value inside nested mappings and lists, as text. None is skipped."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item)
    elif value is not None:
        yield str(value)


def compact_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def clipped(text: str, limit: int) -> str:
    """Cut a text to `limit` characters, but never inside a number, which would change its value."""
    return text if len(text) <= limit else text[:limit].rstrip("0123456789.,") + "…"


def first_rows(shown: int, total: int) -> str:
    """The sentence that says that some rows were left out."""
    return f"The first {shown:,} of {total:,} rows."


def squeezed(row: Row) -> Row:
    """Shrink a huge row to fit in a prompt, by dropping its later columns and shortening its values."""
    kept = list(row.items())[:_COLUMNS_OF_A_HUGE_ROW]
    return {column: _short(value, _TABLE_CHARACTERS // 2 // len(kept)) for column, value in kept}


def _changed(model: Model, **changes: Any) -> Model:
    """A copy with some fields changed. Unlike `model_copy`, it drops stale cached properties."""
    return model.model_construct(
        **{name: getattr(model, name) for name in type(model).model_fields} | changes
    )


def _described(table: Table) -> dict[str, Any]:
    rows, about = table.rows, dict[str, Any]()
    if table.name == MAIN:
        about = {"total_rows": table.total, **({"table": table.handle} if table.handle else {})}
        about |= {} if rows else {"empty": "No rows matched."}
    if rows and len(rows) < table.total:
        held = f" The table holds {table.stored:,}." if table.handle else ""
        about["preview" if table.name == MAIN else f"{table.name}_preview"] = (
            first_rows(len(rows), table.total) + held
        )
    if table.first_number:
        rows = [{ROW_NUMBER: number, **row} for number, row in enumerate(rows, table.first_number)]
    return {**about, table.name: rows}


def _lettered(rows: Sequence[Row]) -> dict[str, str]:
    """Give a letter to each column that holds figures. Numbers come first, as models count only those."""
    columns = columns_of(rows)
    numbers = [name for name in columns if any(type(row.get(name)) in (int, float) for row in rows)]
    texts = (
        name
        for name in columns
        if name not in numbers
        and any(re.search(r"\d", _DATE_OR_ADDRESS.sub("", str(row.get(name)))) for row in rows)
    )
    return dict(zip(_LETTERS, [*numbers, *texts], strict=False))


def _flattened(fields: Mapping[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, dict) and path.count(".") < 3:
            yield from _flattened(value, f"{path}{name}.")
        else:
            yield f"{path}{name}", value


def _leading_rows(rows: Sequence[Row], room: int) -> list[Row]:
    """The first rows, as many as fit in `room` characters."""
    shown = []
    for row in rows[:SHOWN_ROWS]:
        short = {column: _short(value, _CELL_CHARACTERS) for column, value in row.items()}
        if (room := room - len(compact_json(short))) < 0:
            break
        shown.append(short)
    return shown


def _short(value: object, limit: int) -> object:
    text = compact_json(value) if isinstance(value, list | dict) else value
    return clipped(text, limit) if isinstance(text, str) and len(text) > limit + 1 else value
