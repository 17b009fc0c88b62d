"""Catch laundering: a model invents a number and passes it through a tool, so that a result holds it."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from huddle.grounding.cells import Cell, Reading, sheet_of
from huddle.grounding.figures import NUMERAL, Figure, asked_with_digits, measured, numeral_value, read_figures
from huddle.grounding.labels import terms
from huddle.grounding.links import without_urls
from huddle.grounding.notation import Kind, scales_noted
from huddle.result import MAIN, Result, leaves

CONSTANTS = {
    *range(13),
    *(24, 25, 30, 50, 52, 60, 75, 90, 99, 100, 180, 360, 365, 365.25),
    *(1000, 1024, 3600, 86400, 1e6, 1e9, 1e12),
    *(0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 32, 1.8, 273.15, 2.54, 0.3048, 3.281, 3.28084, 1.609, 1.60934),
    *(10.76, 10.764, 10.7639, 0.0929, 0.092903, 3.14, 3.1416, 3.14159, 1.645, 1.96, 2.576),
}
_YEARS = frozenset(range(1960, 2101))
_RESULTS_REMEMBERED = 256
_LITERAL = re.compile(r"(?<![\w.])(?:\d[\d_]*+(?:\.\d*+)?|\.\d++)(?:[eE][-+]?\d{1,3})?")
_STRING = r"""'[^'\n]*+'|"[^"\n]*+\""""
_PYTHON_TEXT = re.compile(rf"{_STRING}|#.*")
_SQL_TEXT = re.compile(rf"{_STRING}|--.*")
# A literal in one of these places chooses or shapes data. It is no ingredient of the output.
_SELECTS = r"[<>]=?|[=!]=|\bin *[(\[][\d., ]*|\w\[[-\d:]*"
_PYTHON_SELECTOR = re.compile(rf"(?:{_SELECTS}|\bseed\(|%)\s*\Z")
_SQL_SELECTOR = re.compile(
    rf"(?:{_SELECTS}|=|\b(?:limit|offset|between(?: \S+ and)?|by[\d, ]*|like|interval)"
    r"|\b(?:percentile_\w+|ntile|numeric)\([\d, ]*)\s*'?\Z",
    re.IGNORECASE,
)
_RANGE = re.compile(r"\brange\([^()]*\Z")
_NAME = re.compile(r"\b[A-Za-z_]\w*+")
_BOUND = re.compile(
    r"(?:^|;)[ \t]*+(?:def (\w++)|([\w, ]++)(?:\[[^\]\n]*+\]|:[^=\n]*+)? ?[-+*/]?=(?!=)|(\w++)\.\w++\()", re.M
)
# `7 * 1000000` is a figure, though each part of it is an allowed constant.
_POWER = r"(?:1(?:_?000)++(?:\.0)?|1e\d++|10 ?(?:\*\*|\^) ?\d++)(?![\d.])"
_SCALED = re.compile(rf"(?<![\w.*/])(?<![*/] )(?:([\d.]++) ?\* ?{_POWER}|{_POWER} ?\* ?([\d.]++))(?! ?[*/])")


class _Literals(NamedTuple):
    """The numbers that are written in some code."""

    echoes: frozenset[float]  # finding these in its result proves nothing
    ingredients: tuple[Figure, ...]  # those that it computes with, other than constants
    # Each 7 in `7 * 1000000`, with its figure if it is an ingredient.
    scaled: tuple[tuple[float, Figure | None], ...]
    thresholds: frozenset[float]  # those that choose rows


