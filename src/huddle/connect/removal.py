"""One run of `huddle disconnect`: take a source out of a project, and drop its copy."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import psycopg

from huddle.connect.entries import Entry, entries_in, query_tool
from huddle.connect.project import Project, connected_names, first_specialist
from huddle.connect.source_file import last_found_path, last_imported_path, new_source_text
from huddle.database.copies import (
    COPY_NAME,
    Connection,
    copies_named_in,
    drop_copy,
    is_surely_owned,
    left_behind,
    ownerless,
    owners,
)
from huddle.settings import get_settings
from huddle.sql.catalog import Catalog
from huddle.sql.source_files import SourceFile, ValuesFile, source_path, values_path
from huddle.stack.hold import hold_database
from huddle.team.loader import tools_named_in
from huddle.typed_yaml import read_file

_KEPT_FOLDER = "disconnected"

Say = Callable[[str], None]


def remove(project: Project, name: str, say: Say) -> None:
    """Remove the project's source of this name, or a database of copied files that no project uses."""
    with project.locked(say):
        if name in (known := connected_names(project.folder)):
            _remove_source(project, name, say)
        elif COPY_NAME.fullmatch(name):
            _remove_ownerless(project, name, say)
        else:
            raise ValueError(f"No source here is named {name!r}. There are: {', '.join(known) or 'none'}.")


def _remove_source(project: Project, name: str, say: Say) -> None:
    """Remove a source. Its own file goes last, so that a run that is cut off can be repeated."""
    tools, source = project.folder / "tools.yaml", source_path(project.folder, name)
    entries = entries_in(project.tools_text()) if tools.exists() else []
    others = [each for each in entries if not each.belongs_to(name)]
    if not any(each.kind for each in others):
        others = []  # only comments are left, and a file with no tool cannot be loaded
    its = [each for each in entries if each not in others]
    _refuse_if_in_use(project, name, its, others)
    specialist, written = project.specialists().get(name), _users_writing(project, name, its)
    if written:
        _keep(project, name, written, say)
    if COPY_NAME.fullmatch(copy := project.stored(name, "DATABASE")):
        _remove_copy(project, copy, say)
    if specialist:
        specialist.unlink()
    if others:
        project.write(tools, re.sub(r"\A---\n", "", "".join(each.text for each in others)))
    else:
        tools.unlink(missing_ok=True)
    project.forget_login(name)
    for path in (
        values_path(project.folder, name),
        last_found_path(source),
        last_imported_path(source),
        source,
    ):
        path.unlink(missing_ok=True)
    say(f"Disconnected {name}.")
    suite = project.folder / "suite.yaml"
    if suite.exists() and re.search(rf"source: *['\"]?{name}(?![\w-])", suite.read_text(errors="replace")):
        say(f"suite.yaml still has cases for {name}. Take them out before the next `huddle compare`.")


def _refuse_if_in_use(project: Project, name: str, its: list[Entry], others: list[Entry]) -> None:
    users = {f"The toolset {each.name} in tools.yaml": each.fields.get("tools", []) for each in others}
    users |= {str(path): tools_named_in(path) for each, path in project.specialists().items() if each != name}
    for user, tools in users.items():
        if used := [each.name for each in its if each.kind == "tool" and each.name in tools]:
            raise ValueError(f"{user} uses {used[0]}. Take that out first. Nothing was changed.")


def _users_writing(project: Project, name: str, entries: list[Entry]) -> dict[str, str]:
    """The source's files and `tools.yaml` entries that the user has edited, as texts by file name."""
    source, first = source_path(project.folder, name), []
    with suppress(OSError, ValueError):  # then all of it may be the user's
        file, tables = read_file(SourceFile, source), json.loads(last_found_path(source).read_bytes())
        found = SourceFile(origin=file.origin, dialect=file.dialect, namespace=file.namespace, tables=tables)
        specialist = first_specialist(Catalog(name, found, ValuesFile()))
        first = [new_source_text(found), specialist, query_tool(name, file.dialect)]
    files = filter(None, [source, project.specialists().get(name)])
    texts = {path.name: path.read_bytes().decode(errors="replace") for path in files}
    written = {file: text for file, text in texts.items() if text not in first}
    if any(
        "#" in each.text or (each.kind == "tool" and each.text.removeprefix("---\n") not in first)
        for each in entries
    ):
        written["entries-of-tools.yaml"] = "".join(each.text for each in entries)
    return written


def _keep(project: Project, name: str, texts: dict[str, str], say: Say) -> None:
    folders = (Path(_KEPT_FOLDER, f"{name}-{number}" if number > 1 else name) for number in count(1))
    folder = next(each for each in folders if not (project.folder / each).exists())
    for file, text in texts.items():
        project.write(folder / file, text, private=True)
    say(f"What you may have written is kept in {folder}: {', '.join(texts)}.")


def _remove_copy(project: Project, copy: str, say: Say) -> None:
    with _cluster() as cluster:
        if is_surely_owned(cluster, copy, project.folder):
            drop_copy(cluster, copy)
            say("Dropped its copy of the files.")
        elif owner := owners(cluster).get(copy):
            is_anothers = owner.folder != project.folder and copy in copies_named_in(owner.folder)
            say(f"Its copy stays: it is {owner.folder}'s." if is_anothers else left_behind(copy, owner))


def _remove_ownerless(project: Project, copy: str, say: Say) -> None:
    with _cluster() as cluster:
        if not (owner := owners(cluster).get(copy)):
            raise ValueError(f"There is no copy named {copy}. `huddle doctor` lists those with no project.")
        is_used_here = copy in copies_named_in(project.folder)
        if is_used_here or copy not in ownerless(cluster):
            folder = project.folder if is_used_here else owner.folder
            raise ValueError(f"The project in {folder} uses that copy. Disconnect its source there, by name.")
        drop_copy(cluster, copy)
    say(f"Dropped {copy}.")


@contextmanager
def _cluster() -> Iterator[Connection]:
    with hold_database(get_settings()) as url, psycopg.connect(url, autocommit=True) as cluster:
        yield cluster
