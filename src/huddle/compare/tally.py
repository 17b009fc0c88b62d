"""From scored trials to a summary."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean, median
from typing import NamedTuple, TypeVar

from huddle.compare import statistics
from huddle.compare.advice import Choice, recommend
from huddle.compare.cases import SHAPES, CompareError
from huddle.compare.summary import Comparison, Detail, GraphSummary, Recommendation, Stats, Summary
from huddle.compare.trials import UNCHECKED, ScoredTrial, Setup
from huddle.graphs import TEAM_GRAPHS
from huddle.models.prices import Prices

BASELINE = "react"

Group = TypeVar("Group")


class _Row(NamedTuple):
    """A trial without its text, so that a long run fits in memory."""

    case: str
    graph: str
    model: str
    repeat: int
    shape: str
    passed: bool
    error: bool
    model_calls: int
    tokens: int
    cached_tokens: int
    cost: float | None
    seconds: float
    unsupported: int
    repeated_steps: int
    budget_stop: bool


def summarise(trials: Iterable[ScoredTrial], prices: Prices) -> Summary:
    rows, setup, have_digests = [], None, set()
    for scored in trials:
        rows.append(_row(scored, prices))
        setup = scored.trial.setup
        have_digests.add(bool(setup.inputs))
    if setup is None:
        raise CompareError("There are no trials to score.")
    ran = {row.graph for row in rows}
    names = [name for name in dict.fromkeys([BASELINE, *TEAM_GRAPHS, *sorted(ran)]) if name in ran]
    by_model = {
        model: _details(own, names) for model, own in sorted(_grouped(rows, lambda row: row.model).items())
    }
    graphs = {
        name: GraphSummary(
            **dict(detail), models={model: own[name] for model, own in by_model.items() if name in own}
        )
        for name, detail in _details(rows, names).items()
    }
    advice = {
        model: recommend([Choice(name, model, each, each.versus_baseline) for name, each in own.items()])
        for model, own in by_model.items()
    }
    return Summary(
        setup=setup,
        models=list(by_model),
        cases=len({row.case for row in rows}),
        repeats=max(row.repeat for row in rows),
        baseline=names[0],
        graphs=graphs,
        recommendation=_across_models(rows, by_model, advice),
        recommendations=advice,
        prices={model: prices[model] for model in by_model if model in prices},
        warnings=_warnings(rows, setup) + ([UNCHECKED] if len(have_digests) > 1 else []),
    )


def _across_models(
    rows: Sequence[_Row], by_model: dict[str, dict[str, Detail]], advice: dict[str, Recommendation]
) -> Recommendation:
    """Choose among the models, each with the graph that suits it. The most accurate is the baseline."""
    if len(advice) == 1:
        return next(iter(advice.values()))
    graphs = {
        model: advice[model].graph or max(own, key=lambda name: own[name].accuracy or 0)
        for model, own in by_model.items()
    }
    models = sorted(graphs, key=lambda model: -(by_model[model][graphs[model]].accuracy or 0))
    # Without their model, the rows pair by case alone.
    own_rows = {
        model: [row._replace(model="") for row in rows if (row.graph, row.model) == (graphs[model], model)]
        for model in models
    }
    versus = _comparisons(own_rows, models[0])
    return recommend(
        [Choice(graphs[model], model, by_model[model][graphs[model]], versus.get(model)) for model in models]
    )


def _row(scored: ScoredTrial, prices: Prices) -> _Row:
    trial, usage = scored.trial, scored.trial.usage
    price = prices.get(trial.model)
    repeated = 0
    for receipt in trial.receipts:
        calls = [
            json.dumps([call["tool"], call["arguments"]], sort_keys=True) for call in receipt["tool_calls"]
        ]
        repeated += len(calls) - len(set(calls))
    return _Row(
        *trial.key,
        shape=trial.case.shape,
        passed=scored.verdict == "passed",
        error=scored.verdict == "error",
        model_calls=usage.model_calls,
        tokens=usage.tokens,
        cached_tokens=usage.cached_tokens,
        cost=(usage.input_tokens * price[0] + usage.output_tokens * price[1]) / 1e6 if price else None,
        seconds=trial.seconds,
        unsupported=sum(len(receipt["unsupported"]) for receipt in trial.receipts),
        repeated_steps=repeated,
        budget_stop=any(receipt["outcome"] == "budget" for receipt in trial.receipts),
    )


def _details(rows: Sequence[_Row], names: list[str]) -> dict[str, Detail]:
    by_graph = _grouped(rows, lambda row: row.graph)
    versus = _comparisons(by_graph, names[0])
    details = {}
    for name in filter(by_graph.__contains__, names):
        by_shape = _grouped(by_graph[name], lambda row: row.shape)
        shapes: dict[str, Stats] = {shape: _stats(by_shape[shape]) for shape in SHAPES if shape in by_shape}
        details[name] = Detail(
            **dict(_stats(by_graph[name])), shapes=shapes, versus_baseline=versus.get(name)
        )
    return details


def _stats(attempted: Sequence[_Row]) -> Stats:
    rows = [row for row in attempted if not row.error]
    if not rows:
        return Stats(errors=len(attempted))
    cases = list(_tallies(rows, lambda row: row.case).values())
    tries = list(_tallies(rows, lambda row: (row.case, row.model)).values())
    k = max(tried for _, tried in tries)
    low, high = statistics.accuracy_interval(cases)
    seconds = sorted(row.seconds for row in rows)
    costs = [row.cost for row in rows if row.cost is not None]
    return Stats(
        passed=sum(row.passed for row in rows),
        trials=len(rows),
        errors=len(attempted) - len(rows),
        cases=len(cases),
        accuracy=fmean(row.passed for row in rows),
        low=low,
        high=high,
        k=k,
        pass_k=statistics.pass_k(tries, k),
        model_calls=fmean(row.model_calls for row in rows),
        tokens=fmean(row.tokens for row in rows),
        cached_tokens=fmean(row.cached_tokens for row in rows),
        cost=fmean(costs) if len(costs) == len(rows) else None,
        median_seconds=median(seconds),
        p95_seconds=seconds[math.ceil(0.95 * len(seconds)) - 1],
        unsupported=sum(row.unsupported for row in rows),
        repeated_steps=sum(row.repeated_steps for row in rows),
        budget_stops=sum(row.budget_stop for row in rows),
    )


def _comparisons(by_graph: dict[str, list[_Row]], baseline: str) -> dict[str, Comparison]:
    paired = {
        name: differences
        for name, rows in by_graph.items()
        if name != baseline and (differences := _differences(rows, by_graph.get(baseline, [])))
    }
    corrected = statistics.holm({name: statistics.sign_flip_p(each) for name, each in paired.items()})
    comparisons = {}
    for name, differences in paired.items():
        low, high = statistics.difference_interval(differences)
        comparisons[name] = Comparison(
            cases=len(differences),
            wins=sum(each > 0 for each in differences),
            losses=sum(each < 0 for each in differences),
            difference=fmean(differences),
            low=low,
            high=high,
            p=corrected[name],
            measurable=corrected[name] < statistics.ALPHA,
        )
    return comparisons


def _differences(rows: Sequence[_Row], baseline: Sequence[_Row]) -> list[float]:
    """Each case's accuracy minus the baseline's, averaged over the models with which both graphs ran it."""
    ours, theirs = (_tallies(each, lambda row: (row.case, row.model)) for each in (rows, baseline))
    by_case = defaultdict(list)
    for pair in sorted(ours.keys() & theirs.keys()):
        by_case[pair[0]].append(ours[pair][0] / ours[pair][1] - theirs[pair][0] / theirs[pair][1])
    return [round(fmean(each), 12) for each in by_case.values()]


def _tallies(rows: Sequence[_Row], key: Callable[[_Row], Group]) -> dict[Group, statistics.Tally]:
    groups = _grouped((row for row in rows if not row.error), key)
    return {name: (sum(row.passed for row in group), len(group)) for name, group in groups.items()}


def _grouped(rows: Iterable[_Row], key: Callable[[_Row], Group]) -> dict[Group, list[_Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)


def _warnings(rows: Sequence[_Row], setup: Setup) -> list[str]:
    warnings = []
    if setup.data == "sample":
        warnings.append("These trials ran on made-up data from a generated sample.")
    if errors := sum(row.error for row in rows):
        warnings.append(
            f"A service failed in {errors:,} of {len(rows):,} trials, which count towards no figure. "
            "Run the same command again to retry them."
        )
    if len({len(own) for own in _grouped(rows, lambda row: (row.graph, row.model)).values()}) > 1:
        warnings.append("The graphs have not all run the same trials. Pairs use only the cases in common.")
    return warnings
