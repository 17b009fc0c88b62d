"""The `huddle` command. Subcommands import what they need when they run, so that help is instant."""

import typer

from huddle.cli import load

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(load.load)


@app.callback()
def huddle() -> None:
    """One team of specialist agents, under every common multi-agent architecture."""
