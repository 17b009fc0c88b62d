"""Match a question to an example's own words, with other values in the example's blanks.

A blank is a value that both the question and the call have. It takes only a value of the same kind that the
tool or the data knows, and every other word must be the same. Nothing here reads a free question.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from huddle.middleware.examples import Example
from huddle.turn.readable import escaped

# Punctuation, a dollar sign and the ending of "11th" are no words. Any other sign is one.
_TOKEN = re.compile(
    r"(\d+)(?:st|nd|rd|th)\b|\bs\$|(?<=\w)-(?=\w)|[$,.?!](?!\d)|\$"
    r"|(\d+(?:[.,]\d+)*(?:[a-z]\b)?|[^\W\d_]+(?:['\u2019][^\W\d_]+)?|[^\s_])",
    re.IGNORECASE,
)
_AMOUNT = re.compile(r"(\d{1,3}(?:,\d{3})+|\d+(?:\.\d+)?)([km]?)")
_YEAR = re.compile(r"(?<!\d)(?:19[6-9]|20\d)\d(?!\d)")
_LONGEST_VALUE = 7  # in words
_SMALL_NUMBER = 10  # up to this, one in the question may equal an argument by chance
_MOST_TIMES = 20  # an amount so far from the example's is likely to be in another unit


class Word(NamedTuple):
    key: str
    start: int
    end: int


def words_of(text: str) -> list[Word]:
    found = ((each[1] or each[2], each) for each in _TOKEN.finditer(text))
    keys = ((word.casefold().replace("\u2019", "'"), each) for word, each in found if word)
    return [Word("a" if key == "an" else key, *each.span()) for key, each in keys]


class Names:
    """The known values of a text parameter. `in_full` normalises a spelling before it is looked up."""

    def __init__(
        self, suggested: Sequence[str], others: Sequence[str] = (), in_full: Callable[[str], str] = str
    ) -> None:
        self.suggested, self.others, self._in_full = suggested, others, in_full
        self._known: dict[str, set[str]] = {}
        for name in (*suggested, *others):
            self._known.setdefault(self._key(name), set()).add(name)

    def _key(self, text: str) -> str:
        return " ".join(word.key for word in words_of(self._in_full(text)))

    def __call__(self, text: str) -> str | None:
        """The known name for a text. None if it is unknown or ambiguous."""
        found = self._known.get(self._key(text), set())
        return text if text in found else next(iter(found)) if len(found) == 1 else None

    def found_in(self, text: str) -> list[str]:
        """The names that a text has, taking the longest where they overlap."""
        words, found, first = words_of(text), [], 0
        while first < len(words):
            known = [(end, name) for end, part in _texts_from(text, words, first) if (name := self(part))]
            first, name = known[-1] if known else (first + 1, "")
            found += [name] if name else []
        return list(dict.fromkeys(found))


def choices(listed: Sequence[str]) -> Names:
    """Build `Names` for a tool's enum, ignoring a plural after a number, so that "6-packs" finds `6 PACK`."""
    return Names(listed, in_full=lambda text: re.sub(r"(?i)(\d\W*\w+)s$", r"\1", text))


@dataclass(frozen=True)
class Blank:
    first: int  # its words in the example's question
    end: int
    parameter: str  # empty for a year, which changes wherever the call has it
    value: Any  # as the call has it
    read: Callable[[str], Any]  # None for a text that does not fit
    suggested: Sequence[str] = ()


