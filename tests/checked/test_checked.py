"""Checked questions: with no model, in prompts, and from a colleague's complaint to the right answer."""

import json
import subprocess

import pytest
import yaml
from playwright.async_api import expect

from huddle.middleware.examples import Checked
from huddle.team.checked import read_checked, with_entry
from tests.connect.assistant import script
from tests.connect.test_lookup import lookups
from tests.connect.test_small_model import asked
from tests.support.browser import HOSTILE, chromium, visiting
from tests.support.langsmith import LangSmith
from tests.support.server import HUDDLE, serving
from tests.users.firm import USERS, key_of, keys, make_shop

LEEDS = "SELECT sum(total) AS spent FROM orders JOIN customer c ON c.id = customer_id WHERE city = 'Leeds'"
CHECKED = f"""\
# Agreed with finance.
- {{question: "What did Leeds spend?", specialist: shop, sql: "{LEEDS}",
   checked_by: Ann, checked_on: 2026-03-01}}
- question: How much is owed?
  specialist: shop
  tool: lookup-shop
  arguments: {{measures: sum(orders.total), where: "orders.status = 'open'"}}
"""
BROKEN = """\
- {question: Pay?, specialist: shop, sql: SELECT wage FROM payroll}
- {question: Gone?, specialist: nobody, sql: SELECT 1}
- {question: Half written}
- {question: Fails?, specialist: shop, sql: SELECT CAST(name AS int) FROM product}
- {question: Code?, specialist: python, tool: run_python, arguments: {code: "1"}}
"""


