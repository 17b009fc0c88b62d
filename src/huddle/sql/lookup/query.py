"""The SQL for groups and measures: one subquery for each set of rows that is measured, then their union.

Each aggregate runs over its own table's rows, each taken at most once in a group. So no join can repeat one.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from huddle.sql.catalog import Catalog, is_date, is_number
from huddle.sql.lookup.joins import ROW, Joins, Statement
from huddle.sql.lookup.paths import hops_from, turns_down
from huddle.sql.lookup.periods import LENGTHS, Days, Length, grain_sql, label_sql, later
from huddle.sql.lookup.request import Refused
from huddle.sql.lookup.terms import Aggregate, Cell, Group, Per, Place, Term, during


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
    conditions: tuple[Term, ...]
    date: Term | None
    back: tuple[Length | None, ...]
    is_overall: bool
    is_loose: bool  # only the conditions that its own row settles apply to it


class Query:
    def __init__(self, catalog: Catalog, groups: Sequence[Group], scope: Scope, facts: Facts) -> None:
        self._catalog, self._groups, self._scope, self._facts = catalog, list(groups), scope, facts
        self._aggregates: dict[Aggregate, str] = {}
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
        joins, groups, tests = self._joined(_Rows(home, (), None, (), False, False))
        columns = ", ".join(_named(groups, "group"))
        select = f"SELECT DISTINCT {ROW}, {columns}" if joins.repeats else f"SELECT {columns}"
        return f"(\n{select}\n{joins.clause(tests)}\n) AS listed"

    def source(self) -> str:
        """A subquery with one row for each group, and a column for each aggregate."""
        if all(each.is_overall or None in each.back for each in self._aggregates):  # none would make a group
            first = next(iter(self._aggregates))
            self.sql(Term.of(replace(first, is_overall=False, back=())))
        parts: dict[_Rows, dict[Aggregate, str]] = defaultdict(dict)
        for each, name in self._aggregates.items():
            is_overall = each.is_overall and bool(self._groups)
            parts[_Rows(each.home, each.conditions, each.date, each.back, is_overall, each.is_nested)][
                each
            ] = name
        self._check_cousins({rows.home for rows in parts})
        if self._every:
            parts[_Rows(self._every, (), None, (), False, True)][Aggregate(self._every, "count")] = "present"
        selects = {rows: self._part(rows, aggregates) for rows, aggregates in parts.items()}
        split = [rows for rows in parts if not rows.is_overall]
        joined = [f"(\n{selects[rows]}\n) AS overall_{n}" for n, rows in enumerate(parts) if rows.is_overall]
        if len(split) == 1:
            return " CROSS JOIN ".join([f"(\n{selects[split[0]]}\n) AS measured", *joined])
        union = self._union({selects[rows]: (rows, list(parts[rows].values())) for rows in split})
        return " CROSS JOIN ".join([f"(\n{union}\n) AS measured", *joined])

    def _union(self, parts: dict[str, tuple[_Rows, list[str]]]) -> str:
        groups = [f"group_{number}" for number in range(1, len(self._groups) + 1)]
        names = [name for _, own in parts.values() for name in own]
        tables = [f"part_{number}" for number in range(1, len(parts) + 1)]
        is_in_time = any(group.grain for group in self._groups)
        # The first branch has no rows. It gives each column its type, which Postgres cannot tell from NULL.
        typed = ", ".join([*(f"part_1.{each}" for each in groups), *names, "0 AS is_current"])
        branches = [f"SELECT {typed} FROM {' CROSS JOIN '.join(tables)} WHERE 1 = 0"]
        for table, (rows, own) in zip(tables, parts.values(), strict=True):
            # The month after the last has a month before it, but is no group of its own.
            is_current = int(not (is_in_time and None in rows.back))
            columns = [*groups, *(name if name in own else "NULL" for name in names), str(is_current)]
            branches.append(f"SELECT {', '.join(columns)} FROM {table}")
        named = ",\n".join(f"{table} AS (\n{select}\n)" for table, select in zip(tables, parts, strict=True))
        columns = [*groups, *(f"max({name}) AS {name}" for name in names)]
        grouping = f"\nGROUP BY {', '.join(groups)} HAVING max(is_current) = 1" if groups else ""
        union = "\nUNION ALL ".join(branches)
        return f"WITH {named}\nSELECT {', '.join(columns)} FROM (\n{union}\n) AS parts{grouping}"

    def _part(self, rows: _Rows, aggregates: dict[Aggregate, str]) -> str:
        joins, groups, tests = self._joined(rows, list(aggregates))
        values = {term: joins.sql(self._in_scope(term, rows)) for each in aggregates for term in each.values}
        source = joins.clause(tests)
        if joins.repeats:
            inner = ", ".join([ROW, *_named(groups, "group"), *_named(list(values.values()), "value")])
            source = f"FROM (\nSELECT DISTINCT {inner}\n{source}\n) AS once"
            groups = [f"group_{number}" for number in range(1, len(groups) + 1)]
            values = {term: f"value_{number}" for number, term in enumerate(values, start=1)}
        calls = [
            f"{each.around[0]}{', '.join(values[term] for term in each.values)}{each.around[1]} AS {name}"
            for each, name in aggregates.items()
        ]
        grouping = f"\nGROUP BY {', '.join(str(n) for n in range(1, len(groups) + 1))}" if groups else ""
        return f"SELECT {', '.join([*_named(groups, 'group'), *calls])}\n{source}{grouping}"

    def _joined(
        self, rows: _Rows, aggregates: Sequence[Aggregate] = ()
    ) -> tuple[Joins, list[str], list[str]]:
        """The joins for some rows, with the SQL of their groups and of their conditions."""
        catalog, back = self._catalog, self._back(rows)
        joins = Joins(Statement(catalog, self._per_sql, self._facts.tables, self._facts.trusted), rows.home)
        groups = []
        for group in () if rows.is_overall else self._groups:
            if rows.is_loose and not group.term:
                raise Refused("A measure with per() inside needs a named date, as in month(t.date).")
            term = group.term or self._date(rows)
            self._check_split(joins, term, aggregates)
            sql = joins.sql(term)
            if group.grain:
                sql = grain_sql(
                    group.grain, later(sql, back, catalog.dialect), catalog.dialect, catalog.fiscal_start
                )
            groups.append(sql)
        shared = [
            each for each in self._scope.conditions if not rows.is_loose or joins.branches(each) <= {()}
        ]
        in_period = (
            [self._in_period(self._date(rows), back)] if self._scope.period and not rows.is_loose else []
        )
        return joins, groups, joins.where([*shared, *rows.conditions, *in_period])

    def _in_scope(self, value: Term, rows: _Rows) -> Term:
        """A value whose inner measures, as in `avg(per(...))`, keep to the lookup's conditions and period."""

        def limited(each: Aggregate) -> Aggregate:
            own = _Rows(each.home, (), each.date, (), False, False)
            in_period = [self._in_period(self._date(own), self._back(rows))] if self._scope.period else []
            return each.limited((*self._scope.conditions, *rows.conditions, *in_period))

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
            cells = (each for key in keys for each in key.pieces if isinstance(each, Cell))
            keys = tuple(Term.of(Cell(Place(per.table), each.column)) for each in cells)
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
        grains = [LENGTHS[group.grain] for group in self._groups if group.grain in LENGTHS]
        if rows.back and not (grains or self._scope.period):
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

    def _date(self, rows: _Rows) -> Term:
        named = {group.term for group in self._groups if group.grain and group.term}
        date = self._scope.date or (named.pop() if len(named) == 1 else None) or rows.date
        date = date or _own_date(self._catalog, rows.home)
        self._facts.dates[date] = None
        return date

    def _check_split(self, joins: Joins, group: Term, aggregates: Sequence[Aggregate]) -> None:
        """Refuse a sum by something of which each of its rows has several."""
        if not (below := joins.branches(group) - {()}):
            return
        many = min(below)[-1].end
        for each in aggregates:
            if each.function == "sum" or each.is_nested:
                columns = self._catalog.tables[many].columns
                linked = {name for hop in hops_from(self._catalog)[many] for name in hop.columns}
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
            joins = Joins(Statement(self._catalog, self._per_sql), home)
            for place in (place for each in self._scope.conditions for place in each.places()):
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
