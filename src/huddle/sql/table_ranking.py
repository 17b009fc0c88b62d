"""Rank a source's tables by how well they fit a question, each with the tables that join it to the rest."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from functools import lru_cache

from huddle.sql.catalog import CACHED_CATALOGS, Catalog, words_of

_NAME, _VALUE, _COLUMN, _COMMENT, _LINKED = 3.0, 1.5, 1.0, 0.7, 0.4
_PART_OF_A_WORD = 0.7
_OF_A_NEIGHBOUR, _OF_ITS_SCHEMA = 0.3, 0.7
_LONGEST_PATH = 3
_MOST_WORDS = 200
_FILLERS = """
    a about after all along also among an and any are as at average based be been before between both but by
    can could did do doe each find for from get give ha had has have highest how i if in include into is it
    its least less list lowest many me more most much my no not of on one only or ordered our out over per
    please result return show sorted than that the their them then there these they thi those to top us wa
    was we were what when where which who whose with within without you
"""
FILLER_WORDS = frozenset(_FILLERS.split())


def likely_tables(catalog: Catalog, question: str) -> Iterator[list[str]]:
    """Yield the tables by relevance to the question, each with the tables that join it to an earlier one."""
    own = table_scores(catalog, question)
    by_schema: Counter[str] = Counter()
    for weights in matches(catalog, question):
        best: dict[str, float] = defaultdict(float)
        for table, weight in weights.items():
            best[catalog.place(table)[0]] = max(best[catalog.place(table)[0]], weight)
        by_schema.update(best)

    def score(table: str) -> tuple[float, int]:
        near = max((own[other] for other in catalog.neighbours[table]), default=0)
        total = own[table] + _OF_A_NEIGHBOUR * near + _OF_ITS_SCHEMA * by_schema[catalog.place(table)[0]]
        return total, len(catalog.neighbours[table])

    chosen: set[str] = set()
    for table in sorted(catalog.tables, key=score, reverse=True):
        if table not in chosen:
            path = _path_to(catalog, table, chosen)
            chosen.update(path)
            yield path


def table_scores(catalog: Catalog, question: str) -> dict[str, float]:
    scores: dict[str, float] = defaultdict(float)
    for weights in matches(catalog, question):
        for table, weight in weights.items():
            scores[table] += weight
    return scores


def matches(catalog: Catalog, question: str) -> Iterator[dict[str, float]]:
    """For each word of the question, how strongly it points to each table. A rare word counts for more."""
    index = _index(catalog)
    asked = [word for word in dict.fromkeys(words_of(question)) if word not in FILLER_WORDS]
    for word in asked[:_MOST_WORDS]:
        weights: dict[str, float] = defaultdict(float)
        for known, tables in index.items():
            if likeness := _likeness(word, known):
                for table, weight in tables.items():
                    weights[table] = max(weights[table], weight * likeness)
        if weights and not word.isdigit():
            rarity = math.log(1 + len(catalog.tables) / len(weights))
            yield {table: weight * rarity for table, weight in weights.items()}


def _likeness(word: str, known: str) -> float:
    """From 0 to 1, how well a word matches. Names are often run together (`orderline`) or cut (`cust`)."""
    if word == known:
        return 1
    if min(len(word), len(known)) < 4:
        return 0
    shares_a_stem = len(word) > 5 and word[:5] == known[:5]
    return _PART_OF_A_WORD if word in known or word.startswith(known) or shares_a_stem else 0


@lru_cache(CACHED_CATALOGS)
def _index(catalog: Catalog) -> dict[str, dict[str, float]]:
    index: dict[str, dict[str, float]] = defaultdict(dict)
    for name, table in catalog.tables.items():
        schema, bare = catalog.place(name)
        linked = {column for link in table.links for column in link.columns}
        texts = [
            (bare, _NAME / math.sqrt(len(words_of(bare)) or 1)),
            (schema if table.namespace else "", _COLUMN),
            (table.comment, _COLUMN),
            (table.note, _COLUMN),
        ]
        for column, about in table.columns.items():
            texts += [(column, _LINKED if column in linked else _COLUMN)]
            texts += [(f"{about.comment} {about.note}", _COMMENT)]
            values = catalog.seen(name, column).known
            texts += [(value, _VALUE / (value.count(" ") + 1)) for value in values]
        for text, weight in texts:
            for word in words_of(text):
                index[word][name] = max(index[word].get(name, 0), weight)
    return index


def _path_to(catalog: Catalog, start: str, chosen: set[str]) -> list[str]:
    pending, visited = deque([[start]]), {start}
    while pending and chosen:
        path = pending.popleft()
        for table in catalog.neighbours[path[-1]]:
            if table in chosen:
                return path
            if table not in visited and len(path) < _LONGEST_PATH:
                visited.add(table)
                pending.append([*path, table])
    return [start]
