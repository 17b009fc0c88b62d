"""What the curated tools accept, and what they refuse."""

import json

import psycopg
import pytest
import yaml

from tests.support.curated import curated_tools, notes
from tests.support.offline import REPOSITORY
from tests.support.stacks import reader_url


@pytest.fixture(scope="module")
async def call(sample_stack):
    async with curated_tools(sample_stack.toolbox_url) as call:
        yield call


@pytest.mark.parametrize(
    ("arguments", "key", "understood"),
    [
        ({"from_month": "all"}, "period", "2019-01 to 2026-08"),
        ({"from_month": "1990-01"}, "period", "2019-01 to 2026-08"),
        ({"from_month": "2024"}, "period", "2024-01 to 2026-08"),
        ({"to_month": "2026"}, "period", "2026-01 to 2026-08"),
        ({"to_month": "2024-06"}, "period", "2023-07 to 2024-06"),
        ({"to_month": "2026-12"}, "period", "2025-09 to 2026-08"),
        ({"to_month": "all"}, "period", "2019-01 to 2026-08"),
        ({"from_month": "Q2 2024", "to_month": "2024-Q3"}, "period", "2024-04 to 2024-09"),
        ({"from_month": "March 2024", "to_month": "2024-05-31"}, "period", "2024-03 to 2024-05"),
        ({"place": "", "block": "", "flat_type": "", "group_by": "", "order_by": ""}, "place", "SINGAPORE"),
        ({"place": "Singapore"}, "place", "SINGAPORE"),
        ({"place": "Tampinese vs AMK"}, "place", "TAMPINES, ANG MO KIO"),
        ({"place": "Ang Mo Kio Avenue 10"}, "place", "ANG MO KIO AVE 10 (ANG MO KIO)"),
        ({"place": "Toa Payoh Lorong 1", "block": "blk 100"}, "place", "100 LOR 1 TOA PAYOH (TOA PAYOH)"),
        ({"place": "308a Punggol Walk"}, "place", "308A PUNGGOL WALK (PUNGGOL)"),
        ({"place": "Commonwealth Drive"}, "place", "C'WEALTH DR (QUEENSTOWN)"),
        ({"flat_type": "4 or 5-room flats"}, "flat_type", "4 ROOM, 5 ROOM"),
        ({"flat_type": "2-room Flexi"}, "flat_type", "2 ROOM"),
        ({"flat_type": "multi generation"}, "flat_type", "MULTI-GENERATION"),
    ],
)
async def test_what_is_understood(call, arguments, key, understood):
    assert (await call("price-stats", **arguments)).get(key) == understood


@pytest.mark.parametrize("tool", ["price-stats", "find-sales"])
@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"place": "Ang Mo Kio Ave 1"}, "ANG MO KIO AVE 10"),
        ({"place": "%"}, "The towns are"),
        ({"place": "碧山"}, "The towns are"),
        ({"place": "Bishan' OR '1'='1"}, "No town"),
        ({"place": "Bishan " * 100}, "500 characters"),
        ({"place": "b" * 300}, "at most 40"),
        ({"block": "101"}, "BISHAN ST 12"),
        ({"place": "Bishan", "block": "103"}, "102 BISHAN ST 12"),
        ({"place": "101 Bishan", "block": "102"}, "Two blocks"),
        ({"place": "Bishan", "block": "10%"}, "308A"),
        ({"flat_type": "6-room"}, "EXECUTIVE"),
        ({"flat_type": "executive maisonette"}, "flat_model"),
        ({"from_month": "2025-13"}, "2025-03"),
        ({"to_month": "last year"}, "to_month must be"),
        ({"from_month": "2025", "to_month": "2024"}, "is after"),
        ({"min_price": 6e5, "max_price": 5e5}, "is above"),
        ({"max_price": 550}, "in dollars"),
        ({"min_lease": 10**12}, "0 to 99"),
        ({"limit": 5001}, "1 to 5000"),
        ({"order_by": "1; DROP TABLE x"}, "cheapest"),
    ],
)
async def test_a_bad_parameter_says_what_is_valid(call, tool, arguments, says):
    result = await call(tool, **arguments)
    assert list(result) == ["error"]
    assert says in result["error"]


@pytest.mark.parametrize("group_by", ["colour", "town, year, storey", "town, town", "town) --"])
async def test_a_bad_grouping_lists_the_groups(call, group_by):
    assert "lease_band" in (await call("price-stats", group_by=group_by))["error"]


async def test_check_price_needs_one_street_and_one_type(call):
    assert "one street" in (await call("check-price", street="Singapore", flat_type="4"))["error"]
    assert "one flat_type" in (await call("check-price", street="Punggol Walk"))["error"]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"place": "Bidadari", "to_month": "2019"}, "The latest was in 2026-08"),
        ({"flat_type": "1 room"}, "any period"),
        ({"from_month": "2031"}, "covers only 2019-01 to 2026-08"),
    ],
)
@pytest.mark.parametrize("tool", ["price-stats", "find-sales"])
async def test_no_sales_says_what_to_try(call, tool, arguments, says):
    result = await call(tool, **arguments)
    assert (result["total"], result["rows"]) == (0, [])
    assert says in notes(result)


async def test_few_sales_are_flagged(call):
    assert "Only 5 sales" in notes(
        await call("price-stats", place="Bishan", flat_type="4", from_month="2026-08")
    )


def test_nan_is_refused(sample_stack):
    with psycopg.connect(sample_stack.database_url) as database:  # JSON cannot carry it
        [(result,)] = database.execute("SELECT hdb.check_price('Punggol Walk', NULL, '4', 'NaN')")
    assert "asking" in json.loads(result)["error"]


def test_an_empty_database_lists_its_tables_and_gives_no_zero(empty_database):
    tools = {tool["name"]: tool for tool in yaml.safe_load_all((REPOSITORY / "tools.yaml").read_text())}
    with psycopg.connect(reader_url(empty_database)) as database:
        [(listed,)] = database.execute(tools["postgres-list-tables"]["statement"])
        [(counted,)] = database.execute("SELECT hdb.town_figure('count', 'Bishan', NULL, NULL, NULL)")
        [status] = database.execute(tools["data-status"]["statement"])
    assert json.loads(listed)["total"] == 11
    assert "No sales are loaded" in json.loads(counted)["error"]
    assert status == ("empty", None, None, None, None, 0)
