"""The number reader: which numbers in a text are figures, and what values each may stand for."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from huddle.grounding import notation
from huddle.grounding.notation import SCALES, SPELLED, Kind

# Dates and times match whole, so that their parts are never taken for numbers.
NUMERAL = re.compile(
    r"(\d(?:\d{3}-[01]\d(?:-\d\d(?:T[\d:.]+)?)?(?!\d)|\d?:\d\d(?::\d\d)?(?!\d)|\d?/\d\d?/\d{2,4}(?!\d)"
    r"|\d{3}/\d\d(?:/\d\d)?(?!\d)|\d?-\d\d?-\d{4}(?!\d)"
    r"|\d{0,2}(?:\.\d{3}){2,}+(?![.\d]*\d)|\d?,\d\d?(?= ?%)"
    r"|(?:\d{0,2}(?:(?:[,\u2009\u202f\xa0]|\{,\}|\\,)\d{3}(?!\d))++|\d*+)(?:\.\d++)?(?:[eE][-+]?\d{1,3})?))"
)
_SEPARATORS = str.maketrans("", "", ",{}\\\u2009\u202f\xa0")
_SPACE = r"[ \xa0\u2009\u202f]"
# Matched against the text before a number, reversed: the marks, a word, and the word before that.
_BEHIND = re.compile(r"([^\w\n]*+(?:_++(?!\w)[^\w\n]*+)?)(\w*+)[ *]*+(\w*+)")
_SIGN = re.compile(
    r"(?:(?<![\w%])[-+\u2212])?(?:(?:\b(?:US|S|A|HK|NZ|SG))?\\?[$€£¥₹]|\b(?:SGD|USD|EUR|GBP|RM))?"
    r" ?[-\u2212]?\Z"
)
_AHEAD = re.compile(
    rf"(?:{_SPACE}?(?:[x\xd7*]|\\times){_SPACE}?10\^\{{?(?P<power>-?\d{{1,2}})\}}?)?"
    rf"(?P<gap>[*_`]{{0,3}}(?:{_SPACE}|-|\\,)?(?:\\text\{{ ?)?)"
    r"(?P<word>\\?%|\uff05|per ?cent\b|[千万萬亿億]|[a-z]++[²2]?)?",
    re.IGNORECASE,
)
_RANGE = re.compile(r"(?: ?[-\u2013\u2014] ?| to | and | or )(?:S?\$)?(?=\d)", re.IGNORECASE)
_RANGE_START = re.compile(r"\d[kKmM]?(?: ?[-\u2013\u2014] ?| to )\Z")
_LIST_NUMBER = re.compile(r"^[ \t>#*_(-]*\Z", re.MULTILINE)
_ROOMS = re.compile(
    r"(?:-?(?:,|/|,? and|,? or| to|-|\u2013) ?\d){0,4}[- \u2011]?(?:room|rm|bedroom|gen)s?\b", re.I
)
_STREET = re.compile(r" (?:[A-Z][A-Za-z']+ ){1,4}(?i:ave|avenue|st|street|rd|road|dr|drive|walk|cres)\b")
_ROUGH_RANGE = re.compile(r"(?i)\b(about|around|roughly) \S{0,3}\d[\d,.]*[km%]? ?(?:[-\u2013]|to) ?\S{0,3}\Z")
_DOTTED_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_SCALE_OF_A_NOUN = re.compile(r"\** \w+illion-[^\W\d]")  # 302 million-dollar sales
_HEDGED_REACH = 0.03

_DIGIT = "|".join(word for word, value in SPELLED.items() if value < 10)
_TEEN = "|".join(word for word, value in SPELLED.items() if 10 <= value < 20)
_TENS = "|".join(word for word, value in SPELLED.items() if value >= 20)
_SMALL = rf"(?:(?:{_TENS})(?:[- ](?:{_DIGIT})\b)?|{_TEEN}|{_DIGIT})\b"
_GROUP = rf"(?:(?:{_SMALL}|a)[- ]hundred\b(?:(?: and)? {_SMALL})?|{_SMALL})"
_SCALE = r"[- ](?:thousand|[mb]illion|trillion)\b"
_NUMBER = re.compile(
    r"\b(?=on|tw|th[ir]|f[oi]|s[ie]|e[il]|ni|te|ha|a[- ][htmb])"  # spares trying the rest on most words
    rf"(?:half a(?={_SCALE})|(?:{_GROUP}|a(?={_SCALE}))"
    rf"(?: point(?: (?:{_DIGIT}|zero)\b)++| and a half|(?:{_SCALE}(?: and)? {_GROUP}){{0,4}}))",
    re.IGNORECASE,
)
_ALONE = re.compile(r"(?<!\d)(?<!\d[- ])\b(?:(hundred)|thousand|million|billion)\b", re.IGNORECASE)
_PART = re.compile(r"[- ](?:first|second\b|third|quarters?\b|\w+ths?\b(?<!month)(?<!months))")
_RUNNING_PROSE = 12


class Figure(NamedTuple):
    """A number in a text, and the range that it may stand for. It has no sign, as prose may say "fell"."""

    written: str
    value: float
    low: float
    high: float
    kind: Kind = Kind.PLAIN
    start: int = 0
    step: float = 0  # the place value of its last digit
    ends_with: float | None = None  # the second number of a label such as `7-9`
    # A second reading: `350m` in metres, or `$788.000` with a dot for thousands.
    other: "Figure | None" = None

    def readings(self) -> tuple["Figure", ...]:
        return (self, self.other) if self.other else (self,)


def numeral_value(numeral: str) -> float:
    """The value of a match of NUMERAL, or -1 for a date or a time."""
    try:
        return float(numeral if numeral.isdecimal() else _plain(numeral))
    except ValueError:
        return -1.0


def read_figures(text: str) -> list[Figure]:
    found = (figure_at(text, *match.span()) for match in NUMERAL.finditer(text))
    return [figure for figure in found if figure]


def figure_at(text: str, start: int, end: int) -> Figure | None:
    """The figure whose numeral is text[start:end], or None if that is a name, a date or a list number."""
    numeral, before = text[start:end], text[max(0, start - 48) : start]
    if numeral_value(numeral) < 0:
        return None
    if before.endswith(".") and not before[-2:-1].strip(" \n($-"):
        numeral, before, start = f".{numeral}", before[:-1], start - 1
        if numeral_value(numeral) < 0:
            return None
    behind = _BEHIND.match(before[::-1])
    assert behind
    marks, word, earlier = (part[::-1].lower() for part in behind.groups())
    word = word.strip("_")
    kind = Kind.PLAIN
    money = marks.rstrip(" *-\u2212").endswith(tuple("$€£¥₹")) or word in notation.CURRENCIES
    scale, unit, last = _suffix(text, end, money or "." in numeral)
    if not money and _is_label(text, start, end, marks, word, unit, scale):
        return None

    if scale == 1 and last == end and (link := _RANGE.match(text, end)):
        scale, unit = _shared_suffix(text, link.end(), numeral, money, unit)
    ranged = "$" in before[-14:] and _RANGE_START.search(before[-6:])
    if money or (ranged and unit is Kind.PLAIN):
        kind = Kind.PERCENT if unit is Kind.PERCENT else Kind.MONEY
    elif unit is not Kind.PLAIN:
        kind = unit

    sign = _SIGN.search(text, max(0, start - 7), start)
    written = text[sign.start() if sign else start : last].strip().replace("*", "")
    written = written.removeprefix("- ").removeprefix("+ ")
    if word in ("sgd", "usd", "s", "us", "than", "to"):
        word = earlier
    if rough := _ROUGH_RANGE.search(before):
        word = rough[1].lower()
    hedge = notation.HEDGES.get("~" if "~" in marks or "≈" in marks else word)
    figure = measured(numeral, scale, hedge)._replace(written=written, kind=kind, start=start)
    if kind is Kind.PERCENT and hedge == (0.5, 0.5) and re.fullmatch(r"[1-9]0", numeral):
        figure = figure._replace(low=figure.value * 0.93, high=figure.value * 1.07)  # `around 40%`
    if text[end:last].strip() in ("m", "t") and kind is Kind.PLAIN:  # metres, or tonnes
        in_units = measured(numeral, 1, hedge)._replace(kind=Kind.MEASURE, start=start)
        return figure._replace(other=in_units)
    if not money and "." not in numeral and _SCALE_OF_A_NOUN.match(text, end):
        return measured(numeral, 1, hedge)._replace(start=start, other=figure)
    if _DOTTED_THOUSANDS.fullmatch(numeral) and scale == 1 and money:
        thousands = measured(numeral.replace(".", ""), 1, hedge)._replace(kind=kind, start=start)
        return figure._replace(other=thousands)
    return figure


def measured(numeral: str, scale: float = 1, hedge: tuple[float, float] | None = None) -> Figure:
    """The figure for a numeral, with the range of values that round to it."""
    mantissa, _, exponent = _plain(numeral).lower().partition("e")
    whole, _, decimals = mantissa.partition(".")
    value = numeral_value(numeral) * scale
    if not math.isfinite(value):
        return Figure(numeral, math.inf, math.inf, math.inf)
    step = coarse = float(f"1e{int(exponent or 0) - len(decimals)}") * scale
    if not value:
        step = coarse = min(step, 1)
    elif not decimals:
        coarse *= float(f"1e{len(whole) - len(whole.rstrip('0'))}")
        fives = 5 if whole.endswith("5") and len(whole) > 2 else 1  # `about 125` is to the nearest five
        third_digit = 10.0 ** (math.floor(math.log10(value)) - 2)
        # Zeros are taken for rounding only past the third digit, and `1 million` is as flat as 1,000,000.
        step = third_digit if len(whole) == 1 and step > 1 else max(step, min(coarse, third_digit))
        coarse *= fives
    slack = step / 2 + value * 1e-14
    below, above = (max(slack, min(side * coarse, value * _HEDGED_REACH)) for side in hedge or (0, 0))
    return Figure(numeral, value, value - below, value + above, step=step)


def with_digits(text: str) -> str:
    """Rewrite number words as digits: `five years` becomes `5 years`.

    A lone `one`, often a pronoun, stays.
    """
    return _NUMBER.sub(lambda match: match[0] if match[0].lower() == "one" else _numeral(match[0]), text)


def asked_with_digits(text: str) -> str:
    """Like `with_digits`, for a user's words. It also converts `one year` and `million-dollar flats`."""
    text = _NUMBER.sub(lambda match: _numeral(match[0]), text)
    return _ALONE.sub(lambda match: "100" if match[1] else f"1 {match[0]}", text)


