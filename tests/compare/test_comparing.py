from collections import Counter

import psycopg
import pytest

from huddle.compare.cases import CompareError, load_suite
from huddle.compare.comparison import MAX_DISTRACTORS, Options, run_comparison
from huddle.compare.runner import schedule
from huddle.compare.score import score
from huddle.compare.trials import read_trials
from huddle.graphs import TEAM_GRAPHS
from tests.support.chat import Failure, Reply, call
from tests.support.errands import BISHAN

SALES = "hdb_combined_resale_flat_prices"
SEVEN = "- question: How many?\n  expect: 7\n"
STATS = "tool: price-stats, arguments: {place: Bishan, flat_type: 4-room}"
MEDIAN = f"""\
- question: {BISHAN.question}
  tools: price-stats
  expect_sql: >-
    SELECT round(percentile_cont(0.5) WITHIN GROUP (ORDER BY resale_price)) FROM {SALES}
    WHERE town = 'BISHAN' AND flat_type = '4 ROOM'
    AND month > (SELECT max(month) FROM {SALES}) - interval '12 months'
"""


@pytest.fixture
def compare(model, configure, sample_home, tmp_path):
    configure(HUDDLE_HOME=sample_home)

    async def run(suite, **options):
        (tmp_path / "suite.yaml").write_text(suite)
        options = Options(tmp_path, **{"graphs": ["react"], "team": ["symbolic"], **options})
        await run_comparison(load_suite(tmp_path / "suite.yaml"), options, print, lambda *_: None)
        return [score(each) for each in read_trials(tmp_path / "trials.jsonl")]

    return run


async def test_every_graph_is_scored_against_the_database(compare, model):
    scored = await compare(MEDIAN, graphs=[], team=[], concurrency=2)
    assert {each.trial.graph: each.reason for each in scored} == dict.fromkeys(TEAM_GRAPHS, "")
    assert model.most_busy <= 2
    assert len({each.trial.thread for each in scored}) == len(TEAM_GRAPHS)
    for trial, *_ in scored:
        assert trial.setup.data == "sample"
        assert "made-up" in trial.answer and "made-up" not in trial.words
        assert trial.usage.model_dump().items() <= trial.receipt.items()
        events = [step.event for step in trial.timeline]
        assert events == ["question", "consult", "tool_call", "tool_result", "answer"]
        assert 0 < trial.timeline[2].at <= trial.timeline[3].at <= trial.seconds


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("tools: [calculater]", "tools: 'calculater' is not one of"),
        (f"expect_sql: DELETE FROM {SALES}", "expect_sql: Only SELECT"),
        (f"expect_sql: SELECT prize FROM {SALES}", 'expect_sql: .*"prize" does not exist'),
        ("expect_sql: SELECT * FROM hotels.hotels", "expect_sql: .*permission denied"),
        ("expect_sql: SELECT 1 WHERE false", "expect_sql: the query returns no rows"),
        ("expect_sql: SELECT max(1) WHERE false", "expect_sql: the query returns a NULL"),
        ("expect_sql: SELECT generate_series(1, 101)", "expect_sql: the query returns more than 100"),
        ("source: mine\n  expect_sql: SELECT 1", "source: the sources in tools.yaml .* are: hdb"),
    ],
)
async def test_a_mistake_is_found_before_any_model_call(compare, model, field, message):
    with pytest.raises(CompareError, match=f"suite.yaml:4: case 'case-2': {message}"):
        await compare(f"{SEVEN}- question: b\n  {field}")
    assert not model.requests


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("tool: execute-sql-tool, arguments: {sql: 'SELECT 5 a, NULL b, true c'}", [5]),
        ("tool: execute-sql-tool, arguments: {sql: 'SELECT generate_series(1, 50) n'}", [1, 2, 3, 4, 5]),
        ("tool: calculator, arguments: {expression: 3 + 4}", [7]),
        (f"{STATS}, sentence: 'It is {{median_price}} in {{place}}.'", [785000, "BISHAN"]),
    ],
)
async def test_a_call_is_made_for_its_values(compare, model, given, expected):
    model.brain = lambda _: "Who knows?"
    ((trial, *_),) = await compare(f"- question: What is it?\n  expect_call: {{{given}}}")
    assert trial.expected == expected


