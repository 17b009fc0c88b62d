"""The `checkpointer` and `store` that `langgraph.json` names, and the server's one hold on the stack.

Under `langgraph dev` and `huddle serve` they are in Huddle's Postgres. A deployment gets its server's own.
"""

import asyncio
import json
import logging
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from typing import Any

import psycopg
from psycopg.errors import InvalidSchemaName, UndefinedColumn, UndefinedTable

from huddle.database.ownership import STATE_FOLDER, keep_private
from huddle.locks import LockFolder
from huddle.models.local.fetch import announce_downloads
from huddle.settings import get_settings
from huddle.stack import Stack, StackError, running_stack
from huddle.team import load_team
from huddle.threads.database import ThreadDatabase
from huddle.threads.saver import ThreadsUnreachable
from huddle.tools.charts.store import serve_charts

logger = logging.getLogger(__name__)


IS_ONE_PROCESS = os.getenv("LANGGRAPH_RUNTIME_EDITION") == "inmem"
_RETRY_SECONDS = 1
_EXPIRY_SECONDS = 3600
_NOT_MIGRATED = (UndefinedTable, UndefinedColumn, InvalidSchemaName)

_open: dict[asyncio.AbstractEventLoop, ThreadDatabase] = {}
_held: list[Stack] = []


@asynccontextmanager
async def server_stack() -> AsyncIterator[Stack]:
    """Yield the server's database and Toolbox. The first caller starts them, and must leave last."""
    if _held:
        yield _held[0]
        return
    settings, team = await asyncio.to_thread(lambda: (get_settings(), load_team()))  # both read files
    settings.users_and_keys()  # a mistake in the keys stops the start too
    if is_a_deployment() and not settings.database_url:
        raise StackError(
            "A deployment needs HUDDLE_DATABASE_URL. Without it, each instance would keep its own bookings "
            "and charts. For one machine, use `huddle serve`."
        )
    await asyncio.to_thread(lambda: keep_private(Path.cwd()))
    models = [settings.model, settings.lead_model, *(member.model for member in team)]
    await asyncio.to_thread(announce_downloads, filter(None, models))
    async with running_stack(settings, fill=team.datasets()) as stack:
        _held.append(stack)
        serve_charts()
        try:
            yield stack
        finally:
            _held.clear()


@asynccontextmanager
async def checkpointer() -> AsyncIterator[Any]:
    if IS_ONE_PROCESS:
        async with _database() as database:
            yield database.saver
    else:
        from langgraph_runtime.checkpoint import Checkpointer

        yield Checkpointer(None)


@asynccontextmanager
async def _store() -> AsyncIterator[Any]:
    async with _database() as database:
        yield database.store


store = _store if IS_ONE_PROCESS else None  # given None, the server uses its own


def is_in_use() -> bool:
    return bool(_open)


def warn_if_threads_are_in_memory() -> None:
    if not IS_ONE_PROCESS:
        return
    from langgraph_api import config

    if not (config.CHECKPOINTER_CONFIG or {}).get("path"):
        lines = "".join(
            f'\n  "{name}": {json.dumps({"path": f"{__name__}.{name}"})},'
            for name in ("checkpointer", "store")
        )
        logger.warning(
            "This server keeps threads in memory, and loses them if its terminal is closed. To keep them in "
            "Postgres, where `huddle serve` does, add these lines after the first { of langgraph.json:%s",
            lines,
        )


def is_a_deployment() -> bool:
    """Whether this is Aegra or LangSmith's server, either of which may run as several instances."""
    return "aegra_api" in sys.modules or os.getenv("LANGGRAPH_RUNTIME_EDITION", "inmem") != "inmem"


@asynccontextmanager
async def _database() -> AsyncIterator[ThreadDatabase]:
    """Yield the current event loop's thread database, opening it on first use."""
    from langgraph_api.serde import Serializer

    from huddle.server.thread_list import delete_one_at_a_time, metadata_of

    loop = asyncio.get_running_loop()
    if loop in _open:
        yield _open[loop]
        return
    folder = await asyncio.to_thread(Path.cwd)
    async with (
        nullcontext() if _open else _only_server(folder),
        server_stack() as stack,
        ThreadDatabase(stack.database_url, folder, metadata_of, Serializer()) as database,
    ):
        is_first, _open[loop] = not _open, database
        if is_first:
            delete_one_at_a_time()
        tending = asyncio.create_task(_tend(database, is_first, await _prepared(database, is_first)))
        try:
            yield database
        finally:
            tending.cancel()
            del _open[loop]


@asynccontextmanager
async def _only_server(project: Path) -> AsyncIterator[None]:
    """Lock the project against a second server, since two could run one thread at once and lose a turn."""
    folder = LockFolder(project / STATE_FOLDER)
    await asyncio.to_thread(folder.create)
    if not (lock := await asyncio.to_thread(folder.try_lock, "server")):
        raise RuntimeError(f"Another server is already running on {project}. Use that one, or stop it first.")
    with lock:
        yield


async def _prepared(database: ThreadDatabase, is_first: bool) -> bool:
    """Try to set up the thread tables. False while the database is down, or not yet migrated."""
    from huddle.server.thread_list import bring_up_to_date

    try:
        await database.prepare()
    except (psycopg.OperationalError, ThreadsUnreachable, *_NOT_MIGRATED):
        return False
    if is_first:
        await bring_up_to_date(database)
    return True


async def _tend(database: ThreadDatabase, is_first: bool, is_prepared: bool) -> None:
    """Retry creating the thread tables until it works. Then, if `is_first`, keep deleting expired threads."""
    from huddle.server.thread_list import unlist

    while not is_prepared:
        await asyncio.sleep(_RETRY_SECONDS)
        is_prepared = await _prepared(database, is_first)
    while is_first and (days := get_settings().keep_threads_days):
        try:
            await unlist(await database.saver.expire(days))
        except (psycopg.Error, RuntimeError) as error:
            logger.warning("Old threads could not be deleted just now. %s", error)
        await asyncio.sleep(min(_EXPIRY_SECONDS, max(_RETRY_SECONDS, days * 86_400 / 2)))
