"""What a lookup means, worked out with loops over lists. It shares no code with the compiler."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from statistics import mean
from typing import NamedTuple

MONTHS = {"month": 1, "quarter": 3, "year": 12, "fiscal_quarter": 3, "fiscal_year": 12}
DAYS = {"day": 1, "week": 7}
FUNCTIONS = {"sum": sum, "sum_each": sum, "avg": mean, "min": min, "max": max}


class Unclear(Exception):
    """The lookup has no one meaning, so it must be refused."""


class Step(NamedTuple):
    start: str
    column: str
    end: str
    key: str
    kind: str  # up; or down, to one or to many


class Ref(NamedTuple):
    table: str
    column: str
    through: Step | None = None  # a link that it names


class Expr(NamedTuple):
    """A value or a condition, of one row."""

    text: str
    refs: tuple[Ref, ...]
    of: Callable  # takes a View
    asks_about: tuple[str, ...] = ()  # the tables in its has()


def column(ref):
    text = ".".join([ref.table, *([ref.through.column] if ref.through else []), ref.column])
    return Expr(text, (ref,), lambda view: view.cell(ref))


def steps_from(world, table):
    for link in world.links:
        if link.table == table:
            yield Step(table, link.column, link.to, "id", "up")
        if link.to == table:
            yield Step(table, "id", link.table, link.column, "one" if link.is_unique else "many")


def way_between(world, start, end):
    def walks(way, seen):
        if seen[-1] == end:
            yield way
            return
        for step in steps_from(world, seen[-1]):
            if step.end not in seen:
                yield from walks((*way, step), [*seen, step.end])

    ways = list(walks((), [start]))
    plain = (
        [w for w in ways if {s.kind for s in w} <= kinds]
        for kinds in ({"up"}, {"up", "one"}, {"one", "many"})
    )
    best = next(filter(None, plain), [way for way in ways if len(way) == min(map(len, ways))])
    if len(best) > 1:
        raise Unclear(f"several ways from {start} to {end}")
    return best[0]


def way_to(world, home, ref):
    way, named = way_between(world, home, ref.table), ref.through
    if way and named and way[-1][:4] == (named.end, named.key, named.start, named.column):
        return way[:-1]
    return (*way, named) if named else way


def fork(way):
    """A way up to its first step to many rows. Empty if it has none."""
    return next((way[: place + 1] for place, step in enumerate(way) if step.kind == "many"), ())


def related(world, row, step):
    value = row and row[step.column]
    return [other for other in world.rows[step.end] if value is not None and other[step.key] == value]


@dataclass
class View:
    """One row, with one choice of a related row, or of none, on each way from it."""

    world: object
    home: str
    chosen: dict

    def cell(self, ref):
        row = self.chosen[way_to(self.world, self.home, ref)]
        return row and row[ref.column]

    def has(self, table, conditions):
        rows = [self.chosen[()]]
        for step in way_between(self.world, self.home, table):
            rows = [other for row in rows for other in related(self.world, row, step)]
        return any(views(self.world, table, row, conditions) for row in rows)


def views(world, home, row, conditions, also=()):
    """Each view of a row that meets the conditions."""
    ways = {way_to(world, home, ref) for each in (*conditions, *also) for ref in each.refs}
    found = [{(): row}]
    for way in sorted({whole[: end + 1] for whole in ways for end in range(len(whole))}, key=len):
        found = [
            chosen | {way: other}
            for chosen in found
            for other in related(world, chosen[way[:-1]], way[-1]) or [None]
        ]
    every = (View(world, home, chosen) for chosen in found)
    return [view for view in every if all(each.of(view) for each in conditions)]


def months_on(day, months):
    """The first day of a later month."""
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, 1)


def label(day, grain, fiscal_start):
    if grain.startswith("fiscal_"):
        year = day.year + (1 < fiscal_start <= day.month)
        return f"FY{year}" + f"-Q{(day.month - fiscal_start) % 12 // 3 + 1}" * (grain == "fiscal_quarter")
    return {
        "day": day,
        "week": day - timedelta(day.weekday()),
        "month": f"{day:%Y-%m}",
        "quarter": f"{day.year}-Q{(day.month + 2) // 3}",
        "year": day.year,
        "weekday": f"{day:%A}",
    }[grain]


@dataclass(frozen=True)
class Total:
    """One aggregate."""

    home: str
    function: str
    value: Expr | None = None
    conditions: tuple[Expr, ...] = ()
    date: Expr | None = None
    inner: "Total | None" = None  # its value is this, for each row of `home`
    per: Expr | None = None  # or for each value of this
    is_overall: bool = False
    back: str = ""  # "period", or "year"


@dataclass(frozen=True)
class Scope:
    world: object
    groups: tuple[tuple[Expr | None, str], ...] = ()  # each with its grain
    conditions: tuple[Expr, ...] = ()
    period: tuple[date, int] | None = None  # its first day, and how many months it has
    date: Expr | None = None

    @property
    def grains(self):
        return [grain for _, grain in self.groups if grain in MONTHS | DAYS]

    def date_of(self, total):
        total = total.inner or total
        named = {each.text: each for each, grain in self.groups if grain and each}
        if found := self.date or (len(named) == 1 and named.popitem()[1]) or total.date:
            return found
        tables = {total.home}
        for _ in self.world.columns:
            if len(dated := [each for each in tables if "d" in self.world.columns[each]]) == 1:
                return column(Ref(dated[0], "d"))
            above = {s.end for each in tables for s in steps_from(self.world, each) if s.kind == "up"}
            tables = set() if dated else above
        raise Unclear(f"{total.home} has no one date")

    def shift(self, total):
        """How many months and days back a total looks."""
        if total.back != "period":
            return 12 * bool(total.back), 0
        if not (self.grains or self.period):
            raise Unclear("there is no period")
        return min(((MONTHS.get(e, 0), DAYS.get(e, 0)) for e in self.grains), default=None) or (
            self.period[1],
            0,
        )

    def in_period(self, total):
        if not self.period:
            return ()
        (months, days), when = self.shift(total), self.date_of(total)
        first, end = (months_on(self.period[0], e - months) - timedelta(days) for e in (0, self.period[1]))
        return (Expr("", when.refs, lambda view: when.of(view) and first <= when.of(view) < end),)

    def key(self, view, total, groups):
        (months, days), found = self.shift(total), []
        for each, grain in groups:
            value = each.of(view)
            if grain and value:
                if grain != "weekday" or "day" in self.grains:
                    value = months_on(value, months) if months else value + timedelta(days)
                value = label(value, grain, self.world.fiscal_start)
            found.append(value)
        return tuple(found)

    def members(self, total, conditions):
        """For each group, one view of each of the rows that are in it."""
        groups = [(each or self.date_of(total), grain) for each, grain in self.groups if not total.is_overall]
        read = [each for each, _ in groups]
        is_split = any(fork(way_to(self.world, total.home, ref)) for each in read for ref in each.refs)
        if is_split and total.function == "sum":
            raise Unclear("a sum is split by a table below")
        found = defaultdict(dict)
        for number, row in enumerate(self.world.rows[total.home]):
            for view in views(
                self.world, total.home, row, conditions, [*read, *filter(None, [total.value, total.per])]
            ):
                found[self.key(view, total, groups)][total.per.of(view) if total.per else number] = view
        return {key: list(each.values()) for key, each in found.items()}

    def of_the_row(self, home, measured, conditions):
        """The conditions that choose rows of `home`, and not which of the measured rows below it count."""
        below = fork(way_between(self.world, home, measured))

        def forks(each):
            refs = [*each.refs, *(Ref(table, "") for table in each.asks_about)]
            return [fork(way_to(self.world, home, ref)) for ref in refs]

        return [each for each in conditions if not below or below not in forks(each)]

    def totals(self, total):
        """An aggregate's value for each group that has rows."""
        if not total.inner:
            members = self.members(total, [*self.conditions, *total.conditions, *self.in_period(total)])
            value = total.value.of if total.value else lambda view: 1
        else:
            shared = (*self.conditions, *self.in_period(replace(total.inner, back=total.back)))
            members = self.members(total, self.of_the_row(total.home, total.inner.home, shared))
            key = total.per or column(Ref(total.home, "id"))
            amounts = Scope(self.world, ((key, ""),), shared).totals(total.inner)
            amounts.pop((None,), None)

            def value(view):
                if total.per:
                    return amounts.get((key.of(view),))
                return amounts.get((view.chosen[()]["id"],), aggregate(total.inner.function, []))

        return {key: aggregate(total.function, map(value, rows)) for key, rows in members.items()}


def aggregate(function, values):
    values = [each for each in values if each is not None]
    if function in ("count", "distinct"):
        return len(values if function == "count" else set(values))
    return FUNCTIONS[function](values) if values else None
