"""Random lookups, each with a check of the rows that it gave."""

import operator
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from decimal import Decimal
from math import isclose
from typing import NamedTuple

from tests.lookup import plain
from tests.lookup.plain import Expr, Ref, Scope, Total, column

SIGNS = {"=": operator.eq, "<>": operator.ne, ">": operator.gt, "<=": operator.le}
PERIODS = {
    "2025": (date(2025, 1, 1), 12),
    "2024": (date(2024, 1, 1), 12),
    "2025-Q1": (date(2025, 1, 1), 3),
    "2025-03": (date(2025, 3, 1), 1),
    "2024-03 to 2025-03": (date(2024, 3, 1), 13),
}


class Measure(NamedTuple):
    text: str
    totals: list[Total]
    of: Callable = lambda value: value  # takes the totals' values


def unless_null(function):
    return lambda *values: None if None in values else function(*values)


def combined(form, function, *parts):
    return Expr(
        form.format(*(each.text for each in parts)),
        tuple(ref for each in parts for ref in each.refs),
        lambda view: function(*(each.of(view) for each in parts)),
        tuple(table for each in parts for table in each.asks_about),
    )


def either(*values):
    return True if any(values) else None if None in values else False


divided = unless_null(lambda top, bottom: top / bottom if bottom else None)
percent = unless_null(lambda top, bottom: divided(100 * top, bottom))
growth = unless_null(lambda now, then: percent(now - then, abs(then)))
negated = unless_null(operator.not_)