@pytest.fixture
def huddle(tmp_path, connect, hosted):
    connect(make_shop(tmp_path))
    (tmp_path / "checked.yaml").write_text(CHECKED)

    def run(*arguments, succeeds=True):
        done = subprocess.run([HUDDLE, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        return " ".join((done.stdout + done.stderr).split())

    return run


def test_its_own_words_need_no_model_and_keep_to_the_askers_rows(huddle, hosted, tmp_path):
    (tmp_path / "users.yaml").write_text(USERS)
    said = huddle("ask", "what did leeds spend")
    assert "Spent: 120" in said and "lookup was checked by Ann on 2026-03-01" in said
    said = huddle("ask", "What did York spend?", "--user", "north")
    assert "Spent: 60" in said and "with other values" in said
    assert "Spent: 1,866,528" in huddle("ask", "What did Secretville spend?", "--user", "south")
    assert "Spent: none" in huddle("ask", "What did Leeds spend?", "--user", "south")
    assert not hosted.model.requests


@pytest.mark.system
def test_the_nearest_few_teach_a_model_but_not_a_questions_own_entry(huddle, hosted, tmp_path):
    def prompt(question, entries, *flags):
        many = [
            {
                "question": f"What is owed on order {n:04}?",
                "specialist": "shop",
                "sql": f"SELECT total FROM orders WHERE id = 1{n:04}",
            }
            for n in range(entries)
        ]
        (tmp_path / "checked.yaml").write_text(CHECKED + (yaml.safe_dump(many) if many else ""))
        script(hosted, "I cannot say.")
        huddle("ask", question, "--graph", "react", *flags)
        return hosted.model.requests[-1]

    few, many = (prompt("Tell me what is owed on the last order", each) for each in (20, 2000))
    assert few.text.count("What is owed on order") in (2, 3) and len(many.text) <= len(few.text)
    assert "orders.status = 'open'" in (near := prompt("How much are we owed?", 0)).text
    assert "How much is owed?" not in near.system and "What did Leeds spend?" not in near.text
    assert "How much is owed? ->" not in prompt("How much is owed?", 0, "--no-shortcut").text


def test_a_role_with_no_charts_still_gets_the_figures(huddle, tmp_path):
    (tmp_path / "checked.yaml").write_text(CHECKED + "  chart: {kind: bar, x: status, y: total}\n")
    assert "Total: 60" in huddle("ask", "How much is owed?", "--team", "shop")


def test_a_small_model_that_repeats_an_entry_gets_its_very_call(huddle, hosted, tmp_path):
    (answer,), (request,) = asked(tmp_path, hosted, [f"{LEEDS};"], "Tell me the spend of Leeds customers")
    assert f"{LEEDS};" in request.text and answer.startswith("Spent: 120") and "query-shop" in answer


@pytest.mark.system
def test_broken_entries_are_named_and_stop_nothing(huddle, tmp_path):
    assert "2 of 2 checked questions ran" in huddle("checked")
    (tmp_path / "checked.yaml").write_text(CHECKED + BROKEN)
    said = huddle("checked", succeeds=False)
    for cause in (
        "line 8: Pay? The query has no column wage",
        "line 9: Gone? The specialists are",
        "line 10: ",
    ):
        assert cause in said
    assert "line 11: Fails?" in said and "never runs with no model" in said and "2 of 7" in said
    said = huddle("ask", "How much is owed?")
    assert "Total: 60" in said and "line 10: " in said and "It is skipped" in said
    (tmp_path / "checked.yaml").write_text("- [")
    assert "Total" in huddle("ask", "What was the total of orders in each month of 2025?")


@pytest.mark.parametrize(
    "before", ["", "# Only a remark\n", "[]\n", CHECKED, "  - {question: A, specialist: b, sql: c}"]
)
def test_saving_keeps_the_rest_of_the_file(before, tmp_path):
    entry = Checked(
        question="Is #1: 'it' on?", specialist="shop", sql="SELECT 1\nFROM t", checked_on="2026-01-02"
    )
    (path := tmp_path / "checked.yaml").write_text(after := with_entry(before, entry))
    assert read_checked(path).entries[-1].model_copy(update={"line": 0}) == entry
    assert before == "[]\n" or after.startswith(before)


def test_saving_a_question_again_replaces_its_call():
    again = Checked(
        question="what did Leeds spend", specialist="shop", tool="lookup-shop", arguments={"by": "x"}
    )
    first, second = yaml.safe_load(text := with_entry(CHECKED, again))
    assert text.startswith("# Agreed with finance.") and text.endswith(
        CHECKED[CHECKED.index("- question: How") :]
    )
    assert "sql" not in first and first["arguments"] == {"by": "x"} and second["tool"] == "lookup-shop"


@pytest.mark.system
async def test_a_wrong_answer_is_corrected_once_for_everyone(tmp_path, connect, hosted):
    connect(make_shop(tmp_path))
    (tmp_path / "users.yaml").write_text(USERS)
    (tmp_path / "checked.yaml").write_text("# Ours\n")
    wrong = [lookups({"measures": "count(orders)"}), "You took 24."]
    script(hosted, "Noted.")
    with (
        LangSmith().serving() as langsmith,
        serving(
            [HUDDLE, "serve"], tmp_path, keys("north", "south", "owner") | langsmith.environment(), "/ready"
        ) as server,
    ):
        async with chromium() as browser, visiting(browser, server.url) as visitor:
            page = visitor.page
            await visitor.sign_in(key_of("north"))
            await visitor.ask("Something private")
            script(hosted, "Noted.", *wrong)
            await visitor.ask("What are my takings?")
            await visitor.button("Wrong").last.click()
            await page.get_by_label("What is wrong?").fill(f"That is a count. {HOSTILE}")
            await visitor.look("marking")
            await visitor.button("Send for review").click()
            await expect(page.get_by_text("Marked wrong, and sent for review.")).to_be_visible()
            await expect(page.get_by_role("link", name="Reviews")).to_have_count(0)
            await visitor.button("Sign out").click()

            await visitor.sign_in(key_of("owner"))
            await page.get_by_role("link", name="Reviews").click()
            review = page.get_by_role("region", name="What are my takings?")
            await expect(review).to_contain_text(f"That is a count. {HOSTILE}")
            await expect(page.locator("#view")).not_to_contain_text("Something private")
            await expect(review.get_by_label("Measures")).to_have_value("count(orders)")
            await review.get_by_label("Measures").fill("sum(orders.totl)")
            await visitor.button("Run").click()
            await expect(review).to_contain_text("The nearest are: orders.total")
            await expect(visitor.button("Save as checked")).to_be_disabled()
            await review.get_by_label("Measures").fill("sum(orders.total)")
            await visitor.button("Run").click()
            await expect(review.get_by_role("table")).to_contain_text("1,866,708")
            await visitor.look("review")
            await visitor.button("Save as checked").click()
            await expect(review).to_contain_text("Saved as checked")
            await visitor.button("Sign out").click()

            calls = len(hosted.model.requests)
            await visitor.sign_in(key_of("south"))
            await visitor.ask("What are my takings?")
            await expect(visitor.answers).to_contain_text("Total: 1,866,528")
            await expect(visitor.answers).to_contain_text("checked by owner on")
            await visitor.look("checked")
            assert len(hosted.model.requests) == calls
            script(hosted, *wrong)
            await visitor.button("Ask the model instead").click()
            await expect(visitor.answers).to_contain_text("You took 24.")
    assert (tmp_path / "checked.yaml").read_text().startswith("# Ours\n- question: What are my takings?\n")
    (feedback,) = (json.loads(each) for each in langsmith.received if "That is a count" in each)
    assert feedback["score"] == 0 and feedback["run_id"] in langsmith.runs
