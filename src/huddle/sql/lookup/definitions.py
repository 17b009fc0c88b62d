"""The firm's own words, from a source's file: check them, and describe them to models and people."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

from huddle.sql.catalog import CACHED_CATALOGS, Catalog, words_of
from huddle.sql.fence import guarded_for
from huddle.sql.guard import UnsafeSql
from huddle.sql.lookup.compiler import compile_lookup
from huddle.sql.lookup.names import Names, Word, spelt
from huddle.sql.lookup.reader import Reader
from huddle.sql.lookup.request import Lookup
from huddle.sql.lookup.syntax import parse_one
from huddle.sql.source_files import source_path
from huddle.typed_yaml import mistake_at


def check_definitions(catalog: Catalog, project: Path) -> None:
    """Raise ValueError, with the file and the line, for the first definition that cannot be used."""
    for kind, name, problem in mistakes_in(catalog):
        raise mistake_at(source_path(project, catalog.name), (kind, name), problem)


@lru_cache(CACHED_CATALOGS)
def mistakes_in(catalog: Catalog) -> list[tuple[str, str, str]]:
    """The section, the name and the problem of each definition that cannot be used."""
    return list(_mistakes(catalog))


def _mistakes(catalog: Catalog) -> Iterator[tuple[str, str, str]]:
    owners: dict[str, str] = {}
    for kind, name, definition in catalog.definitions:
        for spelling in map(spelt, [name, *definition.also]):
            if owners.setdefault(spelling, f"{kind}: {name}") != f"{kind}: {name}":
                yield kind, name, f"{spelling} already means {owners[spelling]}."
        written = ".".join(map(catalog.quoted, name.split(".")))
        try:
            if kind == "metrics":
                lookup = Lookup(measures=written, period="2000" if definition.date else "")
            else:
                if definition.where or definition.date:
                    raise UnsafeSql("Only a metric has `where` and `date`.")
                if kind == "filters":  # it may be only a has(), which names no table to list
                    term = Reader(catalog, Names(catalog, [])).row(parse_one(written, catalog))
                    if not any(term.places()):
                        continue
                lookup = Lookup(by=written)
            guarded_for(catalog, compile_lookup(lookup, catalog).sql(), 1)
        except UnsafeSql as error:
            yield kind, name, str(error)


def meaning_of(word: Word) -> str:
    """A definition on one line."""
    own = word.definition
    parts = [
        f"{word.name} = {own.sql}",
        own.where and f"where {own.where}",
        own.date and f"by the date {own.date}",
    ]
    return " ".join(", ".join(filter(None, parts)).split()) + (
        f" ({' '.join(own.note.split())})" if own.note else ""
    )


def likely_words(catalog: Catalog, question: str, room: int) -> list[Word]:
    """The firm's words that fit in `room` characters: all of them, or else those nearest the question."""
    words = [Word(*each) for each in catalog.definitions]
    if sum(len(_line(each)) for each in words) <= room:
        return words
    asked = set(words_of(question))

    def nearness(word: Word) -> float:
        names = [set(words_of(each)) for each in (word.name, *word.definition.also)]
        return max(len(asked & name) ** 2 / len(name or "_") for name in names)

    ranked = sorted(filter(nearness, words), key=nearness, reverse=True)
    return [
        word
        for word, size in zip(ranked, accumulate(len(_line(e)) for e in ranked), strict=True)
        if size <= room
    ]


def glossary(words: list[Word]) -> str:
    """The firm's words for a prompt."""
    heading = "The firm's own words. Use them by name in a lookup, whenever they fit:"
    return "\n".join([heading, *map(_line, words)]) if words else ""


def _line(word: Word) -> str:
    own = word.definition
    also = f" Also called {', '.join(own.also)}." if own.also else ""
    unit = f" In {own.format}." if own.format else ""
    return f"- {word.kind.removesuffix('s')} {meaning_of(word)}.{also}{unit}"
