"""Compile a lookup into one SELECT, with what the user should be told of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

from sqlglot import exp

from huddle.sql.catalog import Catalog, is_text
from huddle.sql.lookup import wording
from huddle.sql.lookup.names import Names, Word
from huddle.sql.lookup.paths import SeveralWays
from huddle.sql.lookup.periods import LENGTHS, current_day, read_period
from huddle.sql.lookup.query import Facts, Query, Scope
from huddle.sql.lookup.reader import Reader, home_of, text_of
from huddle.sql.lookup.request import Lookup, Refused
from huddle.sql.lookup.syntax import call_of, name_parts, parse_list, parse_one, parse_order
from huddle.sql.lookup.terms import Aggregate, Cell, Group, Term
from huddle.sql.mistakes import Filter

_MOST_WAYS = 4


@dataclass(frozen=True)
class Compiled:
    unlimited: str  # the SELECT without its LIMIT
    limit: int | None
    words: str  # what it looks up, for a person
    notes: list[str]
    ranked_by: list[str]  # the columns that order its rows, if they are all in the result
    defined: dict[str, list[Word]]  # the firm's words behind each column; under "", those behind all
    formats: dict[str, str]  # the sign or unit of each column that is one metric
    tables: list[str]  # those that it reads, the measured ones first
    values: list[Filter]  # the texts that it filters on
    trusted: set[tuple[str, tuple[str, ...]]]  # the keys that it takes to be unique, on no constraint

    def sql(self, *, more_rows: int = 0) -> str:
        return f"{self.unlimited}\nLIMIT {self.limit + more_rows}" if self.limit else self.unlimited


def compile_lookup(lookup: Lookup, catalog: Catalog, today: date | None = None) -> Compiled:
    """Raises Refused, or UnsafeSql, with what to change."""
    try:
        return _Compiler(lookup, catalog, today or current_day()).compiled()
    except (RecursionError, OverflowError):
        raise Refused("The lookup is nested too deeply, or reaches too far. Write a simpler one.") from None


def by_nearest_ways(arguments: dict[str, Any], catalog: Catalog) -> dict[str, Any]:
    """A lookup that names the shortest way wherever there are several, for whoever cannot choose one."""
    for _ in range(_MOST_WAYS):
        try:
            compile_lookup(Lookup(**arguments), catalog)
        except SeveralWays as several:
            arguments = {key: _by_way(given, several) for key, given in arguments.items()}
        except ValueError:
            break
        else:
            break
    return arguments


def _by_way(given: Any, several: SeveralWays) -> Any:
    if not isinstance(given, str):
        return given
    name = rf"('[^']*')|(?<![\w.\"`]){re.escape(several.table)}\."
    return re.sub(name, lambda found: found[1] or f"{several.nearest or several.table}.", given)


class _Compiler:
    def __init__(self, lookup: Lookup, catalog: Catalog, today: date) -> None:
        self._lookup, self._catalog, self._today = lookup, catalog, today
        texts = [lookup.measures, lookup.by, lookup.where, lookup.period, lookup.having, lookup.order]
        self._reader = Reader(catalog, Names(catalog, texts), today)
        by, self._is_distinct = re.subn(r"(?i)^\s*distinct\s", "", lookup.by)
        self._by = [each for node in parse_list(by, catalog) for each in self._spelt_out(node)]
        self._measures = parse_list(lookup.measures, catalog)
        self._where = parse_one(lookup.where, catalog) if lookup.where.strip() else None
        self._having = parse_one(lookup.having, catalog) if lookup.having.strip() else None
        self._order = parse_order(lookup.order, catalog)
        self._groups: list[Group] = []
        self._outputs: dict[str, Term] = {}
        self._defined: dict[str, list[Word]] = {}
        if not (self._by or self._measures):
            raise Refused("Give `measures`, or in `by` the columns to list.")

    def compiled(self) -> Compiled:
        reader, facts = self._reader, Facts()
        self._read_outputs()
        ranked = (each.this for each in self._order)
        is_listing = not (self._measures or self._having or self._is_distinct)
        is_listing = is_listing and not any(map(reader.is_a_measure, ranked))
        home = self._home_of_groups() if not self._measures else ""
        order = [(self._sort_key(each.this, is_listing), bool(each.args.get("desc"))) for each in self._order]
        having = reader.measure(self._having) if self._having else None
        scope = self._scope()
        self._defined[""] = list(reader.used.values())
        query = Query(self._catalog, self._groups, scope, facts)
        terms = [*self._outputs.values(), *filter(None, [having]), *(term for term, _ in order)]
        if not (is_listing or any(term.aggregates for term in terms)):
            if self._measures:
                raise Refused("A measure needs an aggregate, such as sum(t.x) or count(TABLE).")
            query.sql(Term.of(Aggregate(home, "count")))
        # A group with nothing to count may be just the one that is asked for.
        least = [*filter(None, [having]), *(term for term, is_descending in order if not is_descending)]
        counted = {each.home for term in least for each in term.aggregates if each.function == "count"}
        if counted and (table := self._table_of_groups()) not in counted:
            query.include_every(table)
        names = {term: name for name, term in self._outputs.items()}
        return Compiled(
            self._select(query, home if is_listing else "", having, order or self._usual_order(is_listing)),
            self._lookup.limit,
            wording.sentence(
                self._measures,
                self._by,
                self._where,
                self._having,
                self._order,
                self._lookup.limit,
                scope,
                facts,
            ),
            wording.notes(scope, facts, terms, self._today),
            [names[term] for term, _ in order] if all(term in names for term, _ in order) else [],
            {name: words for name, words in self._defined.items() if words},
            self._formats(),
            list(facts.tables),
            list(dict.fromkeys(self._filtered_values())),
            facts.trusted,
        )

    def _read_outputs(self) -> None:
        reader, nodes = self._reader, [*self._by, *self._measures]
        for place, (node, name) in enumerate(zip(nodes, wording.column_names(nodes), strict=True)):
            if place < len(self._by):
                self._groups.append(reader.group(node.unalias()))
            term = Term.of(self._groups[-1]) if place < len(self._by) else reader.measure(node.unalias())
            self._outputs[name], self._defined[name] = term, list(reader.used.values())
            reader.used.clear()
            reader.outputs[text_of(node.unalias())] = term
            reader.outputs.setdefault(text_of(exp.column(name)), term)

    def _formats(self) -> dict[str, str]:
        found = {}
        for node, name in zip(self._measures, list(self._outputs)[len(self._by) :], strict=True):
            node = node.unalias()
            while call_of(node)[0] in ("previous", "change", "overall"):
                node = node.expressions[0]
            if name_parts(node) and self._defined[name] and self._defined[name][0].definition.format:
                found[name] = self._defined[name][0].definition.format
        return found

    def _spelt_out(self, node: exp.Expr) -> list[exp.Expr]:
        """A table's columns, in place of `table.*`."""
        if not node.is_star:
            return [node]
        way = name_parts(node)[:-1] or self._reader.names.mentioned[:1] or list(self._catalog.tables)[:1]
        columns = self._catalog.tables[self._reader.names.place(way).table].columns
        return parse_list(
            ", ".join(".".join(map(self._catalog.quoted, [*way, e])) for e in columns), self._catalog
        )

    def _scope(self) -> Scope:
        period, *named = re.split(r"(?i)\s+of\s+", self._lookup.period.strip(), maxsplit=1)
        return Scope(
            self._reader.conditions(self._where) if self._where else (),
            read_period(period, self._today, self._catalog.fiscal_start) if period else (),
            self._reader.dated(parse_one(named[0], self._catalog)) if named else None,
        )

    def _sort_key(self, node: exp.Expr, is_listing: bool) -> Term:
        if node.is_int:
            if not 1 <= int(node.name) <= len(self._outputs):
                raise Refused(f"There is no column {node.name} to order by. There are {len(self._outputs)}.")
            return list(self._outputs.values())[int(node.name) - 1]
        if not is_listing or text_of(node) in self._reader.outputs:
            return self._reader.measure(node)
        self._groups.append(self._reader.group(node))
        return Term.of(self._groups[-1])

    def _usual_order(self, is_listing: bool) -> list[tuple[Term, bool]]:
        """Time runs forwards. Otherwise the biggest comes first."""
        in_time = [(Term.of(group), False) for group in self._groups if group.grain in (*LENGTHS, "hour")]
        first = list(self._outputs.values())[len(self._by) :][:1]
        return [] if is_listing or not self._groups else [*in_time, *((term, True) for term in first)]

    def _home_of_groups(self) -> str:
        places = [place for group in self._groups if group.term for place in group.term.places()]
        if not (tables := [place.start for place in places] or self._reader.names.mentioned):
            raise Refused("Name a column to list, or give `measures`.")
        return home_of(self._catalog, places) or tables[0]

    def _table_of_groups(self) -> str:
        """The table whose rows settle every group. Empty if there is none."""
        if any(group.grain or not group.term for group in self._groups):
            return ""
        places = [place for group in self._groups if group.term for place in group.term.places()]
        return "" if any(place.hops for place in places) else home_of(self._catalog, places)

    def _select(self, query: Query, listed: str, having: Term | None, order: list[tuple[Term, bool]]) -> str:
        quoted = self._catalog.quoted
        if not listed:  # so that ties come in the same order each time
            order = [*order, *((Term.of(group), False) for group in self._groups)]
        columns = [f"{query.sql(term)} AS {quoted(name)}" for name, term in self._outputs.items()]
        keys, test = [(query.sql(term), desc) for term, desc in order], having and query.sql(having)
        source = query.listing(listed) if listed else query.source()
        if test and " OVER " in test:  # WHERE comes before a window
            hidden = [f"{sql} AS sort_{number}" for number, (sql, _) in enumerate(keys)]
            inner = ", ".join([*columns, *hidden, f"{test} AS is_kept"])
            source = f"(\nSELECT {inner}\nFROM {source}\n) AS ranked"
            columns, test = list(map(quoted, self._outputs)), "is_kept"
            keys = [(f"sort_{number}", desc) for number, (_, desc) in enumerate(keys)]
        sorting = ", ".join(self._sorted(sql, desc) for sql, desc in dict.fromkeys(keys))
        clauses = [f"WHERE {test}" if test else "", sorting and f"ORDER BY {sorting}"]
        return "\n".join(filter(None, [f"SELECT {', '.join(columns)}\nFROM {source}", *clauses]))

    def _sorted(self, sql: str, is_descending: bool) -> str:
        """A key of ORDER BY, with empty values last."""
        if self._catalog.dialect == "postgres":
            return f"{sql} DESC NULLS LAST" if is_descending else sql
        return f"{sql} DESC" if is_descending else f"{sql} IS NULL, {sql}"

    def _filtered_values(self) -> Iterator[Filter]:
        filters = [each.expression for node in self._measures for each in node.find_all(exp.Filter)]
        calls = (call_of(each) for node in self._measures for each in node.find_all(exp.Anonymous))
        filters += [condition for function, given in calls if function == "share" for condition in given[1:]]
        for tree in filter(None, [self._where, *filters]):
            for test in tree.find_all(exp.EQ, exp.NEQ, exp.In, exp.Like):
                sides = list(filter(None, [test.this, *(test.expressions or [test.expression])]))
                texts = [side.name for side in sides if side.is_string and side.name]
                for cell in filter(None, (self._text_cell(side) for side in sides if texts)):
                    is_a_pattern = isinstance(test, exp.Like)
                    yield from (Filter(cell.place.table, cell.column, text, is_a_pattern) for text in texts)

    def _text_cell(self, node: exp.Expr) -> Cell | None:
        """The column of text that a node names, if it is one."""
        cell, *more = self._reader.row(node).pieces if name_parts(node) else [""]
        if more or not isinstance(cell, Cell):
            return None
        return cell if is_text(self._catalog.tables[cell.place.table].columns[cell.column].type) else None
