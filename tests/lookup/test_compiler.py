"""Lookups on a small shop, each with its exact rows or its exact refusal."""

import re
from datetime import date

import psycopg
import pytest
import yaml

from huddle.sql.catalog import Catalog
from huddle.sql.fence import guarded_for
from huddle.sql.guard import UnsafeSql
from huddle.sql.lookup.compiler import compile_lookup
from huddle.sql.lookup.periods import Length, read_period
from huddle.sql.lookup.request import Lookup, Refused
from huddle.sql.source_files import SourceFile, ValuesFile
from tests.support.stacks import new_database

TODAY = date(2025, 5, 14)  # a Wednesday
SOURCE = """
fiscal_year_starts: April
leave_out: customer.email, payroll
metrics:
  revenue: {sql: sum(sale.total), where: sale.status = 'paid', date: sale.sold}
  loop: loop + 1
  hen: egg * 2
  egg: hen / 2
tables:
  city: {columns: {id: int, name: text}, keys: [columns: id]}
  trip:
    columns: {origin_id: int, goal_id: int}
    links: [{columns: origin_id, to: city, key: id}, {columns: goal_id, to: city, key: id}]
  customer: {columns: {id: int, name: text, email: text}, keys: [columns: id]}
  ticket: {columns: {customer_id: int, cost: int}, links: [{columns: customer_id, to: customer, key: id}]}
  sale:
    columns: {id: int, customer_id: int, sold: date, status: text, total: int}
    keys: [columns: id]
    links: [{columns: customer_id, to: customer, key: id}]
  line: {columns: {sale_id: int, item: text, units: int}, links: [{columns: sale_id, to: sale, key: id}]}
  payroll: {columns: {pay: int}}
"""
ROWS = {
    "city": "(1, 'Oslo'), (2, 'Rome')",
    "trip": "(1, 2), (1, 2), (2, 1)",
    "customer": "(1, 'Ann', 'a@x'), (2, 'Bo', 'b@x'), (3, 'Cy', 'c@x')",
    "ticket": "(1, 5), (1, 5)",
    "sale": """(1, 1, '2024-03-25', 'paid', 10), (2, 1, '2025-03-31', 'paid', 20),
        (3, 1, '2025-04-01', 'paid', 40), (4, 2, '2025-04-01', 'open', 80)""",
    "line": "(1, 'pen', 1), (2, 'pen', 2), (2, 'pen', 2), (2, 'ink', 3), (3, 'ink', 4)",
    "payroll": "(9)",
}


def shop(**changes):
    source = yaml.safe_load(SOURCE) | changes
    for table in source["tables"].values():
        table["columns"] = {name: {"type": kind} for name, kind in table["columns"].items()}
    return Catalog("shop", SourceFile(**source), ValuesFile())


SHOP = shop()


def sql_of(catalog=SHOP, **arguments):
    return guarded_for(catalog, compile_lookup(Lookup(**arguments), catalog, TODAY).sql(), 100).sql


def refusal(catalog=SHOP, **arguments):
    with pytest.raises(Refused) as refused:
        sql_of(catalog, **arguments)
    return str(refused.value)


@pytest.fixture(scope="module")
def rows(cluster_url):
    with new_database(cluster_url) as url, psycopg.connect(url, autocommit=True) as database:
        for name, table in SHOP.file.tables.items():
            columns = ", ".join(f"{column} {about.type}" for column, about in table.columns.items())
            database.execute(f"CREATE TABLE {name} ({columns}); INSERT INTO {name} VALUES {ROWS[name]}")
        yield lambda measures="", **more: database.execute(sql_of(measures=measures, **more)).fetchall()