class Audit:
    """Decides which of a thread's results can be cited: those not computed from a number a model made up."""

    def __init__(
        self,
        results: Sequence[Result],
        words: Sequence[str],
        instructions: Sequence[str],
        usable: Collection[float],
    ) -> None:
        """`usable` lists more figures that a tool may compute with: those that were worked out or assumed."""
        self.results: list[Result] = []
        self.inventions: dict[str, str] = {}  # by the id of each rejected result: its number with no source
        self.scales = frozenset[float]().union(
            *map(scales_noted, (*instructions, *(each.text for each in results)))
        )
        said = asked_with_digits(without_urls("\n".join(words)))
        self._said = set(map(numeral_value, NUMERAL.findall(said)))
        given = [Result(id="instructions", text=line) for line in instructions]
        given.append(Result(id="user", text=said))
        self._usable, self._dropped = usable, list[Result]()
        self._sheets = list(map(sheet_of, given))
        self._tainted: dict[str, str] = {}  # Python names and table handles, with the invention in each
        for result in results:
            if invention := self._invention_in(result):
                self.inventions[result.id] = invention
                self._dropped.append(result)
                if result.handle:
                    self._tainted[result.handle] = invention
            else:
                self.results.append(result)
                self._sheets.append(sheet_of(result))

    def holding(self, figure: Figure) -> Iterator[Reading]:
        """Every number in the accepted results that supports the figure, newest result first."""
        for sheet in reversed(self._sheets):
            yield from (each for each in sheet.holding(figure, self.scales) if not self.is_echo(each))

    def source_of(self, cell: Cell) -> str:
        """Where a cell came from: `user`, `instructions` or `result`."""
        return cell.result.id if cell.result.id in ("user", "instructions") else "result"

    def was_said(self, number: float) -> bool:
        """Whether the user wrote this number, even as part of a name."""
        return number in self._said

    def is_echo(self, reading: Reading) -> bool:
        """Whether a result only repeats a number that its tool was given."""
        cell = reading.cell
        _, literals, given = _read(cell.result)
        if literals:
            is_common = cell.table and (reading.size <= 12 or reading.size == 100)
            return reading.size in literals.echoes and not is_common
        if not (names := given.get(reading.size)):
            return False
        if cell.table:
            return cell.column in names or (
                cell.number is None and (cell.table.name != MAIN or reading.size >= 1000)
            )
        return cell.number is None or any(not terms(name).isdisjoint(terms(cell.column)) for name in names)

    def call_limited_by(self, figure: Figure) -> Result | None:
        """The newest tool result whose call filtered rows by this number, as in "floors 10 to 15", or None.

        An amount could be made up, so it counts only if it also labels a range of rows in the result.
        """
        is_an_amount = figure.kind is Kind.MONEY or (figure.value >= 1000 and figure.kind is not Kind.MEASURE)
        for result in (each for each in reversed(self.results) if not each.computes):
            _, literals, given = _read(result)
            limits = literals.thresholds if literals else given
            labels = (each for each in sheet_of(result).holding(figure) if each.cell.number is None)
            if figure.value in limits and (not is_an_amount or (literals and any(labels))):
                return result
        return None

    def invention_behind(self, figure: Figure) -> str:
        """The made-up number from which a result holding this figure was computed. Empty if there is none."""
        holders = (each for each in self._dropped if any(sheet_of(each).holding(figure)))
        return next((self.inventions[each.id] for each in holders), "")

    def allows(self, number: float) -> bool:
        """Whether a model may compute with this number."""
        return number in CONSTANTS or number in _YEARS or self._is_usable(measured(f"{number:.15g}"))

    def _invention_in(self, result: Result) -> str:
        code, literals, _ = _read(result)
        if not literals:
            return ""
        # Some result is sure to hold a small number, so only the user can vouch for one that is scaled up.
        scaled = (
            f"{value:g}"
            for value, figure in literals.scaled
            if not (self.was_said(value) or (value > 12 and (not figure or self._is_known(figure))))
        )
        unknown = (each.written for each in literals.ingredients if not self._is_usable(each))
        invention = next(scaled, "") or next(unknown, "")
        if result.stateful:
            return self._follow_names(code, invention)
        return invention or next(filter(None, map(self._tainted.get, _NAME.findall(code))), "")

    def _is_known(self, figure: Figure) -> bool:
        is_usable = any(figure.low <= each <= figure.high for each in self._usable)
        return is_usable or self.was_said(figure.value) or any(self.holding(figure))

    def _is_usable(self, figure: Figure) -> bool:
        """Whether a number is known, or is a known one as a rate (0.04 for 4%) or as a count of periods."""
        if self._is_known(figure):
            return True
        if figure.value >= 2:
            years = {*self._said, *self._usable}
            return any(figure.value / periods in years for periods in (4, 12, 26, 52, 365))
        rates = (measured(f"{rate * 100:.8f}") for rate in (figure.value, abs(figure.value - 1)))
        return any(self._is_known(rate._replace(kind=Kind.PERCENT)) for rate in rates)

    def _follow_names(self, code: str, invention: str) -> str:
        """Track which Python variables hold an invented number, and return any that this code uses."""
        for statement in re.split(r"[\n;]", code) if self._tainted else ():
            fresh = re.match(r"\s*+(?:for ([\w, ]+?) in |([\w, ]++)=(?!=))", statement[:200])
            local = set(re.findall(r"\bfor (\w+) in\b", statement))
            read = set(_NAME.findall(statement[fresh.end() if fresh else 0 :])) - local
            if tainted := sorted(read & self._tainted.keys()):
                invention = invention or self._tainted[tainted[0]]
            elif fresh:
                for name in _NAME.findall(fresh[1] or fresh[2]):
                    self._tainted.pop(name, None)
        if invention:
            bound = _NAME.findall(" ".join(map(" ".join, _BOUND.findall(code))))
            self._tainted |= dict.fromkeys(bound, invention)
        return invention


