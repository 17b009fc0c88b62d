"""Rewrite dbt's SQL as a lookup's, and follow its entities from a table to a dimension."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from sqlglot import exp

from huddle.connect.dbt.spec import Element, NotTaken
from huddle.connect.dbt.tables import KEYS, Placed, column_of, join_columns
from huddle.sql.catalog import Catalog, is_text
from huddle.sql.lookup.paths import Hop, Path, hops_from, written
from huddle.sql.lookup.syntax import as_sql, call_of, name_parts, parse_one

GRAINS = ("millisecond", "second", "minute", "hour", "day", "week", "month", "quarter", "year")
_MAY_FILL = (exp.Case, exp.Is, exp.Func, exp.Connector, exp.NullSafeEQ, exp.NullSafeNEQ)


class Sql(NamedTuple):
    text: str
    is_whole: bool = False  # it may be of an integer type
    fills: bool = False  # it may have a value when all that it reads is NULL


def rewritten(text: str, catalog: Catalog, meaning: Callable[[str], Sql]) -> Sql:
    """An expression with each name replaced by its meaning."""
    if "{{" in text or "{%" in text:
        raise NotTaken("it uses Jinja that only dbt can run")
    tree = exp.Paren(this=parse_one(text, catalog))
    for node in list(tree.find_all(exp.Anonymous)):
        function, given = call_of(node)
        if function == "datediff" and len(given) == 3:
            if given[0].name.lower() != "day":
                raise NotTaken(f"this database has no DATEDIFF in {given[0].name.lower()}s")
            node.set("this", "days_between")
            node.set("expressions", given[1:])
    names = {id(each): meaning(".".join(name_parts(each))) for each in tree.find_all(exp.Column)}

    def is_whole(node: exp.Expr) -> bool:
        if isinstance(node, exp.Cast):
            return node.to.is_type(*exp.DataType.INTEGER_TYPES)
        if isinstance(node, exp.Column | exp.Literal):
            return names[id(node)].is_whole if id(node) in names else not node.is_number or node.is_int
        if isinstance(node, exp.Predicate):
            return True
        return not isinstance(node, exp.Extract) and all(map(is_whole, node.iter_expressions()))

    if (
        catalog.dialect == "postgres"
        and not catalog.file.is_a_copy
        and any(map(is_whole, tree.find_all(exp.Div)))
    ):
        raise NotTaken("it divides whole numbers, where Postgres drops the remainder and a lookup does not")
    whole, fills = is_whole(tree), not names or any(each.fills for each in names.values())
    fills = fills or any(
        call_of(each)[0] not in ("nullif", "days_between") and not isinstance(each, exp.Cast)
        for each in tree.find_all(*_MAY_FILL)
    )
    for column in list(tree.find_all(exp.Column)):
        own = names[id(column)].text
        is_loose = isinstance(parse_one(own, catalog), exp.Binary | exp.Unary | exp.Predicate) and " " in own
        column.replace(exp.var(f"({own})" if is_loose and not isinstance(column.parent, exp.Paren) else own))
    return Sql(as_sql(tree.this, catalog), whole, fills)


class Rows:
    """The values that a semantic model's rows have, or can reach."""

    def __init__(self, catalog: Catalog, placed: list[Placed]) -> None:
        self._catalog, self._placed = catalog, placed

    def value(self, text: str, table: str, way: Path = ()) -> Sql:
        """An expression on a table's columns, as seen from the start of `way`."""
        catalog = self._catalog

        def meaning(name: str) -> Sql:
            column = column_of(catalog, table, name)
            start = written(catalog, way) if way else catalog.written(table)
            kind = catalog.tables[table].columns[column].type
            return Sql(f"{start}.{catalog.quoted(column)}", kind in ("int", "bigint", "smallint"))

        return rewritten(text, catalog, meaning)

    def element(self, element: Element, table: str, way: Path = (), grain: str = "", key: str = "") -> str:
        """A dimension or an entity. With `key`, it is NULL where a join finds no row, as in MetricFlow."""
        sql, _, fills = self.value(element.expr or element.name, table, way)
        if element.type == "time":
            columns = self._catalog.tables[table].columns
            kind = next(
                (columns[e].type for e in columns if e.lower() == (element.expr or element.name).lower()), ""
            )
            sql = f"CAST({sql} AS date)" if is_text(kind) else sql
            if grain == "day":
                sql = sql if kind == "date" or is_text(kind) else f"CAST({sql} AS date)"
            elif grain:
                if grain not in GRAINS:
                    raise NotTaken(f"a lookup has no unit of time named {grain}")
                sql = f"date_trunc('{grain}', CAST({sql} AS timestamp))"
        if fills and key:
            return f"CASE WHEN {self.value(key, table, way).text} IS NOT NULL THEN {sql} END"
        return sql

    def reached(self, home: Placed, name: str, grain: str = "") -> str:
        """What a name such as `customer__country` means for the rows of `home`."""
        parts = name.lower().split("__")
        if parts[1:] and parts[-1] in GRAINS:
            grain = parts.pop()
        found = list(self._ends(home, parts[:-1], parts[-1]))
        found = [each for each in found if len(each[0]) == min(len(steps) for steps, _, _ in found)]
        if len(found) != 1:
            raise NotTaken(f"{home.table} has {'more than one' if found else 'no'} way to {name}")
        steps, end, element = found[0]
        way = tuple(self.link(*step) for step in steps)
        joined_by = self._catalog.quoted(way[-1].key[0]) if way else ""
        return self.element(element, end.table, way, grain or element.time_granularity, joined_by)

    def link(self, start: Placed, entity: str, end: Placed) -> Hop:
        columns, key = join_columns(self._catalog, start, end, entity)
        for hop in hops_from(self._catalog)[start.table]:
            if (hop.columns, hop.end, hop.key) == (columns, end.table, key) and hop.to_one:
                return hop
        raise NotTaken(f"it needs a link from {start.table} to {end.table}, which was not taken")

    def _ends(
        self, start: Placed, entities: list[str], name: str
    ) -> Iterator[tuple[list[tuple[Placed, str, Placed]], Placed, Element]]:
        """Each list of joins by which `entities` lead to an element, with its model."""
        own = [start.model.primary_entity, *(e.name for e in start.model.entities if e.type != "foreign")]
        is_here = not entities or (len(entities) == 1 and entities[0] in own)
        if is_here and (element := start.dimension(name) or start.entity(name)):
            yield [], start, element
        for other in self._placed if entities and start.entity(entities[0]) else ():
            if other is not start and (key := other.entity(entities[0])) and key.type in KEYS:
                for steps, end, element in self._ends(other, entities[1:], name):
                    yield [(start, entities[0], other), *steps], end, element
