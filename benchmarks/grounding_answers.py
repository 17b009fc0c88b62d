"""Answers written from tool results, in varied wordings, for benchmarks/grounding.py."""

from calendar import month_name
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


def group_name(row: Row, random: Random) -> str:
    """The row's labels, as a writer might put them."""
    parts = []
    if flat_type := row.get("flat_type"):
        parts.append(f"{random.choice((flat_type.replace(' ROOM', '-room'), flat_type.title()))} flats")
    if storey := row.get("storey"):
        low, high = map(int, storey.split(" TO "))
        parts.append(random.choice((f"storeys {storey.lower()}", f"floors {low}-{high}")))
    if street := row.get("street"):
        parts.append(random.choice((street.title(), street.title().replace(" Ave ", " Avenue "))))
    if quarter := row.get("quarter"):
        parts.append(random.choice((quarter, f"{quarter[5:]} {quarter[:4]}")))
    if month := row.get("month"):
        parts.append(random.choice((month, f"{month_name[int(month[5:])]} {month[:4]}")))
    return " in ".join(parts)


def about_groups(rows: list[Row], random: Random, named: bool) -> Draft:
    first, second = random.sample(rows, 2)
    a, b = first["median_price"], second["median_price"]
    sales = ("count", first["sales"], NUMBER)
    one, other = (group_name(first, random), group_name(second, random)) if named else ("A", "B")
    lead = f"For {one}, the" if named else "The"
    drafts = [
        Draft(f"{lead} median price was {{}}, across {{}} sales in 2025.", [price(a), sales]),
        Draft(
            f"For {one}:\n" * named + "1. Median: {}\n2. The 25th to 75th percentile: {} to {}",
            [price(a), price(first["p25_price"]), price(first["p75_price"])],
        ),
        Draft(
            f"| Group | Median | Sales |\n|---|---|---|\n| {one} | {{}} | {{}} |\n| {other} | {{}} | {{}} |",
            [price(a), sales, price(b), ("count", second["sales"], NUMBER)],
        ),
    ]
    if abs(a - b) > b / 100:
        gap = [("derived", abs(a - b), EXACT), ("derived", abs(a - b) / b * 100, PERCENT)]
        pair = (
            f"The median for {one} is {{}} and for {other} {{}}"
            if named
            else "One is at {} and the other at {}"
        )
        drafts.append(Draft(pair + ": a gap of {}, or {}.", [price(a), price(b), *gap]))
    if change := first.get("change_pct"):
        subject = f"the median for {one}" if named else "the median"
        template = f"At {{}}, {subject} is {'up' if change > 0 else 'down'} {{}} on a year before."
        drafts.append(Draft(template, [price(a), ("percent", abs(change), PERCENT)]))
    return random.choice(drafts)


def about_sales(rows: list[Row], random: Random, named: bool) -> Draft:
    first, second = random.sample(rows, 2)
    where, elsewhere = (f"Block {row['block']} {row['street'].title()}" for row in (first, second))
    area = next(value for column, value in first.items() if "sqm" in column or "area" in column)
    drafts = [
        Draft(f"A flat at {where} sold for {{}} in {first['month']}.", [price(first["resale_price"])]),
        Draft(f"- {where}: {{}} sqm, {{}}", [("area", area, NUMBER), price(first["resale_price"])]),
        Draft(
            f"Two of the sales fetched {{}} at {where} and {{}} at {elsewhere}."
            if named
            else "Two of the sales fetched {} and {}.",
            [price(first["resale_price"]), price(second["resale_price"])],
        ),
    ]
    return random.choice(drafts)


def about_rows(rows: list[Row], random: Random, named: bool) -> Draft:
    return (about_sales if "resale_price" in rows[0] else about_groups)(rows, random, named)


def held_out(rows: list[Row], random: Random) -> Draft:
    """Wordings that the check was not tuned on. Tuning on them would spoil the measurement."""
    a, b = random.sample(rows, 2)
    if "resale_price" in a:
        here, there = (f"Blk {row['block']} {row['street'].title()}" for row in (a, b))
        paid, also = price(a["resale_price"]), price(b["resale_price"])
        area, rate = ("area", a["floor_area_sqm"], NUMBER), ("price", a["price_per_sqm"], EXACT)
        drafts = [
            Draft(
                f"Someone paid {{}} for a {{}} sqm unit at {here}, which works out to {{}} psm.",
                [paid, area, rate],
            ),
            Draft(f"Recent deals include {here} ({{}}) and {there} ({{}}).", [paid, also]),
            Draft(f"| Address | Size (sqm) | Price |\n|:--|--:|--:|\n| {here} | {{}} | {{}} |", [area, paid]),
            Draft(f"The closest match is {here}. It changed hands for {{}}.", [paid]),
        ]
        return random.choice(drafts)
    here, there = group_name(a, random), group_name(b, random)
    middle, other, mean = price(a["median_price"]), price(b["median_price"]), price(a["mean_price"])
    sales, rate = ("count", a["sales"], NUMBER), ("price", a["median_per_sqm"], EXACT)
    drafts = [
        Draft(
            f"Looking at {here}, {{}} transactions were registered, and buyers paid {{}} on average.",
            [sales, mean],
        ),
        Draft(
            f"### {here}\n\n* **Median price:** {{}}\n* **Per sqm:** {{}}\n* **Transactions:** {{}}",
            [middle, rate, sales],
        ),
        Draft(f"Expect to pay {{}} for {here}, compared with {{}} for {there}.", [middle, other]),
        Draft(f"Medians for {here} and {there} came to {{}} and {{}} respectively.", [middle, other]),
        Draft(f"I checked {here}. The median there is {{}}, based on {{}} deals.", [middle, sales]),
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
