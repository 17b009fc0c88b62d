"""Maths as people type it, read into Python syntax trees. Nothing here runs the text."""

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass

from huddle.tools.errors import ToolFailure

MAX_POWER_BITS = 1_000_000
MAX_FACTORIAL = 20_000
TOO_LARGE = "The numbers are too large to work out. Use smaller ones, or logarithms."

_SIGNS = {
    "^": "**",
    "\N{MULTIPLICATION SIGN}": "*",
    "·": "*",
    "⋅": "*",
    "÷": "/",
    "\N{MINUS SIGN}": "-",
    "\N{EN DASH}": "-",
    "π": " pi ",
    "∞": " oo ",
    "≤": "<=",
    "≥": ">=",
    ";": ",",
}
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TOKEN = re.compile(rf"{_NUMBER}|[^\W\d]\w*|\*\*|//|[<>=!]=|\S")
_GROUPED = re.compile(r"\(|\)|\[|\]|(?<![\w.])(\$\s*)?[1-9]\d{0,2}(?:,\d{3})+(?!\d)")
_TAKES_A_LIST = re.compile(r"(?:\b(?:min|max|sum|mean|median|gcd|lcm|comb|perm|binomial|pow|log)\s*\(|\[)$")


@dataclass(frozen=True)
class Parsed:
    source: str
    items: list[ast.expr]

    def digits(self, number: ast.Constant) -> str:
        """A number as it was written, before binary floating point rounded it."""
        text = ast.get_source_segment(self.source, number) or ""
        if type(number.value) not in (int, float):
            raise ToolFailure(f"{text} is not a number.")
        if len(text.lower().partition("e")[2].lstrip("+-0")) > 4:
            raise ToolFailure(TOO_LARGE)
        return text


def parse(text: str, functions: Collection[str]) -> Parsed:
    """The expressions in a text, split at commas."""
    source = " ".join(_with_products(_TOKEN.findall(_plain(text)), functions))
    try:
        tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError):
        raise ToolFailure(
            "That is not a maths expression. Use numbers, + - * / ^, brackets and calls such as sqrt(2), "
            "with no units, LaTeX or code."
        ) from None
    return Parsed(source, tree.elts if isinstance(tree, ast.Tuple | ast.List) else [tree])


def check_power(numerator: int, denominator: int, exponent: float) -> None:
    if (max(abs(numerator), denominator).bit_length() - 1) * abs(exponent) > MAX_POWER_BITS:
        raise OverflowError


def _plain(text: str) -> str:
    text = _without_separators(re.sub(r"\b(?:US|S)\$|[£€]", "$", text)).replace("$", "")
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda found: f"**({found[0].translate(_SUPERSCRIPTS)})", text)
    text = re.sub(r"√\s*([\w.]+)", r" sqrt(\1)", text).replace("√", " sqrt")
    text = re.sub(r"\b(?:math|np|sympy)\.", "", text).translate(str.maketrans(_SIGNS))
    return re.sub(r"(?<![\w.])(\w+)!(?!=)", r" factorial(\1)", text)


def _without_separators(text: str) -> str:
    in_list = [False]

    def replace(found: re.Match[str]) -> str:
        if found[0] in "([":
            in_list.append(bool(_TAKES_A_LIST.search(text[: found.end()])))
        elif found[0] in ")]":
            del in_list[max(1, len(in_list) - 1) :]
        elif in_list[-1] and not found[1]:
            raise ToolFailure(
                f"{found[0]} could be one number or several. "
                "Leave out thousands separators, and put a space after each comma."
            )
        return found[0].replace(",", "")

    return _GROUPED.sub(replace, text)


def _with_products(tokens: list[str], functions: Collection[str]) -> list[str]:
    """Write out the `*` in `2x` and `x(x + 1)`, and read `=` as a comparison."""
    followed = list(zip(tokens, [*tokens[1:], ""], strict=False))
    values = {token for token, after in followed if after != "("} | {"pi"}
    written = []
    for token, after in followed:
        written.append("==" if token == "=" else token)
        is_name = token.isidentifier() and token in values and token not in functions
        ends_value = is_name or token == ")" or re.fullmatch(_NUMBER, token)
        if ends_value and (after == "(" or after.isidentifier()):
            written.append("*")
    return written
