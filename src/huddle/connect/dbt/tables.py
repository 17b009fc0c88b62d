"""Match a dbt project's models to a source's tables, and give those their notes, keys and links."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import combinations, product
from typing import NamedTuple

from huddle.connect.dbt.project import DbtProject
from huddle.connect.dbt.report import LEFT_OUT, Report
from huddle.connect.dbt.spec import Element, Entry, Model, NotTaken, Rule
from huddle.connect.reader import VALUE_CHARACTERS, Reader
from huddle.sql.catalog import Catalog, is_number
from huddle.sql.source_files import Column, Key, Link, Table

KEYS = ("primary", "unique")  # the types of entity that a join may lead to
_ROWS = 5000
_REFERENCE = re.compile(
    r"""(?:{{)?\s*(ref|source)\(\s*(?:['"]([^'"]+)['"]\s*,\s*)?['"]([^'"]+)['"]\s*\)[\s}]*"""
)


class Placed(NamedTuple):
    """A semantic model, and its table."""

    table: str
    model: Model

    def entity(self, name: str) -> Element | None:
        return next((each for each in self.model.entities if each.name == name), None)

    def dimension(self, name: str) -> Element | None:
        return next((each for each in self.model.dimensions if each.name == name), None)


def column_of(catalog: Catalog, table: str, name: str) -> str:
    columns, name = catalog.file.tables[table].columns, name.strip().strip('"`')
    found = name if name in columns else next((each for each in columns if each.lower() == name.lower()), "")
    if found not in catalog.tables[table].columns:
        raise NotTaken(LEFT_OUT if found else f"{name} is not a column of {table}")
    return found


def join_columns(catalog: Catalog, start: Placed, end: Placed, entity: str) -> list[tuple[str, ...]]:
    """The columns on each side of a join by an entity. MetricFlow also joins on a shared partition."""
    shared = [each.name for each in start.model.dimensions if each.is_partition]
    shared = [name for name in shared if (other := end.dimension(name)) and other.is_partition]
    return [
        tuple(
            column_of(catalog, side.table, each.expr or each.name)
            for each in filter(None, [side.entity(entity), *map(side.dimension, shared)])
        )
        for side in (start, end)
    ]


class Annotator:
    """Changes the tables of `catalog.file`, which are as they were just found."""

    def __init__(self, project: DbtProject, catalog: Catalog, reader: Reader, report: Report) -> None:
        self._project, self._catalog, self._report = project, catalog, report
        self._tables = catalog.file.tables
        self._sample = cache(lambda table, columns: reader.sample(table, list(columns), _ROWS).rows)
        self._guesses = {name: [e for e in own.links if e.inferred] for name, own in self._tables.items()}

    def annotate(self) -> list[Placed]:
        """Returns the semantic models that have a table."""
        project, report, placed = self._project, self._report, []
        for name, model in project.models.items():
            with report.trying("model", name):
                self._describe(self._referred(f"ref('{name}')"), model)
        for source, model in [(each, table) for each in project.sources for table in each.tables]:
            with report.trying("source", f"{source.name}.{model.name}"):
                self._describe(self._referred(f"source('{source.name}', '{model.name}')"), model)
        for model in project.semantic_models:
            with report.trying("semantic model", model.name):
                alias = model.node_relation.get("alias")
                table = self._table(alias) if alias else self._referred(model.model)
                if any(each.has("validity_params") for each in model.dimensions):
                    raise NotTaken("each of its rows holds only for a span of time")
                placed.append(Placed(table, model))
                self._note(self._tables[table], model, table)
        self._join(placed)
        return placed

    def _referred(self, reference: str) -> str:
        if not (found := _REFERENCE.fullmatch(reference)):
            raise NotTaken(f"{reference!r} is not a plain ref() or source()")
        kind, owner, name = found.groups()
        if kind == "ref":
            if self._project.models.get(name, Model()).has("versions"):
                raise NotTaken("the model has versions")
            return self._table(self._project.aliases.get(name, name))
        source = next((each for each in self._project.sources if each.name == owner), None)
        table = next((each for each in source.tables if each.name == name), None) if source else None
        schema = "" if self._catalog.file.is_a_copy else (source and source.has("schema")) or owner
        return self._table(str((table and table.has("identifier")) or name), str(schema or ""))

    def _table(self, name: str, schema: str = "") -> str:
        catalog = self._catalog
        if not any(schema.lower() in ("", catalog.place(e)[0].lower()) for e in catalog.tables_named(name)):
            is_hidden = any(
                e.rpartition(".")[2].lower() == name.lower() for e in self._tables.keys() - catalog.tables
            )
            raise NotTaken("its table is left out" if is_hidden else "the source has no such table")
        return catalog.resolve(schema, name)

    def _describe(self, table: str, model: Model) -> None:
        self._note(self._tables[table], model, table)
        rules = [(rule, rule.columns) for rule in (*model.constraints, *model.tests)]
        for column in model.columns:
            with self._report.trying("column", f"{table}.{column.name}"):
                name = column_of(self._catalog, table, column.name)
                self._note(self._tables[table].columns[name], column, f"{table}.{name}")
                rules += [(rule, [name]) for rule in (*column.constraints, *column.tests)]
        for rule, names in rules:
            is_link = rule.type in ("relationships", "foreign_key")
            if is_link or rule.type in ("unique", "primary_key", "dbt_utils.unique_combination_of_columns"):
                with self._report.trying("link from" if is_link else "key", f"{table}.{'+'.join(names)}"):
                    self._apply(table, rule, names, is_link)

    def _apply(self, table: str, rule: Rule, names: list[str], is_link: bool) -> None:
        if rule.has("where") or rule.config.get("where") or not rule.is_enabled:
            raise NotTaken("its test is turned off for some or all rows")
        if not names or (is_link and len(rule.to_columns) != len(names)):
            raise NotTaken("its columns are not all named")
        columns = [column_of(self._catalog, table, each) for each in names]
        if is_link:
            to = self._referred(rule.to)
            self._link(table, columns, to, [column_of(self._catalog, to, each) for each in rule.to_columns])
        else:
            self._key(table, columns)

    def _note(self, about: Table | Column, entry: Entry, name: str) -> None:
        with self._report.trying("description of", name):
            text = self._report.shown(self._project.described(entry))
            about.note = about.note or ("" if text in (entry.name, " ".join(about.comment.split())) else text)

    def _join(self, placed: list[Placed]) -> None:
        """Make keys and links of entities."""
        owners: dict[str, list[Placed]] = defaultdict(list)
        users: dict[str, list[Placed]] = defaultdict(list)
        for each in placed:
            for element in (*each.model.entities, *each.model.dimensions):
                if about := self._tables[each.table].columns.get((element.expr or element.name).lower()):
                    self._note(about, element, f"{each.table}.{element.name}")
            for entity in each.model.entities:
                (owners if entity.type in KEYS else users)[entity.name].append(each)
                with self._report.trying("key", f"{each.table}.{entity.expr or entity.name}"):
                    if entity.type in KEYS:
                        self._key(
                            each.table, [column_of(self._catalog, each.table, entity.expr or entity.name)]
                        )
        for name, own in owners.items():
            own.sort(key=lambda each: not each.model.measures)
            # Tables that share a key are linked once. If others link to both, the main one points at the
            # lesser, so that there is still only one way to the main one.
            twins = [pair for pair in combinations(own, 2) if pair[0] is own[0] or pair[0].model.measures]
            for start, end in (*product(users[name], own), *(e if users[name] else e[::-1] for e in twins)):
                with self._report.trying("link from", f"{start.table} to {end.table}"):
                    columns, key = join_columns(self._catalog, start, end, name)
                    if (start.table, columns) != (end.table, key):
                        self._link(start.table, columns, end.table, key)

    def _key(self, table: str, columns: Sequence[str]) -> None:
        keys = self._tables[table].keys
        if not any(set(each.columns) <= set(columns) for each in keys):
            rows = self._sample(table, tuple(columns))
            whole = [row for row in rows if all(e is not None and len(e) < VALUE_CHARACTERS for e in row)]
            if len(set(whole)) < len(whole):
                raise NotTaken(f"several rows of {table} have the same {' and '.join(columns)}")
            keys.append(Key(columns=list(columns), inferred=True))

    def _link(self, table: str, columns: Sequence[str], to: str, key: Sequence[str]) -> None:
        own, other = self._tables[table], self._tables[to]
        self._key(to, key)
        for first, second in zip(columns, key, strict=True):
            if is_number(own.columns[first].type) != is_number(other.columns[second].type):
                raise NotTaken("only one side of it is a number")
        link = Link(columns=list(columns), to=to, key=list(key), inferred=True)
        back = Link(columns=list(key), to=table, key=list(columns), inferred=True)
        # What dbt says of a column takes the place of a guess.
        for name, said in ((table, link), (to, back)):
            for guess in [
                e for e in self._guesses[name] if e == said or (said is link and e.columns == link.columns)
            ]:
                self._guesses[name].remove(guess)
                self._tables[name].links.remove(guess)
        known = [*((e, link) for e in own.links), *((e, back) for e in other.links)]
        if not any((e.columns, e.to, e.key) == (new.columns, new.to, new.key) for e, new in known):
            own.links.append(link)
