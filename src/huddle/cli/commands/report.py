"""`huddle report`"""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from huddle.cli.terminal.console import Exit, Loop, Refusal, one_line


def report(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A report of reports.yaml.")],
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write it to this .html or .xlsx file.")
    ] = None,
    send: Annotated[bool, typer.Option("--send", help="Send it to its addresses.")] = False,
    if_due: Annotated[
        bool,
        typer.Option("--if-due", help="With --send: only if its scheduled time has come, and only once."),
    ] = False,
) -> None:
    """Run a report, with no model. By default, print it."""
    from huddle.cli.terminal.display import Display, writable
    from huddle.documents.formats import as_file
    from huddle.locks import write_output
    from huddle.reports.delivery import SENT, send_report
    from huddle.reports.file import FILE_NAME, load_reports
    from huddle.reports.report import make_report
    from huddle.session import Huddle

    if not (found := (reports := load_reports()).get(name)):
        raise Refusal(f"There is no report {name!r}. {FILE_NAME} has: {', '.join(reports) or 'none'}.")
    if if_due and not (send and found.schedule):
        raise Refusal("--if-due goes with --send, on a report that has a `schedule`.")
    if send and not (found.to or if_due):
        raise Refusal(f"{name} has no address. Give it `to` in {FILE_NAME}.")
    file, display = output and writable(output.expanduser(), (".html", ".xlsx")), Display()
    due, deliveries = found.due() if if_due else datetime.now(UTC), dict[str, str]()
    with Loop() as loop, display.working(f"Running {name}"):
        huddle = loop.hold(Huddle())
        if not send:
            document = loop.run(make_report(huddle, name, found))
        elif due and (sent := loop.run(send_report(huddle, name, found, due))):
            document, deliveries = sent
        else:
            return
    if file:
        write_output(file, as_file(document, file.suffix.lower()[1:]))
        display.remark(f"Saved to {file}")
    for entry in () if file or send else document.entries:
        display.remark(entry.question, "bold")
        display.answer(entry.text)
    for line in (*document.problems, *(f"{label}: {state}" for label, state in deliveries.items())):
        typer.echo(one_line(line))
    raise typer.Exit(Exit.FAILURE if document.problems or set(deliveries.values()) - {SENT} else Exit.OK)
