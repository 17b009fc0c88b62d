"""What a name in a lookup stands for: a column, a way through links, or one of the firm's own words."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from huddle.sql.catalog import CACHED_CATALOGS, Catalog, nearest
from huddle.sql.guard import UnsafeSql
from huddle.sql.lookup.paths import named_hop
from huddle.sql.lookup.request import Refused
from huddle.sql.lookup.terms import Cell, Place
from huddle.sql.source_files import Definition

_MOST_LISTED = 30


class Word(NamedTuple):
    """A metric, a dimension or a filter of the source's file."""

    kind: str  # its section
    name: str
    definition: Definition
    owner: Place | None = None  # of one that is named `table.name`


def spelt(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


@lru_cache(CACHED_CATALOGS)
def firms_words(catalog: Catalog) -> dict[str, Word]:
    """Each of the firm's words by its name, and by those under `also`."""
    words = [Word(*each) for each in catalog.definitions]
    others = {spelt(name): word for word in words for name in word.definition.also}
    return others | {spelt(word.name): word for word in words}


class Names:
    """Finds names. A column with no table is looked for first in the tables that `texts` mention."""

    def __init__(self, catalog: Catalog, texts: Iterable[str], own: Place | None = None) -> None:
        self._catalog, self._own, self._words = catalog, own, firms_words(catalog)
        said = re.findall(r"\w+", re.sub(r"'[^']*'", "", " ".join(texts)).lower())
        for word in filter(None, map(self._words.get, list(said))):
            said += re.findall(r"\w+", word.definition.sql.lower())
        self.mentioned = list(dict.fromkeys(table for name in said for table in catalog.tables_named(name)))

    def place(self, parts: list[str]) -> Place:
        """The table that the first parts name, and the links that the others follow."""
        catalog = self._catalog
        in_schema = catalog.tables_named(parts[1]) if parts[1:] else []
        has_schema = any(catalog.place(each)[0].lower() == parts[0].lower() for each in in_schema)
        try:
            start = catalog.resolve(*(parts[:2] if has_schema else ["", parts[0]]))
        except UnsafeSql as error:
            raise Refused(str(error)) from None
        place = self._own if self._own and start == self._own.table else Place(start)
        for name in parts[1 + has_schema :]:
            if not (hop := named_hop(catalog, place.table, name)):
                linked = ", ".join(dict.fromkeys(catalog.neighbours[place.table][:_MOST_LISTED])) or "none"
                raise Refused(f"{place.table} has no link named {name}. It is linked to: {linked}.")
            place = Place(place.start, (*place.hops, hop))
        return place

    def table(self, parts: list[str]) -> Place | None:
        """The place that a name stands for, if its last part is a table's name and not a column's."""
        if not (parts and self._catalog.tables_named(parts[-1])):
            return None
        follows_a_table = len(parts) > 1 and self._catalog.tables_named(parts[-2])
        if follows_a_table and self._column(self.place(parts[:-1]).table, parts[-1]):
            return None
        return self.place(parts)

    def find(self, parts: list[str], *, within: Iterable[str] = ()) -> Cell | Word:
        """`within` names the words being read, which inside themselves mean the column of that name."""
        *way, name = parts
        word = self._words.get(spelt(name))
        if not way and word and word.name not in within and not self._owns(name):
            return word
        if not (way or word or within) and (why := self._catalog.file.not_imported.get(spelt(name))):
            raise Refused(f"{name} was not imported from dbt: {why}.")
        place = self.place(way) if way else self._place_of(name)
        word = self._words.get(spelt(f"{place.table}.{name}"))
        if word and word.name not in within:
            return word._replace(owner=place)
        if column := self._column(place.table, name):
            return Cell(place, column)
        raise self._unknown(name, [place.table])

    def is_known(self, name: str) -> bool:
        """Whether a bare name is one of the firm's words, or a column of a table that is mentioned."""
        return spelt(name) in self._words or any(self._has(table, name) for table in self.mentioned)

    def _owns(self, name: str) -> bool:
        return bool(self._own and self._column(self._own.table, name))

    def _has(self, table: str, name: str) -> bool:
        return bool(self._column(table, name)) or spelt(f"{table}.{name}") in self._words

    def _column(self, table: str, name: str) -> str:
        columns = self._catalog.tables[table].columns
        return name if name in columns else next((e for e in columns if e.lower() == name.lower()), "")

    def _place_of(self, name: str) -> Place:
        if self._own and self._has(self._own.table, name):
            return self._own
        having = [table for table in self.mentioned if self._has(table, name)]
        having = having or [table for table in self._catalog.tables if self._has(table, name)]
        if len(having) > 1:
            choices = " or ".join(f"{self._catalog.written(table)}.{name}" for table in having[:6])
            raise Refused(f"{name} could be {choices}. Say which.")
        if not having:
            raise self._unknown(name, [])
        return Place(having[0])

    def _unknown(self, name: str, tables: list[str]) -> Refused:
        catalog = self._catalog
        searched = tables or self.mentioned or list(catalog.tables)[:_MOST_LISTED]
        columns = {column: table for table in reversed(searched) for column in catalog.tables[table].columns}
        near = [f"{columns[e]}.{e}" if e in columns else e for e in nearest(name, [*columns, *self._words])]
        near += [f"{table}.{name}" for table in catalog.tables if tables and self._has(table, name)][:3]
        opening = f"{tables[0]} has no column {name}." if tables else f"There is no column or metric {name}."
        if near:
            return Refused(f"{opening} The nearest are: {', '.join(near)}.")
        return Refused(f"{opening} There are: {', '.join(list(columns)[:_MOST_LISTED])}.")
