"""`huddle doctor`"""

import typer

from huddle.cli.terminal import Exit, one_line, plain_errors

_STYLES = {"ok": "green", "warn": "yellow", "FAIL": "bold red"}


def doctor() -> None:
    """Check the keys, model, database and data. Names each cure."""
    with plain_errors():
        from rich.text import Text

        from huddle.cli.checks import checks
        from huddle.cli.display import plain_console
        from huddle.cli.loop import open_loop

        console, failed = plain_console(), False
        with open_loop() as loop:
            for check in checks(loop):
                failed = failed or check.verdict == "FAIL"
                verdict = (f"{check.verdict:6}", _STYLES[check.verdict])
                line = Text.assemble(verdict, (f"{check.name:13}", "bold"), one_line(check.finding))
                console.print(line, soft_wrap=True)
        raise typer.Exit(Exit.FAILURE if failed else Exit.OK)
