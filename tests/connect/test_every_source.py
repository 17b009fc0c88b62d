"""From an empty folder to an answer, on each kind of source, through the real Toolbox."""

import json
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.connect import shop
from tests.connect.assistant import LIVE, queries, rows_in, script
from tests.support.comparisons import summary
from tests.support.offline import REPOSITORY
from tests.support.server import HUDDLE, question, serving

FILES = {"sqlite": shop.as_sqlite, "csv": shop.as_csv, "xlsx": shop.as_xlsx, "parquet": shop.as_parquet}
WRITES = [
    "DELETE FROM line",
    "SELECT 1; DELETE FROM line",
    "WITH gone AS (DELETE FROM line RETURNING 1) SELECT * FROM gone",
    "SELECT * INTO copied FROM line",
    "SELECT * FROM line FOR UPDATE",
    "SELECT wipe()",  # which the project allows, so only the read-only session stops it
]
COUNT = "SELECT count(*) AS n FROM line"


def huddle(folder, *arguments):
    done = subprocess.run([HUDDLE, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("kind", [*LIVE, *FILES])
def test_two_commands_give_an_answer_and_no_write_gets_through(kind, request, tmp_path, connect, hosted):
    given = (
        FILES[kind](tmp_path)
        if kind in FILES
        else [request.getfixturevalue(f"{kind}_shop"), "--name", "shop"]
    )
    said = connect(*given)
    assert ("this login can write" in said and "GRANT SELECT" in said) == (kind not in FILES)
    assert "go to the model" in said
    file = tmp_path / "sources" / "shop.yaml"
    file.write_text(file.read_text().replace("functions: []", "functions: [wipe]"))

    script(
        hosted,
        queries(*WRITES),
        queries(shop.BEST_PRODUCT, COUNT, shop.DOUBLE_COUNT),
        "Kettle took $273.50, not $946.",
    )
    reply = json.loads(huddle(tmp_path, "ask", shop.QUESTION, "--json"))
    *refused, best, count, double = hosted.model.requests[-1].results
    assert all(result.startswith("Error:") for result in refused), refused
    assert kind in FILES or "read" in refused[-1].lower()
    assert rows_in(best) == [{"name": "Kettle", "takings": 273.5}] and "warning" not in best
    assert rows_in(count) == [{"n": 5}]
    assert "the join to line can repeat each row" in json.loads(double)["warning"]
    assert "The sum of invoice.total may be wrong" in reply["answer"] and not reply["receipt"]["unsupported"]
    assert ("keys that were inferred" in reply["answer"]) == (kind in ("csv", "xlsx", "parquet"))

    lead, specialist = hosted.model.requests[:2]
    assert [line.split(":")[0] for line in lead.system.splitlines() if line[0] == "-"] == [
        "- chart",
        "- python",
        "- shop",
    ]
    assert "Toaster" not in specialist.text and "2024-12-30" not in specialist.text  # each is one row's
    assert "Buyer One" not in specialist.text and "example.com" not in specialist.text
    assert list(specialist.tools) == ["lookup-shop", "query-shop"]


@pytest.mark.parametrize("kind", LIVE)
def test_mistakes_get_the_nearest_names_and_what_is_left_out_cannot_be_read(
    kind, request, tmp_path, connect, hosted
):
    connect(
        request.getfixturevalue(f"{kind}_shop"), "--name", "shop", "--leave-out", "payroll,customer.email"
    )
    hidden = ["SELECT * FROM payroll", "SELECT email FROM customer", "SELECT * FROM mailing"]
    hidden += [
        "WITH payroll AS (SELECT * FROM payroll) SELECT * FROM payroll",
        "SELECT * FROM information_schema.tables",
    ]
    script(
        hosted,
        queries(
            *hidden, "SELECT totl FROM invoice", "SELECT i.country FROM invoice i", "SELECT * FROM invoices"
        ),
        queries(
            shop.DOUBLE_COUNT,
            "SELECT * FROM customer WHERE country IN ('Canadda', 'USA')",
            "SELECT id FROM customer WHERE name = 'Buyer Onne'",
        ),
        queries(
            "SELECT takings FROM yearly",
            "SELECT i.id, l.id, issued FROM invoice i JOIN line l ON l.invoice_id = i.id WHERE l.id = 5",
        ),
        "It took $523.",
    )
    answer = huddle(tmp_path, "ask", "What did it take?")
    *refused, misspelt, elsewhere, table, _, value, person, _, joined = hosted.model.requests[-1].results
    assert all(result.startswith("Error:") for result in refused)
    assert (
        "The nearest are: total" in misspelt and "It is in customer" in elsewhere and "are: invoice" in table
    )
    assert "has country 'Canadda'. The nearest is 'Canada'" in value and "'Buyer One'" in person
    assert rows_in(value) == [{"id": 1, "name": "Buyer One", "country": "USA"}]
    assert rows_in(joined) == [{"id": 3, "id (2)": 5, "issued": "2025-03-01"}]
    assert "may be wrong" not in answer and "No row" not in answer  # the model put both right
    last = hosted.model.requests[-1]
    assert "example.com" not in last.text and "987654" not in last.text
    assert not any(name in last.system for name in ("payroll", "email", "mailing"))


def test_compare_scores_against_mysql_and_a_long_result_keeps_its_total(
    mariadb_shop, tmp_path, connect, hosted
):
    connect(mariadb_shop)
    (tmp_path / "suite.yaml").write_text(f"- question: {shop.QUESTION}\n  expect_sql: {shop.BEST_PRODUCT}")
    many = "SELECT a.id FROM line a, line b, line c, line d, line e, line f ORDER BY a.id DESC"
    script(hosted, queries(shop.BEST_PRODUCT, many), "Kettle took $273.50.")
    huddle(tmp_path, "compare", "--graphs", "router")
    assert summary(tmp_path / "comparison")["graphs"]["router"]["passed"] == 1
    long = json.loads(hosted.model.requests[-1].results[-1])
    assert (long["total_rows"], long["rows"][0]["id"]) == (5**6, 5)


def test_the_hawker_centres_suite_runs_on_its_file(tmp_path, connect, hosted):
    (folder := tmp_path / "hawkers").mkdir()
    connect(str(REPOSITORY / "src/huddle/domains/hdb/data/hawker-centres.csv"), folder=folder)
    hosted.model.brain = lambda request: "There are 129."
    huddle(folder, "compare", str(REPOSITORY / "benchmarks/suites/hawker-centres.yaml"), "--graphs", "react")
    react = summary(folder / "comparison")["graphs"]["react"]
    assert (react["passed"], react["trials"]) == (1, 12)


@pytest.mark.system
async def test_the_server_answers_and_refuses_other_sites(tmp_path, connect, hosted):
    connect(*shop.as_sqlite(tmp_path))
    script(hosted, queries(shop.BEST_PRODUCT), "Kettle took $273.50.")
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser", "--no-reload"]
    with serving(command, tmp_path, {"HUDDLE_ALLOWED_ORIGINS": "http://localhost:3000"}, "/ready") as server:
        output = await server.client().runs.wait(None, "router", input=question(shop.QUESTION))
        assert (
            output["messages"][-1]["content"].startswith("Kettle took")
            and not output["receipt"]["unsupported"]
        )
        async with httpx.AsyncClient(base_url=server.url) as client:

            async def status(**headers):
                return (await client.post("/threads/search", json={}, headers=headers)).status_code

            for origin in (
                "https://smith.langchain.com",
                "https://eu.smith.langchain.com",
                server.url,
                "http://localhost:3000",
            ):
                assert await status(origin=origin) == 200
            for origin in (
                "https://other.example",
                "null",
                "https://smith.langchain.com.other.example",
                "http://localhost:9",
            ):
                assert await status(origin=origin) == 403
            assert await status(host="other.example") == await status(host="api") == 403
            assert await status(host="localhost:1234") == 200
