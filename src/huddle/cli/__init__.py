"""The `huddle` command. Subcommands import what they need when they run, so that help is instant."""

import gc
import logging
import sys
from typing import Annotated

import typer

from huddle.cli.commands import backup, chat, checked, compare, connect, report, serve, setup, users
from huddle.cli.terminal.console import describe, plain_errors
from huddle.environment import load_dotenv

# Plain help, because drawing it with Rich takes longer than everything else in `--help`.
app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (
    connect.connect,
    connect.disconnect,
    chat.ask,
    chat.chat,
    setup.graphs,
    chat.tool,
    setup.doctor,
    setup.load,
    setup.pull,
    checked.checked,
    compare.compare,
    report.report,
    serve.init,
    serve.serve,
    backup.backup,
    backup.restore,
    users.users,
    users.usage,
):
    app.command()(plain_errors()(command))


def _show_help(context: typer.Context, wanted: bool) -> None:
    if wanted:
        typer.echo(context.get_help())
        raise typer.Exit


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"huddle {version('huddle-agents')}")
        raise typer.Exit


_VERSION = typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
# Typer's own --help imports Pydantic when it is absent, which would double the time of a subcommand's help.
_HELP = typer.Option("--help", callback=_show_help, is_eager=True, help="Show this message and exit.")


@app.callback(add_help_option=False)
def huddle(_version: Annotated[bool, _VERSION] = False, _help: Annotated[bool, _HELP] = False) -> None:
    """One team of specialist agents, under every common multi-agent architecture."""


def main() -> None:
    gc.set_threshold(50_000)  # at the default of 700, a fifth of start-up goes on scanning imported modules
    try:
        load_dotenv(".env")
    except ValueError as error:
        sys.exit(str(error))
    handler = logging.StreamHandler()
    handler.setFormatter(_SafeFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    app()


class _SafeFormatter(logging.Formatter):
    """Strips secrets and terminal controls from log lines, which may quote a tool or a model."""

    def format(self, record: logging.LogRecord) -> str:
        return describe(Exception(super().format(record)))
