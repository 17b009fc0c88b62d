"""Which graph to take, said no more firmly than the trials allow."""

from collections.abc import Mapping

from huddle.compare.inference import fewest_cases
from huddle.compare.summary import Comparison, Detail, Recommendation


def recommend(graphs: Mapping[str, Detail], baseline: str) -> Recommendation:
    versus = {name: graph.versus_baseline for name, graph in graphs.items() if graph.versus_baseline}
    if not versus:
        return _none("no two graphs have been scored on the same cases")
    if not any(graph.passed for graph in graphs.values()):
        return _none("no graph passed a trial")
    if better := [name for name, result in versus.items() if result.measurable and result.difference > 0]:
        best = max(better, key=lambda name: (versus[name].difference, -(graphs[name].tokens or 0)))
        text = f"Take {best}: it is measurably more accurate than {baseline} ({_points(versus[best])})."
        if others := [name for name in better if name != best]:
            text += f" So is {' and so is '.join(others)}; these were not tested against each other."
        return Recommendation(graph=best, text=text)
    cases, needed = min(result.cases for result in versus.values()), fewest_cases(len(versus))
    if cases < needed:
        return _none(f"it takes at least {needed} cases to show any difference, and this has {cases}")
    return _cheapest(graphs, versus, baseline)


def _cheapest(graphs: Mapping[str, Detail], versus: dict[str, Comparison], baseline: str) -> Recommendation:
    worse = [name for name, result in versus.items() if result.measurable]
    level = [name for name in (baseline, *versus) if name not in worse and graphs[name].passed]
    if len(worse) == len(versus):
        text = f"Take {baseline}: it is measurably more accurate than {', '.join(worse)}."
        return Recommendation(graph=baseline, text=text)
    priced = all(graphs[name].cost is not None for name in level)
    spend = {name: (graphs[name].cost if priced else graphs[name].tokens) or 0 for name in level}
    choice = min(level, key=lambda name: (spend[name], graphs[name].model_calls))
    tied = ", ".join(name for name in versus if name not in worse)
    text = f"No measurable difference between {baseline} and {tied}. Take the cheapest, {choice}."
    if choice != baseline:
        text += f" Against {baseline} it scores {_points(versus[choice])}."
    leader = max(versus, key=lambda name: versus[name].difference)
    if leader != choice and versus[leader].difference > 0:
        text += f" More cases may yet favour {leader} ({_points(versus[leader])})."
    if worse:
        text += f" Measurably less accurate: {', '.join(worse)}."
    return Recommendation(graph=choice, text=text)


def _points(result: Comparison) -> str:
    difference, low, high = (round(share * 100) for share in (result.difference, result.low, result.high))
    return f"{difference:+} points, 95% interval {low:+} to {high:+}"


def _none(reason: str) -> Recommendation:
    return Recommendation(graph=None, text=f"No recommendation: {reason}.")
