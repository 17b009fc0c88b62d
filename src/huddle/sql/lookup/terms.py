"""A lookup's expressions once their names are known: pieces of SQL, with gaps that the compiler fills."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from huddle.sql.catalog import Catalog
from huddle.sql.lookup.paths import Path
from huddle.sql.lookup.periods import Days, Length, grain_sql


@dataclass(frozen=True)
class Place:
    """A table, and any links that the lookup says to follow from it."""

    start: str
    hops: Path = ()

    @property
    def table(self) -> str:
        return self.hops[-1].end if self.hops else self.start


@dataclass(frozen=True)
class Cell:
    place: Place
    column: str


@dataclass(frozen=True)
class Term:
    pieces: tuple["str | Gap", ...]
    # For a condition: it is false when "any" of its cells is NULL, when "all" are, or that is not known.
    fails_on_null: str = ""

    @classmethod
    def of(cls, *parts: "str | Gap | Term") -> "Term":
        return cls(
            tuple(each for part in parts for each in (part.pieces if isinstance(part, Term) else [part]))
        )

    @classmethod
    def joined(cls, word: str, terms: Iterable["Term"]) -> "Term":
        return cls.of("(", *[part for each in terms for part in (f" {word} ", each)][1:], ")")

    def sql(self, fill: Callable[[Any], str]) -> str:
        return "".join(each if isinstance(each, str) else fill(each) for each in self.pieces)

    def places(self) -> Iterator[Place]:
        """The places whose row it reads."""
        for each in self.pieces:
            if isinstance(each, Cell):
                yield each.place
            elif isinstance(each, Per):
                yield from (place for key in each.keys for place in key.places())

    @property
    def cells(self) -> list[Cell]:
        return [each for each in self.pieces if isinstance(each, Cell)]

    @property
    def is_plain(self) -> bool:
        """Whether it reads nothing but cells."""
        return all(isinstance(each, str | Cell) for each in self.pieces)

    @property
    def aggregates(self) -> list["Aggregate"]:
        return [each for each in self.pieces if isinstance(each, Aggregate)]

    def with_aggregates(self, change: Callable[["Aggregate"], "Aggregate"]) -> "Term":
        return Term(tuple(change(each) if isinstance(each, Aggregate) else each for each in self.pieces))


@dataclass(frozen=True)
class Has:
    """Whether a row has a related row that meets these conditions."""

    place: Place
    conditions: tuple[Term, ...]


@dataclass(frozen=True)
class Per:
    """A measure, used as a value of the rows with these keys. With no keys it is over all rows."""

    keys: tuple[Term, ...]
    measure: Term
    table: str = ""  # if the keys are a table's, so that each of its rows has a value


@dataclass(frozen=True)
class Aggregate:
    home: str  # the table whose rows it runs over
    function: str
    values: tuple[Term, ...] = ()
    around: tuple[str, str] = ("count(*", ")")  # the SQL before and after its values
    conditions: tuple[Term, ...] = ()
    date: Term | None = None  # the one that its metric names
    back: tuple[Length | None, ...] = ()  # how far into the past it looks. None is one period.
    is_moved: bool = False  # a period that has only its past rows is a group too
    is_overall: bool = False  # it is not split into groups

    def limited(self, conditions: tuple[Term, ...], date: Term | None = None) -> "Aggregate":
        return replace(self, conditions=(*self.conditions, *conditions), date=self.date or date)

    @property
    def inner(self) -> list["Aggregate"]:
        """The aggregates that it is of, as in `avg(per(...))`."""
        return [each for per in self._pers for each in per.measure.aggregates]

    @property
    def keys(self) -> tuple[Term, ...]:
        """If it is only of measures per column: those columns, each value of which it takes once."""
        if all(per.table for per in self._pers) or any(value.cells for value in self.values):
            return ()
        return tuple(dict.fromkeys(key for per in self._pers for key in per.keys))

    @property
    def _pers(self) -> list[Per]:
        return [each for value in self.values for each in value.pieces if isinstance(each, Per) and each.keys]


@dataclass(frozen=True)
class Group:
    """One entry of `by`. As a piece of a measure, it is that group's value."""

    term: Term | None  # None for the date of each measure
    grain: str = ""


Gap = Cell | Has | Per | Aggregate | Group


def in_grain(date: Term, grain: str, catalog: Catalog) -> Term:
    """The month, or the like, that a date is in."""
    around = grain_sql(grain, "\0", catalog.dialect, catalog.fiscal_start).split("\0")
    return Term.of(*[part for each in around for part in (date, each)][1:])


def during(date: Term, period: Sequence[Days]) -> Term:
    """The condition that a date is in a period."""
    parts: list[str | Term] = []
    for days in period:
        ends = [(sign, day) for sign, day in ((">=", days.first), ("<", days.end)) if day]
        for place, (sign, day) in enumerate(ends):
            parts += [" AND " if place else " OR ", date, f" {sign} '{day.isoformat()}'"]
    is_a_column = all(isinstance(each, Cell) for each in date.pieces)
    return Term(Term.of("(", *parts[1:], ")").pieces, "any" if is_a_column else "")
