"""The two files in `sources/` that describe a source. docs/connect.md explains each field."""

from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from huddle.settings import split_names

FOLDER = "sources"
MONTHS = [date(2000, month, 1).strftime("%B") for month in range(1, 13)]
SECTIONS = ("metrics", "dimensions", "filters")  # of the firm's own words

Dialect = Literal["postgres", "mysql"]
Names = Annotated[list[str], BeforeValidator(lambda value: split_names(value) or [])]
_OR_NONE = BeforeValidator(lambda value: value or [])


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", populate_by_name=True)


class Column(_Strict):
    type: str
    comment: str = ""  # the database's own
    note: str = ""  # the user's


class Key(_Strict):
    columns: Names = Field(min_length=1)
    inferred: bool = False


class Link(_Strict):
    columns: Names = Field(min_length=1)
    to: str
    key: Names = Field(min_length=1)
    inferred: bool = False


class Table(_Strict):
    namespace: str = Field("", alias="schema")  # empty for the source's default one
    view: bool = False
    comment: str = ""
    note: str = ""
    keys: Annotated[list[Key], _OR_NONE] = []
    links: Annotated[list[Link], _OR_NONE] = []
    skipped: list[str] = []  # the lines of its file that are not rows; for people, and never for a model
    reads: Names = []  # a view's tables and columns, or "*" if they are not known
    columns: dict[str, Column]


class Options(_Strict):
    """The user's choices for reading an ambiguous file, such as its encoding or its order of dates."""

    encoding: str = ""
    decimal: Literal["", "point", "comma"] = ""
    dates: Literal["", "dmy", "mdy"] = ""
    header_row: int | None = Field(None, ge=0)
    totals: Literal["", "drop", "keep"] = ""


class Reading(Options):
    own: dict[str, Options] = Field({}, alias="for")  # by FILE, SHEET or FILE:SHEET

    def of(self, file: str, sheet: str = "") -> "Reading":
        """The options that hold for one file or sheet."""
        reading, own = self, {name.lower(): each for name, each in self.own.items()}
        for name in (file, sheet, f"{file}:{sheet}"):
            reading = reading.updated(own.get(name.lower(), Options()))
        return reading

    def updated(self, options: Options, only_for: str = "") -> "Reading":
        given = options.model_dump(exclude_defaults=True)
        if only_for:
            given = {"own": self.own | {only_for: self.own.get(only_for, Options()).model_copy(update=given)}}
        return self.model_copy(update=given)


class Definition(_Strict):
    """What one of the firm's words means: a metric, a dimension or a filter."""

    sql: str = Field(min_length=1)
    where: str = ""
    date: str = ""
    also: Names = []
    format: str = Field("", max_length=12)  # a currency's sign or a unit
    note: str = ""


Definitions = Annotated[
    dict[str, Annotated[Definition, BeforeValidator(lambda v: {"sql": v} if isinstance(v, str) else v)]],
    BeforeValidator(lambda value: value or {}),
]


def _month_name(value: object) -> str:
    """A month's English name, from that, its first three letters or its number."""
    for number, name in enumerate(MONTHS, start=1):
        if str(value).lower() in (name.lower(), name[:3].lower(), str(number)):
            return name
    if value:
        raise ValueError("give a month, such as April")
    return ""


class SourceFile(_Strict):
    origin: list[str] = Field([], alias="from")
    reading: Reading = Reading()
    dbt: str = ""  # the folder of a dbt project, which each refresh imports
    dialect: Dialect = "postgres"
    namespace: str = Field("public", alias="schema")
    notes: str = ""
    leave_out: Names = []
    values: bool = True
    functions: Names = []
    fiscal_year_starts: Annotated[str, BeforeValidator(_month_name)] = ""
    metrics: Definitions = {}
    dimensions: Definitions = {}
    filters: Definitions = {}
    not_imported: Annotated[dict[str, str], BeforeValidator(lambda value: value or {})] = {}  # metric: why
    tables: dict[str, Table] = {}

    @property
    def is_a_copy(self) -> bool:
        return bool(self.origin) and "://" not in self.origin[0]

    def leaves_out(self, table: str, column: str = "") -> bool:
        """Whether a pattern names the table or the column, with or without its schema."""
        known = self.tables.get(table)
        own = known.namespace if known else ""
        bare = table.removeprefix(f"{own}.") if own else table
        names = [bare, f"{own or self.namespace}.{bare}"]
        names += [f"{name}.{column}" for name in names if column]
        return any(
            fnmatchcase(name.lower(), pattern.lower()) or name.lower() == pattern.lower()
            for pattern in self.leave_out
            for name in names
            if name.count(".") == pattern.count(".")
        )


class Seen(BaseModel):
    """What was seen in one column. `values` go into a prompt only if a question names them."""

    categories: list[str] = []  # each recurs in many rows
    values: list[str] = []  # the others
    period: str = ""
    partial: bool = False  # only some rows were read, so there may be others
    has_gaps: bool = False  # some rows have no value
    is_a_flag: bool = False  # a column of numbers that has only 0 and 1

    @property
    def known(self) -> list[str]:
        return [*self.categories, *self.values]


class ValuesFile(_Strict):
    tables: dict[str, dict[str, Seen]] = {}
    files: dict[str, str] = {}  # of a copy: each file's size and time when it was read


def source_path(project: Path, name: str) -> Path:
    return project / FOLDER / f"{name}.yaml"


def values_path(project: Path, name: str) -> Path:
    return project / FOLDER / f"{name}.values.yaml"