def spelled_figures(text: str) -> Iterator[Figure]:
    """The figures that are written in words and state an amount, unlike `two options`."""
    for match in _NUMBER.finditer(text):
        before, after = text[max(0, match.start() - 48) : match.start()], text[match.end() : match.end() + 48]
        numeral = _numeral(match[0])
        figure = figure_at(before + numeral + after, len(before), len(before) + len(numeral))
        if figure is None or _PART.match(after) or re.fullmatch(r"(?i)half a|a|a hundred", match[0]):
            continue
        if figure.value > _RUNNING_PROSE or figure.kind in (Kind.PERCENT, Kind.MONEY):
            written = match[0] + figure.written.partition(numeral)[2]
            yield figure._replace(written=written, start=match.start())


def _plain(numeral: str) -> str:
    if numeral.count(".") > 1:
        return numeral.replace(".", "")
    return numeral.replace(",", ".") if "," in numeral[-3:] else numeral.translate(_SEPARATORS)


def _suffix(text: str, end: int, priced: bool) -> tuple[float, Kind, int]:
    """The scale and the unit after a numeral, and where the figure's own text ends."""
    ahead = _AHEAD.match(text, end)
    assert ahead
    word = (ahead["word"] or "").lower()
    scale, last = (10.0 ** int(ahead["power"]), ahead.start("gap")) if ahead["power"] else (1.0, end)
    if word.endswith(("%", "\uff05")) or word in ("per cent", "percent"):
        return scale, Kind.PERCENT, ahead.end()
    if word in notation.SCALES and (
        len(word) > 1 or priced or not word.isascii() or (word in "km" and ahead["gap"] != "-")
    ):
        following = _AHEAD.match(text, ahead.end())
        assert following
        unit = notation.UNITS.get((following["word"] or "").lower(), Kind.PLAIN)
        return scale * notation.SCALES[word], Kind.PLAIN if unit is Kind.MEASURE else unit, ahead.end()
    if word in notation.CURRENCIES and re.match(r" ?\d", text[ahead.end() : ahead.end() + 2]):
        return scale, Kind.PLAIN, last  # it belongs to the next number
    return scale, notation.UNITS.get(word.rstrip("²2"), Kind.PLAIN), last


