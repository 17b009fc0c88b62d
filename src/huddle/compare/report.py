"""Write `summary.json` and `report.html`, a single file with no script, in plain words."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import cycle
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from huddle.compare.changes import changes_since
from huddle.compare.score import score
from huddle.compare.summary import Gate, Stats, Summary, gap
from huddle.compare.tally import summarise
from huddle.compare.trials import FILE_NAME, Event, ScoredTrial, Trial, read_trials
from huddle.graphs import descriptions
from huddle.locks import make_private, writing
from huddle.models.prices import Prices
from huddle.settings import is_local

KINDS = {
    "single": "One lookup",
    "parallel": "Several separate parts",
    "sequential": "Steps that build on each other",
    "follow-up": "A follow-up",
}
LEFT, RIGHT, TOP, BOTTOM = 60, 600, 16, 296  # the plot's edges
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b8860b", "#56b4e9", "#8a8f98")
_LABEL_HEIGHT = 17
Marks = Mapping[str, list[tuple[int, ScoredTrial]]]  # one case's trials and their numbers, by column


def days(ran: Sequence[date]) -> str:
    first, last = (f"{day.day} {day:%B %Y}" for day in (min(ran), max(ran)))
    return first if first == last else f"{first} to {last}"


@dataclass
class Point:
    label: str
    colour: str
    x: float
    y: float
    low: float
    high: float
    label_y: float = 0


@dataclass
class Plot:
    axis: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    points: list[Point]
    height: float
    box: tuple[int, int, int, int] = (LEFT, RIGHT, TOP, BOTTOM)


def plot(columns: Mapping[str, Stats]) -> Plot:
    """Lay out accuracy against cost, in dollars if every model's price is known, or else in tokens."""
    scored = {label: stats for label, stats in columns.items() if stats.accuracy is not None}
    priced = all(stats.cost is not None for stats in scored.values())
    costs = {
        label: (1000 * (stats.cost or 0) if priced else stats.tokens or 0) for label, stats in scored.items()
    }
    step = _tick_step(max(costs.values(), default=0))
    ticks = math.floor(max(costs.values(), default=0) / step) + 1

    def across(cost: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * cost / (step * ticks), 1)

    points = [
        Point(label, colour, across(costs[label]), _up(stats.accuracy), _up(stats.low), _up(stats.high))
        for (label, stats), colour in zip(scored.items(), cycle(_COLOURS))
    ]
    below = -math.inf
    for point in sorted(points, key=lambda point: (point.y, -point.x)):  # labels are stacked, never overlaid
        below = point.label_y = max(point.y, below + _LABEL_HEIGHT)
    return Plot(
        "US dollars for 1,000 questions" if priced else "Tokens for one question",
        [(across(step * n), f"{step * n:,.6g}") for n in range(ticks + 1)],
        [(_up(n / 4), f"{n / 4:.0%}") for n in range(5)],
        points,
        height=max(BOTTOM + 48, below + _LABEL_HEIGHT),
    )


@dataclass
class Bar:
    """One bar of a trial's timeline. A tool call and its result share a bar."""

    event: Event
    until: float
    result: Event | None = None


def write_report(path: Path, summary: Summary, trials: Iterable[ScoredTrial], written: date) -> None:
    """Write the HTML report. A trial that recorded no day is taken to have run on `written`."""

    def column(graph: str, model: str) -> str:
        return graph if len(summary.models) == 1 else f"{graph} on {model}"

    columns = {
        column(graph, model): detail
        for graph, overall in summary.graphs.items()
        for model, detail in overall.models.items()
    }
    numbered = list(enumerate(trials))
    grid: dict[str, dict[str, list[tuple[int, ScoredTrial]]]] = defaultdict(lambda: defaultdict(list))
    for number, scored in numbered:
        grid[scored.trial.case.id][column(scored.trial.graph, scored.trial.model)].append((number, scored))
    loader = PackageLoader("huddle", ".")
    jinja = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    jinja.filters["shown"] = lambda value, form: "n/a" if value is None else form.format(value)
    page = jinja.get_template("compare/report.html.jinja")
    page.stream(
        summary=summary,
        days=days([scored.trial.day or written for _, scored in numbered]),
        descriptions=descriptions(),
        missed_by_all=[case for case, marks in grid.items() if _all_failed(marks, len(columns))],
        unpriced=[name for name in summary.models if name not in summary.prices and not is_local(name)],
        kinds=KINDS,
        gap=gap,
        columns=columns,
        shapes=list(dict.fromkeys(shape for detail in columns.values() for shape in detail.shapes)),
        plot=plot(columns),
        cases={scored.trial.case.id: scored.trial.case for _, scored in numbered},
        grid=grid,
        trials=numbered,
        bars=bars,
    ).dump(str(path), encoding="utf-8", errors="replace")


def bars(trial: Trial) -> list[Bar]:
    lines: list[Bar] = []
    open_calls: dict[tuple[str, str], list[Bar]] = defaultdict(list)
    for event in trial.timeline:
        waiting = open_calls[event.specialist, event.tool]
        if event.event == "tool_result" and waiting:
            line = waiting.pop(0)
            line.until, line.result = event.at, event
        else:
            lines.append(Bar(event, event.at))
            if event.event == "tool_call":
                waiting.append(lines[-1])
    return lines


def has_trials(folder: Path) -> bool:
    return next(read_trials(folder / FILE_NAME), None) is not None


def write_results(
    folder: Path,
    prices: Prices,
    warnings: Sequence[str] = (),
    *,
    against: Path | None = None,
    gate: Gate | None = None,
) -> Summary:
    summary = summarise(map(score, read_trials(folder / FILE_NAME)), prices)
    summary.warnings += warnings
    summary.gate = gate
    if against:
        summary.against = changes_since(against, folder)
        if not summary.against:
            summary.warnings.append(f"No trial in {against} can be paired with one of these.")
    with writing(folder):
        (folder / "summary.json").write_text(summary.model_dump_json(indent=2) + "\n", encoding="utf-8")
        written = date.fromtimestamp((folder / FILE_NAME).stat().st_mtime)
        make_private(folder / "report.html")
        write_report(folder / "report.html", summary, map(score, read_trials(folder / FILE_NAME)), written)
    return summary


def _up(share: float | None) -> float:
    return round(BOTTOM - (BOTTOM - TOP) * (share or 0), 1)


def _tick_step(largest: float) -> float:
    if largest <= 0:
        return 1
    power = 10.0 ** math.floor(math.log10(largest / 5))
    return next(power * times for times in (1, 2, 5, 10) if power * times >= largest / 5)


def _all_failed(marks: Marks, columns: int) -> bool:
    verdicts = [{scored.verdict for _, scored in own} - {"error"} for own in marks.values()]
    return verdicts == [{"failed"}] * columns
