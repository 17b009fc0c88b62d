"""A turn that is downloaded from the page is a case that its own answer passes."""

import psycopg
import pytest
from langchain_core.messages import convert_to_messages
from langgraph.store.memory import InMemoryStore

from huddle import Huddle
from huddle.compare.cases import load_suite
from huddle.compare.comparison import Options, run_comparison
from huddle.compare.score import score
from huddle.compare.trials import read_trials
from huddle.server.page.sources import case_yaml
from huddle.turn.evidence import past_evidence
from huddle.turn.store import Past, ThreadStore
from tests.support.chat import call
from tests.support.errands import BISHAN

TOWNS = (
    "SELECT town, avg(resale_price)::int FROM hdb_combined_resale_flat_prices GROUP BY 1 ORDER BY 1 LIMIT 3"
)


@pytest.fixture
def download(model, configure, sample_home, tmp_path):
    configure(HUDDLE_HOME=sample_home)

    async def run(question):
        async with Huddle(store=(store := InMemoryStore())) as huddle:
            thread = huddle.thread("react")
            if (await thread.ask(question)).pending:
                await thread.resume(True)
            messages = convert_to_messages((await thread.state())[0])
        evidence = await past_evidence(ThreadStore(store, "", thread.id), Past(messages))
        (tmp_path / "case.yaml").write_text(case_yaml(messages, evidence.results, {}))
        return load_suite(tmp_path / "case.yaml")

    return run


async def scored(suite, folder):
    await run_comparison(suite, Options(folder, graphs=["react"]), print, lambda *_: None)
    (trial,) = read_trials(folder / "trials.jsonl")
    return score(trial)


async def test_it_keeps_the_call_and_the_cited_column(download, tmp_path):
    suite = await download(BISHAN.question)
    assert (suite.cases[0].expect, suite.cases[0].expect_call[0].tool) == ([], "price-stats")
    trial, verdict, _ = await scored(suite, tmp_path)
    assert (trial.expected, verdict) == ([785000], "passed")


async def test_it_keeps_the_cited_rows_with_their_labels(download, model, sample_stack, tmp_path):
    with psycopg.connect(sample_stack.database_url) as connection:
        (first, _), (second, two), (third, three) = connection.execute(TOWNS)
    query, words = call("execute-sql-tool", sql=TOWNS), f"{second} averaged {{:,}}, and {third} {{:,}}."
    model.script(query, words.format(two, three), query, words.format(three, two))
    trial, _, reason = await scored(await download("How did the others do?"), tmp_path)
    assert trial.expected_rows == [[second, two], [third, three]]
    assert trial.label_columns == [[first, second, third]]
    assert reason == f"The answer does not give {two:,} for {second!r}."


async def test_a_turn_with_no_call_is_skipped(download, model):
    model.script("Hello.")
    suite = await download("Hello.")
    assert (suite.cases, len(suite.skipped)) == ([], 1)


async def test_a_booking_is_approved(download, model, sample_stack):
    with psycopg.connect(sample_stack.database_url) as connection:
        ((day,),) = connection.execute("SELECT (current_date + 617)::text")
    model.script(call("book-hotel", hotel="King's", check_in=day, nights=1, guest="Kept Case"), "Booked.")
    (case,) = (await download("Book it.")).cases
    assert (case.tools, case.approve, case.expect_call) == (["book-hotel"], True, [])
