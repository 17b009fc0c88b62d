"""`huddle checked`"""

from pathlib import Path

import typer

from huddle.cli.terminal.console import Exit, Loop, Refusal, one_line


def checked() -> None:
    """Run every question of checked.yaml with no model, and name those that no longer work."""
    from huddle.cli.terminal.display import Display, counted
    from huddle.session import Huddle
    from huddle.team.checked import FILE_NAME, read_checked
    from huddle.team.checked_calls import run_checked
    from huddle.team.examples import unnamed_date
    from huddle.tools.errors import ToolFailure

    if not (path := Path(FILE_NAME)).exists():
        raise Refusal(f"There is no {FILE_NAME} here. Write one, or save an answer from the page's Reviews.")
    file, display = read_checked(path), Display()
    broken = list(file.problems)
    with Loop() as loop, display.working("Running"):
        huddle = loop.hold(Huddle())
        named = {each.specialist for each in file.entries}
        loop.run(
            huddle.start(
                [e for member in huddle.team if member.name in named for e in member.named_tools.values()]
            )
        )
        for entry in file.entries:
            place = f"{path}: line {entry.line}: {entry.question}"
            try:
                result, _ = loop.run(run_checked(huddle.team, entry))
            except ToolFailure as error:
                broken.append(f"{place} {error}")
                continue
            if result.doubt or (result.main and not result.main.total):
                display.remark(f"{place} {result.doubt or 'It finds no rows.'}", "yellow")
            if day := unnamed_date(entry.question, {"sql": entry.sql, **entry.arguments}):
                display.remark(
                    f"{place} It only teaches a model, as the question does not name {day}.", "yellow"
                )
    for problem in broken:
        typer.echo(one_line(problem))
    total = len(file.entries) + len(file.problems)
    typer.echo(f"{total - len(broken):,} of {counted(total, 'checked question')} ran.")
    raise typer.Exit(Exit.FAILURE if broken else Exit.OK)
