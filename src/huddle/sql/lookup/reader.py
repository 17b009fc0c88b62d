"""Turn a lookup's parsed expressions into terms, and find the table that each aggregate runs over."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date

from sqlglot import exp

from huddle.sql.catalog import Catalog, is_number
from huddle.sql.guard import AGGREGATES as POSTGRES_AGGREGATES
from huddle.sql.lookup.names import Names, Word
from huddle.sql.lookup.paths import is_to_one, reaches_one
from huddle.sql.lookup.periods import GRAINS, current_day, read_length, read_period
from huddle.sql.lookup.request import Refused
from huddle.sql.lookup.syntax import as_sql, call_of, conjuncts, name_parts, parse_one
from huddle.sql.lookup.terms import Aggregate, Cell, Gap, Group, Has, Per, Place, Term, during, in_grain
from huddle.sql.mysql_guard import AGGREGATES as MYSQL_AGGREGATES

_PLAIN = {"sum", "avg", "min", "max", "count", "corr", "stddev", "stddev_pop", "stddev_samp", "variance"}
_PLAIN |= {"var_pop", "var_samp"}
_RANKED = {"median", "percentile", "percentile_cont", "percentile_disc"}
_AGGREGATES = {*_PLAIN, *_RANKED, "sum_each"}
_OF_MEASURES = {"overall", "share", "previous", "change", "growth", "moved"}
_DATE_PARTS = ("year", "quarter", "month", "day", "hour")
_PASS_NULL_ON = (
    *(exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Like, exp.ILike, exp.Not, exp.Paren, exp.Neg),
    *(exp.Add, exp.Sub, exp.Mul, exp.Cast, exp.DataType, exp.Extract, exp.Interval, exp.CurrentDate, exp.Var),
    *(exp.Column, exp.Dot, exp.Identifier, exp.Literal, exp.Boolean),
)
_ALTERNATIVES = (exp.And, exp.Or, exp.In, exp.Between)
_GAP = "\0"  # no lookup can hold it

Swap = Callable[[exp.Expr], Gap | Term | None]


class Reader:
    """Reads the expressions of one lookup, or of one of the firm's words."""

    def __init__(
        self, catalog: Catalog, names: Names, today: date | None = None, within: tuple[str, ...] = ()
    ) -> None:
        self._catalog, self.names, self._within = catalog, names, within
        self._today = today or current_day()
        self.used: dict[str, Word] = {}  # the firm's words that were met
        self.outputs: dict[str, Term] = {}  # what `having` and `order` may refer to, by name or by its text

    def row(self, node: exp.Expr) -> Term:
        """An expression that has a value for each row."""
        return self._term(node, self._in_a_row)

    def dated(self, node: exp.Expr) -> Term:
        """An expression that a period or a month goes by."""
        term = self.row(node)
        kinds = [
            self._catalog.tables[e.place.table].columns[e.column].type
            for e in term.pieces
            if isinstance(e, Cell)
        ]
        is_converted = node.find(exp.Func, exp.Interval, exp.Literal)
        if kinds and not is_converted and all(is_number(each) or each == "boolean" for each in kinds):
            raise Refused(f"{self._quoted(node)} is not a date.")
        return term

    def conditions(self, node: exp.Expr) -> tuple[Term, ...]:
        found: list[Term] = []
        for part in conjuncts(node):
            if (parts := name_parts(part)) and isinstance(word := self._find(parts), Word):
                reader = self._reader_of(word)
                found += reader.conditions(parse_one(word.definition.sql, self._catalog))
            else:
                found.append(replace(self.row(part), fails_on_null=self._fails_on_null(part)))
        return tuple(found)

    def group(self, node: exp.Expr) -> Group:
        (function, given), parts = call_of(node), name_parts(node)
        if function in GRAINS and len(given) <= 1:
            return Group(self.dated(given[0]) if given else None, function)
        if len(parts) == 1 and parts[0].lower() in GRAINS and not self.names.is_known(parts[0]):
            return Group(None, parts[0].lower())
        return Group(self.row(node))

    def measure(self, node: exp.Expr) -> Term:
        """An expression that has a value for each group."""
        return self._term(node, self._in_a_measure)

    def is_a_measure(self, node: exp.Expr) -> bool:
        for each in node.walk(prune=lambda inner: call_of(inner)[0] in ("per", "overall")):
            is_bare = len(parts := name_parts(each)) == 1 and self.names.is_known(parts[0])
            word = self._find(parts) if is_bare else None
            if call_of(each)[0] in {*_AGGREGATES, *_OF_MEASURES} or (
                isinstance(word, Word) and word.kind == "metrics"
            ):
                return True
        return False

    def _term(self, node: exp.Expr, swap: Swap) -> Term:
        gaps: list[Gap | Term] = []

        def with_gaps(each: exp.Expr) -> exp.Expr:
            if (gap := swap(each)) is None:
                return each
            gaps.append(gap)
            return exp.var(f"{_GAP}{len(gaps) - 1}{_GAP}")

        tree = exp.Paren(this=node.copy()).transform(with_gaps, copy=False)
        for each in reversed(list(tree.walk())):
            self._make_portable(each)
        pieces = as_sql(tree.this, self._catalog).split(_GAP)
        term = Term.of(*(gaps[int(each)] if place % 2 else each for place, each in enumerate(pieces) if each))
        return (
            Term.of("(", term, ")") if isinstance(tree.this, exp.Binary | exp.Unary | exp.Predicate) else term
        )

    def _make_portable(self, node: exp.Expr) -> None:
        """Have division, rounding and the parts of a date mean the same on every engine."""
        (function, given), on_postgres = call_of(node), self._catalog.dialect == "postgres"
        if isinstance(node, exp.Div):
            node.set("this", exp.Mul(this=node.this, expression=exp.var("1.0" if on_postgres else "1e0")))
            node.set("expression", exp.Anonymous(this="NULLIF", expressions=[node.expression, exp.var("0")]))
        elif function == "round" and len(given) == 2 and on_postgres:
            node.set("expressions", [exp.cast(given[0], "numeric"), given[1]])
        elif function in _DATE_PARTS and len(given) == 1:
            node.replace(exp.Extract(this=exp.var(function.upper()), expression=given[0]))
        elif function == "days_between" and len(given) == 2:
            first, second = (exp.cast(each, "date") for each in given)
            difference = exp.Anonymous(this="DATEDIFF", expressions=[second, first])
            node.replace(exp.paren(second - first) if on_postgres else difference)

    def _in_a_row(self, node: exp.Expr) -> Gap | Term | None:
        function, given = call_of(node)
        if parts := name_parts(node):
            if isinstance(found := self._find(parts), Cell):
                return found
            if found.kind == "metrics":
                raise Refused(f"{found.name} is a metric. Put it in `measures` or `having`, or inside per().")
            return self._reader_of(found).row(parse_one(found.definition.sql, self._catalog))
        if function in ("has", "has_no"):
            if not (1 <= len(given) <= 2 and (way := name_parts(given[0]))):
                raise Refused("Write has(table) or has(table, condition).")
            has = Has(self.names.place(way), self.conditions(given[1]) if given[1:] else ())
            return has if function == "has" else Term.of("(NOT ", has, ")")
        if function == "during":
            if len(given) != 2 or not given[1].is_string:
                raise Refused("Write during(t.date, 'period').")
            return during(
                self.dated(given[0]), read_period(given[1].name, self._today, self._catalog.fiscal_start)
            )
        if function == "per":
            return self._per(given)
        if function == "overall" and len(given) == 1:
            return Per((), self.measure(given[0]))
        if isinstance(node, exp.Window | exp.AggFunc) or function in {*_OF_MEASURES, *self._aggregates}:
            raise Refused(
                f"{self._quoted(node)} is a measure, where a row's value is needed. Put it in `measures` or "
                "`having`, or inside per(table, ...) or overall(...)."
            )
        return None

    def _per(self, given: list[exp.Expr]) -> Per:
        if len(given) < 2:
            raise Refused("Write per(table, measure) or per(column, measure).")
        measure = self.measure(given[-1])
        if len(given) > 2 or not (place := self.names.table(name_parts(given[0]))):
            return Per(tuple(map(self._key, given[:-1])), measure)
        if not (keys := self._catalog.tables[place.table].keys):
            raise Refused(f"{place.table} has no key. Write per(column, measure).")
        return Per(tuple(Term.of(Cell(place, each)) for each in keys[0].columns), measure, place.table)

    def _key(self, node: exp.Expr) -> Term:
        """A key of per(). As in `by`, month(t.date) is a month of one year."""
        if not (group := self.group(node)).term:
            raise Refused(f"Name the date in per(), as in {group.grain}(t.date).")
        return in_grain(group.term, group.grain, self._catalog) if group.grain else group.term

    def _in_a_measure(self, node: exp.Expr) -> Gap | Term | None:
        (function, given), parts = call_of(node), name_parts(node)
        if (
            isinstance(node.parent, exp.Window)
            and node.arg_key == "this"
            and not isinstance(node, exp.Filter)
        ):
            return None  # it runs over the groups
        if self.outputs and not isinstance(node, exp.Literal) and (known := self.outputs.get(text_of(node))):
            return known
        if parts:
            return self._named_measure(node, parts)
        if isinstance(node, exp.Filter):
            conditions = self.conditions(node.expression.this)
            return self.measure(node.this).with_aggregates(lambda each: each.limited(conditions))
        if isinstance(node, exp.WithinGroup) and call_of(node.this)[0] in _RANKED:
            (ordered,), (function, given) = node.expression.expressions[:1], call_of(node.this)
            if not ordered.args.get("desc"):
                return self._aggregate(function, [ordered.this, *given])
        if function in _AGGREGATES and not isinstance(node.parent, exp.WithinGroup):
            return self._aggregate(function, given)
        if function in _OF_MEASURES and given:
            return self._compared(function, self.measure(given[0]), given[1:])
        if isinstance(node, exp.AggFunc) or function in self._aggregates:
            raise Refused(
                f"A lookup cannot work out {self._quoted(node)}. It has {', '.join(sorted(_AGGREGATES))}."
            )
        return None

    def _named_measure(self, node: exp.Expr, parts: list[str]) -> Term:
        word = self._find(parts)
        if not (isinstance(word, Word) and word.kind == "metrics"):
            if (group := Term.of(Group(self.row(node)))) in self.outputs.values():
                return group
            name = ".".join(parts)
            raise Refused(f"{name} is not a measure. Aggregate it, as in sum({name}), or put it in `by`.")
        reader, metric = self._reader_of(word), word.definition
        conditions = reader.conditions(parse_one(metric.where, self._catalog)) if metric.where else ()
        when = reader.row(parse_one(metric.date, self._catalog)) if metric.date else None
        measure = reader.measure(parse_one(metric.sql, self._catalog))
        return measure.with_aggregates(lambda each: each.limited(conditions, when))

    def _compared(self, function: str, measure: Term, more: list[exp.Expr]) -> Term:
        """A measure against itself over all groups, with no condition, or in an earlier period."""
        if function == "share" and more:
            other, conditions = measure, self.conditions(more[0])
            measure = Term.of(
                "coalesce(", other.with_aggregates(lambda each: each.limited(conditions)), ", 0)"
            )
        elif function in ("overall", "share"):
            if more:
                raise Refused("overall() takes one measure.")
            other = measure.with_aggregates(lambda each: replace(each, is_overall=True))
        else:
            length = read_length(more[0].name) if more else None
            is_moved = function == "moved"
            other = measure.with_aggregates(
                lambda each: replace(each, back=(*each.back, length), is_moved=is_moved)
            )
        hundred = "100.0" if self._catalog.dialect == "postgres" else "100e0"
        return {
            "share": Term.of(f"({hundred} * ", measure, " / NULLIF(", other, ", 0))"),
            "change": Term.of("(", measure, " - ", other, ")"),
            "growth": Term.of(f"({hundred} * (", measure, " - ", other, ") / NULLIF(abs(", other, "), 0))"),
        }.get(function, other)

    def _aggregate(self, function: str, given: list[exp.Expr]) -> Aggregate:
        is_distinct = bool(given) and isinstance(given[0], exp.Distinct)
        given = given[0].expressions if is_distinct else given
        around = (f"{function.removesuffix('_each')}({'DISTINCT ' if is_distinct else ''}", ")")
        if function == "count" and len(given) <= 1 and (table := self._counted(given)):
            return Aggregate(table, function)
        if function in _RANKED:
            share = given[1].name if len(given) == 2 and given[1].is_number else ""
            if self._catalog.dialect == "mysql":
                raise Refused(f"MySQL has no {function} for groups.")
            if is_distinct or not (share or (function == "median" and len(given) == 1)):
                raise Refused("Write median(column) or percentile(column, 0.9).")
            kind = "disc" if function == "percentile_disc" else "cont"
            given, around = given[:1], (f"percentile_{kind}({share or 0.5}) WITHIN GROUP (ORDER BY ", ")")
        if len(given) != (2 if function == "corr" else 1):
            raise Refused(f"{function}() has the wrong number of arguments.")
        values = tuple(map(self.row, given))
        home = home_of(self._catalog, [place for value in values for place in value.places()])
        if not home:
            raise Refused(
                f"{function}({self._quoted(given[0])}) is over the rows of no one table. Aggregate each "
                "table's columns apart, or count rows with count(TABLE)."
            )
        aggregate = Aggregate(home, function, values, around)
        if not is_distinct and function not in ("min", "max"):
            self._check_grain(function, given[0], home)
        if not is_distinct and function.startswith("sum"):
            self._check_keys(given[0], aggregate.keys)
        return aggregate

    def _counted(self, given: list[exp.Expr]) -> str:
        """The table whose rows a count is of. Empty if it counts values."""
        if given and not (given[0].is_star or given[0].is_number):
            place = self.names.table(name_parts(given[0]))
            return place.table if place else ""
        if given and (parts := name_parts(given[0])[:-1]):
            return self.names.place(parts).table
        if len(tables := self.names.mentioned or list(self._catalog.tables)) != 1:
            raise Refused(f"Say which rows to count, as in count({tables[0]}).")
        return tables[0]

    def _check_grain(self, function: str, value: exp.Expr, home: str) -> None:
        """Refuse to add up a value of a table above `home`, which would be taken once for each row below."""
        addends = [(each, list(self.row(_amounts(each)).places())) for each in _addends(value)]
        above = [
            (each, places[0].table)
            for each, places in addends
            if places and not any(reaches_one(self._catalog, place.start, home) for place in places)
        ]
        if above and (function.startswith("sum") or len(above) == sum(bool(each) for _, each in addends)):
            raise Refused(
                f"{self._quoted(above[0][0])} belongs to {above[0][1]}, and would be taken again for each "
                f"row of {home}. Aggregate it apart, with FILTER (WHERE ...) for a condition. If each row "
                f"of {home} should take it, name its way from there, as in {home}.{above[0][1]}.COLUMN."
            )

    def _check_keys(self, value: exp.Expr, keys: tuple[Term, ...]) -> None:
        """Refuse to add up a measure per column together with something finer, which would repeat it."""
        for each in _addends(value):
            if (own := Aggregate("", "sum", (self.row(each),)).keys) and set(own) != set(keys):
                raise Refused(f"{self._quoted(each)} would be taken more than once. Aggregate it apart.")

    def _fails_on_null(self, node: exp.Expr) -> str:
        for each in node.walk():
            is_plain = isinstance(each, _PASS_NULL_ON + _ALTERNATIVES) or call_of(each)[0] in (
                "lower",
                "upper",
                "during",
            )
            is_whole_name = name_parts(each) and not name_parts(each.parent or exp.null())
            if not is_plain or (is_whole_name and isinstance(self._find(name_parts(each)), Word)):
                return ""
        for each in node.find_all(*_ALTERNATIVES):
            tests = [each.this, each.expression] if isinstance(each, exp.Connector) else [each.this]
            if not all(test.find(exp.Column) for test in tests):  # as in `OR 1 = 1`
                return ""
        return "all" if node.find(*_ALTERNATIVES) else "any"

    def _find(self, parts: list[str]) -> Cell | Word:
        try:
            return self.names.find(parts, within=self._within)
        except Refused:
            if parts[-1] in self._within:
                raise Refused(f"{parts[-1]} is defined by itself.") from None
            raise

    def _reader_of(self, word: Word) -> "Reader":
        self.used[word.name], own = word, word.definition
        names = Names(self._catalog, [own.sql, own.where, own.date], word.owner)
        reader = Reader(self._catalog, names, self._today, (*self._within, word.name))
        reader.used = self.used
        return reader

    @property
    def _aggregates(self) -> frozenset[str]:
        own = POSTGRES_AGGREGATES if self._catalog.dialect == "postgres" else MYSQL_AGGREGATES
        return own | _AGGREGATES

    def _quoted(self, node: exp.Expr) -> str:
        return re.sub('["`]', "", as_sql(node, self._catalog))[:120]


