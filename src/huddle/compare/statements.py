"""Where an answer states a value, however it is written."""

import calendar
import math
import re
from decimal import Decimal
from typing import Any, NamedTuple

from huddle.compare.cases import Value
from huddle.domains import DOMAINS
from huddle.grounding.figures import Figure, read_figures
from huddle.grounding.links import without_urls
from huddle.grounding.notation import MONTHS, SPELLED, Kind

COARSEST_ROUNDING = 0.005  # unless a case gives its own tolerance

_FIGURE_AS_TEXT = re.compile(r"-?(?:S?\$|€|£)?-?(?!0\d)\d[\d,]*(?:\.\d+)? ?(?:%|k|m|million)?", re.I)
_DATE = re.compile(r"(\d{4})-(0[1-9]|1[0-2])(?:-([0-3]\d))?")
_ANY_MONTH = re.compile(rf"\b(?:\d{{4}}-[01]\d|(?:{'|'.join(MONTHS)})\.? \d{{4}})\b")
_MINUS = re.compile(r"(?:^|[^\w%])[-\u2212\u2013](?:S?\$)?\Z")
_HEDGE = re.compile(r"(?:about|around|roughly|approx\w*\.?|some|nearly|almost|over|under|~|≈)\W*\Z", re.I)
_FALL = re.compile(
    r"\b(?:down|fell|fall\w*|drop\w*|declin\w+|decreas\w+|dip\w*|lower|less|fewer|cheaper|below|"
    r"slip\w*|eas(?:ed|ing)|los[st]|minus|negative|under|discount)\b",
    re.I,
)
_RISE = re.compile(r"\b(?:up|rose|risen?|increased?|gr[eo]wn?|gain(?:ed)?)(?: by| of)?\W*\Z", re.I)
SENTENCE_END = re.compile(r"[.!?;](?=\s|\Z)|\n")
# Not `one`, which is more often a pronoun, nor a part of a larger number.
_SPELLED = re.compile(
    rf"(?<!ty[- ])\b(?:{'|'.join(word for word, value in SPELLED.items() if 1 < value < 20)})\b(?! hundred)",
    re.I,
)
_BAND = re.compile(r"0*(\d+) ?(?:to|-) ?0*(\d+)", re.I)
_IN_FULL = {short: full for domain in DOMAINS for short, full in domain.abbreviations.items()}
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u2010\u2011\xa0\u202f", "''--  ")
_NEGATION = re.compile(r"(?:\b(?:not|never|nor)|n't|≠|!=)[ *_`\"']*[-+\u2212]?(?:[A-Z]{0,2}[$€£¥₹])?\Z", re.I)
_MIDNIGHT = re.compile(r"[T ]00:00:00(?:Z|\+00:?0*)?\Z")
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")


class Span(NamedTuple):
    start: int
    end: int


class Statements:
    """Finds the places where an answer states a figure or a text.

    With `first_rules` it reads as the first releases did, so that their trials keep their scores.
    """

    def __init__(
        self, text: str, question: str, tolerance: float | None, *, first_rules: bool = False
    ) -> None:
        self.text, self.figures = text, figures_in(text)
        self._tolerance, self._first_rules = tolerance, first_rules
        self._years, self._prose = set(_YEAR.findall(f"{question} {text}")), without_urls(text)

    @property
    def says_none(self) -> bool:
        return not self._first_rules and bool(re.search(r"\b(?:none|zero)\b", self.text, re.IGNORECASE))

    def of_figure(self, expected: float) -> list[Figure]:
        return [
            figure
            for figure in self.figures
            if self._is_near(figure, abs(expected))
            and _sign_fits(self.text, figure, expected)
            and not self._is_denied(figure.start)
        ]

    def of_text(self, expected: Value) -> list[Span]:
        """Where the text stands as whole words. A number's commas and decimals belong to its word."""
        text = expected if isinstance(expected, str) else str(expected).removesuffix(".0")
        spellings = _spellings(text) if self._first_rules else self._looser_spellings(text)
        pattern = rf"(?<![^\W_])(?<!\d[.,])(?:{'|'.join(spellings)})(?![^\W_])(?!(?<=\d)[.,]\d)"
        found = re.finditer(pattern, self.text if without_urls(text) != text else self._prose, re.IGNORECASE)
        return [Span(*each.span()) for each in found if not self._is_denied(each.start())]

    def _looser_spellings(self, text: str) -> list[str]:
        """Adds what people write for a cell: a plural or singular, spaces for underscores, a bare month."""
        if len(text) <= 2 and text.isupper():
            return [f"(?-i:{re.escape(text)})"]  # `US` is not "us"
        spellings = _spellings(text)
        if len(text) > 3 and text[-1].isalpha():
            spellings.append(_spellings(re.sub(r"(?i)s\Z", "", text.replace("_", " ")))[0] + "(?:e?s)?")
        if (date := _DATE.fullmatch(text)) and int(date[3] or 1) == 1 and self._years <= {date[1]}:
            names = "|".join(each[int(date[2])] for each in (calendar.month_name, calendar.month_abbr))
            spellings.append(rf"(?-i:{names})(?! \d\d?(?:st|nd|rd|th|,? \d{{4}}))")
        return spellings

    def _is_near(self, figure: Figure, size: float) -> bool:
        if any(_close(self.text, reading, size, self._tolerance) for reading in figure.readings()):
            return True
        if self._first_rules:
            return False
        if (
            figure.kind is Kind.PERCENT
            and 0 < size < 1
            and _close(self.text, figure, size * 100, self._tolerance)
        ):
            return True  # a share, given as a percentage
        has_decimals = re.search(
            r"(?:[1-9]\d*\.|\.0*[1-9])\d+\Z", figure.written
        )  # and two digits that count
        return self._tolerance is None and bool(has_decimals) and figure.low <= size <= figure.high

    def _is_denied(self, start: int) -> bool:
        return not self._first_rules and bool(_NEGATION.search(self.text, max(0, start - 16), start))