@pytest.mark.parametrize(
    ("period", "words"),
    {
        "2025": "from 1 Jan 2025 to 31 Dec 2025",
        "2025-Q1": "from 1 Jan 2025 to 31 Mar 2025",
        "2025 H2": "from 1 Jul 2025 to 31 Dec 2025",
        "2024-02": "from 1 Feb 2024 to 29 Feb 2024",
        "March 2025": "from 1 Mar 2025 to 31 Mar 2025",
        "2025-03-15": "on 15 Mar 2025",
        "FY2025": "from 1 Apr 2024 to 31 Mar 2025",
        "FY2025-Q4": "from 1 Jan 2025 to 31 Mar 2025",
        "2024-11 to 2025-Q1": "from 1 Nov 2024 to 31 Mar 2025",
        "from 2023 to today": "from 1 Jan 2023 to 14 May 2025",
        "since 2025-03": "from 1 Mar 2025",
        "after 2025-03": "from 1 Apr 2025",
        "before 2025-03": "up to 28 Feb 2025",
        "until 2025-03": "up to 31 Mar 2025",
        "yesterday": "on 13 May 2025",
        "this week": "from 12 May 2025 to 18 May 2025",
        "this year": "from 1 Jan 2025 to 31 Dec 2025",
        "last month": "from 1 Apr 2025 to 30 Apr 2025",
        "next quarter": "from 1 Jul 2025 to 30 Sep 2025",
        "last 30 days": "from 14 Apr 2025 to 13 May 2025",
        "past 30 days": "from 14 Apr 2025 to 14 May 2025",
        "past 2 months": "from 14 Mar 2025 to 14 May 2025",
        "last 2 quarters": "from 1 Oct 2024 to 31 Mar 2025",
        "this fiscal year": "from 1 Apr 2025 to 31 Mar 2026",
        "last fiscal quarter": "from 1 Jan 2025 to 31 Mar 2025",
        "2023-01-01, today": "on 1 Jan 2023 or on 14 May 2025",
    }.items(),
)
def test_each_form_of_period(period, words):
    compiled = compile_lookup(Lookup(measures="revenue", period=period), SHOP, TODAY)
    assert compiled.words.endswith(f"sold {words}")


@pytest.mark.parametrize(
    "period", ["soon", "2025-13", "2025-H3", "2025-02-30", "last 9999999 years", "2025,"]
)
def test_what_is_no_period_is_refused_with_the_forms(period):
    assert "is not a period. Write 2025, 2025-Q1" in refusal(measures="revenue", period=period)


def test_an_earlier_period_loses_no_day_and_gains_none():
    (day,), (days,) = read_period("2024-02-28", TODAY, 0), read_period("last 30 days", date(2025, 5, 1), 0)
    assert day.earlier(Length(months=12)).in_words() == "on 28 Feb 2023"
    assert days.earlier(days.length).in_words() == "from 2 Mar 2025 to 31 Mar 2025"


def test_a_fiscal_year_has_the_number_of_the_year_in_which_it_ends(rows):
    assert rows("revenue", by="fiscal_year") == [("FY2024", 10), ("FY2025", 20), ("FY2026", 40)]
    assert rows("revenue", by="fiscal_quarter", period="2025") == [("FY2025-Q4", 20), ("FY2026-Q1", 40)]
    assert rows("revenue, growth(revenue)", period="FY2025") == [(20, 100)]
    for asked in ({"by": "fiscal_year"}, {"period": "FY2025"}):
        assert "no `fiscal_year_starts`" in refusal(shop(fiscal_year_starts=""), measures="revenue", **asked)


def test_no_join_repeats_a_row(rows):
    assert rows("sum(sale.total)", where="line.item = 'pen'") == [(30,)]
    assert rows("count(sale), sum_each(sale.total)", by="line.item") == [
        ("ink", 2, 60),
        ("pen", 2, 30),
        (None, 1, 80),
    ]
    assert rows("revenue, sum(ticket.cost), sum(line.units)", by="customer.name") == [("Ann", 70, 10, 12)]
    assert rows("count(sale)", where="line.item = 'pen' OR 1 = 1") == [(4,)]


