"""Answers written from tool results, in varied wordings, for benchmarks/grounding.py."""

from collections.abc import Callable
from random import Random
from typing import Any, NamedTuple

Row = dict[str, Any]
Style = Callable[[float], tuple[str, float]]


def style(template: str, unit: float = 1, places: int = 0) -> Style:
    """Gives a value's text, and the value that the text shows."""

    def write(value: float) -> tuple[str, float]:
        shown = round(value / unit, places)
        return template.format(f"{shown:,.{max(places, 0)}f}"), shown * unit

    return write


EXACT = [style("${}"), style("S${}"), style("SGD {}"), style("**${}**")]
ROUNDED = [
    style("S${}k", 1e3),
    style("${} million", 1e6, 2),
    style("about ${}", 1, -3),
    style("${}K", 1e3, 1),
]
PERCENT = [style("{}%", 1, 1), style("{} per cent", 1, 1)]
NUMBER = [style("{}")]


class Draft(NamedTuple):
    template: str
    slots: list[tuple[str, float, list[Style]]]  # the sort of figure, its value, and ways to write it


def price(value: float) -> tuple[str, float, list[Style]]:
    return "price", value, EXACT + ROUNDED


def about_groups(rows: list[Row], random: Random) -> Draft:
    first, second = random.sample(rows, 2)
    a, b = first["median_price"], second["median_price"]
    sales = ("count", first["sales"], NUMBER)
    drafts = [
        Draft("The median 4-room price was {}, across {} sales in 2025.", [price(a), sales]),
        Draft(
            "1. Median: {}\n2. The 25th to 75th percentile: {} to {}",
            [price(a), price(first["p25_price"]), price(first["p75_price"])],
        ),
        Draft(
            "| Group | Median | Sales |\n|---|---|---|\n| A | {} | {} |\n| B | {} | {} |",
            [price(a), sales, price(b), ("count", second["sales"], NUMBER)],
        ),
    ]
    if abs(a - b) > b / 100:
        gap = [("derived", abs(a - b), EXACT), ("derived", abs(a - b) / b * 100, PERCENT)]
        drafts.append(
            Draft("One is at {} and the other at {}: a gap of {}, or {}.", [price(a), price(b), *gap])
        )
    if change := first.get("change_pct"):
        template = f"At {{}}, the median is {'up' if change > 0 else 'down'} {{}} on a year before."
        drafts.append(Draft(template, [price(a), ("percent", abs(change), PERCENT)]))
    return random.choice(drafts)


def about_sales(rows: list[Row], random: Random) -> Draft:
    first, second = random.sample(rows, 2)
    where = f"Block {first['block']} {first['street'].title()}"
    area = next(value for column, value in first.items() if "sqm" in column or "area" in column)
    drafts = [
        Draft(f"A flat at {where} sold for {{}} in {first['month']}.", [price(first["resale_price"])]),
        Draft(f"- {where}: {{}} sqm, {{}}", [("area", area, NUMBER), price(first["resale_price"])]),
        Draft(
            "Two of the sales fetched {} and {}.",
            [price(first["resale_price"]), price(second["resale_price"])],
        ),
    ]
    return random.choice(drafts)


def write(draft: Draft, random: Random, alter: bool) -> tuple[str, str, str]:
    """The answer and, if a figure was altered, its text and its sort."""
    styles = [random.choice(ways) for _, _, ways in draft.slots]
    texts = [way(value)[0] for way, (_, value, _) in zip(styles, draft.slots, strict=True)]
    if not alter:
        return draft.template.format(*texts), "", ""
    place = random.randrange(len(texts))
    sort, value, _ = draft.slots[place]
    honest = styles[place](value)[1]
    change = random.uniform(0.01, 0.015) if random.random() < 0.5 else random.uniform(0.015, 0.3)
    direction = random.choice((-1, 1))
    while True:  # the figure as shown must be 1% from both the truth and its honest rounding
        texts[place], shown = styles[place](value * (1 + direction * change))
        if min(abs(shown - value), abs(shown - honest)) >= value / 100:
            return draft.template.format(*texts), texts[place], sort
        change += 0.001