def as_value(cell: Any) -> Value | None:
    """A cell as a value to expect. None for NULL, a boolean, empty text or a structure."""
    if isinstance(cell, str):
        return _MIDNIGHT.sub("", cell).strip() or None
    return cell if type(cell) in (int, float) and math.isfinite(cell) else None


def plain(text: str) -> str:
    return text.translate(_TYPOGRAPHY).replace("**", "")


def figures_in(text: str) -> list[Figure]:
    return read_figures(without_urls(text))


def in_digits(text: str) -> str:
    return _SPELLED.sub(lambda word: str(SPELLED.get(word[0].lower(), word[0])), text)


def as_number(expected: int | float | str) -> float | None:
    """An expected value as a number, or None. Text such as `$788,000` or `6.4%` counts as one."""
    if not isinstance(expected, str):
        return expected
    figures = read_figures(expected) if _FIGURE_AS_TEXT.fullmatch(expected) else []
    return figures[0].value * (-1 if "-" in expected else 1) if len(figures) == 1 else None


def is_year(value: float) -> bool:
    return value == int(value) and 1900 <= value <= 2100


def is_date(expected: int | float | str) -> bool:
    return bool(_DATE.fullmatch(str(expected)))


def count_dates(answer: str) -> int:
    return len(set(_ANY_MONTH.findall(answer.lower())))


def sentence_of(answer: str, figure: Figure) -> str:
    start = max((end.end() for end in SENTENCE_END.finditer(answer, 0, figure.start)), default=0)
    end = SENTENCE_END.search(answer, figure.start)
    return answer[start : end.start() if end else None]


def _spellings(expected: str) -> list[str]:
    """Regular expressions for a text. The first is its own words."""
    words = in_digits(expected.translate(_TYPOGRAPHY)).split()
    spellings = [r"[\s-]+".join(map(_word_spellings, words)), *_date_spellings(expected)]
    if (band := _BAND.fullmatch(expected)) and not is_date(expected):
        spellings.append(rf"0*{band[1]} ?(?:to|[-\u2013]) ?0*{band[2]}")
    return spellings


def _word_spellings(word: str) -> str:
    """A regular expression that matches a word and, if it is a known abbreviation, its full form."""
    full = _IN_FULL.get(word.lower())
    return f"(?:{word}|{full})" if full else re.escape(word)


def _date_spellings(expected: str) -> list[str]:
    if not (date := _DATE.fullmatch(expected)):
        return []
    year, month, day = date[1], int(date[2]), int(date[3] or 0)
    name = rf"(?:{calendar.month_name[month]}|{calendar.month_abbr[month]}{'t?' if month == 9 else ''})\.?"
    nth = rf"0?{day}(?:st|nd|rd|th)?" if day else r"\d\d?(?:st|nd|rd|th)?"
    spellings = [rf"{nth} (?:of )?{name},? {year}", rf"{name} {nth},? {year}"]
    if day <= 1:  # databases keep a month as its first day
        spellings += [rf"{name}(?:,? | of |-){year}", rf"{year} {name}", rf"0?{month}/{year}"]
        spellings.append(rf"{year}[-/]{month:02}" + (r"(?!-\d)" if day else ""))
    return spellings


def _close(answer: str, figure: Figure, size: float, tolerance: float | None) -> bool:
    error = abs(figure.value - size)
    if math.isclose(figure.value, size, rel_tol=1e-12):
        return True
    if tolerance is not None:
        return error <= tolerance * size * (1 + 1e-9)
    # The suite's own figure may be the rounded one: 6.4 for 6.37, or 794165 for 794,164.62.
    places = -int(Decimal(str(size)).normalize().as_tuple().exponent)
    if (places > 0 or size >= 100) and error <= 0.5 * 10.0 ** -max(places, 0) and figure.value % 1:
        return True
    if not figure.low <= size <= figure.high:
        return False
    if figure.kind is Kind.PERCENT and "." in figure.written:
        return True
    bare = figure.kind is not Kind.MONEY and figure.written[-1:].isdecimal() and size < 100_000
    if bare and error > 0.5 and not _HEDGE.search(_before(answer, figure)):
        return False  # `1,920 sales` claims to be exact
    return error <= COARSEST_ROUNDING * size


def _sign_fits(answer: str, figure: Figure, expected: float) -> bool:
    before = _before(answer, figure)
    minus = bool(_MINUS.search(before) or before.endswith(("$-", "$\u2212")))
    if expected >= 0:
        return not (minus and expected)
    return minus or (bool(_FALL.search(sentence_of(answer, figure))) and not _RISE.search(before))


def _before(answer: str, figure: Figure) -> str:
    return answer[max(0, figure.start - 24) : figure.start]
