"""Arithmetic in exact fractions; only roots, logarithms and the like use floats. Runs in the worker."""

import ast
import math
import operator
import re
import statistics
from collections.abc import Callable
from decimal import Context, Decimal, Inexact
from fractions import Fraction
from typing import Any

from huddle.tools.errors import ToolFailure
from huddle.tools.maths.notation import MAX_FACTORIAL, Parsed, check_power, parse

Number = Fraction | float

_EXACT_DIGITS = 40
_ROUNDED_DIGITS = 13
_PERCENT = re.compile(r"([\d.,]*\d)\s*%(?:\s*(of)\b|(?!\s*[\w(.$]|(?<=\s%)\s*-))")
_FLOAT_FUNCTIONS = ("exp", "cbrt", "asin", "acos", "atan", "sinh", "cosh", "tanh", "radians", "degrees")


def _power(base: Number, exponent: Number) -> Number:
    if isinstance(base, Fraction) and isinstance(exponent, Fraction) and exponent.denominator == 1:
        try:
            check_power(base.numerator, base.denominator, exponent.numerator)
            return base**exponent.numerator
        except OverflowError:
            pass  # a float may still hold it, as with (1 + 1/10^9)^(10^9)
        if 0 < base < 2:
            return math.exp(math.log1p(base - 1) * exponent)
    return math.pow(base, exponent)


def _sqrt(value: Number) -> Number:
    if isinstance(value, Fraction) and value >= 0:
        root = Fraction(math.isqrt(value.numerator), math.isqrt(value.denominator))
        if root * root == value:
            return root
    return math.sqrt(value)


def _round(value: Number, places: Number = 0) -> Number:
    """Round halves away from zero, as is usual with money."""
    scale = _power(Fraction(10), Fraction(_whole(places)))
    return math.floor(max(value, -value) * scale + Fraction(1, 2)) / scale * (-1 if value < 0 else 1)


def _whole(value: Number) -> int:
    if value != int(value):
        raise ToolFailure("That function takes whole numbers.")
    return int(value)


def _counting(function: Callable[..., int]) -> Callable[..., Number]:
    def count(*values: Number) -> Number:
        if values and values[-1] > MAX_FACTORIAL:
            raise OverflowError
        return Fraction(function(*map(_whole, values)))

    return count


def _over_many(function: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda *values: function(values[0] if values and isinstance(values[0], list) else values)


def _of_angle(function: Callable[[float], float]) -> Callable[[Number], float]:
    def of(angle: Number) -> float:
        result = function(float(angle))
        return 0.0 if abs(result) < 1e-15 * min(math.fabs(angle), 1000) else result  # pi is not exact

    return of


def _logarithm(function: Callable[..., float]) -> Callable[..., float]:
    # A whole number may be too large for a float, and `math` takes it only as an int.
    return lambda *values: function(*(int(value) if value == int(value) else value for value in values))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sqrt": _sqrt,
    "round": _round,
    "pow": _power,
    "abs": abs,
    "percent": lambda value: value / 100,
    "floor": lambda value: Fraction(math.floor(value)),
    "ceil": lambda value: Fraction(math.ceil(value)),
    "gcd": lambda *values: Fraction(math.gcd(*map(_whole, values))),
    "lcm": lambda *values: Fraction(math.lcm(*map(_whole, values))),
    "ln": _logarithm(math.log),
    **{name: _logarithm(getattr(math, name)) for name in ("log", "log10", "log2")},
    **{name: _counting(getattr(math, name)) for name in ("factorial", "comb", "perm")},
    **{name: _of_angle(getattr(math, name)) for name in ("sin", "cos", "tan")},
    **{name: getattr(math, name) for name in _FLOAT_FUNCTIONS},
    **{name: _over_many(getattr(statistics, name)) for name in ("mean", "median")},
    "min": _over_many(min),
    "max": _over_many(max),
    "sum": _over_many(sum),
}
_NAMES = {"pi": math.pi, "e": math.e, **FUNCTIONS}
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: lambda left, right: Fraction(left // right),
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def evaluate(expression: str) -> str:
    text = re.sub(r"(?<=[\d)%])\s*x\s*(?=[\d($])", " * ", expression.strip().removesuffix("="))
    text = _PERCENT.sub(lambda found: f" percent({found[1]}){' *' if found[2] else ''}", text)
    parsed = parse(text, FUNCTIONS)
    if len(parsed.items) != 1:
        raise ToolFailure("Give one expression, with a point for decimals.")
    _refuse_added_percent(parsed.items[0])
    return _written(_value(parsed.items[0], parsed))


def _value(node: ast.expr, parsed: Parsed) -> Any:
    """Work out one part of an expression. Anything that is not listed here is refused."""
    match node:
        case ast.Constant():
            return Fraction(parsed.digits(node))
        case ast.List(items):
            return [_value(item, parsed) for item in items]
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(operand, parsed))
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(left, parsed), _value(right, parsed))
        case ast.Name(name) if name in _NAMES:
            return _NAMES[name]
        case ast.Call(ast.Name(name), arguments, keywords=[]) if name in FUNCTIONS:
            return FUNCTIONS[name](*(_value(each, parsed) for each in arguments))
        case ast.Name() | ast.Call(ast.Name(), keywords=[]):
            raise ToolFailure(f"Unknown name. There are only pi, e and {', '.join(FUNCTIONS)}.")
    raise ToolFailure("Only arithmetic is allowed: numbers, + - * / // % ^ and functions.")


def _refuse_added_percent(tree: ast.expr) -> None:
    def is_percent(node: ast.expr) -> bool:
        return isinstance(node, ast.Call) and ast.unparse(node.func) == "percent"

    for node in ast.walk(tree):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub) and is_percent(node.right):
            first = node.left
            while isinstance(first, ast.BinOp) and is_percent(first.right) and type(first.op) is not ast.Mult:
                first = first.left
            if not is_percent(first) and ast.unparse(first) != "1":
                raise ToolFailure("Adding a percentage is ambiguous. Write it as amount * (1 + 2%).")


def _written(value: object) -> str:
    if not isinstance(value, Fraction | float | int):
        raise ToolFailure("The result is not a number. Call functions with brackets, as in sqrt(2).")
    if isinstance(value, float):
        if not math.isfinite(value):
            raise OverflowError
        number = Context(prec=_ROUNDED_DIGITS).normalize(Decimal(value + 0.0))
    elif value.denominator == 1:
        return str(value.numerator)
    else:
        exact = Context(prec=_EXACT_DIGITS)
        number = exact.divide(value.numerator, value.denominator)
        if exact.flags[Inexact]:
            digits = min(_EXACT_DIGITS, max(_ROUNDED_DIGITS, number.adjusted() + 5))
            number = Context(prec=digits).normalize(number)
    is_plain = -10 < number.adjusted() < (_ROUNDED_DIGITS if isinstance(value, float) else _EXACT_DIGITS)
    return f"{number:f}" if is_plain else f"{number:e}"
