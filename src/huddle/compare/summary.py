"""The shape of `summary.json`, the prices behind its costs, and the same as rows for the terminal."""

import math
from collections.abc import Iterable, Iterator, Mapping

from pydantic import BaseModel, computed_field

from huddle.compare.cases import SHAPES, CompareError
from huddle.compare.trials import FORMAT, Setup
from huddle.models.prices import KNOWN, Prices


class Stats(BaseModel):
    """Shares run from 0 to 1. A figure is None when no trial was scored."""

    passed: int = 0
    trials: int = 0  # scored, so without `errors`
    errors: int = 0
    cases: int = 0
    accuracy: float | None = None
    low: float | None = None  # the 95% interval
    high: float | None = None
    k: int = 0
    pass_k: float | None = None  # the chance that k tries of one case all pass
    model_calls: float | None = None  # this and the next three are means for one trial
    tokens: float | None = None
    cached_tokens: float | None = None  # the part of `tokens` that a prompt cache served
    cost: float | None = None  # US dollars; also None when a price is not known
    median_seconds: float | None = None
    p95_seconds: float | None = None
    unsupported: int = 0  # this and the next two are totals
    repeated_steps: int = 0
    budget_stops: int = 0


class Comparison(BaseModel):
    """A graph's accuracy minus the baseline's, on the cases that both ran."""

    cases: int
    wins: int
    losses: int
    difference: float
    low: float  # the 95% interval, for this comparison alone
    high: float
    p: float  # corrected for the number of graphs compared
    measurable: bool


class Detail(Stats):
    shapes: dict[str, Stats] = {}
    versus_baseline: Comparison | None = None


class GraphSummary(Detail):
    """A graph's figures over all models, and with each one."""

    models: dict[str, Detail] = {}


class Recommendation(BaseModel):
    graph: str | None = None  # this and `model` are None when the data allow no choice
    model: str | None = None
    headline: str
    reason: str

    @computed_field  # type: ignore[prop-decorator]
    @property
    def text(self) -> str:
        return f"{self.headline} {self.reason}"


class Change(BaseModel):
    """How one graph and model did against an earlier run, on the questions that both were scored on."""

    graph: str
    model: str
    cases: int
    broke: list[str]  # the questions that pass less often than they did
    mended: list[str]
    p: float  # corrected for the number of graphs and models
    measurable: bool
    text: str


class Gate(BaseModel):
    """The outcome of `--fail-under`."""

    share: float
    passed: bool
    text: str
    failures: list[str] = []  # the first few cases that held it back, each with its reason


class Summary(BaseModel):
    format: int = FORMAT
    setup: Setup
    models: list[str]
    cases: int
    repeats: int
    baseline: str  # react, or else the first graph
    graphs: dict[str, GraphSummary]
    recommendation: Recommendation  # among every graph and model
    recommendations: dict[str, Recommendation] = {}  # for each model
    against: list[Change] = []
    gate: Gate | None = None
    prices: Prices = {}
    warnings: list[str] = []  # made-up data, an unfinished run, provider errors

    def graphs_with(self, model: str) -> dict[str, Detail]:
        """Each graph's statistics for its trials with this model, by graph name."""
        return {name: graph.models[model] for name, graph in self.graphs.items() if model in graph.models}


def read_prices(options: Iterable[str]) -> Prices:
    prices = dict(KNOWN)
    for option in options:
        model, _, amounts = option.rpartition("=")
        try:
            given, made = (float(amount.strip(" $")) for amount in amounts.split(","))
        except ValueError:
            given = made = math.nan
        if not (model.strip() and 0 <= given < math.inf and 0 <= made < math.inf):
            raise CompareError(
                f"--price {option[:80]!r}: write MODEL=IN,OUT in dollars for a million tokens, "
                "as in gpt-6-luna=0.10,0.50."
            )
        prices[model.strip()] = (given, made)
    return prices


def grids(summary: Summary) -> Iterator[tuple[str, list[list[str]]]]:
    """Yield the title and rows of three terminal tables for each model: accuracy, passes and cost."""
    for model in summary.models:
        graphs = summary.graphs_with(model)
        yield f"Accuracy with {model}", _accuracy(graphs, summary.baseline)
        yield "Right, by shape", _shapes(graphs)
        yield "Cost of a question, and faults in all", _effort(graphs)


def gap(result: Comparison | None) -> str:
    """A graph's distance from the baseline, in words."""
    if result is None:
        return ""
    if not (points := round(100 * result.difference)):
        return "Level"
    side = "ahead" if points > 0 else "behind"
    return f"{abs(points)} points {side}, {'too wide to' if result.measurable else 'which could'} be chance"


def _accuracy(graphs: Mapping[str, Detail], baseline: str) -> list[list[str]]:
    """A column that would be empty is left out."""
    rows = [["Graph", "Right", "Likely\naccuracy", "Right\nevery time", f"Against {baseline}", "Errors"]]
    for name, graph in graphs.items():
        likely = f"{graph.low:.0%}-{graph.high:.0%}" if graph.trials else ""
        always = f"{graph.pass_k:.0%}" if graph.k > 1 else ""
        rows.append(
            [name, _passed(graph), likely, always, gap(graph.versus_baseline), str(graph.errors or "")]
        )
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*columns, strict=True)]


def _shapes(graphs: Mapping[str, Detail]) -> list[list[str]]:
    shapes = [shape for shape in SHAPES if any(shape in graph.shapes for graph in graphs.values())]
    rows = [[name, *(_passed(graph.shapes.get(shape)) for shape in shapes)] for name, graph in graphs.items()]
    return [["Graph", *shapes], *rows]


def _effort(graphs: Mapping[str, Detail]) -> list[list[str]]:
    of_faults = "Unsup-\nported", "Repeat\nsteps", "Budget\nstops"
    rows = [["Graph", "Calls", "Tokens\n(cached)", "$ for\n1,000", "Typical/\nslow s", *of_faults]]
    for name, graph in graphs.items():
        if graph.trials:
            cost = "-" if graph.cost is None else f"{1000 * graph.cost:,.2f}"
            seconds = f"{graph.median_seconds:.1f}/{graph.p95_seconds:.1f}"
            faults = map(str, (graph.unsupported, graph.repeated_steps, graph.budget_stops))
            tokens = f"{graph.tokens:,.0f} ({(graph.cached_tokens or 0) / (graph.tokens or 1):.0%})"
            rows.append([name, f"{graph.model_calls:.1f}", tokens, cost, seconds, *faults])
    return rows


def _passed(stats: Stats | None) -> str:
    return f"{stats.passed}/{stats.trials}" if stats else "-"
