"""Buyers' questions on HDB's real files, each answered by one call."""

import pytest
import yaml

from tests.support.curated import column, curated_tools, notes
from tests.support.offline import SHARED

CASES_FILE = SHARED / "cases" / "hdb-questions.yaml"
CASES = yaml.safe_load(CASES_FILE.read_text()) if CASES_FILE.exists() else []


def first(*names):
    return lambda result: [{**result, **result["rows"][0]}[name] for name in names]


def table(*names, rows=None):
    def read(result):
        found = [[row[name] for name in names] for row in result["rows"]]
        return found if rows is None else [found[index] for index in rows]

    return read


def stats(read, **arguments):
    return "price-stats", arguments, read


def sales(read, **arguments):
    return "find-sales", arguments, read


def check(read, **arguments):
    return "check-price", arguments, read


MEDIAN, MEAN, COUNT = first("median_price"), first("mean_price"), first("sales")

# In the order of the questions.
CALLS = [
    stats(first("median_price", "sales"), place="Bishan", flat_type="4-room"),
    sales(first("total", "month"), place="Toa Payoh", block="100", from_month="all"),
    sales(first("month"), place="Tampines", limit=5),
    stats(COUNT, place="Bedok", from_month="all"),
    stats(MEDIAN, place="Yishun", from_month="1990"),
    stats(MEDIAN, place="Queenstown"),
    stats(MEAN, place="Bishan", flat_type="4-room"),
    stats(MEAN, place="Singapore", flat_type="5-room"),
    stats(MEAN, place="AMK", flat_type="3-room"),
    stats(MEAN, place="Tampinese", flat_type="exec"),
    stats(table("town", "mean_price"), place="Punggol, Toa Payoh", flat_type="4-room", group_by="town"),
    check(
        first("sales", "median_price", "sales_below_asking_pct"),
        street="Punggol Walk",
        block="308A",
        flat_type="4-room",
        asking=650000,
    ),
    check(first("sales", "median_price"), street="Lorong 1 Toa Payoh", block="100", flat_type="3-room"),
    stats(first("median_price", "sales"), place="Ang Mo Kio Avenue 3", flat_type="4-room"),
    stats(MEDIAN, place="Bidadari"),
    sales(first("total", "month"), place="Sengkang", flat_type="5-room"),
    stats(
        table("year", "median_price"), place="Punggol", flat_type="4-room", from_month="2021", group_by="year"
    ),
    stats(first("change_pct"), place="Woodlands", flat_type="4-room"),
    stats(table("town", "median_price"), flat_type="4-room", group_by="town", order_by="cheapest", limit=3),
    stats(
        table("town", "sales", rows=range(3)),
        flat_type="4-room",
        max_price=550000,
        group_by="town",
        order_by="most_sales",
    ),
    stats(first("median_per_sqm"), place="Queenstown"),
    stats(
        table("lease_band", "median_per_sqm"), place="Toa Payoh", flat_type="4-room", group_by="lease_band"
    ),
    stats(
        table("storey", "median_price", rows=[0, 5]), place="Sengkang", flat_type="4-rooms", group_by="storey"
    ),
    stats(table("year", "sales"), min_price=1000000, from_month="2023", group_by="year"),
    sales(first("resale_price", "block", "street", "month"), from_month="all", order_by="dearest", limit=1),
    stats(COUNT, place="Tampines", from_month="2025", to_month="2025"),
    stats(
        table("median_price", rows=[0, 1, 3, 4]),
        place="Bedok, Tampines",
        flat_type="4-room",
        from_month="2026",
        group_by="town, quarter",
    ),
    stats(first("share_pct"), min_price=1000000, from_month="2025", to_month="2025"),
]


@pytest.fixture(scope="module")
async def call(real_stack):
    async with curated_tools(real_stack.toolbox_url) as call:
        yield call


@pytest.mark.parametrize("number", range(len(CASES)), ids=[case["question"] for case in CASES])
async def test_one_call_answers(call, number):
    tool, arguments, read = CALLS[number]
    assert read(await call(tool, **arguments)) == CASES[number]["expect"]


async def test_the_overlapping_storey_bands_of_2012_are_flagged(call):
    result = await call("price-stats", place="Bedok", from_month="2012", to_month="2012", group_by="storey")
    assert {"01 TO 03", "01 TO 05"} <= set(column(result, "storey"))
    assert "5-storey bands" in notes(result)


async def test_a_town_with_no_recent_sales_names_its_last(call):
    result = await call("price-stats", place="Lim Chu Kang")
    assert result["rows"] == []
    assert "1998-12" in notes(result)