class Question:
    def __init__(self, random, world):
        self.random, self.world, self.metrics = random, world, {}
        self.home = random.choice(list(world.columns))
        self.is_listing = self.chance(0.15)
        groups = [self.group() for _ in range(random.choice([0, 1, 1, 1, 2]))]
        if self.is_listing:
            groups = [(column(Ref(self.home, "n")), ""), (column(self.ref("k")), "")]
        conditions = tuple(self.condition(self.home) for _ in range(random.choice([0, 0, 1, 1, 2])))
        period = random.choice(list(PERIODS)) if self.chance(0.25) else ""
        when = self.date() if period and self.chance(0.4) else None
        self.scope = Scope(world, tuple(groups), conditions, PERIODS.get(period), when)
        self.measures = [] if self.is_listing else [self.measure() for _ in range(random.choice([1, 1, 2]))]
        self.having = (
            self.measures and self.chance(0.2) and (random.choice(list(SIGNS)), random.randint(0, 2))
        )
        self.order = random.choice(["", "", "ASC", "DESC"])
        self.limit = random.randint(1, 4) if self.order and self.chance(0.5) else None
        by = [f"{grain}({each.text})" if each and grain else grain or each.text for each, grain in groups]
        self.arguments = {
            "measures": [f"{each.text} AS m{place}" for place, each in enumerate(self.measures)],
            "by": by,
            "where": " AND ".join(each.text for each in conditions),
            "period": f"{period} of {when.text}" if when else period,
            "having": "round(m0, 3) {} {}".format(*self.having) if self.having else "",
            "order": self.order and f"{by[0] if self.is_listing else 'm0'} {self.order}",
            "limit": self.limit,
        }

    def chance(self, share):
        return self.random.random() < share

    def table(self, near):
        return near if self.chance(0.4) else self.random.choice(list(self.world.columns))

    def ref(self, name, near=None):
        table = self.table(near or self.home)
        ups = [step for step in plain.steps_from(self.world, table) if step.kind == "up"]
        return Ref(table, name, self.random.choice(ups) if ups and not near and self.chance(0.15) else None)

    def date(self):
        dated = [table for table, columns in self.world.columns.items() if "d" in columns]
        if self.home in dated and self.chance(0.6):
            dated = [self.home]
        return column(Ref(self.random.choice(dated), "d")) if dated else None

    def group(self):
        if self.chance(0.3):
            grain = self.random.choice([*plain.MONTHS, *plain.DAYS, "month", "weekday"])
            return self.date() if self.chance(0.5) else None, grain
        return column(self.ref(self.random.choice("kkn"))), ""

    def condition(self, near, depth=0):
        kind, inside = self.random.randrange(13 if depth < 2 else 8), near if depth else None
        number, text = column(self.ref("n", inside)), column(self.ref("k", inside))
        sign = self.random.choice(list(SIGNS))
        if kind < 8:
            return [
                combined(f"{{}} {sign} 3", unless_null(lambda n: SIGNS[sign](n, 3)), number),
                combined("{} <> 'b'", unless_null(lambda k: k != "b"), text),
                combined("{} IN ('a', 'c')", unless_null(lambda k: k in "ac"), text),
                combined("{} NOT BETWEEN 1 AND 3", unless_null(lambda n: not 1 <= n <= 3), number),
                combined("{} IS NULL", lambda k: k is None, text),
                combined("coalesce({}, 0) < 3", lambda n: (n or 0) < 3, number),
                combined(
                    f"{{}} {sign} {{}}", unless_null(SIGNS[sign]), number, column(self.ref("n", inside))
                ),
                combined("({} = 'a' OR 1 = 1)", lambda k: True, text),
            ][kind]
        if kind == 8:
            return combined("({} OR {})", either, *(self.condition(near, depth + 1) for _ in "ab"))
        if kind == 9:
            return combined("NOT ({})", negated, self.condition(near, depth + 1))
        table = self.random.choice([each for each in self.world.columns if each != near])
        inner = [self.condition(table, depth + 1)] if self.chance(0.6) else []
        text = f"has({', '.join([table, *(each.text for each in inner)])})"
        has = Expr(text, (), lambda view: view.has(table, inner), (table,))
        return has if self.chance(0.5) else combined("NOT {}", negated, has)

    def total(self, home, functions=("count", "count", "distinct", "sum", *plain.FUNCTIONS)):
        function, value = self.random.choice(functions), column(Ref(home, "n"))
        if function == "count" and self.chance(0.7):
            return f"count({home})", Total(home, "count")
        ups = [s for s in plain.steps_from(self.world, home) if s.kind == "up" and s.end != home]
        if ups and self.chance(0.2):
            above = column(Ref(home, "n", self.random.choice(ups)))
            value = combined("{} * {}", unless_null(operator.mul), value, above)
        text = f"count(DISTINCT {value.text})" if function == "distinct" else f"{function}({value.text})"
        return text, Total(home, function, value)

    def simple(self):
        home = self.home if self.chance(0.6) else self.table(self.home)
        (text, total), kind = self.total(home), self.random.random()
        below = [step.end for step in plain.steps_from(self.world, home) if step.kind == "many"]
        if kind < 0.2:
            condition = self.condition(home)
            text, total = f"{text} FILTER (WHERE {condition.text})", replace(total, conditions=(condition,))
        elif kind < 0.35:
            condition, when, name = self.condition(home), self.date(), f"metric_{len(self.metrics)}"
            self.metrics[name] = {"sql": text, "where": condition.text, "date": when.text if when else ""}
            text, total = name, replace(total, conditions=(condition,), date=when)
        elif kind < 0.55 and below:
            function = self.random.choice(["avg", "sum", "max"])
            text, inner = self.total(self.random.choice(below), ("count", "sum"))
            text, total = f"{function}(per({home}, {text}))", Total(home, function, inner=inner)
        elif kind < 0.42:
            function, key = self.random.choice(["avg", "sum", "max"]), column(Ref(home, "k"))
            text, inner = self.total(home, ("count", "sum"))
            text, total = f"{function}(per({key.text}, {text}))", Total(home, function, inner=inner, per=key)
        return text, total

    def measure(self):
        (text, total), kind = self.simple(), self.random.randrange(14)
        if kind == 0:
            other_text, other = self.simple()
            return Measure(f"{text} / {other_text}", [total, other], divided)
        if kind == 1:
            return Measure(f"overall({text})", [replace(total, is_overall=True)])
        if kind == 2:
            return Measure(f"share({text})", [total, replace(total, is_overall=True)], percent)
        if kind == 3 and not total.inner:
            condition = self.condition(total.home)
            totals = [replace(total, conditions=(*total.conditions, condition)), total]
            return Measure(f"share({text}, {condition.text})", totals, lambda a, b: percent(a or 0, b))
        if kind < 9 and (self.scope.period or self.scope.grains):
            back, length = self.random.choice([("period", ""), ("period", ""), ("year", ", '1 year'")])
            before = replace(total, back=back)
            return self.random.choice(
                [
                    Measure(f"previous({text}{length})", [before]),
                    Measure(f"change({text}{length})", [total, before], unless_null(operator.sub)),
                    Measure(f"growth({text}{length})", [total, before], growth),
                ]
            )
        return Measure(text, [total])

    def check(self, given):
        """Fail unless these are the right rows. Returns whether they hold anything but zeros and NULLs."""
        given = [tuple(float(e) if isinstance(e, Decimal) else e for e in row) for row in given]
        place = 0 if self.is_listing else len(self.scope.groups)
        left = self.unlisted(given) if self.is_listing else self.unmeasured(given)
        assert len(given) <= (self.limit or len(given))
        assert not left or len(given) == self.limit, f"left out: {left}"
        if self.order:
            sign = 1 if self.order == "ASC" else -1
            ranks = [1e9 if row[place] is None else sign * row[place] for row in given + left]
            for at, rank in enumerate(ranks[: len(given)]):
                assert rank <= min(ranks[at:]) + 1e-3, f"out of order, with {left} left out"
        return any(any(row[place:]) for row in given)

    def unlisted(self, given):
        scope, home = self.scope, self.home
        other = scope.groups[1][0].refs[0].table
        if plain.fork(plain.way_between(self.world, home, other)):
            home = home if plain.fork(plain.way_between(self.world, other, home)) else other
        total = Total(home, "count")
        members = scope.members(total, [*scope.conditions, *scope.in_period(total)])
        right = Counter({key: len(rows) for key, rows in members.items()})
        assert not Counter(given) - right, f"it should be {right}"
        return list((right - Counter(given)).elements())

    def unmeasured(self, given):
        scope, width = self.scope, len(self.scope.groups)
        found = {total: scope.totals(total) for each in self.measures for total in each.totals}

        def row_of(key):
            def value(total):
                return found[total].get(() if total.is_overall else key, plain.aggregate(total.function, []))

            return (*key, *(each.of(*map(value, each.totals)) for each in self.measures))

        def is_kept(row):
            if not self.having or row[width] is None:
                return not self.having
            sign, number = self.having
            return SIGNS[sign](round(row[width], 3), number)

        keys = [row[:width] for row in given]
        assert len(set(keys)) == len(keys)
        for row in given:
            right = row_of(row[:width])
            assert is_kept(right) and all(map(is_near, row[width:], right[width:])), (
                f"{row} should be {right}"
            )
        # A group needs rows of its own. Only where nothing is the point may it have none.
        split = [total for total in found if not total.is_overall and not (total.back and scope.grains)]
        needed = {key for total in split for key in found[total]} if width else {()}
        if not split:
            needed |= set(scope.totals(replace(next(iter(found)), is_overall=False, back="")))
        if split and (scope.grains or not (self.having or self.order == "ASC")):
            assert set(keys) <= needed, f"no rows are in {set(keys) - needed}"
        return [row for row in map(row_of, needed - set(keys)) if is_kept(row)]


def is_near(given, right):
    return given is right if None in (given, right) else isclose(given, right, rel_tol=1e-3, abs_tol=0.02)
