"""How a small model is asked for a lookup. The model is a stand-in."""

import json
import re
import subprocess
import sys

import pytest

from huddle.small.lookup_grammar import grammar_for
from huddle.small.mentions import values_named
from huddle.small.select import as_arguments
from huddle.sql.catalog import Catalog, load_catalog
from huddle.sql.schema_prompt import describe_briefly
from huddle.sql.source_files import Seen, ValuesFile
from tests.connect import shop
from tests.connect.assistant import edit
from tests.connect.test_checks import catalog
from tests.support.chat import KEY, call

PROGRAM = """
import sys
from contextlib import asynccontextmanager
from huddle import Huddle
from huddle.middleware import model_call
from huddle.models.local.chat import LocalChat

@asynccontextmanager
async def stand_in(name, opening, on_progress):
    yield LocalChat(model=name, url=sys.argv[1], key=sys.argv[2], timeout=10)

model_call.ready_model = stand_in
with Huddle(model="local") as huddle:
    thread = huddle.thread()
    for question in sys.argv[3:]:
        print(thread.ask_sync(question).text, end="\\f")
"""


def asked(folder, hosted, replies, *questions):
    """The answers, and the requests for lookups."""
    hosted.model.strict = False
    hosted.model.brain = lambda request: replies.pop(0) if "grammar" in request.body else '["python"]'
    command = [sys.executable, "-c", PROGRAM, hosted.url, KEY, *questions]
    *answers, _ = subprocess.check_output(command, cwd=folder, text=True).split("\f")
    return answers, [each for each in hosted.model.requests if "grammar" in each.body]


def test_it_gets_a_second_try_and_cannot_count_twice(tmp_path, connect, hosted):
    connect(*shop.as_sqlite(tmp_path))
    in_country = "SELECT SUM(i.total) FROM invoice i WHERE c.country = '{}';"
    replies = [in_country.format("usa"), in_country.format("USA")]
    replies += [f"SELECT p.name, SUM({each}) FROM product p;" for each in ("total", "total", "amount")]
    # Python has no cue in either question, so its work goes to the one source.
    (first, second), requests = asked(tmp_path, hosted, replies, "Takings in the usa?", "And for each thing?")
    asking, again, follow_up, held, mending = requests
    assert all(each in held.body["grammar"] for each in ('"amount"', '"total"', "'USA'"))
    assert "invoice(id, customer_id, issued date, total)" in asking.text and "query-shop" not in asking.text
    assert "Canada" not in held.body["grammar"] + asking.text  # it is one row's
    assert "leaves out customer.country = 'USA'" in again.text and first.startswith("Total: 323.5\n")
    assert "where customer country is 'USA'" in first and "No row" not in first and "Not traced" not in first
    assert (
        "WHERE customer.country = 'USA';" in follow_up.text and "Measure line.amount instead" in mending.text
    )
    assert "| Kettle | 273.5 |" in second


def test_it_may_not_drop_a_value_that_the_data_lacks(tmp_path, connect, hosted):
    connect(*shop.as_sqlite(tmp_path))
    replies = [f"SELECT COUNT(*) FROM invoice{rest};" for rest in (" WHERE country = 'Peru'", "")]
    (answer,), _ = asked(tmp_path, hosted, replies, "How many invoices in Peru?")
    assert "No row of customer has country 'Peru'" in answer and "Count of" not in answer


def test_a_second_try_that_is_another_lookup_is_not_run(tmp_path, connect, hosted):
    connect(*shop.as_sqlite(tmp_path))
    replies = [
        "SELECT SUM(income) FROM invoice;",
        "SELECT 100.0 * SUM(amount) FILTER (WHERE quantity = 1) / SUM(amount) FROM line;",
    ]
    (answer,), _ = asked(tmp_path, hosted, replies, "Invoice income?")
    assert answer.startswith("I could not look that up.") and "income" in answer and "Looked up" not in answer


def test_a_name_that_it_will_not_use_is_reported(tmp_path, connect, hosted):
    connect(*shop.as_sqlite(tmp_path))
    replies = ["SELECT SUM(amount) FROM line WHERE country = 'USA';"] * 2
    (answer,), (_, again) = asked(tmp_path, hosted, replies, "Sales of the Kettle in the USA?")
    assert "leaves out product.name = 'Kettle'" in again.text and "does not use Kettle from" in answer


