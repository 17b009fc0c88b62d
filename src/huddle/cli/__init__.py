"""The `huddle` command. Subcommands import what they need when they run, so that help is instant."""

import typer

from huddle.cli import load

# Plain help, because drawing it with Rich takes longer than everything else in `--help`.
app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.command()(load.load)


@app.callback()
def huddle() -> None:
    """One team of specialist agents, under every common multi-agent architecture."""
