"""What tokens cost."""

import math
from collections.abc import Iterable

from huddle.compare.errors import CompareError

Prices = dict[str, tuple[float, float]]  # US dollars for a million tokens in, and out

KNOWN: Prices = {"gpt-6-luna": (0.10, 0.50)}


def read_prices(options: Iterable[str]) -> Prices:
    prices = dict(KNOWN)
    for option in options:
        model, _, amounts = option.rpartition("=")
        try:
            given, made = (float(amount.strip(" $")) for amount in amounts.split(","))
        except ValueError:
            given = made = math.nan
        if not (model.strip() and 0 <= given < math.inf and 0 <= made < math.inf):
            raise CompareError(
                f"--price {option[:80]!r}: write MODEL=IN,OUT in dollars for a million tokens, "
                "as in gpt-6-luna=0.10,0.50."
            )
        prices[model.strip()] = (given, made)
    return prices
