"""Whether an answer gives each figure to its own row's labels, and puts a winner ahead of its rivals.

It goes by where things stand in the text, and never by what the words between them mean.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from huddle.compare.cases import Cells, Value
from huddle.compare.statements import SENTENCE_END, Span, Statements, as_number, as_value, is_year
from huddle.result import Row

_MOST_LABELS, _LONGEST_LABEL = 200, 100
_CLAUSE_END = re.compile(rf",\s|{SENTENCE_END.pattern}")
_JOINED = re.compile(r",? (?:\w{1,3}\.? )?")  # the gap in "A, B or C"


class Mention(NamedTuple):
    start: int
    end: int
    label: str  # in lower case


def label_columns(rows: Iterable[Row], expected: Sequence[Value]) -> list[list[str]]:
    """The values of each column that holds an expected label beside others. Columns go by their names."""
    wanted = {_key(value) for value in expected if _is_label(value)}
    columns: dict[str, dict[str, str]] = defaultdict(dict)
    for name, value in ((name, as_value(cell)) for row in rows if wanted for name, cell in row.items()):
        key = _key(value) if value is not None and _is_label(value) else ""
        if key in wanted or (0 < len(key) <= _LONGEST_LABEL and len(columns[name]) < _MOST_LABELS):
            columns[name][key] = str(value).removesuffix(".0")
    return [
        list(column.values()) for column in columns.values() if len(column) > 1 and wanted & column.keys()
    ]


def has_labels(rows: Sequence[Cells]) -> bool:
    """Whether some column of labels tells these rows apart."""
    return any(len(set(labels) - {None}) > 1 for labels, _ in _column_pairs(rows))


def misplaced_cells(
    said: Statements, rows: Sequence[Cells], known: Sequence[Sequence[str]], doubted: Collection[float]
) -> Iterator[tuple[Value, Value]]:
    """Yield each value, with its label, that the answer nowhere gives beside that label.

    `known` are the turn's columns of labels. A `doubted` figure must be beside its label wherever it stands.
    """
    for labels, values in _column_pairs(rows):
        pairs = [
            (label, value) for label, value in zip(labels, values, strict=True) if label and value is not None
        ]
        own = {_key(label): label for label, _ in pairs}
        rivals = [each for column in known if own.keys() & set(map(_key, column)) for each in column]
        if len(names := {_key(each): each for each in rivals} | own) < 2:
            continue
        mentions = _mentions(said, names.values())
        places = {value: _places(said, value, mentions) for _, value in pairs}
        layout = _Layout(said.text, mentions, sorted({at for each in places.values() for at in each}))
        suspect = {figure.start for figure in said.figures if figure.value in doubted}
        for label, value in pairs:
            sharing = {_key(other) for other, its in pairs if set(places[its]) & set(places[value])}
            owners = {at: layout.owners(at, is_shared=len(sharing) > 1) for at in places[value]}
            is_astray = any(at in suspect and not found & sharing for at, found in owners.items())
            if owners and (is_astray or not any(_key(label) in found for found in owners.values())):
                yield value, label


def rival_ahead(
    said: Statements, question: str, expected: Sequence[Value], column: Sequence[str]
) -> tuple[str, str] | None:
    """The rival and the winner, if one of a column is expected and is named neither first nor most often."""
    names = {_key(each): each for each in column}
    winners = names.keys() & set(map(_key, expected))
    mentions = _mentions(said, column)
    # "Of A and B, B is dearer" opens by repeating the question's choices.
    offered = len({each.label for each in _mentions(Statements(question, "", None), column)})
    gaps = [said.text[a.end : b.start] for a, b in pairwise(mentions[:offered])]
    if gaps and len(mentions) > offered and all(map(_JOINED.fullmatch, gaps)):
        mentions = mentions[offered:]
    if len(winners) != 1 or not mentions or mentions[0].label in winners:
        return None
    counts, (winner,) = Counter(each.label for each in mentions), winners
    is_named_most = counts.pop(winner, 0) > max(counts.values())
    return None if is_named_most else (names[mentions[0].label], names[winner])


class _Layout:
    """Where the labels of one column, and the figures of another, stand in a text."""

    def __init__(self, text: str, mentions: list[Mention], figures: list[int]) -> None:
        self._text, self._mentions, self._figures = text, mentions, figures

    def owners(self, at: int, *, is_shared: bool) -> set[str]:
        """The labels that the figure at a place may belong to. A shared one may belong to a whole list."""
        if in_table := self._in_table(at):
            return in_table
        sentence, clause = self._around(at, SENTENCE_END), self._around(at, _CLAUSE_END)
        earlier = [each for each in self._mentions if each.start < at]
        after = [each for each in self._mentions if at < each.start < sentence.end]
        if earlier and earlier[-1].start < sentence.start and after:
            earlier = []
        start, end = earlier[-1].end if earlier else sentence.start, after[0].start if after else sentence.end
        figures = [each for each in self._figures if start <= each < end]
        before = self._list_of(earlier[-1]) if earlier else []
        following = self._list_of(after[0]) if after else []
        is_followed = bool(after) and after[0].start < clause.end

        # "A and B had 1 and 2" pairs in order, as does "1 and 2 for A and B".
        listed, in_order = list(dict.fromkeys(each.label for each in before or following)), set()
        if len(listed) > 1 and len(figures) % len(listed) == 0:
            in_order = {listed[figures.index(at) % len(listed)]}
            if not (before and is_followed):
                return in_order

        if before and before[-1].start >= clause.start and not is_followed:
            following = []  # in "A had 1, and B ...", 1 is not B's
        elif before and is_followed and self._ends_a_clause(before[-1], clause):
            before = []  # in "1 in A, and 2 in B", 2 is not A's
        nearest = [*before, *following] if is_shared else [*before[:1], *before[-1:], *following[:1]]
        if not nearest:
            nearest = [each for each in self._mentions if each.start > at][:1]
        return in_order | {each.label for each in nearest}

    def _in_table(self, at: int) -> set[str]:
        """The labels in a Markdown table's row, or else those that head the figure's column."""
        lines = list(re.finditer(r"(?m)^.*$", self._text))
        number = first = self._text.count("\n", 0, at)
        if not lines[number][0].lstrip().startswith("|"):
            return set()
        while first and lines[first - 1][0].lstrip().startswith("|"):
            first -= 1
        column = self._text.count("|", lines[number].start(), at)
        heading = [
            each
            for each in self._within(Span(*lines[first].span()))
            if self._text.count("|", lines[first].start(), each.start) == column
        ]
        return {each.label for each in self._within(Span(*lines[number].span())) or heading}

    def _list_of(self, mention: Mention) -> list[Mention]:
        """The labels of a mention's sentence that no figure separates from it."""
        sentence = self._around(mention.start, SENTENCE_END)
        start = max([sentence.start, *(each for each in self._figures if each < mention.start)])
        end = min([sentence.end, *(each for each in self._figures if each > mention.start)])
        return self._within(Span(start, end))

    def _ends_a_clause(self, mention: Mention, later: Span) -> bool:
        """Whether a label is in an earlier clause than `later`, and comes after a figure of its own there."""
        own = self._around(mention.start, _CLAUSE_END)
        return own != later and any(own.start <= each < mention.start for each in self._figures)

    def _within(self, span: Span) -> list[Mention]:
        return [each for each in self._mentions if span.start <= each.start < span.end]

    def _around(self, at: int, boundary: re.Pattern[str]) -> Span:
        """The sentence or clause around a place. A stop or a comma inside a label ends none."""
        ends = [
            end.start()
            for end in boundary.finditer(self._text)
            if not any(each.start <= end.start() < each.end for each in self._mentions)
            and not self._text.endswith(" vs", 0, end.start())
        ]
        start = max((end + 1 for end in ends if end < at), default=0)
        return Span(start, min((end for end in ends if end >= at), default=len(self._text)))


