"""`huddle backup` and `huddle restore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from huddle.cli.terminal.console import Refusal, one_line

if TYPE_CHECKING:
    from huddle.backup.archive import Manifest


def backup(file: Annotated[Path, typer.Argument(metavar="FILE", help="It must not exist yet.")]) -> None:
    """Save this project's threads, charts and copies of files, even while it is being served."""
    from huddle.backup.project import back_up
    from huddle.connect.project import Project
    from huddle.database.projects import project_folder

    if not (folder := project_folder()):
        raise Refusal("This folder is not a project. Run `huddle backup` in the one that has langgraph.json.")
    saved = back_up(Project(folder), file, _say)
    _say(f"Saved {_contents(saved)} to {file}. It does not hold .env, or what is in git.")


def restore(file: Annotated[Path, typer.Argument(metavar="FILE", help="From `huddle backup`.")]) -> None:
    """Bring a backup into this clone of its project. Nothing is overwritten."""
    from huddle.backup import project
    from huddle.connect.project import Project

    restored = project.restore(Project(Path.cwd()), file, _say)
    _say(f"Restored {_contents(restored)}.{' New logins are in .env.' if restored.copies else ''}")


def _contents(manifest: "Manifest") -> str:
    threads = f"{manifest.threads:,} thread{'' if manifest.threads == 1 else 's'}"
    copies = "copy" if len(manifest.copies) == 1 else "copies"
    return f"{threads} and the {copies} of {', '.join(manifest.copies)}" if manifest.copies else threads


def _say(text: str) -> None:
    typer.echo(one_line(text))
