"""The SQL for groups and measures: one subquery for each set of rows that is measured, then their union.

Each aggregate runs over its own table's rows, each taken at most once in a group. So no join can repeat one.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from huddle.sql.catalog import Catalog, is_date, is_number
from huddle.sql.lookup.joins import ROW, Joins, Statement
from huddle.sql.lookup.paths import hops_from, turns_down
from huddle.sql.lookup.periods import LENGTHS, Days, Length, grain_sql, label_sql, later
from huddle.sql.lookup.request import Refused
from huddle.sql.lookup.terms import Aggregate, Cell, Group, Has, Per, Place, Term, during, in_grain

_NAMES_A_TIME = re.compile(r"(?i)\d{4}|current_|curdate|now\(")


@dataclass(frozen=True)
class Scope:
    """The rows that a lookup is about."""

    conditions: tuple[Term, ...] = ()
    period: Sequence[Days] = ()
    date: Term | None = None  # the one that the period names


@dataclass
class Facts:
    """What was settled while the SQL was written, for the user to be told and for checks on the data."""

    dates: dict[Term, None] = field(default_factory=dict)
    overlapping: dict[str, None] = field(default_factory=dict)  # tables whose rows may be in several groups
    tables: dict[str, None] = field(default_factory=dict)
    trusted: set[tuple[str, tuple[str, ...]]] = field(default_factory=set)


class _Rows(NamedTuple):
    """What aggregates must have in common to share a subquery."""

    home: str
    conditions: tuple[Term, ...] = ()
    date: Term | None = None  # None if none is needed, or if what is measured goes by several
    back: tuple[Length | None, ...] = ()
    is_overall: bool = False
    measured: frozenset[str] = frozenset()  # the tables that are measured for each of these rows
    keys: tuple[Term, ...] = ()  # rows that are alike in these are one


class Query:
    def __init__(self, catalog: Catalog, groups: Sequence[Group], scope: Scope, facts: Facts) -> None:
        self._catalog, self._groups, self._scope, self._facts = catalog, list(groups), scope, facts
        self._aggregates: dict[Aggregate, str] = {}
        self._lengths = [LENGTHS[group.grain] for group in groups if group.grain in LENGTHS]
        self._every = ""

    def sql(self, term: Term) -> str:
        """SQL for a measure or a group, over the rows of `source`. Call it for every term before that."""

        def fill(gap: Aggregate | Group) -> str:
            if isinstance(gap, Group):
                column = f"group_{self._groups.index(gap) + 1}"
                return label_sql(gap.grain, column, self._catalog.dialect) if gap.grain else column
            name = self._aggregates.setdefault(gap, f"measure_{len(self._aggregates) + 1}")
            return f"coalesce({name}, 0)" if gap.function == "count" else name

        return term.sql(fill)

    def include_every(self, table: str) -> None:
        """Give a group to every row of a table, even if there is nothing to measure in it."""
        self._every = table

    def listing(self, home: str) -> str:
        """A subquery with one row for each of a table's, and a column for each group."""
        joins, groups, tests = self._joined(self._rows(Aggregate(home, "count")))
        columns = ", ".join(_named(groups, "group"))
        select = f"SELECT DISTINCT {ROW}, {columns}" if joins.repeats else f"SELECT {columns}"
        return f"(\n{select}\n{joins.clause(tests)}\n) AS listed"

    def source(self) -> str:
        """A subquery with one row for each group, and a column for each aggregate."""
        if not any(self._makes_groups(each) for each in self._aggregates):
            first = next(iter(self._aggregates))
            self.sql(Term.of(replace(first, is_overall=False, back=())))
        self._check_cousins({each.home for each in self._aggregates})
        parts: dict[_Rows, dict[Aggregate, str]] = defaultdict(dict)
        totals = []
        for each, name in self._aggregates.items():
            if in_groups := self._adding_up_to(each):
                totals.append(f"sum({in_groups}) OVER () AS {name}")
            else:
                parts[self._rows(each)][each] = name
        if self._every:
            every = Aggregate(self._every, "count")
            parts[self._rows(every, list(self._aggregates))].setdefault(every, "present")
        selects = {rows: self._part(rows, aggregates) for rows, aggregates in parts.items()}
        split = [(selects[rows], rows, list(parts[rows].values())) for rows in parts if not rows.is_overall]
        joined = [f"(\n{selects[rows]}\n) AS overall_{n}" for n, rows in enumerate(parts) if rows.is_overall]
        select = split[0][0] if len(split) == 1 else self._union(split)
        if totals:
            select = f"SELECT grouped.*, {', '.join(totals)} FROM (\n{select}\n) AS grouped"
        return " CROSS JOIN ".join([f"(\n{select}\n) AS measured", *joined])

    def _makes_groups(self, rows: Aggregate) -> bool:
        """The month after the last has a month before it, but is no group of its own."""
        return not (rows.is_overall or (rows.back and self._lengths and not rows.is_moved))

    def _adding_up_to(self, total: Aggregate) -> str:
        """The column whose sum over the groups is this overall total, which saves a second pass."""
        adds_up = total.function in ("sum", "count") and "DISTINCT" not in total.around[0]
        if not (total.is_overall and adds_up and self._groups) or total.back or total.inner:
            return ""
        if not (name := self._aggregates.get(replace(total, is_overall=False), "")):
            return ""
        joins, date = self._joins(total.home), self._rows(total).date
        terms = filter(None, (group.term or date for group in self._groups))
        return name if all(joins.branches(each) <= {()} for each in terms) else ""

    def _rows(self, each: Aggregate, measured: Sequence[Aggregate] = ()) -> _Rows:
        """The rows that an aggregate runs over. Conditions on the row itself are left to `_part`."""
        measured, joins = measured or each.inner, self._joins(each.home)
        needs_a_date = self._scope.period or not all(group.term for group in self._groups)
        dates = {self._date(e.limited((), each.date)) for e in measured or [each] if needs_a_date}
        is_own = all(term.is_plain and joins.branches(term) <= {()} for term in each.conditions)
        return _Rows(
            each.home,
            () if is_own and not measured else each.conditions,
            dates.pop() if len(dates) == 1 else None,
            each.back,
            each.is_overall and bool(self._groups),
            frozenset(e.home for e in measured),
            each.keys,
        )

    def _union(self, parts: list[tuple[str, _Rows, list[str]]]) -> str:
        groups = [f"group_{number}" for number in range(1, len(self._groups) + 1)]
        names = [name for _, _, own in parts for name in own]
        tables = [f"part_{number}" for number in range(1, len(parts) + 1)]
        # The first branch has no rows. It gives each column its type, which Postgres cannot tell from NULL.
        typed = ", ".join([*(f"part_1.{each}" for each in groups), *names, "0 AS is_current"])
        branches = [f"SELECT {typed} FROM {' CROSS JOIN '.join(tables)} WHERE 1 = 0"]
        for table, (_, rows, own) in zip(tables, parts, strict=True):
            is_current = int(
                not rows.back
                or any(self._makes_groups(e) for e, name in self._aggregates.items() if name in own)
            )
            columns = [*groups, *(name if name in own else "NULL" for name in names), str(is_current)]
            branches.append(f"SELECT {', '.join(columns)} FROM {table}")
        named = ",\n".join(f"{table} AS (\n{part[0]}\n)" for table, part in zip(tables, parts, strict=True))
        columns = [*groups, *(f"max({name}) AS {name}" for name in names)]
        grouping = f"\nGROUP BY {', '.join(groups)} HAVING max(is_current) = 1" if groups else ""
        union = "\nUNION ALL ".join(branches)
        return f"WITH {named}\nSELECT {', '.join(columns)} FROM (\n{union}\n) AS parts{grouping}"

    def _part(self, rows: _Rows, aggregates: dict[Aggregate, str]) -> str:
        filters = list(dict.fromkeys(each.conditions for each in aggregates))
        if len(filters) == 1:
            rows = rows._replace(conditions=filters[0])
        elif all(filters):
            rows = rows._replace(conditions=(Term.joined("OR", (Term.joined("AND", e) for e in filters)),))
        joins, groups, tests = self._joined(rows, list(aggregates))
        calls = {name: self._call(each, rows, len(filters) > 1) for each, name in aggregates.items()}
        values = {term: joins.sql(term) for each in calls.values() for term in each.values}
        keys = _named([joins.sql(key) for key in rows.keys], "key")
        source = joins.clause(tests)
        if joins.repeats or keys:
            inner = [*(keys or [ROW]), *_named(groups, "group"), *_named(list(values.values()), "value")]
            source = f"FROM (\nSELECT DISTINCT {', '.join(inner)}\n{source}\n) AS once"
            groups = [f"group_{number}" for number in range(1, len(groups) + 1)]
            values = {term: f"value_{number}" for number, term in enumerate(values, start=1)}
        columns = [
            f"{each.around[0]}{', '.join(values[term] for term in each.values)}{each.around[1]} AS {name}"
            for name, each in calls.items()
        ]
        grouping = f"\nGROUP BY {', '.join(str(n) for n in range(1, len(groups) + 1))}" if groups else ""
        return f"SELECT {', '.join([*_named(groups, 'group'), *columns])}\n{source}{grouping}"

    def _call(self, each: Aggregate, rows: _Rows, has_other_rows: bool) -> Aggregate:
        """An aggregate with its values as they are written: NULL in rows that are there only for others."""
        values = tuple(self._in_scope(value, each, rows) for value in each.values)
        if not (has_other_rows and each.conditions):
            return replace(each, values=values)
        test = Term.joined("AND", each.conditions)
        cases = (Term.of("CASE WHEN ", test, " THEN ", value, " END") for value in values or [Term.of("1")])
        return replace(each, values=tuple(cases), around=each.around if values else ("count(", ")"))

    def _joins(self, home: str) -> Joins:
        return Joins(Statement(self._catalog, self._per_sql, self._facts.tables, self._facts.trusted), home)

    def _joined(
        self, rows: _Rows, aggregates: Sequence[Aggregate] = ()
    ) -> tuple[Joins, list[str], list[str]]:
        """The joins for some rows, with the SQL of their groups and of their conditions."""
        catalog, back, joins = self._catalog, self._back(rows), self._joins(rows.home)
        groups = []
        for group in () if rows.is_overall else self._groups:
            if not (term := group.term or rows.date):
                raise Refused("The measures inside per() go by several dates. Name one, as in month(t.date).")
            self._check_split(joins, term, aggregates)
            self._check_keys(joins, Group(term, group.grain), rows.keys)
            sql = joins.sql(term)
            # Mondays are compared with Mondays, unless each day is a group.
            if group.grain in LENGTHS or (group.grain == "weekday" and LENGTHS["day"] in self._lengths):
                sql = later(sql, back, catalog.dialect)
            groups.append(
                grain_sql(group.grain, sql, catalog.dialect, catalog.fiscal_start) if group.grain else sql
            )
        in_period = [self._in_period(rows.date, back)] if self._scope.period and rows.date else []
        # A condition on the orders that are counted for each customer leaves out no customer.
        below = {joins.branch_to(Place(table)) for table in rows.measured} - {()}

        def is_on_these_rows(condition: Term) -> bool:
            places = [*condition.places(), *(e.place for e in condition.pieces if isinstance(e, Has))]
            return not below or below.isdisjoint(map(joins.branch_to, places))

        conditions = filter(is_on_these_rows, [*self._scope.conditions, *rows.conditions, *in_period])
        return joins, groups, joins.where(list(conditions))

    def _in_scope(self, value: Term, outer: Aggregate, rows: _Rows) -> Term:
        """A value whose inner measures, as in `avg(per(...))`, keep to the lookup's conditions and period."""

        def limited(each: Aggregate) -> Aggregate:
            each = each.limited((*self._scope.conditions, *outer.conditions), outer.date)
            if not self._scope.period:
                return each
            return each.limited((self._in_period(self._date(each), self._back(rows)),))

        return Term(
            tuple(
                replace(each, measure=each.measure.with_aggregates(limited))
                if isinstance(each, Per)
                else each
                for each in value.pieces
            )
        )

    def _per_sql(self, per: Per) -> str:
        keys = per.keys
        if per.table:  # the way by which the lookup reached the table is not the way from the measure
            keys = tuple(Term.of(Cell(Place(per.table), each.column)) for key in keys for each in key.cells)
        groups = [Group(key) for key in keys]
        query = Query(self._catalog, groups, Scope(), replace(self._facts, overlapping={}))
        if any(each.function == "count" for each in per.measure.aggregates):
            query.include_every(per.table)
        columns = [*_named([query.sql(Term.of(each)) for each in groups], "key"), query.sql(per.measure)]
        if not per.measure.aggregates:
            raise Refused("per() and overall() need a measure, such as count(TABLE).")
        return f"SELECT {', '.join(columns)} AS amount FROM {query.source()}"

    def _back(self, rows: _Rows) -> Length:
        """How far before the lookup's own period some rows lie."""
        if not rows.back:
            return Length()
        self._check_earlier(rows)
        grains = self._lengths
        if not (grains or self._scope.period):
            raise Refused(
                "To compare with an earlier period, give a `period`, or a month or the like in `by`."
            )
        lengths = []
        for length in rows.back:
            if not (length or grains or len(self._scope.period) == 1):
                raise Refused(
                    "Several periods have no one period before them. Give a length, as in '1 year'."
                )
            lengths.append(length or (min(grains) if grains else self._scope.period[0].length))
        back = Length(sum(each.months for each in lengths), sum(each.days for each in lengths))
        if back.months and any(each.days for each in grains):
            raise Refused("Months differ in length, so compare days and weeks by days, as in '364 days'.")
        return back

    def _in_period(self, date: Term, back: Length) -> Term:
        return during(date, [each.earlier(back) for each in self._scope.period])

    def _date(self, rows: Aggregate) -> Term:
        named = {group.term for group in self._groups if group.grain and group.term}
        date = self._scope.date or (named.pop() if len(named) == 1 else None) or rows.date
        date = date or _own_date(self._catalog, rows.home)
        self._facts.dates[date] = None
        return date

    def _check_earlier(self, rows: _Rows) -> None:
        """Refuse a comparison whose earlier rows would be filtered out, or could not be paired."""
        dates = {group.term or rows.date for group in self._groups if group.grain in LENGTHS}
        dates |= {rows.date} if self._scope.period else set()
        if len(dates) > 1:
            raise Refused("To compare with an earlier period, `by` and `period` must go by one date.")
        cells = {cell for date in filter(None, dates) for cell in date.cells}
        for each in self._scope.conditions:
            if cells.intersection(each.cells) and _NAMES_A_TIME.search(each.sql(lambda _: "")):
                raise Refused("`where` would leave out the earlier period. Give the dates in `period`.")

    def _check_keys(self, joins: Joins, group: Group, keys: tuple[Term, ...]) -> None:
        """Refuse a group that a measure per column lies across, since it would count in full in each."""
        if not (keys and (term := group.term)):
            return
        finer = [group.grain, "day"] if group.grain and group.grain != "hour" else [group.grain]
        finer += ["month"] if LENGTHS.get(group.grain, Length()).months else []
        if {term, *(in_grain(term, each, self._catalog) for each in finer if each)}.intersection(keys):
            return
        known = {(joins.path_to(e.place), e.column) for key in keys for e in key.cells if key == Term.of(e)}

        def is_settled(cell: Cell) -> bool:
            path = joins.path_to(cell.place)
            links = ({(path[:n], each) for each in hop.columns} for n, hop in enumerate(path))
            return (path, cell.column) in known or any(each <= known for each in links)

        if not (term.is_plain and all(map(is_settled, term.cells))):
            raise Refused("Name each group of `by` in per() too, as in per(t.day, t.region, measure).")

    def _check_split(self, joins: Joins, group: Term, aggregates: Sequence[Aggregate]) -> None:
        """Refuse a sum by something of which each of its rows has several."""
        if not (below := joins.branches(group) - {()}):
            return
        many = min(below)[-1].end
        for each in aggregates:
            if each.function == "sum" or each.inner:
                columns = self._catalog.tables[many].columns
                linked = {name for hop in hops_from(self._catalog)[many] for name in hop.columns}
                linked |= {name for key in self._catalog.tables[many].keys[:1] for name in key.columns}
                numbers = [f"{many}.{e}" for e in columns if is_number(columns[e].type) and e not in linked]
                raise Refused(
                    f"A row of {each.home} can have several rows of {many}, so its values cannot be split "
                    f"that way. Measure {' or '.join(numbers[:4]) or f'count({many})'} instead, or group by "
                    f"a column of {each.home}. To count each value in full in every group that it touches, "
                    "write sum_each() for sum()."
                )
            self._facts.overlapping[each.home] = None

    def _check_cousins(self, homes: set[str]) -> None:
        """Refuse a condition on one measured table that would reach another only through a shared row."""
        for home in sorted(homes):
            joins, terms = self._joins(home), filter(None, [*self._scope.conditions, self._scope.date])
            for place in (place for each in terms for place in each.places()):
                if place.start in homes and not place.hops and turns_down(joins.path_to(place)):
                    raise Refused(
                        f"A condition on {place.start} has no plain meaning for the rows of {home}. Put it "
                        "on its own measure, with FILTER (WHERE ...)."
                    )


