import pytest

from huddle.compare.cases import CompareError
from huddle.compare.score import score
from huddle.compare.summary import read_prices
from huddle.compare.tally import summarise
from huddle.compare.trials import Usage
from huddle.models.prices import KNOWN
from tests.compare.records import receipt, trial


def run(graph, right, cases=20, tokens=1000, **changes):
    usage = Usage(model_calls=2, input_tokens=tokens)
    return [
        trial("7" if n < right else "9", [7], case={"id": str(n)}, graph=graph, usage=usage, **changes)
        for n in range(cases)
    ]


def summary_of(*runs):
    return summarise((score(each) for one in runs for each in one), KNOWN)


def test_counts_cost_time_and_faults():
    faulty = receipt("a", "a", "b", outcome="budget", unsupported=["5", "6"])
    trials = [
        trial("7", [7], seconds=1),
        trial("7", [7], repeat=2, seconds=2),
        trial("7", [7], case={"id": "two", "shape": "parallel"}, seconds=3),
        trial("9", [7], case={"id": "two", "shape": "parallel"}, repeat=2, seconds=10, receipt=faulty),
        trial("", [7], case={"id": "three"}, error="HTTP 500", seconds=99),
    ]
    summary = summary_of(trials)
    react = summary.graphs["react"]
    assert (react.passed, react.trials, react.errors, react.cases, react.accuracy) == (3, 4, 1, 2, 0.75)
    assert (react.k, react.pass_k, react.median_seconds, react.p95_seconds) == (2, 0.5, 2.5, 10)
    assert (react.unsupported, react.repeated_steps, react.budget_stops) == (2, 1, 1)
    assert (react.tokens, react.cost) == (1100, pytest.approx(0.00015))
    assert {shape: stats.passed for shape, stats in react.shapes.items()} == {"single": 2, "parallel": 1}
    assert "failed in 1 of 5 trials" in summary.warnings[0]


def test_models_add_up_and_have_their_own_detail_and_price():
    summary = summary_of(run("react", 20), run("react", 5, model="local"))
    react = summary.graphs["react"]
    assert (react.passed, react.trials, react.cost, react.models["local"].passed) == (25, 40, None, 5)
    assert react.models["gpt-6-luna"].cost == pytest.approx(0.0001)


@pytest.mark.parametrize(
    ("runs", "choice", "words"),
    [
        (
            [run("react", 8), run("planner", 18, tokens=5000)],
            "planner",
            "Take planner on gpt-6-luna: it is more accurate than react",
        ),
        ([run("react", 18), run("router", 8, tokens=10)], "react", "it is the most accurate"),
        ([run("react", 15), run("router", 14, tokens=10)], "router", "it costs least"),
        (
            [run("react", 15), run("planner", 18, tokens=5000)],
            "react",
            "planner on gpt-6-luna got 18 of 20 right, so try more",
        ),
        (
            [run("react", 18), run("router", 2, tokens=1), run("network", 18, tokens=9)],
            "network",
            "less accurate than react on gpt-6-luna: router",
        ),
        ([run("react", 0, 5), run("router", 5, 5)], None, "at least 6"),
        ([run("react", 0), run("router", 0)], None, "No answer was right"),
        ([run("react", 9)], None, "about $0.10 for 1,000 questions"),
        ([run("router", 5), run("planner", 15)], "planner", "than router"),
    ],
)
def test_the_recommendation_goes_no_further_than_the_data(runs, choice, words):
    recommendation = summary_of(*runs).recommendation
    assert (recommendation.graph, words in recommendation.text) == (choice, True), recommendation.text


@pytest.mark.parametrize(
    ("right", "choice", "words"),
    [
        (5, ("router", "gpt-6-luna"), "the most accurate. It got 19 of 20 right"),
        (18, ("react", "local"), "about 1,000 tokens a question; a local model charges nothing"),
    ],
)
def test_with_two_models_it_says_which_graph_and_model_to_take(right, choice, words):
    local = [run("react", right, model="local"), run("router", right, tokens=2000, model="local")]
    advice = summary_of(run("react", 9), run("router", 19), *local).recommendation
    assert ((advice.graph, advice.model), words in advice.text) == (choice, True), advice.text


def test_neither_repeats_nor_many_comparisons_manufacture_a_difference():
    repeated = [
        run(graph, right, repeat=n) for n in range(1, 11) for graph, right in (("react", 10), ("router", 13))
    ]
    assert summary_of(*repeated).graphs["router"].versus_baseline.p == 0.25
    pair = [run("react", 10), run("router", 16)]
    assert summary_of(*pair).graphs["router"].versus_baseline.measurable
    assert not summary_of(*pair, run("planner", 10)).graphs["router"].versus_baseline.measurable


def test_prices():
    assert read_prices(["openrouter:a/b=1, $2.5"])["openrouter:a/b"] == (1, 2.5)
    for option in ("a", "a=1", "=1,2", "a=1,nan", "a=-1,2", "a=1,2,3"):
        with pytest.raises(CompareError, match="MODEL=IN,OUT"):
            read_prices([option])
