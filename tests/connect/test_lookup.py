"""The lookup as a user meets it: from `connect`, through the real Toolbox, to the answer and the page."""

import json
import subprocess
import sys

import pytest
from playwright.async_api import expect

from tests.connect import shop
from tests.connect.assistant import LIVE, edit, rows_in, script
from tests.connect.test_every_source import huddle
from tests.support.browser import chromium, visiting
from tests.support.chat import Call, Reply
from tests.support.server import HUDDLE, serving

WORDS = """
fiscal_year_starts: March
metrics:
  net: {sql: "sum(invoice.total) * 0.91", where: "invoice.total > 100", date: invoice.issued, also: [takings], format: "£"}
  basket: net / count(invoice)
dimensions:
  size: "CASE WHEN invoice.total >= 200 THEN 'large' ELSE 'small' END"
filters:
  abroad: customer.country <> 'USA'
"""  # noqa: E501


def lookups(*given):
    return Reply(calls=[Call("lookup-shop", each) for each in given])


def define(folder, words=WORDS):
    file = folder / "sources" / "shop.yaml"
    file.write_text(file.read_text() + words)
    return file


@pytest.mark.parametrize("kind", LIVE)
def test_the_firms_words_are_measured_and_nothing_is_counted_twice(kind, request, tmp_path, connect, hosted):
    connect(request.getfixturevalue(f"{kind}_shop"), "--name", "shop")
    edit(define(tmp_path), "notes: ''", "notes: Credit notes are elsewhere.")
    asked = lookups(
        {"measures": "takings, sum(line.amount), basket", "by": "customer.country", "period": "FY2025"},
        {"measures": "count(invoice)", "by": "size", "where": "NOT abroad", "order": "size"},
        {"measures": "sum(invoice.total)", "by": "product.name"},
        {"measures": "net", "where": "customer.country = 'Canadda'"},
    )
    script(hosted, asked, "The USA took £203.39.")
    reply = json.loads(huddle(tmp_path, "ask", "How are we doing?", "--json"))
    lead, specialist, last = hosted.model.requests
    measured, sizes, split, misspelt = last.results
    assert rows_in(measured) == [
        pytest.approx({"country": "USA", "takings": 203.385, "total_amount": 323.5, "basket": 101.6925})
    ]
    assert rows_in(sizes) == [{"size": each, "count_of_invoice": 1} for each in ("large", "small")]
    assert "can have several rows of line" in split and "Measure line.amount instead" in split
    assert misspelt.startswith("Error:") and "The nearest is 'Canada'" in misspelt
    assert "by customer country, with invoice issued from 1 Mar 2024 to 28 Feb 2025" in reply["answer"]
    assert "SELECT" not in reply["answer"] and not reply["receipt"]["unsupported"]
    assert "net, takings, basket" in lead.system and "Credit notes are elsewhere" in lead.system
    assert "net = sum(invoice.total) * 0.91" in specialist.system


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("metrics:\n  a: count(line)\n  b: sum(invoice.totl)", "metrics: b: invoice has no column totl"),
        ("metrics:\n  a: count(line)\n  b: b + 1", "metrics: b: b is defined by itself"),
        ("filters:\n  a: line.amount > 1\n  b: pg_sleep(line.id) = 1", "filters: b: The function pg_sleep"),
        ("metrics:\n  a: count(line)\n  b: {sql: count(line), wher: x}", "metrics: b: wher: Extra inputs"),
        ("\n\nfiscal_year_starts: Spring", "fiscal_year_starts: give a month"),
    ],
)
@pytest.mark.system
def test_a_mistake_in_the_firms_words_stops_the_start_with_its_line(words, cause, tmp_path, connect):
    connect(*shop.as_sqlite(tmp_path))
    line = len(define(tmp_path, words).read_text().splitlines())
    done = subprocess.run([HUDDLE, "tool"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode and f"shop.yaml: line {line}: {cause}" in " ".join(done.stderr.split())


@pytest.mark.system
def test_a_guessed_key_that_repeats_is_not_joined(tmp_path, connect):
    connect(*shop.as_csv(tmp_path))
    asking = [HUDDLE, "tool", "lookup-shop", "measures=sum(line.amount)", "by=product.name", "--json"]
    found = json.loads(subprocess.check_output(asking, cwd=tmp_path))
    assert [tuple(row.values()) for row in found["result"]["rows"]] == [("Kettle", 273.5), ("Toaster", 249.5)]
    edit(
        tmp_path / "sources" / "shop.yaml",
        "    links:\n",
        "    links:\n    - {columns: id, to: line, key: product_id}\n",
    )
    asking[3:5] = ["measures=count(invoice)", "by=line.id.amount"]
    done = subprocess.run(asking, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode and "Several rows of line have the same product_id" in done.stdout + done.stderr


@pytest.mark.system
def test_a_percentage_is_named_so_and_a_tie_at_the_limit_is_told(tmp_path, connect):
    connect(*shop.as_sqlite(tmp_path))
    part = "measures=100.0 * count(line) FILTER (WHERE line.amount > 0) / count(line)"
    assert huddle(tmp_path, "tool", "lookup-shop", part).split()[0] == "percentage"
    top = ["tool", "lookup-shop", "by=line.amount", "order=amount DESC", "--json"]
    clear, tied = (json.loads(huddle(tmp_path, *top, f"limit={limit}")) for limit in (2, 3))
    assert (len(clear["result"]["rows"]), clear["notes"]) == (2, [])
    assert len(tied["result"]["rows"]) == 3 and "ties with the next" in tied["notes"][0]


def test_the_starters_need_no_model_and_take_other_years(tmp_path, connect, hosted):
    connect(*shop.as_sqlite(tmp_path))
    define(tmp_path)
    program = """
import huddle, re
from huddle.server.page.overview import starters
with huddle.Huddle() as h:
    for parts in starters(h.team):
        reply = h.thread().ask_sync(asked := re.sub(r"20\\d\\d", "2025", "".join(e["text"] for e in parts)))
        print(asked, reply.text, end="\\f")
"""
    *answers, _ = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).split(
        "\f"
    )
    assert len(answers) >= 3 and not hosted.model.requests
    assert all("No model was used" in each and "Python" not in each for each in answers)
    assert answers[0].startswith("What was net in each month of 2025?") and "| 2025-01 | £203.3" in answers[0]


@pytest.mark.system
async def test_the_page_offers_the_choices_and_shows_the_definition_and_the_sql(tmp_path, connect, hosted):
    connect(*shop.as_sqlite(tmp_path))
    define(tmp_path)

    def brain(request):
        if "assign" in request.tools:
            return Reply(calls=[Call("assign", {"assignments": [{"specialist": "shop", "task": ""}]})])
        if request.results:
            return "We took £384.93."
        is_chosen = "Net of tax" in str(request.messages[-1])
        return (
            lookups({"measures": "net"}) if is_chosen else "Which?\n\n- [ ] Net of tax\n- [ ] With <b>tax</b>"
        )

    hosted.model.brain = brain
    with serving([HUDDLE, "serve"], tmp_path, {}, "/ready") as server:
        async with chromium() as browser, visiting(browser, server.url) as visitor:
            await visitor.ask("What did we take?")
            await expect(visitor.button("With <b>tax</b>")).to_be_visible()
            await visitor.look("choices")
            await visitor.button("Net of tax").click()
            await visitor.button("£384.93").click()
            await expect(visitor.source).to_contain_text(
                "net = sum(invoice.total) * 0.91, where invoice.total > 100"
            )
            await visitor.look("definition")
            await visitor.page.keyboard.press("Escape")
            await visitor.button("Show the SQL").click()
            await expect(visitor.source).to_contain_text("FROM public.invoice")
