"""What a model's tokens cost."""

from collections.abc import Mapping

from huddle.settings import is_local

Prices = dict[str, tuple[float, float]]  # US dollars for a million tokens in, and out
KNOWN: Prices = {"gpt-6-luna": (0.10, 0.50)}


def cost_of(model: str, read: int, written: int, prices: Mapping[str, tuple[float, float]]) -> float | None:
    """US dollars, with cached tokens at the full price. None if the model's price is not known."""
    price = prices.get(model) or KNOWN.get(model) or ((0, 0) if is_local(model) else None)
    return price and (read * price[0] + written * price[1]) / 1e6
