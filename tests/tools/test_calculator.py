"""The calculator, through its real worker."""

import math

import pytest

from huddle.tools.errors import ToolFailure
from huddle.tools.maths.tools import calculator


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("$412,300 * 1.02", "420546"),
        ("S$412,300 \N{MULTIPLICATION SIGN} (1 + 2%)", "420546"),
        ("2% of 412,300", "8246"),
        ("500 + 500 * 2%", "510"),
        ("31.5 x 234,567,821 =", "7388886361.5"),
        ("0.1 + 0.2 - 0.3", "0"),
        ("2^100 + 1", str(2**100 + 1)),
        ("25!", str(math.factorial(25))),
        ("10 % 3", "1"),
        ("10 % -3", "-2"),
        ("5%-1%", "0.04"),
        ("1/3", "0.3333333333333"),
        ("round(1,002.665, 2)", "1002.67"),
        ("√16 + 3²", "13"),
        ("sqrt(2)^2", "2"),
        ("sin(pi)", "0"),
        ("log(1000, 10)", "3"),
        ("(1 + 1/10^9)^(10^9)", "2.7182818271"),
        ("max(100, 200) + mean([1, 2])", "201.5"),
    ],
)
async def test_what_models_type(expression, result):
    assert await calculator.ainvoke({"expression": expression}) == result


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("9**9**9", "too large"),
        ("factorial(10**9)", "too large"),
        ("10**100000", "too large"),
        ("1e999999999", "too large"),
        ("1/0", "Division by zero"),
        ("sqrt(-1)", "domain"),
        ("500 + 2%", "ambiguous"),
        ("max(100,200)", "one number or several"),
        ("1,5 * 2", "one expression"),
        ("price * 2", "Unknown name"),
        ("__import__('os')", "Unknown name"),
        ("pi.real", "Only arithmetic"),
        ("", "not a maths expression"),
        ("1+" * 600, "1,000 characters"),
    ],
)
async def test_refusals_name_the_cause(expression, cause):
    with pytest.raises(ToolFailure, match=cause):
        await calculator.ainvoke({"expression": expression})