@pytest.mark.parametrize(
    ("select", "arguments"),
    [
        (
            "SELECT p.name, SUM(p.quantity) AS n FROM line l JOIN product p ON p.id = l.id WHERE "
            "EXTRACT(YEAR FROM issued) = 2025 AND (name = 'a LIMIT 2' OR price > 5) GROUP BY 1 "
            "ORDER BY n DESC LIMIT 3;",
            {
                "measures": "SUM(line.quantity)",
                "by": "product.name",
                "where": "(product.name = 'a LIMIT 2' OR product.price > 5)",
                "period": "2025 of invoice.issued",
                "order": "SUM(line.quantity) DESC",
                "limit": 3,
            },
        ),
        ("```sql\nSELECT DISTINCT country FROM customer;\n```", {"by": "DISTINCT customer.country"}),
        (
            "SELECT c.name, COUNT(*) FROM customer c JOIN invoice i ON i.id = c.id GROUP BY c.name, i.total",
            {"measures": "COUNT(invoice)", "by": "customer.name"},
        ),
        (
            "SELECT name FROM customer WHERE id NOT IN (SELECT customer_id FROM invoice WHERE total > 5)",
            {"by": "customer.name", "where": "NOT HAS(invoice, invoice.total > 5)"},
        ),
        (
            "SELECT name, SUM(total) AS paid FROM invoice GROUP BY 1 HAVING paid > 5 AND country = 'USA'",
            {
                "measures": "SUM(invoice.total)",
                "by": "customer.name",
                "where": "customer.country = 'USA'",
                "having": "SUM(invoice.total) > 5",
            },
        ),
        (
            "SELECT customer_id, COUNT(*) FROM invoice, customer WHERE customer_id = customer.id GROUP BY 1",
            {"measures": "COUNT(invoice)", "by": "invoice.customer_id, customer.name"},
        ),
        (
            "SELECT name FROM customer WHERE id IN "
            "(SELECT customer_id FROM invoice WHERE total > 5 GROUP BY 1 HAVING COUNT(*) >= 4)",
            {
                "by": "customer.name",
                "where": "PER(customer, COUNT(invoice) FILTER(WHERE invoice.total > 5)) >= 4",
            },
        ),
        (
            "SELECT COUNT(*) FROM line WHERE invoice_id = product_id",
            {"measures": "COUNT(line)", "where": "line.invoice_id = line.product_id"},
        ),
        (
            "SELECT name FROM customer WHERE issued IS NULL",
            {"by": "customer.name", "where": "invoice.issued IS NULL AND has(invoice)"},
        ),
    ],
)
def test_its_select_is_read_as_a_lookup(select, arguments):
    assert as_arguments(select, typed_shop()) == arguments


def typed_shop(**values):
    file = catalog("postgres").file
    for table, column, kind in [
        ("invoice", "issued", "date"),
        *((each, "name", "text") for each in ("customer", "product")),
        ("customer", "country", "text"),
    ]:
        file.tables[table].columns[column].type = kind
    seen = {column: Seen(values=own) for column, own in values.items()}
    return Catalog("shop", file, ValuesFile(tables={"customer": seen}))


def test_a_boolean_may_be_compared_with_a_digit():
    source = typed_shop()
    source.tables["product"].columns["price"].type = "boolean"
    assert (
        as_arguments("SELECT name FROM product WHERE price = 0", source)["where"] == "product.price = FALSE"
    )


@pytest.mark.parametrize(
    ("question", "values"),
    [
        ("What did Dr Okoro spend?", ["Ada Okoro"]),
        ("How many no-shows?", ["no_show"]),
        ("Kenyan sales", ["Kenya"]),
        ("Sales in New York", ["New York"]),
        ("Which lakes are in Michigan?", ["Michigan"]),
        ("How many generators?", []),
    ],
)
def test_the_values_that_a_question_names(question, values):
    source = typed_shop(
        name=["Ada Okoro", "Generac", "no_show", "Lake Michigan"],
        country=["Kenya", "York", "New York", "Michigan"],
    )
    assert [value.strip("'") for _, value in values_named(source, ["customer"], question)] == values


def test_it_is_told_which_columns_are_flags_or_have_gaps(tmp_path, connect):
    (tmp_path / "jobs.csv").write_text("job,hours,urgent,closed\na,1,0,2025-01-02\nb,2,1,\n")
    connect(tmp_path / "jobs.csv")
    described = describe_briefly(load_catalog(tmp_path, "jobs"), "").fixed
    assert "jobs(job, hours, urgent 0/1, closed date or null)" in described


def test_the_grammar_has_no_rule_for_what_a_source_lacks():
    rules = grammar_for(catalog("postgres"), ["product"], [], "Which cost over 30?")
    used = set(re.findall(r"\w+", re.sub(r'"(?:[^"\\]|\\.)*"|\[[^]]*]|\{[\d,]+}', "", rules)))
    assert used == {line.split()[0] for line in rules.splitlines()}
    assert "DURING" not in rules and '"30"' in rules and "invoice" not in rules


def test_an_example_is_answered_with_no_model_for_any_value_that_the_data_has(tmp_path, connect, hosted):
    connect(*shop.as_sqlite(tmp_path))
    sql = "SELECT sum(total) takings FROM invoice JOIN customer c ON c.id = customer_id WHERE country = 'USA'"
    example = json.dumps({"question": "Takings in USA", "sql": sql})
    edit(tmp_path / "specialists" / "shop.md", "# examples:", f"examples: [{example}]\n#")
    hosted.model.script(call("assign", reply="No such country."))
    program = (
        "import sys, huddle\nwith huddle.Huddle() as h:\n"
        " for q in sys.argv[1:]: print(h.thread().ask_sync(q).text)"
    )
    said = subprocess.check_output(
        [sys.executable, "-c", program, "takings in canada?", "Takings in Mu' OR '1"], cwd=tmp_path, text=True
    )
    assert (
        said.startswith("Takings: ") and "country = 'Canada'" in said and said.endswith("No such country.\n")
    )
