"""`huddle compare`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from huddle.cli.terminal.console import Exit, Loop, Refusal, one_line

if TYPE_CHECKING:
    from huddle.compare.cases import Suite
    from huddle.compare.comparison import Options
    from huddle.compare.summary import Gate
    from huddle.models.prices import Prices

Names = list[str] | None


def compare(
    suite: Annotated[
        Path | None,
        typer.Argument(
            help="A YAML list of cases, or checked.yaml. By default this folder's, else the shipped one."
        ),
    ] = None,
    graphs: Annotated[Names, typer.Option(metavar="A,B", help="By default all six team graphs.")] = None,
    models: Annotated[Names, typer.Option(metavar="X,Y", help="By default HUDDLE_MODEL.")] = None,
    repeats: Annotated[int, typer.Option(min=1, help="Trials of each case, graph and model.")] = 1,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where results go. A stopped run there is resumed.")
    ] = Path("comparison"),
    concurrency: Annotated[
        int | None,
        typer.Option(min=1, max=256, help="Trials at a time. By default 4, or 1 on a local model."),
    ] = None,
    max_tokens: Annotated[
        int | None, typer.Option(min=1, help="Start no trial once those in DIR have used this many.")
    ] = None,
    distractors: Annotated[int, typer.Option(min=0, help="Irrelevant specialists to add.")] = 0,
    team: Annotated[Names, typer.Option(metavar="A,B", help="The specialists. By default all.")] = None,
    max_model_calls: Annotated[int | None, typer.Option(min=1, help="For one turn.")] = None,
    max_seconds: Annotated[float | None, typer.Option(help="For one turn.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only this many cases, from every shape.")] = None,
    price: Annotated[
        Names, typer.Option(metavar="MODEL=IN,OUT", help="US dollars for a million tokens. Repeatable.")
    ] = None,
    fail_under: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, metavar="SHARE", help="Exit with 1 if a graph and model pass a smaller share."
        ),
    ] = None,
    judge: Annotated[
        str, typer.Option(metavar="MODEL", help="A capable model that marks the answers, in place of code.")
    ] = "",
    against: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="An earlier run: list what broke and what was mended."),
    ] = None,
    rescore: Annotated[
        bool, typer.Option("--rescore", help="Score the trials in DIR again, with no model or database.")
    ] = False,
) -> None:
    """Measure which architecture suits your questions."""
    from huddle.compare.summary import read_prices

    prices = read_prices(price or [])
    if against:
        _check_earlier(against, out)
    if rescore:
        if suite or graphs or models or limit or judge or fail_under is not None:
            raise Refusal(
                "--rescore scores every trial in --out as it was run, so it takes only --price and --against."
            )
        return _rescore(out, prices, against)

    from huddle.compare.suites import chosen_suite

    cases = chosen_suite(suite)

    from huddle.compare.comparison import comparable_graphs

    if unknown := [name for name in _names(graphs) if name not in comparable_graphs()]:
        raise Refusal(
            f"--graphs names {unknown[0][:40]!r}, but takes only: {', '.join(comparable_graphs())}."
        )

    from huddle.cli.terminal.display import Display
    from huddle.cli.terminal.models import fetch_local_models
    from huddle.compare.comparison import Options
    from huddle.settings import get_settings, is_local
    from huddle.team import load_team

    chosen = _names(models) or [get_settings().model]
    fetch_local_models([*chosen, *(member.model for member in load_team() if member.model)], Display())
    options = Options(
        out=out,
        graphs=_names(graphs),
        models=_names(models),
        team=_names(team),
        repeats=repeats,
        # A local model serves one call at a time, so more would only count waiting as work.
        concurrency=concurrency or (1 if any(map(is_local, chosen)) else 4),
        distractors=distractors,
        limit=limit,
        max_tokens=max_tokens,
        max_model_calls=max_model_calls,
        max_seconds=max_seconds,
        judge=judge,
    )
    _run(cases, options, prices, against, fail_under)


def _names(given: Names) -> list[str]:
    return [name.strip() for each in given or [] for name in each.split(",") if name.strip()]


def _check_earlier(against: Path, out: Path) -> None:
    from huddle.compare.report import has_trials

    if against.resolve() == out.resolve():
        raise Refusal(f"--against {against} is this run's own folder. Give another --out.")
    if not has_trials(against):
        raise Refusal(f"There are no trials in {against}. Give --against the --out of an earlier comparison.")


def _rescore(out: Path, prices: "Prices", against: Path | None) -> None:
    from huddle.compare.report import has_trials
    from huddle.compare.trials import sole_use

    if not has_trials(out):
        raise Refusal(f"There are no trials in {out}. Give the --out of an earlier comparison.")
    with sole_use(out):
        _conclude(out, prices, [], against)


def _run(
    suite: "Suite", options: "Options", prices: "Prices", against: Path | None, share: float | None
) -> None:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    from huddle.cli.terminal.display import plain_console
    from huddle.compare.comparison import run_comparison
    from huddle.compare.gate import gate_of
    from huddle.compare.report import has_trials
    from huddle.compare.trials import sole_use

    console = plain_console(stderr=True)
    columns = "Trials", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("", total=None)
    left = None  # until the trials begin

    def advance(done: int, total: int) -> None:
        nonlocal left
        left = total - done
        bar.update(task, completed=done, total=total)

    def say(text: str) -> None:
        console.print(one_line(text), soft_wrap=True)

    gate, warnings = None, []
    with sole_use(options.out):
        try:
            with bar, Loop() as loop:
                keys, skipped = loop.run(run_comparison(suite, options, say, advance))
            warnings = [f"Skipped: {problem}" for problem in skipped]
            gate = None if share is None else gate_of(options.out, keys, len(skipped), share)
        finally:
            # However it ended, what was paid for is reported.
            began = left is not None and has_trials(options.out)
            warnings += [f"The run stopped with {left:,} trials to go."] if left else []
            scored = _conclude(options.out, prices, warnings, against, gate) if began else 0
    if gate and not gate.passed:
        raise typer.Exit(Exit.FAILURE)
    if left:
        raise Refusal(f"Stopped at --max-tokens {options.max_tokens}. Raise it to go on.", Exit.BUDGET)
    if not scored:
        raise Refusal("No trial could be scored. The errors are in trials.jsonl.", Exit.FAILURE)


def _conclude(
    out: Path, prices: "Prices", warnings: list[str], against: Path | None, gate: "Gate | None" = None
) -> int:
    """Write and show the results, and return the number of scored trials."""
    from rich.table import Column, Table

    from huddle.cli.terminal.display import plain_console
    from huddle.compare.report import write_results
    from huddle.compare.summary import grids

    summary = write_results(out, prices, warnings, against=against, gate=gate)
    console = plain_console()
    for title, (heading, *rows) in grids(summary):
        numbers = (Column(name, justify="right", overflow="fold") for name in map(_heading, heading[1:]))
        table = Table(Column(heading[0], overflow="fold"), *numbers, box=None, pad_edge=False, padding=(0, 1))
        for row in rows:
            table.add_row(*map(one_line, row))
        console.print(one_line(title), style="bold")
        console.print(table, "")
    lines = [summary.recommendation.text]
    for change in summary.against:
        lines.append(change.text)
        lines += [f"  Broke: {each}" for each in change.broke] + [
            f"  Mended: {each}" for each in change.mended
        ]
    lines += summary.warnings
    if gate:
        lines += [gate.text, *(f"  {each}" for each in gate.failures)]
    for line in (*lines, f"Report: {out / 'report.html'}"):
        console.print(one_line(line), soft_wrap=True)
    return sum(graph.trials for graph in summary.graphs.values())


def _heading(name: str) -> str:
    return "\n".join(map(one_line, name.splitlines()))
