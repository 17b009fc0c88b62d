"""Which catalog a call gets: the source's own for the project's owner, and a narrower one for a user."""

import logging
import re
import time
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from langchain_core.tools import BaseTool

from huddle.settings import tools_file
from huddle.sql.config import toolbox_config
from huddle.tools.errors import ToolUnavailable
from huddle.typed_yaml import mistake_at
from huddle.users import FILE_NAME, UsersFile, Viewer, current_user, load_users, users_path

if TYPE_CHECKING:
    from huddle.sql.catalog import Catalog

logger = logging.getLogger(__name__)

# sqlglot is slow to import, and only a connected source needs it, so its users are imported late.

SAMPLE_SECONDS = 300

# For a user's catalog: the same with values from their own rows, and when those were read.
sampled: "WeakKeyDictionary[Catalog, tuple[Catalog, float]]" = WeakKeyDictionary()


def catalog_of(tool: str) -> "Catalog | None":
    """The whole catalog of a tool's connected source, if any. Raises ValueError for a broken file."""
    entry = toolbox_config().tools[tool]
    if not (entry.connected or entry.through):
        return None
    from huddle.sql.catalog import load_catalog
    from huddle.sql.lookup.definitions import check_definitions

    try:
        catalog = load_catalog(tools_file().parent, entry.source)
        check_definitions(catalog, tools_file().parent)
    except OSError as error:
        raise ValueError(f"{error.filename}: {error.strerror}") from None
    return catalog


def catalog_to_query(tool: str, *, with_values: bool = True) -> "Catalog | None":
    """The catalog as the current user has it. Raises ToolUnavailable if what to hide is not known."""
    try:
        catalog = catalog_of(tool)
    except ValueError as error:
        logger.error("%s", error)  # it may name what is left out, so no model gets it
        source = toolbox_config().tools[tool].source
        raise ToolUnavailable(
            f"The source {source!r} cannot be queried while its file in sources/ is gone or has a mistake. "
            "`huddle doctor` names the cause."
        ) from None
    if not (viewer := current_viewer()):
        return catalog
    if viewer.refusal or not may_call(viewer, tool):
        raise ToolUnavailable(viewer.refusal or f"{viewer.name} may not use {tool}.")
    if not catalog:
        return None
    try:
        own = narrowed_for(catalog, viewer.file, viewer.name)
    except ValueError:  # the source's file changed just after the rules were checked against it
        raise ToolUnavailable(f"{FILE_NAME} no longer fits the source. Ask again.") from None
    newer, when = sampled.get(own, (own, 0))
    return newer if with_values and time.monotonic() < when + 2 * SAMPLE_SECONDS else own


def current_viewer() -> Viewer | None:
    """The current user, by the file as it is now. None for the owner, and in a project with no such file."""
    if not (name := current_user.get()):
        return None
    try:
        file = checked_users()
    except (ValueError, OSError) as error:
        _log_once(str(error))  # it may quote a rule or an attribute, so a user gets only its line
        line = re.search(r": (line \d+):", str(error))
        where = f", on {line[1]}" if line else ""
        return Viewer(
            name, refusal=f"Nobody is let in while {FILE_NAME} has a mistake{where}. `huddle users` names it."
        )
    return Viewer.listed(name, file) if file else None


def listed_viewer(name: str) -> Viewer:
    """A user whom the owner names. Raises ValueError, with the whole cause, if they cannot be let in."""
    if not (file := checked_users()):
        raise ValueError(f"There is no user {name!r}, since this project has no {FILE_NAME}.")
    if name not in file.users:
        raise ValueError(
            f"There is no user {name!r}. {FILE_NAME} lists: {', '.join(file.users) or 'nobody'}."
        )
    return Viewer.listed(name, file)


def checked_users(draft: Path | None = None) -> UsersFile | None:
    """The project's users, once each rule is known to fit its source. Raises ValueError, with the line."""
    if not (path := draft or users_path()):
        return None
    file = load_users(path)
    if not any(role.is_fenced for role in file.roles.values()):
        return file
    from huddle.sql.rules import sources_in

    tools = {entry.source: name for name, entry in toolbox_config().tools.items() if entry.connected}
    catalogs = {}
    for name, role in file.roles.items():
        for source, place in sources_in(role).items():
            if source not in tools:
                known = ", ".join(tools) or "none"
                raise mistake_at(
                    path, ("roles", name, *place), f"{source} is not a connected source: {known}"
                )
            if source not in catalogs:
                try:
                    catalogs[source] = catalog_of(tools[source])
                except ValueError:  # nobody can query that source meanwhile
                    catalogs[source] = None
    for catalog in filter(None, catalogs.values()):
        if mistake := _mistake_in(catalog, file):
            raise mistake_at(path, *mistake)
    return file


def may_call(viewer: Viewer, tool: BaseTool | str) -> bool:
    """Whether a user may call a tool. One that passes no fence must be granted to a role that has rules."""
    if isinstance(tool, str):
        entry = toolbox_config().tools.get(tool)
        name, is_fenced = tool, bool(entry and (entry.connected or entry.through))
    else:
        name, is_fenced = tool.name, bool((tool.extras or {}).get("fenced"))
    return not viewer.refusal and (is_fenced or not viewer.role.is_fenced or name in viewer.role.tools)


@lru_cache(1024)
def narrowed_for(catalog: "Catalog", file: UsersFile, user: str) -> "Catalog":
    from huddle.sql.rules import narrowed, sources_in

    viewer = Viewer.listed(user, file)
    return (
        narrowed(catalog, viewer.role, viewer.attributes)
        if catalog.name in sources_in(viewer.role)
        else catalog
    )


@lru_cache(128)
def _mistake_in(catalog: "Catalog", file: UsersFile) -> tuple[tuple[str, ...], str] | None:
    from huddle.sql.rules import Mistake, check_role

    for name, role in file.roles.items():
        users = [
            Viewer.listed(each, file).attributes for each, user in file.users.items() if user.role == name
        ]
        try:
            check_role(catalog, role, users)
        except Mistake as mistake:
            return ("roles", name, *mistake.place), str(mistake)
    return None


@lru_cache(16)
def _log_once(message: str) -> None:
    logger.error("%s", message)