def test_a_measure_per_column_takes_each_value_once(rows):
    assert rows("avg(per(sale.customer_id, sum(sale.total)))") == [(75,)]
    assert rows("avg(per(month(sale.sold), sum(sale.total)))") == [(50,)]
    assert rows("avg(per(month(sale.sold), sum(sale.total)))", by="year") == [(2024, 10), (2025, 70)]
    assert rows("sum(per(sale.customer_id, count(sale)))", by="customer.name") == [("Ann", 3), ("Bo", 1)]


def test_rows_with_nothing_to_count_are_kept_only_if_they_are_asked_about(rows):
    assert rows("avg(per(customer, count(sale)))", period="2025") == [(1,)]
    assert rows("avg(per(sale, count(line)))", period="2025-03") == [(3,)]
    assert rows("avg(per(customer, count(sale)))", where="ticket.cost = 5") == [(3,)]
    assert rows(by="customer.name", having="count(sale) = 0", period="2024") == [("Bo",), ("Cy",)]
    assert rows(by="sale.id", having="count(line) = 0", period="2025-03") == []


def test_comparing_with_an_earlier_period(rows):
    assert rows("change(count(sale), '1 year')", by="year") == [(2024, 1), (2025, 2)]
    assert rows("revenue, previous(revenue)", by="weekday", period="2025") == [
        ("Tuesday", 40, None),
        ("Monday", 20, 10),
    ]


def test_a_window_runs_over_the_groups(rows):
    found = rows("count(*), count(*) OVER (), sum(count(*)) OVER ()", by="sale.status")
    assert found == [("paid", 3, 2, 4), ("open", 1, 2, 4)]


def test_a_sum_is_not_split_by_a_table_below():
    assert refusal(measures="revenue", by="line.item") == (
        "A row of sale can have several rows of line, so its values cannot be split that way. Measure "
        "line.units instead, or group by a column of sale. To count each value in full in every group that "
        "it touches, write sum_each() for sum()."
    )


def test_two_ways_are_refused_with_choices_that_work(rows):
    said = refusal(measures="count(trip)", by="city.name")
    assert (
        said
        == "There is more than one way from trip to city. Write trip.origin_id.COLUMN or trip.goal_id.COLUMN."
    )
    found = [rows("count(trip)", by=f"{way}.name") for way in re.findall(r"(\S+)\.COLUMN", said)]
    assert found == [[("Oslo", 2), ("Rome", 1)], [("Rome", 2), ("Oslo", 1)]]
    said = refusal(by="city.name", where="trip.goal_id = 2")
    found = [rows(by="city.name", where=f"{way}.goal_id = 2") for way in re.findall(r"(\S+)\.COLUMN", said)]
    assert found == [[("Oslo",)], [("Rome",)]]
    assert rows(by="city.name", where="has(city.trip_by_goal_id, trip.origin_id = 1)") == [("Rome",)]


