"""`huddle connect` and `huddle disconnect`."""

import gc
import getpass
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from huddle.cli.commands.setup import progress_bars
from huddle.cli.terminal.console import Refusal, has_terminal, one_line

if TYPE_CHECKING:
    from huddle.connect.address import Address
    from huddle.connect.connector import Connected


def connect(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE...",
            help="A postgresql:// or mysql:// URL, or SQLite, CSV, Excel and Parquet files. With none, "
            "this project's sources are refreshed.",
        ),
    ] = None,
    name: Annotated[
        str, typer.Option(help="Of the specialist. By default, the database's or the file's.")
    ] = "",
    leave_out: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMES", help="Tables, or table.column, that no model may see or query."),
    ] = None,
    values: Annotated[
        bool | None, typer.Option("--values/--no-values", help="Whether sampled values go to the model.")
    ] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="The decimal mark in files.")
    ] = None,
    dates: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(help="How to read 01/02/2025 in files.")
    ] = None,
    header_row: Annotated[int | None, typer.Option(min=0, help="The line of the header; 0 for none.")] = None,
    totals: Annotated[
        Literal["drop", "keep"] | None, typer.Option(help="What to do with rows that may be totals.")
    ] = None,
    encoding: Annotated[str, typer.Option(help="Of CSV files, such as cp1252, if the guess is wrong.")] = "",
    only_for: Annotated[
        str,
        typer.Option("--for", metavar="FILE:SHEET", help="The one file or sheet that those five are for."),
    ] = "",
    replace: Annotated[
        bool,
        typer.Option("--replace", help="The files take the place of the source's, and do not join them."),
    ] = False,
    dbt: Annotated[
        str,
        typer.Option(metavar="PATH", help="A dbt project, whose descriptions, keys and metrics to import."),
    ] = "",
) -> None:
    """Make a specialist of your database or files, in this folder's project or a new one."""
    from huddle.cli.project import served_files
    from huddle.connect.connector import Connector, Request
    from huddle.connect.files.raw_table import Listener
    from huddle.connect.project import Project, connected_names
    from huddle.graphs import TEAM_GRAPHS
    from huddle.settings import split_names
    from huddle.sql.source_files import Options

    known = [each for each in connected_names(Path.cwd()) if name in ("", each)]
    if not (names := [name] if sources else known):
        raise Refusal("Give a database's URL, or files, as in: huddle connect sales.csv")
    options = Options(
        encoding=encoding,
        decimal=decimal or "",
        dates=dates or "",
        header_row=header_row,
        totals=totals or "",
    )
    if only_for and options == Options():
        raise Refusal("--for goes with --header-row, --dates, --decimal, --totals or --encoding.")
    hidden = [each for listed in leave_out or [] for each in split_names(listed)]
    if len(names) > 1 and (hidden or dbt or options != Options()):
        raise Refusal(f"Say which source those options are for, with --name: {', '.join(names)}.")
    gc.freeze()  # else a quarter of a big file's time goes on checking the imported modules for garbage
    for each in names:
        with progress_bars() as show:
            listener = Listener(show, lambda text: print(one_line(text)))
            connector = Connector(Project(Path.cwd()), served_files(TEAM_GRAPHS), listener, _ask_password)
            request = Request(sources or [], each, hidden, values, options, only_for, replace, dbt)
            connected = connector.connect(request)
        for line in _summary(connected):
            typer.echo(("  " if line.startswith(" ") else "") + one_line(line))
    if sources and not connected.is_live and (others := _other_copies(connected.catalog.name)):
        typer.echo(
            "A query reads one source. To join these files with another's, connect them with "
            f"--name {' or --name '.join(others[:3])}."
        )
    typer.echo(f"\nNow ask: huddle ask {_first_question(connected)}")


def disconnect(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME", help="A source of this project, or a copy that `huddle doctor` lists."
        ),
    ],
) -> None:
    """Remove a source and its copy. Your notes and examples are kept aside."""
    from huddle.connect.project import Project
    from huddle.connect.removal import remove

    remove(Project(Path.cwd()), name, lambda text: typer.echo(one_line(text)))


def _first_question(connected: "Connected") -> str:
    """A question that the source can answer, quoted for a shell."""
    from huddle.sql.examples import first_examples
    from huddle.sql.lookup.definitions import mistakes_in

    examples = [] if mistakes_in(connected.catalog) else first_examples(connected.catalog)
    question = one_line(examples[0].question) if examples else "..."
    return shlex.quote(question) if re.search(r'["$`\\!]', question) else f'"{question}"'


def _other_copies(name: str) -> list[str]:
    from huddle.connect.project import connected_names
    from huddle.sql.source_files import SourceFile, source_path
    from huddle.typed_yaml import read_file

    others = (each for each in connected_names(Path.cwd()) if each != name)
    return [each for each in others if read_file(SourceFile, source_path(Path.cwd(), each)).is_a_copy]


def _ask_password(address: "Address") -> str:
    return getpass.getpass(one_line(f"Password for {address.user}:") + " ") if has_terminal() else ""


def _summary(connected: "Connected") -> list[str]:
    from huddle.sql.source_files import source_path, values_path

    catalog = connected.catalog
    tables, file = catalog.tables.values(), source_path(Path(), catalog.name)
    links = [link for table in tables for link in table.links]
    hidden = len(catalog.file.tables) - len(tables)
    counts = [f"{len(tables):,} {'table' if len(tables) == 1 else 'tables'}"]
    if hidden:
        counts.append(f"{hidden:,} more left out")
    if links:
        counts.append(f"{len(links):,} links ({sum(link.inferred for link in links):,} inferred)")
    lines = [
        f"Connected {catalog.name}: {', '.join(counts)}."
        + ("" if connected.is_live else " This is a copy: run `huddle connect` when the files change."),
        f"{file} is what the model is told. Add notes there, or leave tables and columns out.",
        f"Of the values sampled in {values_path(Path(), catalog.name)}, only categories, which recur in many "
        "rows, go to the model unasked; others go when a question names them. The results of its queries go "
        "too. --no-values samples none."
        if catalog.file.values
        else "No sampled values go to the model. The results of its queries do.",
        *(f"Warning: {warning}" for warning in connected.warnings),
    ]
    if connected.safer_login:
        lines += [
            "",
            "Warning: this login can write. Huddle lets a model only read, but a login that cannot write is "
            f"safer. Make one, and connect again with it and --name {catalog.name}:",
            *(f"  {statement}" for statement in connected.safer_login),
        ]
    return lines