def _named(columns: Sequence[str], stem: str) -> list[str]:
    return [f"{sql} AS {stem}_{number}" for number, sql in enumerate(columns, start=1)]


def dates_of(catalog: Catalog, home: str) -> list[Cell]:
    """The dates that a table's rows could go by: its own, or else those of the nearest tables above it."""
    tables, seen = [home], {home}
    while tables:
        columns = ((table, *each) for table in tables for each in catalog.tables[table].columns.items())
        if dates := [Cell(Place(table), name) for table, name, about in columns if is_date(about.type)]:
            named = {each.date.lower() for _, _, each in catalog.definitions}
            return [each for each in dates if f"{each.place.start}.{each.column}".lower() in named] or dates
        above = (hop.end for table in tables for hop in hops_from(catalog)[table] if hop.is_up)
        tables = [table for table in dict.fromkeys(above) if table not in seen]
        seen.update(tables)
    return []


def _own_date(catalog: Catalog, home: str) -> Term:
    if len(dates := dates_of(catalog, home)) == 1:
        return Term.of(dates[0])
    names = [f"{catalog.written(each.place.start)}.{catalog.quoted(each.column)}" for each in dates[:8]]
    problem = f"{home} could go by {' or '.join(names)}" if dates else f"{home} has no date"
    example = names[0] if names else "t.date"
    raise Refused(f"{problem}. Name one, as in period='2025 of {example}' or by='month({example})'.")
