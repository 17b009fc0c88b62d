"""The values of a source's data that a question names."""

import re
from collections.abc import Sequence
from functools import lru_cache

import snowballstemmer

from huddle.sql.catalog import Catalog, words_of
from huddle.sql.table_ranking import FILLER_WORDS

_SHORTEST_ROOT = 5  # letters, of a word that another may be formed from


def values_named(catalog: Catalog, tables: Sequence[str], said: str) -> list[tuple[str, str]]:
    """The columns and values, as SQL, that a question has in full, or names a part of, such as a surname."""
    asked = _stems(said)
    names = {stem for each in set_apart(said) if each.lower() not in FILLER_WORDS for stem in _stems(each)}
    found = [
        (f"{catalog.written(table)}.{catalog.quoted(name)}", literal(value, catalog), fit)
        for table in tables
        for name in catalog.tables[table].columns
        for value in catalog.seen(table, name).known
        if len(value) > 1 and value.lower() not in FILLER_WORDS and (fit := _fit(_stems(value), asked, names))
    ]
    # "New York" does not name York, and "Michigan" does not name Lake Michigan if there is a Michigan.
    return [(column, value) for column, value, fit in found if not any(fit < other for *_, other in found)]


def set_apart(said: str) -> list[str]:
    """What is written as a name: in quotes, or with capitals where no sentence starts."""
    quoted = re.findall(r"""(?<!\w)['"]([^'"\n]+)['"](?!\w)""", said)
    return [*quoted, *re.findall(r"(?<=[\w,] )[A-Z][\w-]+(?: [A-Z][\w-]*)*", said)]


def literal(text: str, catalog: Catalog) -> str:
    text = text.replace("\\", "\\\\") if catalog.dialect == "mysql" else text
    return "'{}'".format(text.replace("'", "''"))


def _fit(value: Sequence[str], asked: Sequence[str], names: set[str]) -> set[str]:
    """The question's words that name a value. An empty word is added if they are all of it."""
    for place in range(len(asked) - len(value) + 1 if value else 0):
        if all(map(_is_a_form_of, run := asked[place : place + len(value)], value)):
            return {*run, ""}
    return (names - FILLER_WORDS).intersection(value)


def _is_a_form_of(said: str, root: str) -> bool:
    return said == root or (len(root) >= _SHORTEST_ROOT and said.startswith(root))  # as Kenyan is of Kenya


@lru_cache(20_000)
def _stems(text: str) -> tuple[str, ...]:
    return tuple(snowballstemmer.stemmer("english").stemWords(words_of(text)))  # a stemmer cannot be shared