@lru_cache(maxsize=_RESULTS_REMEMBERED)
def _read(result: Result) -> tuple[str, _Literals | None, dict[float, set[str]]]:
    """Parse the call behind a result into (code, the numbers in it, parameter names by numeric argument)."""
    arguments = {"sql": result.sql} if result.sql else result.arguments
    if result.computes or "sql" in arguments:
        code = "\n".join(leaves(arguments.get("sql", arguments)))
        return code, _literals_in(code, "sql" in arguments), {}
    given: dict[float, set[str]] = {}
    for name in arguments.keys() - {"limit"}:
        for figure in read_figures(without_urls("\n".join(leaves(arguments[name])))):
            for reading in figure.readings():
                given.setdefault(reading.value, set()).add(name)
    return "", None, given


def _literals_in(code: str, is_sql: bool) -> _Literals:
    selector = _SQL_SELECTOR if is_sql else _PYTHON_SELECTOR
    texts = _SQL_TEXT if is_sql else _PYTHON_TEXT
    ingredients: dict[float, Figure] = {}
    echoes: set[float] = set()
    thresholds = set()
    for match in texts.finditer(code):
        if match[0][0] in "'\"" and not selector.search(code, max(0, match.start() - 40), match.start()):
            for figure in read_figures(without_urls(match[0][1:-1])):
                echoes |= {figure.value} if ":" not in match[0] or figure.value > 30 else set()
                if figure.value >= 1000 or figure.written == match[0][1:-1]:
                    ingredients[figure.value] = figure
    bare = texts.sub("''", code)
    for match in _LITERAL.finditer(bare):
        figure = measured(match[0].replace("_", ""))
        before, after = bare[max(0, match.start() - 60) : match.start()], bare[match.end() : match.end() + 3]
        decimals = figure.value <= 12 and re.search(r"(?i)\bround\(.*, ?-?\Z", before)
        if decimals or selector.search(before) or after.lstrip().startswith(("<", ">")):
            thresholds.add(figure.value)
        elif figure.value not in ingredients and _RANGE.search(before):
            echoes |= {value for value in (figure.value, figure.value - 1) if value > 12}
        else:
            echoes.add(figure.value)
            ingredients.setdefault(figure.value, figure)
    factors = {numeral_value(match[1] or match[2]) for match in _SCALED.finditer(bare)} - {1}
    # `floor(price / 50000) * 50000` makes bands.
    bands = {numeral_value(width) for width in re.findall(r"/ ?(\d++)(?:\.0)?\)? ?\* ?\1\b", bare)}
    allowed = CONSTANTS | _YEARS | thresholds | bands
    return _Literals(
        frozenset(echoes),
        tuple(figure for value, figure in ingredients.items() if value not in allowed),
        tuple(
            (value, ingredients.get(value))
            for value in factors
            if value in ingredients or value not in thresholds
        ),
        frozenset(thresholds),
    )