@pytest.mark.parametrize(
    ("measures", "more", "said"),
    [
        ("revenu", {}, "There is no column or metric revenu. The nearest are: revenue."),
        ("sum(sale.totl)", {}, "sale has no column totl. The nearest are: sale.total."),
        ("sum(sales.total)", {}, "There is no table sales. The nearest are: sale."),
        ("revenue", {"by": "name"}, "name could be city.name or customer.name. Say which."),
        ("revenue", {"by": "city.name"}, "No link leads from sale to city"),
        ("loop", {}, "loop is defined by itself."),
        ("hen", {}, "hen is defined by itself."),
        ("sale.total", {}, "sale.total is not a measure."),
        ("count(*)", {}, "Say which rows to count"),
        ("count(customer)", {"period": "2025"}, "customer has no date."),
        ("revenue", {"period": "2025 to 2024"}, "The period '2025 to 2024' ends before it starts."),
        ("revenue", {"where": "revenue > 1"}, "revenue is a metric."),
        ("sum(sale.total + line.units)", {}, "sale.total belongs to sale, and would be taken again"),
        ("sum(sale.total * CASE line.item WHEN 'pen' THEN 1 END)", {}, "would be taken again"),
        ("sum(sale.total * CAST(line.item = 'pen' AS int))", {}, "would be taken again"),
        ("sum(round((sale.total + line.units) / 100, 2))", {}, "would be taken again"),
        ("sum(sale.total * ticket.cost)", {}, "is over the rows of no one table."),
        ("sum(sale.total + per(sale.status, revenue))", {}, "would be taken more than once."),
        ("avg(per(sale.sold, revenue))", {"by": "sale.status"}, "Name each group of `by` in per() too"),
        (
            "revenue, count(ticket)",
            {"where": "sale.total > 1"},
            "has no plain meaning for the rows of ticket.",
        ),
        ("revenue, count(ticket)", {"period": "2025 of sale.sold"}, "has no plain meaning"),
        (
            "count(customer)",
            {"where": "NOT has(sale, ticket.cost > 1)"},
            "Put it in a has(ticket, ...) of its",
        ),
        ("change(revenue)", {}, "To compare with an earlier period, give a `period`"),
        ("change(revenue)", {"period": "since 2024"}, "A period with an open end has no period before it."),
        ("change(revenue, '1 month')", {"by": "week"}, "Months differ in length"),
        (
            "change(revenue)",
            {"by": "month", "where": "year(sale.sold) = 2025"},
            "Give the dates in `period`.",
        ),
    ],
)
def test_a_refusal_says_what_to_change(measures, more, said):
    assert said in refusal(measures=measures, **more)


@pytest.mark.parametrize("dialect", ["postgres", "mysql"])
@pytest.mark.parametrize(
    "text",
    [
        "1; DROP TABLE sale",
        "1; SELECT 1",
        "1 FROM payroll",
        "1 UNION SELECT pay FROM payroll",
        "1) OR (1",
        "1 /* never closed",
        "(SELECT max(pay) FROM payroll)",
        "(TABLE payroll)",
        "EXISTS (SELECT 1)",
        "pg_sleep(9)",
        "sleep(9)",
        "set_config('role', 'none', false)",
        "load_file('x')",
        "customer.email",
        "email",
        "length(CAST(customer AS text))",
        "payroll.pay",
        "'\x000\x00'",
    ],
)
def test_hostile_text_is_refused_wherever_it_stands(dialect, text):
    catalog = shop(dialect=dialect)
    places = {"measures": "count(sale) + {}", "by": "{}", "where": "sale.id = {}", "period": "2025 of {}"}
    for name, form in (places | {"having": "count(sale) > {}", "order": "{}"}).items():
        with pytest.raises(UnsafeSql):
            sql_of(catalog, **{"measures": "count(sale)", name: form.format(text)})


@pytest.mark.parametrize("dialect", ["postgres", "mysql"])
@pytest.mark.parametrize("comment", ["-- ; DROP TABLE sale", "/* , email */", "/*! OR sleep(9) */"])
def test_a_comment_never_reaches_the_database(dialect, comment):
    catalog, asked = (
        shop(dialect=dialect),
        {"measures": "count(sale)", "by": "sale.id", "where": "sale.id > 1"},
    )
    assert sql_of(catalog, **{name: f"{text} {comment}" for name, text in asked.items()}) == sql_of(
        catalog, **asked
    )


def test_a_star_lists_no_column_that_is_left_out(rows):
    assert rows(by="customer.*", order="1", limit=1) == [(1, "Ann")]
    with pytest.raises(UnsafeSql):
        rows(by="row_to_json(customer.*)")


@pytest.mark.parametrize(
    "arguments",
    [{"period": "2025 of sale.total"}, {"by": "month(sale.total)"}, {"where": "during(sale.total, '2025')"}],
)
def test_a_number_is_no_date(arguments):
    assert refusal(measures="count(sale)", **arguments) == "sale.total is not a date."


def test_an_order_by_place_needs_such_a_column():
    assert "no column 3" in refusal(measures="count(sale)", by="sale.status", order="3 DESC")
