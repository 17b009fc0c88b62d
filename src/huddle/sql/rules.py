"""Turn a role's rules into a narrower catalog: which tables it has, and the condition on each one's rows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, cast

from sqlglot import exp
from sqlglot.optimizer.scope import traverse_scope

from huddle.sql.catalog import CACHED_CATALOGS, RULED_ROW, Catalog, check_leave_out
from huddle.sql.guard import UnsafeSql
from huddle.sql.lookup.definitions import mistakes_in
from huddle.sql.lookup.paths import hops_from
from huddle.sql.lookup.syntax import as_sql, parse_select
from huddle.sql.source_files import SECTIONS, Link, ValuesFile
from huddle.users import Role


class Mistake(ValueError):
    def __init__(self, place: tuple[str, ...], problem: str) -> None:
        super().__init__(problem)
        self.place = place  # within the role


class Sight(NamedTuple):
    """What a user sees of one table."""

    condition: str | None  # empty for every row, and None for none
    why: str


def sources_in(role: Role) -> dict[str, tuple[str, ...]]:
    """The sources that a role has rules for, each with the place of the first."""
    places = [*(("rows", name) for name in role.rows), *(("whole", name) for name in role.whole)]
    places += [("hidden", name) for name in role.hidden]
    return {name.partition(".")[0]: (field, name) for field, name in reversed(places)}


def check_role(catalog: Catalog, role: Role, users: Sequence[Mapping[str, Any]]) -> None:
    """Raise Mistake unless a role's rules fit a source, with each of these users' attributes."""
    hiding = catalog.file.model_copy(update={"leave_out": _own(role.hidden, catalog)})
    try:
        check_leave_out(hiding, "", wildcards_too=True)
    except ValueError as error:
        raise Mistake(("hidden",), str(error).removeprefix(": ")) from None
    for attributes in users or [defaultdict(str)]:
        _Rules(_unhidden(catalog), role, attributes)


def narrowed(catalog: Catalog, role: Role, attributes: Mapping[str, Any]) -> Catalog:
    """The catalog as a role has it. Sampled values of ruled tables are left out, since they are rows too."""
    hidden = _own(role.hidden, catalog)
    # A further function is the database's own code, and could read any row.
    file = catalog.file.model_copy(update={"leave_out": [*catalog.file.leave_out, *hidden], "functions": []})
    found = sights(catalog, role, attributes).items()
    rows = {table: each.condition for table, each in found if each.condition is not None}
    values = ValuesFile(
        tables={table: seen for table, seen in catalog.values.tables.items() if rows.get(table) == ""},
        files=catalog.stamps,
    )
    own = Catalog(catalog.name, file, values, rows)
    if broken := {(kind, name) for kind, name, _ in mistakes_in(own)}:
        kept = {
            kind: {k: v for k, v in getattr(file, kind).items() if (kind, k) not in broken}
            for kind in SECTIONS
        }
        own = Catalog(catalog.name, file.model_copy(update=kept), values, rows)
    return own


def sights(catalog: Catalog, role: Role, attributes: Mapping[str, Any]) -> dict[str, Sight]:
    """What a user of a role sees of each table, and why. Raises Mistake."""
    rules = _Rules(_unhidden(catalog), role, attributes)
    return {table: rules.sight_of(table) for table in catalog.tables}


@lru_cache(CACHED_CATALOGS)
def _unhidden(catalog: Catalog) -> Catalog:
    """The catalog with nothing left out, since a rule must carry over a link that no model may see."""
    return Catalog(catalog.name, catalog.file.model_copy(update={"leave_out": []}), ValuesFile())


def _own(names: list[str], catalog: Catalog) -> list[str]:
    return [name.partition(".")[2] for name in names if name.partition(".")[0] == catalog.name]


class _Rules:
    def __init__(self, catalog: Catalog, role: Role, attributes: Mapping[str, Any]) -> None:
        self._catalog, self._attributes = catalog, attributes
        self._whole = {self._table(name, ("whole",)) for name in _own(role.whole, catalog)}
        self._rules: dict[str, tuple[tuple[str, ...], str]] = {}
        for name in _own(list(role.rows), catalog):
            place = ("rows", f"{catalog.name}.{name}")
            if (table := self._table(name, place)) in (*self._whole, *self._rules):
                raise Mistake(place, f"{table} already has a rule, or is listed as whole")
            self._rules[table] = place, role.rows[place[1]]
            self._rule(table, RULED_ROW)

    def sight_of(self, name: str) -> Sight:
        table = self._catalog.tables[name]
        if name in self._whole or not (self._rules or self._whole):
            return Sight("", "listed as whole" if self._whole else "no rule")
        if (table.view or table.reads) and name not in self._rules:
            return Sight(None, "a view with no rule of its own")
        if not (condition := self._condition(name, ())):
            return Sight(None, "no rule, and no link to a table that has one")
        reasons = [self._rules[name][1]] if name in self._rules else []
        reasons += [
            f"follows {link.to} by {', '.join(link.columns)}{' (inferred)' if link.inferred else ''}"
            for link, _ in self._above(name, ())
        ]
        return Sight(condition, ", and ".join(reasons))

    def _condition(self, table: str, below: tuple[str, ...]) -> str:
        """The SQL that a visible row meets: its own rule, and that each ruled row it links to is visible.

        With no rule of its own, it must link to at least one. Empty if no rule reaches the table.
        """
        quoted, alias, inner = self._catalog.quoted, f"huddle_{len(below)}", f"huddle_{len(below) + 1}"
        tests, linked = [f"({self._rule(table, alias)})"] if table in self._rules else [], []
        above = self._above(table, below)
        for link, condition in above:
            own = [f"{alias}.{quoted(each)}" for each in link.columns]
            on = " AND ".join(
                f"{inner}.{quoted(key)} = {each}" for key, each in zip(link.key, own, strict=False)
            )
            parent = self._catalog.written(link.to, in_full=True)
            exists = f"EXISTS (SELECT 1 FROM {parent} AS {inner} WHERE {on} AND {condition})"
            is_empty = " OR ".join(f"{each} IS NULL" for each in own)
            tests.append(f"({is_empty} OR {exists})" if table in self._rules or len(above) > 1 else exists)
            linked.append(f"NOT ({is_empty})")
        if table not in self._rules and len(above) > 1:
            tests.append(f"({' OR '.join(linked)})")
        return " AND ".join(tests)

    def _above(self, table: str, below: tuple[str, ...]) -> list[tuple[Link, str]]:
        """The links to tables that a rule reaches, with their conditions. One that loops back is skipped."""
        way, passed = (*below, table), {*below, table, *self._whole}
        links = [each for each in self._catalog.tables[table].links if each.to not in passed]
        return [
            (each, sql)
            for each in links
            if each.to in self._reached and (sql := self._condition(each.to, way))
        ]

    @cached_property
    def _reached(self) -> set[str]:
        """The ruled tables, and those that hang on them."""
        found = list(self._rules)
        for table in found:
            found += [e.end for e in hops_from(self._catalog)[table] if not e.is_up and e.end not in found]
        return set(found)

    def _table(self, name: str, place: tuple[str, ...]) -> str:
        try:
            return self._catalog.resolve(*name.rpartition(".")[::2])
        except UnsafeSql as error:
            raise Mistake(place, str(error)) from None

    def _rule(self, table: str, alias: str) -> str:
        """A rule's SQL with every name in full, so that nothing in the outer query can stand in for one."""
        catalog, (place, text) = self._catalog, self._rules[table]
        try:
            query = parse_select(f"SELECT 1 FROM {catalog.written(table)} AS {alias} WHERE {text}\n", catalog)
            if {name for name, value in query.args.items() if value} != {"expressions", "from_", "where"}:
                raise UnsafeSql("Write only a condition, as after WHERE.")
            self._qualify(query, table)
            if any(each.left == each.right for each in query.find_all(exp.EQ)):
                raise UnsafeSql("It compares something with itself. An attribute has a colon, as in :rep_id.")
            for each in list(query.find_all(exp.Placeholder, exp.Parameter)):
                self._bind(each)
            return as_sql(query.args["where"].this, catalog)
        except UnsafeSql as error:
            raise Mistake(place, str(error)) from None

    def _qualify(self, query: exp.Select, ruled: str) -> None:
        catalog, known = self._catalog, dict[int, dict[str, str]]()
        for scope in reversed(traverse_scope(query)):
            if not all(isinstance(each, exp.Table) for each in scope.sources.values()):
                raise UnsafeSql("A rule's subquery may read only tables.")
            own = {
                name: catalog.resolve(e.db, e.name)
                for name, e in scope.sources.items()
                if isinstance(e, exp.Table)
            }
            outer = known.get(id(scope.parent), {})
            known[id(scope)] = outer | own
            for name, table in own.items():
                schema, bare = catalog.place(table)
                full = exp.table_(bare, db=schema, quoted=True, alias=name)
                cast(exp.Table, scope.sources[name]).replace(full)
            for column in (each for each in scope.find_all(exp.Column) if not each.is_star):
                if (
                    column.table
                    and column.table not in known[id(scope)]
                    and ruled in catalog.tables_named(column.table)
                ):
                    column.set("table", exp.to_identifier(next(iter(known[id(scope)]))))
                places = [
                    [(name, each) for name, table in level.items() if column.table in ("", name)
                     for each in catalog.tables[table].columns if each.lower() == column.name.lower()]
                    for level in (own, outer)
                ]  # fmt: skip
                if len(found := places[0] or places[1]) != 1:
                    raise UnsafeSql(f"There is no single column {column.name}.")
                column.replace(exp.column(found[0][1], table=found[0][0], quoted=True))

    def _bind(self, placeholder: exp.Expr) -> None:
        """Put in an attribute's value, as quoted text, which the database reads as the column's type."""
        try:
            value = self._attributes[placeholder.name]
        except KeyError:
            raise UnsafeSql(f"{self._attributes['user']} has no attribute {placeholder.name}.") from None
        prefix = "E" if self._catalog.dialect == "postgres" else ""
        texts = (
            each.replace("\\", "\\\\").replace("'", "''")
            for each in ([value] if isinstance(value, str) else value)
        )
        listed, parent = ", ".join(f"{prefix}'{each}'" for each in texts), placeholder.parent
        if not (isinstance(value, str) or isinstance(parent, exp.In)):
            raise UnsafeSql(
                f"{self._attributes['user']} has a list there, so write IN (:{placeholder.name})."
            )
        placeholder.replace(exp.var(f"({listed})" if placeholder.arg_key == "field" else listed))
