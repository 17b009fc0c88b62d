"""`huddle init` and `huddle serve`."""

import json
import os
import socket
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from huddle.cli.terminal.console import Exit, Refusal, one_line
from huddle.locks import writing


def serve(
    host: Annotated[
        str, typer.Option(help="Any but a loopback address needs HUDDLE_API_KEYS.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8123,
    jobs: Annotated[int, typer.Option(min=1, help="Runs at a time.")] = 32,
) -> None:
    """Run the Agent Server, on this folder's project if there is one."""
    from huddle.environment import is_loopback
    from huddle.settings import get_settings

    if not get_settings().users_and_keys() and not is_loopback(host):
        raise Refusal(
            f"Anyone who can reach {host} could use this server. Set HUDDLE_API_KEYS=name:key first, "
            "or serve on 127.0.0.1."
        )
    _check_free(host, port)
    config = _config()

    from huddle.reports.file import GRAPH, load_reports
    from huddle.sql.access import checked_users
    from huddle.team import load_team

    load_team()  # to report a mistake in the project's files now, without the server's traceback
    checked_users()
    os.environ.setdefault("LANGGRAPH_NO_VERSION_CHECK", "true")
    sys.path.append(str(Path.cwd()))

    from langgraph_api.cli import run_server

    # No `env`: `.env` is loaded already, and loading it over the shell could undo the keys just checked.
    passed_on = {key: config.get(key) for key in ("graphs", "auth", "http", "store", "checkpointer")}
    if load_reports():
        passed_on["graphs"] = {GRAPH: "huddle.reports.graph:graph", **config["graphs"]}
    run_server(host, port, n_jobs_per_worker=jobs, allow_blocking=True, **passed_on)


def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Made if it does not exist.")]) -> None:
    """Write a project folder for your own data and specialists. Nothing is overwritten."""
    from huddle.cli.project import project_files

    for each in (folder, folder / "specialists"):
        if each.exists() and not each.is_dir():
            raise Refusal(f"{each} is a file, not a folder.")
    for name, text in project_files().items():
        written = _create(folder / name, text, mode=0o600 if name == ".env" else 0o666)
        typer.echo(one_line(f"{'Wrote' if written else 'Kept your'} {folder / name}"))
    typer.echo("Run `huddle serve` or `huddle chat` in that folder. A model key in .env is optional.")


def _check_free(host: str, port: int) -> None:
    """Refuse a port that is in use, since the server would quietly take another."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise Refusal(f"Cannot listen on {host}, port {port}: {error.strerror}.", Exit.FAILURE) from None


def _config() -> dict[str, Any]:
    from huddle.cli.project import server_config

    path, built_in = Path("langgraph.json"), server_config(lambda module, name: f"{module}:{name}")
    if not path.exists():
        return built_in
    try:
        config = json.loads(path.read_bytes())
    except ValueError as error:
        raise Refusal(f"{path} is not valid JSON: {error}") from None
    # Empty entries fall back on Huddle's: API keys need its auth, and SQL needs its app to start the stack.
    merged = {**built_in, **{key: value for key, value in config.items() if value}}
    for key in ("checkpointer", "store"):
        if "index" not in merged[key]:  # only the server's own Store searches by meaning
            merged[key] = built_in[key] | merged[key]
    return merged


def _create(path: Path, text: str, mode: int) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    except FileExistsError:
        return False
    with writing(path), os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(text)
    return True
