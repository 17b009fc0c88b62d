"""One run of `huddle backup` or `huddle restore`."""

import asyncio
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from zipfile import ZipFile

import psycopg
from dotenv import set_key

from huddle.backup.archive import PRIVATE_FILE, Manifest, checked_archive, new_archive
from huddle.backup.copies import load_copy, save_copy
from huddle.backup.rows import load_rows, save_rows
from huddle.connect.copies import own_database
from huddle.connect.entries import variable
from huddle.connect.project import Project, connected_names
from huddle.database.copies import COPY_NAME, Connection, claim_copies, drop_copy, owner_for, owners
from huddle.database.ownership import STATE_FOLDER, keep_private
from huddle.database.projects import ID_FILE, register_project, schema_of
from huddle.database.roles import COPY_PREFIX, chosen_passwords
from huddle.domains import ROLES
from huddle.locks import LockFolder, make_private
from huddle.settings import get_settings
from huddle.sql.source_files import FOLDER, source_path
from huddle.stack.hold import hold_database
from huddle.stack.toolbox import prepare_database
from huddle.threads.database import ThreadDatabase

Say = Callable[[str], None]


def back_up(project: Project, path: Path, say: Say) -> Manifest:
    """Write a backup of the project to a new file. Its server may be running."""
    folder = project.folder
    with new_archive(path) as (archive, manifest), project.locked(say), _database() as (url, database):
        claim_copies(url, folder)
        save_rows(database, _prepared(url, folder), archive, manifest)
        for source in connected_names(folder):
            if (name := project.stored(source, "DATABASE")) in owners(database):
                with archive.open(f"copies/{source}", "w", force_zip64=True) as part:
                    manifest.copies[source] = save_copy(url, name, part)
            elif not name or COPY_NAME.fullmatch(name):
                say(f"{source} is left out, since it is not connected here. `huddle connect` connects it.")
        for file in sorted(folder.glob(f"{FOLDER}/*")):
            if re.match(PRIVATE_FILE, file.name):
                archive.writestr(f"files/{file.name}", file.read_bytes())
                manifest.files.append(file.name)
    return manifest


def restore(project: Project, path: Path, say: Say) -> Manifest:
    """Add a backup to a project that has no threads or copies. If that fails, all of it is undone."""
    folder = project.folder
    with (
        checked_archive(path) as (archive, manifest),
        project.locked(say),
        _database() as (url, database),
        ExitStack() as held,
        ExitStack() as undo,
    ):
        _refuse_to_replace(project, database, archive, manifest)
        if not (folder / STATE_FOLDER).exists():
            undo.callback(shutil.rmtree, folder / STATE_FOLDER, ignore_errors=True)
        keep_private(folder)
        if not (lock := LockFolder(folder / STATE_FOLDER).try_lock("server")):
            raise ValueError("A server is running on this project. Stop it first.")
        held.enter_context(lock)
        for file in (ID_FILE, Path(".env"), *(Path(FOLDER, name) for name in manifest.files)):
            undo.callback(_put_back, folder / file, _content(folder / file))
        project_id = _without_threads(url, database, folder, undo)
        for source, readable in manifest.copies.items():
            name, password = COPY_PREFIX + secrets.token_hex(8), secrets.token_hex(24)
            with own_database(url, folder, name, password) as copy, archive.open(f"copies/{source}") as part:
                load_copy(url, copy, part, readable)
            undo.callback(drop_copy, database, name)
            make_private(folder / ".env")
            for key, value in {"DATABASE": name, "USER": name, "PASSWORD": password}.items():
                set_key(folder / ".env", variable(source, key), value, follow_symlinks=True)
        for name in manifest.files:
            project.write(Path(FOLDER, name), archive.read(f"files/{name}").decode(), private=True)
        with psycopg.connect(url) as rows:  # last, since rows that are committed cannot be taken back
            load_rows(rows, project_id, archive, manifest)
        undo.pop_all()
    return manifest


def _refuse_to_replace(project: Project, database: Connection, archive: ZipFile, manifest: Manifest) -> None:
    """Raise if the project has a file or a copy of its own where the backup's would go."""
    for source in manifest.copies:
        if not source_path(project.folder, source).exists():
            raise ValueError(
                f"The backup has a copy of {source}, but there is no {source_path(Path(), source)} here. "
                "Restore in a clone of the project, as it was when it was backed up."
            )
        name = project.stored(source, "DATABASE")
        owner = owners(database).get(name)
        # A `.env` that was brought along names the original's copy, which stays the original's.
        if (owner and owner_for(name, owner, project.folder)) or (name and not COPY_NAME.fullmatch(name)):
            raise ValueError(f"{source} is already connected here. Restore into a new clone of the project.")
    for name in manifest.files:
        file = project.folder / FOLDER / name
        if os.path.lexists(file) and not (
            file.is_file() and file.read_bytes() == archive.read(f"files/{name}")
        ):
            raise ValueError(f"{FOLDER}/{name} already exists, and is not the backup's. Move it away first.")


def _without_threads(url: str, database: Connection, folder: Path, undo: ExitStack) -> str:
    """The id of the folder's project, with empty tables for its threads. Raises if it has threads."""
    known = {each for (each,) in database.execute("SELECT id FROM huddle_meta.projects")}
    if (project := register_project(url, folder)[0]) not in known:
        undo.callback(database.execute, "DELETE FROM huddle_meta.projects WHERE id = %s", [project])
        undo.callback(database.execute, f"DROP SCHEMA IF EXISTS {schema_of(project)} CASCADE")
    if database.execute(f"SELECT FROM {schema_of(_prepared(url, folder))}.threads LIMIT 1").rowcount:
        raise ValueError("This project already has threads. Restore into a new clone of it, at another path.")
    return project


@contextmanager
def _database() -> Iterator[tuple[str, Connection]]:
    settings = get_settings()
    with hold_database(settings) as url:
        if settings.database_url:  # Huddle's own Postgres is migrated as it starts
            prepare_database(url, chosen_passwords(ROLES, settings))
        with psycopg.connect(url, autocommit=True) as database:
            yield url, database


def _prepared(url: str, folder: Path) -> str:
    """Make the project's tables of threads if it has none, and return its id."""

    async def prepare() -> None:
        async with ThreadDatabase(url, folder) as threads:
            await threads.prepare()

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        runner.run(prepare())
    return register_project(url, folder)[0]


def _content(file: Path) -> bytes | None:
    return file.read_bytes() if file.exists() else None


def _put_back(file: Path, content: bytes | None) -> None:
    if content is None:
        file.unlink(missing_ok=True)
    elif content != _content(file):
        file.write_bytes(content)
