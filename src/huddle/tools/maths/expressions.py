"""SymPy objects built node by node from an allow-list, because SymPy's own parsers use eval."""

import ast
import operator
from fractions import Fraction
from typing import Any

import sympy

from huddle.tools.errors import ToolFailure
from huddle.tools.maths.notation import MAX_FACTORIAL, Parsed, check_power, parse

_SAME_NAME = "sqrt cbrt exp log sin cos tan cot sec csc asin acos atan sinh cosh tanh floor erf Abs Eq"
_COUNTING = {name: getattr(sympy, name) for name in ("factorial", "gamma", "binomial")}
_FUNCTIONS = {
    **{name: getattr(sympy, name) for name in _SAME_NAME.split()},
    **{f"arc{name}": getattr(sympy, f"a{name}") for name in ("sin", "cos", "tan")},
    **_COUNTING,
    "ln": sympy.log,
    "log10": lambda value: sympy.log(value, 10),
    "log2": lambda value: sympy.log(value, 2),
    "abs": sympy.Abs,
    "ceil": sympy.ceiling,
    "min": sympy.Min,
    "max": sympy.Max,
}
_CONSTANTS = {"pi": sympy.pi, "e": sympy.E, "E": sympy.E, "I": sympy.I}
_CONSTANTS |= dict.fromkeys(("oo", "inf", "infinity"), sympy.oo)


def _power(base: Any, exponent: Any) -> Any:
    factor = base.as_coeff_Mul()[0]
    if factor.is_Rational and exponent.is_Rational:
        check_power(factor.p, factor.q, exponent.p // exponent.q)
    return base**exponent


_OPERATORS: dict[type[ast.AST], Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Eq: sympy.Eq,
    ast.Lt: sympy.Lt,
    ast.LtE: sympy.Le,
    ast.Gt: sympy.Gt,
    ast.GtE: sympy.Ge,
}


class Reader:
    """Reads the texts of one problem. A name given as a variable is never a constant."""

    def __init__(self, variable: str, *, real: bool) -> None:
        names = variable.replace(",", " ").split()
        if not all(name.isidentifier() for name in names):
            raise ToolFailure("A variable is a name such as x. Separate several with commas.")
        self._assumptions = {"real": True} if real else {}
        self.variables = [sympy.Symbol(name, **self._assumptions) for name in names]
        self._symbols = dict(zip(names, self.variables, strict=True))

    def read(self, text: str) -> list[Any]:
        parsed = parse(text, _FUNCTIONS.keys() - self._symbols.keys())
        built = [self._build(item, parsed) for item in parsed.items]
        for name in self._symbols:
            if len(name) == 2 and name.isalpha() and set(name) & self._symbols.keys():
                raise ToolFailure(f"Is {name} one variable? Write {'*'.join(name)}, or rename it.")
        return built

    def _build(self, node: ast.expr, parsed: Parsed) -> Any:
        match node:
            case ast.Constant():
                number = Fraction(parsed.digits(node))
                return sympy.Rational(number.numerator, number.denominator)
            case ast.Name(name) if name in _CONSTANTS and name not in self._symbols:
                return _CONSTANTS[name]
            case ast.Name(name) if name in self._symbols or name not in _FUNCTIONS:
                return self._symbols.setdefault(name, sympy.Symbol(name, **self._assumptions))
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](self._build(operand, parsed))
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](self._build(left, parsed), self._build(right, parsed))
            case ast.Compare(left, [comparison], [right]) if type(comparison) in _OPERATORS:
                return _OPERATORS[type(comparison)](self._build(left, parsed), self._build(right, parsed))
            case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
                values = [self._build(argument, parsed) for argument in arguments]
                if name in _COUNTING and values and values[-1].is_Number and abs(values[-1]) > MAX_FACTORIAL:
                    raise OverflowError
                return _FUNCTIONS[name](*values)
        raise ToolFailure(
            f"{ast.unparse(node)[:80]} is not allowed. Use numbers, variables, + - * / ^, one of = < > "
            f"and these functions, with brackets: {', '.join(_FUNCTIONS)}. Write a product as a*(b)."
        )