def _shared_suffix(text: str, position: int, numeral: str, money: bool, unit: Kind) -> tuple[float, Kind]:
    """The scale and unit that a range's first number takes from its second, as in `700-800k` or `5 to 6%`."""
    second = NUMERAL.match(text, position)
    assert second
    scale, shared, _ = _suffix(text, second.end(), money)
    first, other = numeral_value(numeral), numeral_value(second[0])
    if text[second.end() : second.end() + 2].strip(" .,") == "m" and not money:
        return 1, unit
    return (scale, shared) if other / 20 <= first <= other else (1, unit)


def _is_label(text: str, start: int, end: int, marks: str, word: str, unit: Kind, scale: float) -> bool:
    numeral, after = text[start:end], text[end : end + 48]
    if not marks and word and word[-1].isascii() and word != "x" and word not in ("times", "approx"):
        return True  # p90, Q1, t1a2b3c4
    if unit is Kind.PERCENT:
        return word in ("middle", "central") and numeral in ("50", "80", "90")
    if re.match(r" ?[年月日号]|[- ]?房", after) or word.endswith(("过去", "過去", "近")):
        return True
    if numeral == "10" and after.startswith("^"):
        return True  # read with the number that it multiplies
    if marks == "." and word[-1:].isdecimal():
        return True  # the tail of 3.11.7
    if word == "per" and re.fullmatch(r"1[0,]*", numeral):
        return True
    if not numeral.isdecimal():
        return bool(re.match(r"\.\d| ?[ap]m\b", after))
    close = marks.strip("*") in (" ", ". ", "-", "\xa0") and (marks != ". " or len(word) <= 3)
    if close and word in notation.ADDRESSES and unit is Kind.PLAIN and (scale == 1 or len(numeral) <= 3):
        return word != "singapore" or len(numeral) == 6
    if scale != 1:
        return False
    if len(numeral) == 4 and 1900 <= int(numeral) <= 2100:
        return _is_year(marks, word, unit, after)
    if re.match(r"(?:st|nd|rd|th|[A-Z]| ?[ap]\.?m)\b|[QH]\d|[a-f]++\d|_[a-z]", after):
        return True
    if len(numeral) > 3:
        return False
    if marks.endswith(("#", "^", "^{")) or (marks == "-" and word.isdecimal() and word[0] == "0"):
        return True
    if _ROOMS.match(after) or _STREET.match(after) or re.match(r"-month\b|-year lease|-day\b", after):
        return True
    if close and (word in notation.PERIODS if unit is Kind.MEASURE else word in notation.NAMES):
        return unit is not Kind.COUNT or word == "top"
    if len(numeral) <= 2 and unit is Kind.PLAIN:
        if marks in ("-", "\u2013") and len(word) == 4 and word.startswith(("19", "20")):
            return True  # 2024-25
        day = re.match(r"(?:[-\u2013]\d\d?)?[ -]([A-Z][a-z]+)", after)
        if (close and word in notation.MONTHS) or (day and day[1].lower() in notation.MONTHS):
            return int(numeral) <= 31
    if marks.endswith("[") and re.match(r"\]", after) and len(numeral) <= 2 and '"' not in marks:
        return bool(word)  # a citation
    return bool(re.match(r"[.)]\** +\S", after) and _LIST_NUMBER.search(text, max(0, start - 16), start))


def _is_year(marks: str, word: str, unit: Kind, after: str) -> bool:
    if unit is Kind.COUNT:
        return word not in notation.BEFORE_A_COUNT
    if marks.startswith(('":', "':", ":")) and notation.UNITS.get(word) in (Kind.COUNT, Kind.MONEY):
        return False
    return unit is not Kind.MONEY and not re.match(r" ?(?:sq|km|metres|meters)", after)


def _numeral(words: str) -> str:
    """The digits for a number in words. A final `million` stays in the text, as the numeral's scale."""
    words = words.lower()
    if words == "half a":
        return "0.5"
    whole, _, decimals = words.replace(" and a half", " point five").partition(" point ")
    total = group = 0
    for word in re.split("[- ]", whole):
        if word == "hundred":
            group *= 100
        elif word in SCALES:
            total, group = total + group * int(SCALES[word]), 0
        else:
            group += 1 if word == "a" else SPELLED.get(word, 0)
    fraction = "".join(str(SPELLED.get(word, 0)) for word in decimals.split())
    if total >= 1e6 and group and "thousand" not in whole:  # `one million two hundred` (thousand)
        return str(total // 1000 + group)
    return f"{total + group}.{fraction}".rstrip(".")