def text_of(node: exp.Expr) -> str:
    """An expression's text, the same however its names are quoted or capitalised."""
    plain = node.copy()
    for name in plain.find_all(exp.Identifier):
        name.set("this", name.name.lower())
    return plain.sql(identify=True, normalize_functions="lower", comments=False)


def home_of(catalog: Catalog, places: Sequence[Place]) -> str:
    """The table among these whose row fixes the rows of all the others. Empty if there is none."""
    starts = list(dict.fromkeys(place.start for place in places))
    if not all(is_to_one(place.hops) for place in places):
        return ""
    return next((one for one in starts if all(reaches_one(catalog, one, other) for other in starts)), "")


def _amounts(node: exp.Expr) -> exp.Expr:
    """A value without the conditions inside it, which choose rows but add nothing of their own."""

    def blanked(each: exp.Expr) -> exp.Expr:
        is_asked = isinstance(each.parent, exp.If | exp.Case) and each.arg_key == "this"
        is_asked |= each.index == 0 and call_of(each.parent or each)[0] == "if"
        return exp.null() if is_asked or isinstance(each, exp.Predicate) else each

    return node.transform(blanked)


def _addends(node: exp.Expr) -> Iterator[exp.Expr]:
    """The parts of a value that are each added as they are: both sides of a +, or the branches of a CASE."""
    function, given = call_of(node)
    if isinstance(node, exp.Case):
        parts = [*(each.args["true"] for each in node.args["ifs"]), node.args.get("default")]
    elif isinstance(node, exp.Add | exp.Sub | exp.Paren | exp.Neg | exp.Cast):
        parts = [node.this, node.args.get("expression")]
    elif function in ("coalesce", "ifnull", "if"):
        parts = [*given[function == "if" :]]
    elif function in ("round", "abs", "nullif"):
        parts = [*given[:1]]
    elif isinstance(node, exp.Mul | exp.Div) and (node.left.is_number or node.right.is_number):
        parts = [node.this, node.expression]
    else:
        yield node
        return
    for part in filter(None, parts):
        yield from _addends(part)