async def test_a_tool_with_its_own_wording_expects_the_figures_that_it_opens_with(compare, model):
    model.brain = lambda _: "Who knows?"
    empty = "tool: execute-sql-tool, arguments: {sql: SELECT 1 WHERE false}"
    suite = "".join(f"- question: {BISHAN.question}\n  expect_call: {{{each}}}\n" for each in (STATS, empty))
    ((trial, *_),) = await compare(suite)
    assert 785000 in trial.expected and len(trial.expected) <= 3


async def test_a_raw_result_at_a_budget_stop_is_not_an_answer(compare, model):
    model.brain = lambda _: call("calculator", expression="3 + 4")
    ((trial, verdict, _),) = await compare(SEVEN, max_model_calls=2)
    assert "\n7\n" in trial.answer
    assert (trial.receipt["outcome"], trial.words, verdict) == ("budget", "", "failed")


async def test_earlier_turns_share_the_thread_and_the_bill_but_not_the_score(compare, model):
    model.script("It is 7.", "I forget.")
    ((trial, verdict, _),) = await compare(SEVEN + "  earlier: [Remember this.]")
    assert "It is 7." in model.requests[1].text
    assert (trial.earlier[0].answer[:8], trial.usage.model_calls, verdict) == ("It is 7.", 2, "failed")


@pytest.mark.parametrize("approve", [False, True])
async def test_nothing_is_approved_unless_the_case_says_so(compare, model, sample_stack, approve):
    with psycopg.connect(sample_stack.database_url) as connection:
        ((day,),) = connection.execute("SELECT (current_date + 611)::text")
    model.script(
        call("book-hotel", hotel="King's", check_in=day, nights=1, guest="Trial Run"), "That is that."
    )
    suite = f"- question: Book it.\n  tools: book-hotel\n  approve: {approve}"
    ((trial, verdict, _),) = await compare(suite, team=["booking"])
    assert [step.ok for step in trial.timeline if step.event == "approval"] == [approve]
    assert (len(trial.receipt["tool_calls"]), verdict == "passed") == (approve, approve)
    assert trial.words == "That is that."


async def test_only_provider_errors_and_new_trials_run_on_resume(compare, model):
    model.script("9", call("calculator", expression="1"), *[Failure(500)] * 4)
    scored = await compare(SEVEN * 2, concurrency=1)
    assert [(each.verdict, each.trial.usage.model_calls) for each in scored] == [("failed", 1), ("error", 1)]
    model.script("7", "7", "7")
    scored = await compare(SEVEN * 2, repeats=2)
    assert Counter(each.verdict for each in scored) == {"failed": 1, "passed": 3}
    with pytest.raises(CompareError, match="cases have changed"):
        await compare(SEVEN * 3)


@pytest.mark.parametrize(
    ("failure", "message", "requests"),
    [
        (Failure(401), "rejected the key", 1),
        (Failure(402), "no credit", 1),
        (Failure(404, "The model `x` does not exist"), "does not know that model", 1),
        (Failure(400), "10 errors in a row", 10),
    ],
)
async def test_a_hopeless_run_stops(compare, model, failure, message, requests):
    model.brain = lambda _: failure
    with pytest.raises(CompareError, match=message):
        await compare(SEVEN, repeats=50, concurrency=1)
    assert len(model.requests) == requests


async def test_max_tokens_caps_the_folders_spend(compare, model):
    model.brain = lambda _: "7"
    (first,) = await compare(SEVEN)
    cap = 2 * first.trial.usage.tokens + 1
    for _ in range(2):
        assert len(await compare(SEVEN, repeats=50, concurrency=1, max_tokens=cap)) == 3


async def test_distractors_join_the_team_and_each_model_leads_its_own_trials(compare, model, configure):
    configure(HUDDLE_LEAD_MODEL="other")
    model.brain = lambda request: call("assign", reply="7") if "assign" in request.tools else Reply("7")
    await compare(SEVEN, graphs=["react", "router"], models=["x", "y"], distractors=21)
    assert Counter(request.body["model"] for request in model.requests) == {"x": 2, "y": 2}
    assert all("shipping_north" in request.system for request in model.requests)
    assert max(len(request.tools) for request in model.requests) == 2 + 2 * 21
    with pytest.raises(CompareError, match="at most"):
        await compare(SEVEN, distractors=MAX_DISTRACTORS + 1)


def test_a_run_is_balanced_wherever_it_stops():
    keys, counts = list(schedule("abcd", "xyz", "m", 2)), Counter(x=0, y=0, z=0)
    assert len(set(keys)) == 24
    for key in keys:
        counts[key.graph] += 1
        assert max(counts.values()) - min(counts.values()) <= 1