class Template:
    """An example's question with blanks. `known` maps a (parameter, text) of its call to other values."""

    def __init__(self, example: Example, known: Mapping[tuple[str, str], Names]) -> None:
        self.example, self._words = example, words_of(example.question)
        self.blanks: list[Blank] = []
        texts = {name: given for name, given in example.arguments.items() if isinstance(given, str)}
        self._in_sql = {name for (name, text) in known if _quoted(text) in texts.get(name, "")}
        for (parameter, text), names in sorted(known.items(), key=lambda each: -len(each[0][1])):
            is_drawn = any(text in str(example.chart.get(axis)) for axis in "xy")  # it names a column
            if (meant := names(text)) and not is_drawn:
                self._add(parameter, text, names, meant, names.suggested)
        for parameter, value in example.arguments.items():
            if type(value) in (int, float) and value > _SMALL_NUMBER and not _YEAR.fullmatch(str(value)):
                self._add(parameter, value, _amounts_like(value), value)
        years = set(_YEAR.findall(str(example.arguments)))
        # A call that has another year too, such as the end of a range, would not follow the question's.
        for year in sorted(years) if years <= {word.key for word in self._words} else ():
            self._add("", year, _year, year)
        self.blanks.sort(key=lambda blank: blank.first)

    def _add(
        self,
        parameter: str,
        value: Any,
        read: Callable[[str], Any],
        meant: Any,
        suggested: Sequence[str] = (),
    ) -> None:
        """Turn an argument's value into a blank, if it appears exactly once in the example's question."""
        question, taken = self.example.question, self._words_of_others(parameter, value)
        taken |= {place for blank in self.blanks for place in range(blank.first, blank.end)}
        spans = [
            (first, end)
            for first in range(len(self._words))
            for end, text in _texts_from(question, self._words, first)
            if taken.isdisjoint(range(first, end)) and read(text) == meant
        ]
        uses = [each for each in _leaves(self.example.arguments) if each == value]
        if len(spans) == 1 and (len(uses) <= 1 or not parameter):
            self.blanks.append(Blank(*spans[0], parameter, value, read, suggested))

    def _words_of_others(self, parameter: str, value: Any) -> set[int]:
        """The positions of the question's words that spell out another argument, such as `last 6 months`."""
        keys, places = [word.key for word in self._words], set[int]()
        for name, given in self.example.arguments.items() if parameter else ():
            wanted = [word.key for word in words_of(given)] if isinstance(given, str) else []
            for first in range(len(keys)) if wanted and name != parameter and given != value else ():
                places.update(
                    range(first, first + len(wanted)) if keys[first:][: len(wanted)] == wanted else ()
                )
        return places

    def parts(self) -> Iterator[tuple[str, Blank | None]]:
        """The example's question in pieces, each with its blank if it is one."""
        question, done = self.example.question, 0
        for blank in self.blanks:
            start, end = self._words[blank.first].start, self._words[blank.end - 1].end
            yield from [(question[done:start], None), (question[start:end], blank)]
            done = end
        yield question[done:], None

    def filled_from(self, question: str, words: list[Word]) -> Example | None:
        """The example with this question's values in its blanks. None if the rest of the wording differs."""
        starting = {blank.first: blank for blank in self.blanks}

        def ways(own: int, theirs: int) -> Iterator[list[tuple[str, Any]]]:
            """Yield each way to fill the remaining blanks, as a (text, value) pair for each blank."""
            while own < len(self._words) and own not in starting:
                if theirs == len(words) or words[theirs].key != self._words[own].key:
                    return
                own, theirs = own + 1, theirs + 1
            if own == len(self._words):
                yield from [[]] if theirs == len(words) else []
                return
            for end, text in _texts_from(question, words, theirs):
                if (value := starting[own].read(text)) is not None:
                    yield from ([(text, value), *rest] for rest in ways(starting[own].end, end))

        found = list(ways(0, 0))
        return self._with(found[0], question) if len(found) == 1 else None

    def _with(self, filling: Sequence[tuple[str, Any]], question: str) -> Example:
        def changed(parameter: str, given: Any) -> Any:
            pairs = zip(self.blanks, filling, strict=True)
            own = {blank.value: value for blank, (_, value) in pairs if blank.parameter in ("", parameter)}
            if isinstance(given, list):
                return [changed(parameter, each) for each in given]
            if type(given) in (int, float):
                return own.get(given) or (int(own[str(given)]) if str(given) in own else given)
            if parameter in self._in_sql:  # a text can change only inside its quotes
                own = {_quoted(old): _quoted(new) for old, new in own.items()}
            return _replaced(given, own)

        example = self.example
        texts = dict(
            zip((text for text, blank in self.parts() if blank), (text for text, _ in filling), strict=True)
        )
        update = {
            "question": question,
            "arguments": {name: changed(name, given) for name, given in example.arguments.items()},
            "sentence": _replaced(example.sentence, {old: escaped(new) for old, new in texts.items()}),
            "chart": {
                name: _replaced(given, texts) if "title" in name else given
                for name, given in example.chart.items()
            },
        }
        return example.model_copy(update=update)


def _replaced(given: Any, texts: Mapping[Any, Any]) -> Any:
    if not (texts and isinstance(given, str)):
        return given
    pattern = "|".join(re.escape(str(old)) for old in sorted(texts, key=lambda old: -len(str(old))))
    new = {str(old): str(value) for old, value in texts.items()}
    return re.sub(rf"(?<![^\W_])(?:{pattern})(?![^\W_])", lambda old: new[old[0]], given)


def _quoted(text: str) -> str:
    """Quote a text for SQL. A year is left bare, since it may be a number or part of a date."""
    return text if _YEAR.fullmatch(text) else "'{}'".format(text.replace("'", "''"))


def _leaves(arguments: Mapping[str, Any]) -> list[Any]:
    return [each for value in arguments.values() for each in (value if isinstance(value, list) else [value])]


def _texts_from(question: str, words: Sequence[Word], first: int) -> Iterator[tuple[int, str]]:
    for end in range(first + 1, min(first + _LONGEST_VALUE, len(words)) + 1):
        yield end, question[words[first].start : words[end - 1].end]


def _year(text: str) -> str | None:
    return text if _YEAR.fullmatch(text) else None


def _amounts_like(example: float) -> Callable[[str], float | None]:
    def read(text: str) -> float | None:
        if not (found := _AMOUNT.fullmatch(re.sub(r"(?<=\d)(?:st|nd|rd|th)$", "", text.lower()))):
            return None
        amount = Decimal(found[1].replace(",", "")) * {"": 1, "k": 1000, "m": 10**6}[found[2]]
        if not example / _MOST_TIMES <= amount <= example * _MOST_TIMES:
            return None
        return int(amount) if amount % 1 == 0 else None if type(example) is int else float(amount)

    return read