def _column_pairs(rows: Sequence[Cells]) -> Iterator[tuple[Cells, Cells]]:
    """Yield each column of labels with each column of figures. With no figures, the last column stands in."""
    for width in dict.fromkeys(map(len, rows)):
        columns = [list(each) for each in zip(*(row for row in rows if len(row) == width), strict=True)]
        labels = [each for each in columns if all(cell is None or _is_label(cell) for cell in each)]
        figures = [each for each in columns if each not in labels]
        if not figures:
            labels, figures = labels[:-1], labels[-1:]
        yield from ((each, values) for each in labels for values in figures)


def _mentions(said: Statements, labels: Iterable[Value]) -> list[Mention]:
    """Where each label is named, in order. `North` is not named in `North East`."""
    found = [Mention(*span, _key(label)) for label in labels for span in said.of_text(label)]
    kept: list[Mention] = []
    for each in sorted(found, key=lambda each: (each.start, -each.end)):
        if not kept or each.start >= kept[-1].end:
            kept.append(each)
    return kept


def _places(said: Statements, value: Value, mentions: Sequence[Mention]) -> list[int]:
    number = as_number(value)
    found = [each.start for each in ([] if number is None else said.of_figure(number))]
    found = found or [each.start for each in said.of_text(value)]
    return [at for at in found if not any(each.start <= at < each.end for each in mentions)]


def _is_label(value: Value) -> bool:
    number = as_number(value)
    return number is None or is_year(number)


def _key(label: Value) -> str:
    return str(label).removesuffix(".0").casefold()
