"""Find the id under which a project folder's threads are kept."""

import asyncio
import logging
import re
import secrets
import threading
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql

from huddle.database.connection import Unreachable, database_url
from huddle.database.migrate import CONNECT_SECONDS
from huddle.database.ownership import STATE_FOLDER, Owner, mark_of, marked
from huddle.settings import get_settings

logger = logging.getLogger(__name__)

ID_FILE = Path(STATE_FOLDER, "huddle-project")
_EVER = datetime.min.replace(tzinfo=UTC)

_registering = threading.Lock()

Connection = psycopg.Connection[Any]


def schema_of(project: str) -> str:
    return f"huddle_threads_{project}"


def register_project(url: str, folder: Path | None) -> tuple[str, datetime]:
    """Return a project's id and when it was first used. Threads of no project share one id.

    A folder that is moved keeps its id, and one that is copied gets a new one.
    """
    path = ascii(str(folder))[1:-1] if folder else ""
    with psycopg.connect(url, connect_timeout=CONNECT_SECONDS) as connection:
        newest = "SELECT id FROM huddle_meta.projects WHERE folder = %s ORDER BY created_at DESC"
        project = (_id_in(folder) if folder else None) or _value(connection, newest, path)
        owner = Owner(folder or Path(), marked(folder) if folder else "")
        if folder and project and (known := _owner_of(connection, project)):
            if passed := known.passed_to(folder, lambda each: _id_in(each) == project):
                owner = passed
            else:
                logger.warning("This is a copy of the project in %s, which keeps its threads.", known.folder)
                project = None
        elif folder and not project:
            for lost in lost_threads(connection):
                logger.warning("%s", lost)
        project = project or secrets.token_hex(8)
        created_at = _value(
            connection,
            "INSERT INTO huddle_meta.projects (id, folder, mark, taken_at) VALUES (%s, %s, %s, %s) "
            "ON CONFLICT (id) DO UPDATE SET folder = excluded.folder, mark = excluded.mark, "
            "taken_at = excluded.taken_at RETURNING created_at",
            project,
            path,
            owner.mark,
            owner.taken_at,
        )
    if folder and _id_in(folder) != project:
        (folder / ID_FILE).write_text(f"{project}\n")
    return project, created_at


def lost_threads(connection: Connection) -> list[str]:
    """Messages on how to recover the threads of up to three recent projects whose folders have gone."""
    found = connection.execute(
        "SELECT id, folder FROM huddle_meta.projects WHERE folder <> '' ORDER BY created_at DESC"
    )
    return [
        f"The project that was in {_as_path(folder)} has {count:,} saved "
        f"{'thread' if count == 1 else 'threads'}. If this is that project, get them back with: "
        f"mkdir -p {STATE_FOLDER} && echo {project} > {ID_FILE}"
        for project, folder in found.fetchall()
        if _id_in(_as_path(folder)) != project and (count := _threads_used(connection, project))
    ][:3]


def _owner_of(connection: Connection, project: str) -> Owner | None:
    query = "SELECT folder, mark, taken_at FROM huddle_meta.projects WHERE id = %s"
    if not (row := connection.execute(query, [project]).fetchone()):
        return None
    owner = Owner(_as_path(row[0]), row[1], row[2])
    # Once a folder has added to the threads that it took over, giving them back would lose its own.
    if owner.taken_at and _threads_used(connection, project, since=owner.taken_at):
        return Owner(owner.folder, mark_of(owner.folder))
    return owner


def _threads_used(connection: Connection, project: str, since: datetime = _EVER) -> int:
    table = sql.Identifier(schema_of(project), "threads")
    if not _value(connection, "SELECT to_regclass(%s)", table.as_string()):
        return 0
    count = sql.SQL("SELECT count(*) FROM {} WHERE updated_at > %s").format(table)
    return int(_value(connection, count, since))


def _value(connection: Connection, query: str | sql.Composed, *arguments: object) -> Any:
    row = connection.execute(query, arguments).fetchone()
    return row[0] if row else None


def _as_path(stored: str) -> Path:
    return Path(stored.encode().decode("unicode_escape"))


def _id_in(folder: Path) -> str | None:
    try:
        found = re.fullmatch(rb"[0-9a-f]{16}", (folder / ID_FILE).read_bytes().strip())
    except OSError:
        return None
    return found[0].decode() if found else None


def project_folder() -> Path | None:
    """The current folder, if it is a project's or a server has kept threads in it."""
    folder = Path.cwd()
    return folder if (folder / "langgraph.json").exists() or (folder / ID_FILE).exists() else None


async def current_project() -> str:
    """The id under which this project's usage and the like are kept. Raises Unreachable.

    It is empty in a database of the user's own, which a deployment's instances share from different folders.
    """
    if get_settings().database_url or not (url := database_url()):
        return ""
    try:
        return await asyncio.to_thread(lambda: _registered(url, project_folder()))
    except psycopg.OperationalError:
        raise Unreachable("Huddle's database cannot be reached just now.") from None


@cache
def _registered(url: str, folder: Path | None) -> str:
    with _registering:
        return register_project(url, folder)[0]
