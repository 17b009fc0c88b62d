"""The FROM and WHERE for one table's rows. Each table is joined when a term first needs it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from huddle.sql.catalog import Catalog
from huddle.sql.lookup.paths import Hop, Path, is_to_one, path_between
from huddle.sql.lookup.request import Refused
from huddle.sql.lookup.terms import Cell, Has, Per, Place, Term

ROW = "huddle_row"


@dataclass
class Statement:
    """What all the subqueries of one lookup share."""

    catalog: Catalog
    per_sql: Callable[[Per], str]  # a query with the columns `key_1`, `key_2`... and `amount`
    tables: dict[str, None] = field(default_factory=dict)  # those that are read
    trusted: set[tuple[str, tuple[str, ...]]] = field(default_factory=set)  # keys that no constraint backs


class Joins:
    """The rows of `home`, with the tables joined to them.

    With `outer`, it is a subquery of the tables that lie beyond the path `root`.
    """

    def __init__(
        self, statement: Statement, home: str, root: Path = (), outer: "Joins | None" = None
    ) -> None:
        self._statement, self._catalog = statement, statement.catalog
        self._home, self._root, self._outer = home, root, outer
        self._taken: list[str] = outer._taken if outer else []
        self._aliases: dict[Path | Per, str] = {root: self._new_alias(root[-1].end if root else home)}
        self._joins: list[str] = []
        self._own_columns: dict[str, None] = {}
        self.repeats = False  # a row of `home` may now appear more than once

    def path_to(self, place: Place, base: Path = ()) -> Path:
        """The whole way to a place, from `home` or from the end of `base`."""
        found = list(path_between(self._catalog, base[-1].end if base else self._home, place.start))
        named = list(place.hops)
        while found and named and named[0].undoes(found[-1]):
            del found[-1], named[0]
        way, rest = list(base), [*found, *named]
        while way and rest and rest[0].is_up and rest[0].undoes(way[-1]):
            del way[-1], rest[0]
        return (*way, *rest)

    def branch_to(self, place: Place) -> Path:
        """The way to a place, up to its first hop to many rows. `()` if it has none."""
        return _branch(self.path_to(place))

    def branches(self, term: Term) -> set[Path]:
        return set(map(self.branch_to, term.places()))

    def sql(self, term: Term, base: Path = ()) -> str:
        def fill(gap: Cell | Has | Per) -> str:
            if isinstance(gap, Cell):
                return self._column(self.path_to(gap.place, base), gap.column)
            return self._has(gap, base) if isinstance(gap, Has) else self._per(gap, base)

        return term.sql(fill)

    def where(self, conditions: Sequence[Term]) -> list[str]:
        """The conditions as SQL. Call it after `sql` has been given the groups.

        Conditions on a table below hold of one and the same row there. They become an EXISTS where that means
        the same as a join, which is quicker and repeats no row.
        """
        branches = {each: self.branches(each) for each in conditions}
        joined = {_branch(path) for path in self._aliases if not isinstance(path, Per)}
        on_branch: dict[Path, list[Term]] = defaultdict(list)
        for each, own in branches.items():
            for branch in own - {()}:
                on_branch[branch].append(each)
            joined |= own if len(own - {()}) > 1 else set()
        tests, rest = [], dict.fromkeys(conditions)
        for branch, terms in on_branch.items():
            needs_a_row = any(
                each.fails_on_null == "any" or (each.fails_on_null and () not in branches[each])
                for each in terms
            )
            if needs_a_row and branch not in joined:
                inner = Joins(self._statement, self._home, branch, self)
                tests.append(inner._exists([inner.sql(each) for each in terms]))
                rest = {each: None for each in rest if each not in terms}
        return [*map(self.sql, rest), *tests]

    def clause(self, tests: Sequence[str]) -> str:
        """FROM and WHERE. If rows repeat, each row of `home` has a number, in the column `ROW`."""
        table = self._catalog.written(self._root[-1].end if self._root else self._home, in_full=True)
        if self.repeats and not self._outer:
            # Rows that tie are alike in all that is read, so the numbers are the same on every scan.
            columns = ", ".join(self._own_columns)
            table = f"(SELECT {columns}, row_number() OVER (ORDER BY {columns}) AS {ROW} FROM {table})"
        where = [f"WHERE {' AND '.join(tests)}"] if tests else []
        return "\n".join([f"FROM {table} AS {self._aliases[self._root]}", *self._joins, *where])

    def _column(self, path: Path, column: str) -> str:
        if self._outer and path[: len(self._root)] != self._root:
            return self._outer._column(path, column)
        if path not in self._aliases:
            hop = path[-1]
            alias = self._aliases[path] = self._new_alias(hop.end)
            on = self._link(path)
            self._joins.append(f"LEFT JOIN {self._catalog.written(hop.end, in_full=True)} AS {alias} ON {on}")
            self.repeats = self.repeats or not hop.to_one
            self._note_trust(hop)
        if not path:
            self._own_columns[self._catalog.quoted(column)] = None
        return f"{self._aliases[path]}.{self._catalog.quoted(column)}"

    def _link(self, path: Path) -> str:
        pairs = zip(path[-1].key, path[-1].columns, strict=False)
        return " AND ".join(
            f"{self._column(path, key)} = {self._column(path[:-1], own)}" for key, own in pairs
        )

    def _exists(self, tests: list[str]) -> str:
        return f"EXISTS (SELECT 1 {self.clause([self._link(self._root), *tests])})"

    def _has(self, has: Has, base: Path) -> str:
        if not (path := self.path_to(has.place, base)) or path == base[: len(path)]:
            raise Refused(f"has() needs another table than {has.place.table} itself.")
        shared = _in_common(path, base)
        root = path[: shared + (len(_branch(path[shared:])) or 1)]
        for place in (place for each in has.conditions for place in each.places()):
            way = self.path_to(place, path)
            if way[: len(root)] != root and not is_to_one(way[_in_common(way, path) :]):
                raise Refused(
                    f"A condition in has({has.place.table}) cannot choose among the rows of {place.table}. "
                    f"Put it in a has({place.table}, ...) of its own."
                )
        inner = Joins(self._statement, self._home, root, self)
        is_there = [f"{inner._column(path, path[-1].key[0])} IS NOT NULL"] if path != root else []
        return inner._exists([*is_there, *(inner.sql(each, path) for each in has.conditions)])

    def _per(self, per: Per, base: Path) -> str:
        if not per.keys:
            return f"(SELECT amount FROM ({self._statement.per_sql(per)}) AS overall)"
        if base or per not in self._aliases:
            keys, alias = [self.sql(key, base) for key in per.keys], self._new_alias("")
            on = " AND ".join(f"{alias}.key_{number} = {key}" for number, key in enumerate(keys, start=1))
            self._joins.append(f"LEFT JOIN ({self._statement.per_sql(per)}) AS {alias} ON {on}")
            if base:
                return f"{alias}.amount"
            self._aliases[per] = alias
        return f"{self._aliases[per]}.amount"

    def _note_trust(self, hop: Hop) -> None:
        declared = (key for key in self._catalog.tables[hop.end].keys if not key.inferred)
        if hop.to_one and not self._outer and not any(set(key.columns) <= set(hop.key) for key in declared):
            self._statement.trusted.add((hop.end, hop.key))

    def _new_alias(self, table: str) -> str:
        self._statement.tables.update({table: None} if table else {})
        name = self._catalog.place(table)[1][:50] if table else "per"
        numbered = (f"{name}_{number}" for number in range(2, len(self._taken) + 3))
        alias = next(each for each in (name, *numbered) if each.lower() not in self._taken)
        self._taken.append(alias.lower())
        return self._catalog.quoted(alias)


def _in_common(path: Path, other: Path) -> int:
    """How many hops two paths share before they part."""
    return sum(path[: n + 1] == other[: n + 1] for n in range(len(path)))


def _branch(path: Path) -> Path:
    return next((path[: place + 1] for place, hop in enumerate(path) if not hop.to_one), ())
