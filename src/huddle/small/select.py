"""Read a small model's SELECT as a lookup, and write a lookup as a SELECT for it to learn from.

Only what it measures, groups and filters is kept. Its joins are often wrong, and are left to the lookup.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sqlglot import exp

from huddle.sql.catalog import Catalog, is_a_key, is_date
from huddle.sql.examples import names_of
from huddle.sql.guard import UnsafeSql
from huddle.sql.lookup.compiler import by_nearest_ways
from huddle.sql.lookup.names import Names, firms_words, spelt
from huddle.sql.lookup.paths import hops_from, reaches_one
from huddle.sql.lookup.periods import GRAINS
from huddle.sql.lookup.reader import Reader
from huddle.sql.lookup.request import Refused
from huddle.sql.lookup.syntax import as_sql, call_of, conjuncts, name_parts, parse_one, parse_select

_CLAUSES = {"where": "WHERE", "by": "GROUP BY", "having": "HAVING", "order": "ORDER BY", "limit": "LIMIT"}
_FORMATS = {"YYYY-MM": "month", "Day": "weekday"}
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_ENDS: dict[type[exp.Expr], str] = {
    exp.EQ: "{}",
    exp.LTE: "until {}",
    exp.GT: "after {}",
}  # a timestamp would miss the rest of that day


def as_select(arguments: Mapping[str, Any], catalog: Catalog) -> str:
    if "sql" in arguments:
        return " ".join(str(arguments["sql"]).split()).rstrip(";") + ";"
    period, _, date = str(arguments.get("period", "")).partition(" of ")
    during = period and f"DURING({', '.join(filter(None, [date, repr(period)]))})"
    items = ", ".join(filter(None, [arguments.get("by"), arguments.get("measures")]))
    parts = {**arguments, "where": " AND ".join(filter(None, [arguments.get("where"), during]))}
    parts["by"] = arguments.get("measures") and arguments.get("by")
    (table, *_) = Names(catalog, [arguments.get("measures", ""), items]).mentioned or catalog.tables
    clauses = (f" {word} {parts[name]}" for name, word in _CLAUSES.items() if parts.get(name))
    return f"SELECT {items} FROM {catalog.written(table)}{''.join(clauses)};"


def as_arguments(reply: str, catalog: Catalog) -> dict[str, Any]:
    """The lookup that a reply stands for. One that cannot be read is passed on, for the lookup to refuse."""
    text = re.sub(r"(?s)^\s*```\w*|```.*", "", reply).strip("; \n")
    with suppress(UnsafeSql):
        arguments = _Select(parse_select(text, catalog), catalog).arguments()
        return by_nearest_ways({name: value for name, value in arguments.items() if value}, catalog)
    return {"measures": text}


class _Select:
    def __init__(self, select: exp.Select, catalog: Catalog) -> None:
        self._select, self._catalog, self._is_nested = select, catalog, select.parent is not None
        joins, first = select.args.get("joins") or [], select.args.get("from_")
        nodes = [*([first.this] if first else []), *(join.this for join in joins)]
        if not all(isinstance(each, exp.Table) for each in nodes):
            raise Refused("FROM takes only tables.")
        self._tables = {each.alias_or_name.lower(): catalog.resolve(each.db, each.name) for each in nodes}
        self._optional = {self._tables[join.this.alias_or_name.lower()] for join in joins if join.side}
        self._ways = {alias: catalog.written(table) for alias, table in self._tables.items()}
        for test in (each for join in joins for each in join.find_all(exp.EQ)):
            self._follow(test.left, test.right)
            self._follow(test.right, test.left)
        tables = list(self._tables.values())
        # A join has a row for each row of the table that leads to the most others.
        self._finest = max(
            tables, key=lambda one: sum(reaches_one(catalog, one, each) for each in tables), default=""
        )
        self._named = {each.alias.lower(): each.this for each in select.expressions if each.alias}

    def arguments(self) -> dict[str, Any]:
        args, reader = self._select.args, Reader(self._catalog, Names(self._catalog, self._ways.values()))
        items = [self._meant(each.unalias(), is_a_group=True) for each in self._select.expressions]
        measures = [each for each in items if reader.is_a_measure(each)]
        order = [
            self._text(self._meant(each.this, is_a_group=True)) + (" DESC" if each.args.get("desc") else "")
            for each in (args["order"].expressions if args.get("order") else [])
        ]
        grouped = [each for each in args["group"].expressions if not each.is_int] if args.get("group") else []
        # It lists stray columns there. Only a key that keeps namesakes apart, or the sole groups, are meant.
        grouped = [
            each for each in grouped if len(measures) == len(items) or each.name.lower().endswith("id")
        ]
        groups = [*(self._meant(each, is_a_group=True) for each in grouped), *items]
        shown = (text for each in groups if not reader.is_a_measure(each) for text in self._labelled(each))
        by = ", ".join(dict.fromkeys(shown))
        clauses = (args[name].this for name in ("where", "having") if args.get(name))
        tests = [self._meant(each) for clause in clauses for each in conjuncts(clause)]
        having = [each for each in tests if reader.is_a_measure(each)]  # it puts either kind in either clause
        tests = [each for each in tests if each not in having and not self._is_a_join(each)]
        during = [each for each in tests if call_of(each)[0] == "during" and each.expressions]
        period = ""
        if len(during) == 1:
            *date, when = during[0].expressions
            period = " of ".join([when.name, *map(self._text, date)])
            tests = [each for each in tests if each is not during[0]]
        where = [self._text(exp.paren(each) if isinstance(each, exp.Or) else each) for each in tests]
        limit = args["limit"].expression if args.get("limit") else None
        found = {
            "measures": ", ".join(map(self._text, measures)),
            "by": f"DISTINCT {by}" if (args.get("distinct") or args.get("group")) and not measures else by,
            "period": period,
            "having": " AND ".join(map(self._text, having)),
            "order": ", ".join(order) if by else "",
            "limit": int(limit.name) if by and limit and limit.is_int else None,
        }
        texts = list(map(str, found.values()))
        needed = [*self._only_joined([*texts, *where]), *self._with_gaps(tests, texts)]
        return found | {"where": " AND ".join([*where, *dict.fromkeys(needed)])}

    def _own(self, node: exp.Expr) -> tuple[str, str]:
        """The table and the name of a column. Empty for anything else."""
        node = self._column(node) if isinstance(node, exp.Column) else node
        tables = self._catalog.tables_named(node.table) if isinstance(node, exp.Column) else []
        fitting = [each for each in tables if node.name in self._catalog.tables[each].columns]
        return (fitting[0], node.name) if fitting else ("", "")

    def _type_of(self, node: exp.Expr) -> str:
        table, column = self._own(node)
        return self._catalog.tables[table].columns[column].type if table else ""

    def _is_a_join(self, test: exp.Expr) -> bool:
        """Whether a condition only says how two tables are linked."""
        sides = [self._own(each) for each in (test.this, test.expression)] if isinstance(test, exp.EQ) else []
        hops = hops_from(self._catalog).get(sides[0][0], []) if sides else []
        return any(sides == [(e.start, *e.columns), (e.end, *e.key)] and e.start != e.end for e in hops)

    def _with_gaps(self, tests: list[exp.Expr], texts: list[str]) -> list[str]:
        """has() for each table below that is tested for an empty cell, since having no row is not that."""
        catalog, read = self._catalog, Names(self._catalog, texts).mentioned
        tested = (self._own(each.this) for each in tests if isinstance(each, exp.Is))
        return [
            f"has({catalog.written(table)})"
            for table, column in tested
            if table and not is_a_key(catalog, table, column) and table not in self._optional
            if not any(reaches_one(catalog, each, table) for each in read)
        ]

    def _labelled(self, node: exp.Expr) -> list[str]:
        """A column to show. A number or a code that stands for a row comes with that row's name."""
        catalog, (table, column) = self._catalog, self._own(node)
        if self._is_nested or column.endswith("name") or not (table and is_a_key(catalog, table, column)):
            return [self._text(node)]
        links = catalog.tables[table].links
        end = next((each.to for each in links if each.columns == [column]), "")
        is_the_one_link = end != table and [each.to for each in links].count(end) == 1
        way = ".".join(map(catalog.quoted, name_parts(node)[: None if end else -1]))
        way = catalog.written(end) if is_the_one_link else way
        return [self._text(node), *(f"{way}.{catalog.quoted(e)}" for e in names_of(catalog, end or table))]

    def _only_joined(self, texts: list[str]) -> list[str]:
        """has() for each table below that is joined and never read, since such a join only drops rows."""
        read = Names(self._catalog, texts).mentioned
        return [
            f"has({self._catalog.written(table)})"
            for table in dict.fromkeys(self._tables.values())
            if table == self._finest and table not in (*read, *self._optional) and len(read) == 1
        ]

    def _follow(self, own: exp.Expr, other: exp.Expr) -> None:
        """Keep a join's own link where its table has several to the same one, or one to itself."""
        if not (isinstance(own, exp.Column) and isinstance(other, exp.Column)):
            return
        start, end = own.table.lower(), other.table.lower()
        if {start, end} <= self._tables.keys() and start != end:
            hops = [e for e in hops_from(self._catalog)[self._tables[start]] if e.end == self._tables[end]]
            for hop in hops if len(hops) > 1 else ():
                if hop.is_up and hop.columns[0].lower() == own.name.lower():
                    self._ways[end] = f"{self._ways[start]}.{self._catalog.quoted(hop.columns[0])}"

    def _meant(self, node: exp.Expr, *, is_a_group: bool = False) -> exp.Expr:
        """An expression in the lookup's own terms."""
        items = self._select.expressions
        if isinstance(node.parent, exp.Ordered) and node.is_int and 1 <= int(node.name) <= len(items):
            node = items[int(node.name) - 1].unalias()
        elif isinstance(node, exp.Column) and not node.table and node.parent is not self._select:
            node = self._named.get(node.name.lower(), node) if not node.find_ancestor(exp.Where) else node
        function, given = call_of(node)
        grain = (
            given[0].name if function == "date_trunc" else node.name if isinstance(node, exp.Extract) else ""
        )
        if function == "to_char" and given[1:] and given[1].name in _FORMATS:
            grain, given = _FORMATS[given[1].name], given[::-1]
        if is_a_group and (grain := grain.lower().replace("dow", "weekday")) in GRAINS:
            return exp.Anonymous(
                this=grain, expressions=[self._meant(given[1] if given else node.expression)]
            )
        if node.find_ancestor(exp.Having):
            node = node.transform(lambda e: own.copy() if (own := self._named.get(e.sql().lower())) else e)
        meant: exp.Expr = exp.Paren(this=node.copy()).transform(self._swapped, copy=False).this
        return meant

    def _swapped(self, node: exp.Expr) -> exp.Expr:
        function, given = call_of(node)
        counted = f"count({self._catalog.written(self._finest)})" if self._finest else "count(*)"
        if isinstance(node, exp.Column):
            return self._column(node)
        if function == "count" and given and (given[0].is_star or given[0].is_int):
            if not self._finest and len(self._catalog.tables) > 1:
                raise Refused("Nothing says which rows to count.")
            return self._parsed(counted)
        if function in ("sum", "count", "avg") and given and isinstance(case := given[0], exp.Case):
            (first, *more), default = case.args["ifs"], case.args.get("default")
            if not more and first.args["true"].name == "1" and (not default or default.name == "0"):
                chosen = f"{counted} FILTER (WHERE {self._text(self._meant(first.this))})"
                return self._parsed(f"({chosen} / {counted})" if function == "avg" else chosen)
        if isinstance(node, exp.In) and (inner := node.find(exp.Select)):
            return self._related(inner, self._own(node.this)[0]) or node
        is_a_flag = isinstance(node, exp.EQ) and node.right.is_int and self._type_of(node.left) == "boolean"
        if is_a_flag:
            return exp.EQ(this=self._column(node.this), expression=exp.convert(node.expression.name != "0"))
        if isinstance(node, exp.Subquery) and isinstance(node.this, exp.Select):
            own = _Select(node.this, self._catalog).arguments()
            if own["measures"] and not (own["by"] or own["period"]):
                chosen = f" FILTER (WHERE {own['where']})" if own["where"] else ""
                return self._parsed(f"overall({own['measures']}{chosen})")
        return self._in_period(node) or node

    def _related(self, inner: exp.Select, outer: str) -> exp.Expr | None:
        """has() for `IN (SELECT link FROM table WHERE ...)`, or per() if that has a HAVING."""
        select = _Select(inner, self._catalog)
        own = select.arguments()
        if own["measures"] or not select._tables:
            return None
        period, _, date = own["period"].partition(" of ")
        tests = " AND ".join(filter(None, [own["where"], period and f"during({date}, '{period}')"]))
        if not own["having"]:
            table = next(iter(select._ways.values()))
            return self._parsed(f"has({', '.join(filter(None, [table, tests]))})")
        test = self._parsed(own["having"])
        if not (outer and call_of(test.this)[0]):
            return None
        measure = self._text(test.this) + (tests and f" FILTER (WHERE {tests})")
        test.set("this", self._parsed(f"per({self._catalog.written(outer)}, {measure})"))
        return test

    def _in_period(self, node: exp.Expr) -> exp.Expr | None:
        """during() for a condition that names whole days, or a year."""
        if not isinstance(node, (exp.Between, *_ENDS)):
            return None
        date, ends = node.this, [node.args.get(each) for each in ("low", "high", "expression")]
        texts = [each.name for each in ends if isinstance(each, exp.Literal)]
        if (
            isinstance(node, exp.EQ)
            and isinstance(date, exp.Extract)
            and date.name.lower() == "year"
            and texts
        ):
            date, period = date.expression, texts[0]
        elif texts and all(map(_DAY.fullmatch, texts)) and is_date(self._type_of(date)):
            period = _ENDS.get(type(node), "{} to {}").format(*texts, "")
        else:
            return None
        return exp.Anonymous(this="during", expressions=[self._meant(date), exp.Literal.string(period)])

    def _column(self, node: exp.Column) -> exp.Expr:
        """A column with its table. One that is put in the wrong table goes to the only one that has it."""
        name, own, tables = node.name.lower(), node.table.lower(), self._catalog.tables
        having = [
            e
            for e, table in self._tables.items()
            if node.is_star or name in map(str.lower, tables[table].columns)
        ]
        is_elsewhere = own and own not in self._tables and self._catalog.tables_named(own)
        if node.db or is_elsewhere or (not own and spelt(name) in firms_words(self._catalog)):
            return node
        way = [self._ways[own if own in having else having[0]]] if having else self._nearest_with(name)
        return self._parsed(".".join([*way, "*" if node.is_star else self._catalog.quoted(node.name)]))

    def _nearest_with(self, column: str) -> list[str]:
        """The nearest table to those in FROM that has a column. Empty if there is none, or several."""
        catalog, near, seen = self._catalog, list(self._tables.values()), set(self._tables.values())
        while near:
            near = list(dict.fromkeys(e for each in near for e in catalog.neighbours[each] if e not in seen))
            seen.update(near)
            if found := [each for each in near if column in map(str.lower, catalog.tables[each].columns)]:
                return [] if found[1:] else [catalog.written(found[0])]
        return []

    def _parsed(self, text: str) -> exp.Expr:
        return parse_one(text, self._catalog)

    def _text(self, node: exp.Expr) -> str:
        """An expression's text, with quotes only around the names that need them."""
        node = node.copy()
        for name in node.find_all(exp.Identifier):
            name.set("quoted", self._catalog.quoted(name.name) != name.name)
        return as_sql(node, self._catalog)
