"""Looking a figure up in the texts that may support it."""

import json
import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate

from huddle.evidence import wording
from huddle.evidence.figures import NUMERAL, Figure, figure_at, numeral_value
from huddle.evidence.links import without_urls
from huddle.evidence.wording import Kind

_SCALES = (1.0, 1e3, 1e6, 1e9, 1e12)
_ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}|[nrt"\\/])')
_BARE_LIST = re.compile(r"\[\d[\d.,]*+\]")
_SPELLED = re.compile(
    rf"\b(?:(half a)|({'|'.join(wording.SPELLED)})(?:-({'|'.join(wording.SPELLED)}))?)\b(?![- ]room)", re.I
)
_ALONE = re.compile(r"\b(hundred|thousand|million|billion)\b", re.IGNORECASE)


class Source:
    """One text. Its numerals are sorted, and only those near a wanted value are read with their context."""

    def __init__(self, text: str) -> None:
        self.is_json = text.startswith(('{"', '[{"'))
        if self.is_json:
            text = _ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), text)
            text = _BARE_LIST.sub(lambda items: items[0].replace(",", ", "), text)
        self.text = text
        self.echoes: set[float] = set()
        self.echo_columns: set[str] | None = None  # if given, only these columns of the rows can be echoes
        self._read: dict[float, list[Figure]] = {}

    @cached_property
    def _plain(self) -> str:
        text = without_urls(self.text)
        # A cut may have taken the end of the last number.
        return text.rstrip("0123456789.,") if self.is_json else text

    @cached_property
    def _index(self) -> tuple[list[float], dict[float, list[int]], list[int]]:
        parts = NUMERAL.split(self._plain)
        numerals = parts[1::2]
        values = {numeral: numeral_value(numeral) for numeral in set(numerals)}
        places: dict[float, list[int]] = {}
        for place, numeral in enumerate(numerals):
            places.setdefault(values[numeral], []).append(place)
        places.pop(-1.0, None)
        places.pop(math.inf, None)
        return sorted(places), places, list(accumulate(map(len, parts)))

    @cached_property
    def _rows_start(self) -> int:
        return self._plain.find('"rows":[')

    @cached_property
    def _row_counts(self) -> list[int]:
        try:
            result = json.loads(self.text) if self.is_json else None
        except (ValueError, RecursionError):
            return []
        lists = [result.get("rows"), result.get("results")] if isinstance(result, dict) else [result]
        return [len(rows) for rows in lists if isinstance(rows, list)]

    def has_numeral(self, value: float) -> bool:
        return value in self._index[1]

    def matches(self, wanted: Figure) -> Iterator[float]:
        """The values here that the figure may be a rounding of."""
        for scale in _SCALES:
            if scale > 1 and wanted.value < scale / 100:
                break
            for found in self._between(wanted.low / scale, wanted.high / scale):
                if wanted.low <= found.value <= wanted.high and found.kind.fits(wanted.kind):
                    yield found.value
        if wanted.kind is Kind.PERCENT:
            for found in self._between(wanted.low / 100, wanted.high / 100):
                share = found.kind is Kind.PLAIN and not found.value.is_integer()
                if share and wanted.low <= found.value * 100 <= wanted.high:
                    yield found.value * 100
        elif wanted.kind.fits(Kind.COUNT) and wanted.value < 10_000 and wanted.value in self._row_counts:
            yield wanted.value

    def _between(self, low: float, high: float) -> Iterator[Figure]:
        values = self._index[0]
        for index in range(bisect_left(values, low), bisect_right(values, high)):
            yield from self._figures(values[index])

    def _figures(self, value: float) -> list[Figure]:
        if value not in self._read:
            _, places, ends = self._index
            distinct: dict[tuple[float, Kind], Figure] = {}
            seen = set()
            for place in places[value]:
                start, end = ends[2 * place], ends[2 * place + 1]
                context = self._plain[max(0, start - 12) : end + 10]  # a table repeats itself
                if context not in seen and (figure := self._genuine(start, end)):
                    distinct |= {(each.value, each.kind): each for each in figure.readings()}
                seen.add(context)
            self._read[value] = list(distinct.values())
        return self._read[value]

    def _genuine(self, start: int, end: int) -> Figure | None:
        figure = figure_at(self._plain, start, end)
        if figure is None:
            if self._plain[start:end] == self._plain.strip() and self._plain.strip().isdecimal():
                value = float(self._plain)  # a lone 2024 is a calculation's result
                return None if value in self.echoes else Figure(self._plain, value, value, value)
            return None
        if any(reading.value in self.echoes for reading in figure.readings()):
            in_rows = self.echo_columns is not None and 0 <= self._rows_start < start
            if not in_rows or figure.column in (self.echo_columns or ()):
                return None
        return figure


def user_source(words: Sequence[str]) -> Source:
    return Source("\n".join(with_digits(text) for text in words))


def with_digits(text: str) -> str:
    """People also spell numbers: `five years`, `half a million`, `million-dollar flats`."""

    def digits(match: re.Match[str]) -> str:
        total = sum(wording.SPELLED.get((word or "").lower(), 0) for word in match.groups()[1:])
        return "0.5" if match[1] else str(total or match[0])

    def counted(match: re.Match[str]) -> str:
        if text[max(0, match.start() - 2) : match.start()].strip(" -")[-1:].isdecimal():
            return match[0]
        return f"1 {match[0]}"

    text = _SPELLED.sub(digits, text)
    return re.sub(r"\b(\d) hundred\b", r"\g<1>00", _ALONE.sub(counted, text))


def lookup(figure: Figure, sources: Sequence[Source]) -> Iterator[float]:
    """The values that support a figure, from the newest source first."""
    for source in reversed(sources):
        for reading in figure.readings():
            yield from source.matches(reading)


def is_supported(figure: Figure, sources: Sequence[Source]) -> bool:
    return next(lookup(figure, sources), None) is not None
