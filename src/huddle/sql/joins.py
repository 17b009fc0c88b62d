"""Find the sums, means and counts that run over rows which a join has repeated.

Start from one row of the table that is summed, in one group. If the keys and the join's equalities then fix
the row of every other table, it is met once. A table whose row they leave open repeats it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from huddle.sql.syntax_tree import Query

_Place = tuple[str, str]  # an alias and a column
_KINDS = {exp.Sum: "sum", exp.Avg: "mean", exp.Count: "count"}
_LABEL = re.compile(r"(name|title|symbol|code)$")
_SAME_VALUE = (exp.Cast, exp.Lower, exp.Upper, exp.Trim, exp.Paren)
_INEQUALITIES = (exp.GT, exp.GTE, exp.LT, exp.LTE)


@dataclass(frozen=True)
class Repeat:
    kind: str  # sum, mean or count
    what: str  # its column, or "rows"
    by: str  # the table that repeats them
    inferred: bool  # some of the keys behind this were not declared


def repeats(query: Query) -> list[Repeat]:
    found = [repeat for scope in query.scopes for repeat in _Join(query, scope).repeats()]
    return list(dict.fromkeys(found))


class _Join:
    """The FROM and WHERE of one SELECT."""

    def __init__(self, query: Query, scope: Scope) -> None:
        self._query, self._scope, self._select = query, scope, scope.expression
        self._sources = {alias: source for alias, (_, source) in scope.selected_sources.items()}
        joins, where = self._select.args.get("joins") or [], self._select.args.get("where")
        clauses = [*(join.args.get("on") for join in joins), where and where.this]
        self._conditions = [part for clause in clauses if clause for part in _conjuncts(clause)]
        self._is_readable = isinstance(self._select, exp.Select) and not any(join.method for join in joins)
        group = self._select.args.get("group")
        self._group: list[exp.Expr] = group.expressions if group else []

    def repeats(self) -> Iterator[Repeat]:
        if not self._is_readable or len(self._sources) < 2:
            return
        grouped = self._places(self._group)
        fixed_by_group = set(self._sources) - self._open(grouped, set())
        for call in self._scope.find_all(*_KINDS):
            if isinstance(call.this, exp.Distinct) or _is_windowed(call):
                continue
            columns = [column for column in _values_in(call.this) if column.table in self._sources]
            own, kind = {column.table for column in columns}, _KINDS[type(call)]
            if kind == "mean" and own <= fixed_by_group:
                continue  # the mean of one value is that value
            if not own or (kind == "count" and own <= fixed_by_group):
                # It counts joined rows, which is sound if they are the rows of any one table.
                open_ = min((self._open(grouped, {alias}) for alias in self._sources), key=len)
                kind, what = "count", "rows"
            else:
                # A sum that is taken in full in several groups is no share of the whole in any.
                open_ = self._open(set() if kind == "sum" else grouped, own)
                what = f"{self._name(columns[0].table)}.{columns[0].name}"
            if open_:
                by = next(alias for alias in self._sources if alias in open_)
                yield Repeat(kind, what, self._name(by), self._is_inferred(by))

    def is_unique_on(self, outputs: set[str]) -> bool:
        """Whether these output columns identify a single row of the result.

        Also True if that cannot be told.
        """
        select = self._select
        if not self._is_readable or not isinstance(select, exp.Select):
            return True
        given = [each.unalias() for each in select.selects if each.alias_or_name in outputs]
        limit, distinct = select.args.get("limit"), select.args.get("distinct")
        aggregates = [call for call in self._scope.find_all(exp.AggFunc) if not _is_windowed(call)]
        is_one_row = (limit and limit.text("expression") == "1") or (aggregates and not self._group)
        if is_one_row or any(each.find(exp.Window, exp.AggFunc) for each in given):  # as in "rank = 1"
            return True
        grain = self._group
        if distinct:
            on = distinct.args.get("on")
            grain = on.expressions if on else [each.unalias() for each in select.selects]
        known = self._places(given)
        open_ = self._open(known, set())
        return not open_ or (
            bool(grain) and all(each in given or self._is_known(each, known, open_) for each in grain)
        )

    def _open(self, known: set[_Place], fixed: set[str]) -> set[str]:
        """The aliases that can still match several rows, once `known` columns and `fixed` aliases are set."""
        known, open_ = set(known), set(self._sources) - fixed - self._beyond_telling()
        while True:
            before = len(known), len(open_)
            for condition in self._conditions:
                if isinstance(condition, exp.EQ | exp.NullSafeEQ | exp.Like | exp.ILike):
                    for one, other in ((condition.left, condition.right), (condition.right, condition.left)):
                        if self._is_known(other, known, open_):
                            known |= self._places([one])
            for alias in list(open_):
                if self._is_fixed(alias, {column for owner, column in known if owner == alias}):
                    open_.remove(alias)
            if before == (len(known), len(open_)):
                return open_

    def _is_known(self, node: exp.Expr, known: set[_Place], open_: set[str]) -> bool:
        return all(
            column.table not in open_ or (column.table, column.name) in known
            for column in node.find_all(exp.Column)
        )

    def _is_fixed(self, alias: str, columns: set[str]) -> bool:
        source = self._sources[alias]
        if isinstance(source, Scope):
            return _Join(self._query, source).is_unique_on(columns)
        if not (name := self._query.table_of(self._scope, alias)):
            return True
        table = self._query.catalog.tables[name]
        keys = [{column.lower() for column in key.columns} for key in table.keys]
        linked = {column.lower() for link in table.links for column in link.columns}
        if any(_LABEL.search(column) for column in columns - linked):  # people use a name to mean one row
            return True
        if not keys and linked:  # a table of links has one row for each set of them, as a rule
            return len(linked) > 1 and linked <= columns
        return not keys or any(key <= columns for key in keys)

    def _beyond_telling(self) -> set[str]:
        """The aliases that keys cannot judge: those joined on a range or an OR, or to find unmatched rows."""
        bounds: Counter[str] = Counter()
        for condition in self._conditions:
            aliases = {column.table for column in condition.find_all(exp.Column)}
            if isinstance(condition, exp.Between) and len(aliases) > 1:
                bounds.update(2 * [column.table for column in condition.args["low"].find_all(exp.Column)])
            elif len(aliases) > 1 and not isinstance(condition, exp.EQ):
                bounds.update([*aliases] * (1 if isinstance(condition, _INEQUALITIES) else 2))
            elif isinstance(condition, exp.Is) and isinstance(condition.expression, exp.Null):
                outer = [join.alias_or_name for join in self._select.args.get("joins") or [] if join.side]
                if not condition.args.get("negate"):
                    bounds.update(2 * [*aliases.intersection(outer)])
        return {alias for alias, count in bounds.items() if count > 1}

    def _places(self, nodes: Iterable[exp.Expr]) -> set[_Place]:
        places = set()
        for node in nodes:
            while isinstance(node, _SAME_VALUE):
                node = node.this
            parts = node.find_all(exp.Column) if isinstance(node, exp.DPipe | exp.Concat) else [node]
            places |= {(part.table, part.name) for part in parts if isinstance(part, exp.Column)}
        return places

    def _name(self, alias: str) -> str:
        return self._query.table_of(self._scope, alias) or alias

    def _is_inferred(self, alias: str) -> bool:
        table = self._query.catalog.tables.get(self._name(alias))
        return bool(table and all(key.inferred for key in table.keys))


def _conjuncts(condition: exp.Expr) -> Iterator[exp.Expr]:
    condition = condition.unnest()
    if isinstance(condition, exp.And):
        for part in condition.flatten():
            yield from _conjuncts(part)
    else:
        yield condition


def _is_windowed(call: exp.Expr) -> bool:
    return isinstance(call.parent, exp.Window) and call.arg_key == "this"


def _values_in(node: exp.Expr | None) -> Iterator[exp.Column]:
    """The columns that supply an expression's value, skipping subqueries and CASE or IF conditions."""
    if isinstance(node, exp.Column):
        yield node
    elif node and not isinstance(node, exp.Query):
        for child in node.iter_expressions():
            if not (isinstance(node, exp.If | exp.Case) and child.arg_key == "this"):
                yield from _values_in(child)
