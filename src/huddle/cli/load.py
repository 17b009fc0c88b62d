"""`huddle load`"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from huddle.cli.terminal import plain_errors, printable

if TYPE_CHECKING:
    from huddle.database.load import Loaded
    from huddle.database.reporting import OnProgress


def load(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE or FOLDER",
            help="HDB's CSV files, plain or .gz. With none, they are downloaded from data.gov.sg.",
        ),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace the files' months even if many stored sales are lost.")
    ] = False,
) -> None:
    """Load HDB resale prices. A file replaces the months that it covers."""
    from huddle.database.download import download_and_load
    from huddle.database.load import load_files
    from huddle.database.sales_file import find_files
    from huddle.settings import get_settings
    from huddle.stack import hold_stack

    with plain_errors():
        files = find_files(paths or [])
        settings = get_settings()
        with hold_stack(settings, fill=False) as stack, _progress_bars() as show:
            url = stack.database_url
            if files:
                _report(load_files(url, files, replace=replace, on_progress=show))
            else:
                for loaded in download_and_load(url, settings, replace=replace, on_progress=show):
                    _report(loaded)


def _report(loaded: "Loaded") -> None:
    sales = f"{loaded.sales:,} {'sale' if loaded.sales == 1 else 'sales'}"
    held = f"{sales}, {loaded.first:%Y-%m} to {loaded.last:%Y-%m}"
    if loaded.changed_months:
        print(f"Loaded {held}. Months added or replaced: {loaded.changed_months}.")
    else:
        print(f"Already loaded: {held}. Nothing changed.")


@contextmanager
def _progress_bars() -> Iterator["OnProgress"]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    tasks: dict[str, TaskID] = {}

    def show(step: str, done: int, total: int | None) -> None:
        if step not in tasks:
            tasks[step] = progress.add_task(printable(step), total=total)
        progress.update(tasks[step], completed=done, total=total)
        if done == total:
            progress.remove_task(tasks.pop(step))

    with Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=sys.stdout.isatty(),
    ) as progress:
        yield show
