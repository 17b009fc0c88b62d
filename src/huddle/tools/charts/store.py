"""Where pictures are kept, and the links to them."""

import asyncio
import os
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
from psycopg.rows import scalar_row

from huddle.database.connection import Unreachable, connected, database_url
from huddle.settings import get_settings
from huddle.tools.errors import ToolUnavailable

_ID_BYTES = 16
_ID = re.compile(f"[0-9a-f]{{{2 * _ID_BYTES}}}")
_DELETE = """
    WITH unlinked AS (DELETE FROM huddle_meta.chart_threads WHERE thread = %(thread)s RETURNING chart)
    DELETE FROM huddle_meta.charts WHERE id IN (SELECT chart FROM unlinked) AND NOT EXISTS (
        SELECT FROM huddle_meta.chart_threads WHERE chart = id AND thread <> %(thread)s)
    RETURNING id"""

_served = False


class Chart(NamedTuple):
    png: bytes
    drawing: str | None  # a Drawing as JSON; earlier releases kept none


def serve_charts() -> None:
    """Mark this process as a server, so that charts are not written to its disk."""
    global _served
    _served = True


async def publish(png: bytes, thread: str, drawing: str | None = None) -> str:
    """Keep a picture, and give its link. Knowing the link is the only permission needed to see it."""
    chart_id = secrets.token_hex(_ID_BYTES)
    address = get_settings().public_url or os.environ.get("LANGGRAPH_API_URL", "")
    served = _served or bool(address)  # with no address, the link starts at the server's root
    if served or database_url():
        async with _connected() as connection:
            await connection.execute(
                "INSERT INTO huddle_meta.charts (id, png, drawing) VALUES (%s, %s, %s)",
                [chart_id, png, drawing],
            )
            await connection.execute(
                "INSERT INTO huddle_meta.chart_threads VALUES (%s, %s)", [thread, chart_id]
            )
    if served:
        return f"{address.rstrip('/')}/charts/{chart_id}.png"
    return await asyncio.to_thread(_write_file, chart_id, png)


async def load_chart(chart_id: str) -> Chart | None:
    if not _ID.fullmatch(chart_id):
        return None
    async with _connected() as connection:
        found = await connection.execute(
            "SELECT png, drawing FROM huddle_meta.charts WHERE id = %s", [chart_id], binary=True
        )
        row = await found.fetchone()
    return Chart(*row) if row else None


async def stored_chart(chart_id: str) -> Chart | None:
    """A chart from the database, or else from the file that a process with no database wrote."""
    if kept := await load_chart(chart_id) if database_url() else None:
        return kept
    with suppress(OSError):
        return Chart(await asyncio.to_thread(lambda: (_folder() / f"{chart_id}.png").read_bytes()), None)
    return None


async def link_charts(connection: psycopg.AsyncConnection[Any], thread: str, text: str) -> None:
    """Record that this thread also uses each chart that `text` links to."""
    await connection.execute(
        "INSERT INTO huddle_meta.chart_threads SELECT %s, id FROM huddle_meta.charts WHERE id = ANY(%s) "
        "ON CONFLICT DO NOTHING",
        [thread, re.findall(f"/charts/({_ID.pattern})", text)],
    )


async def delete_charts(thread: str, connection: psycopg.AsyncConnection[Any] | None = None) -> None:
    """Delete a thread's charts, except those that another thread shows too."""
    async with nullcontext(connection) if connection else _connected() as database:
        deleted = await database.cursor(row_factory=scalar_row).execute(_DELETE, {"thread": thread})
        for chart_id in await deleted.fetchall():
            await asyncio.to_thread(_delete_file, chart_id)


@asynccontextmanager
async def _connected() -> AsyncIterator[psycopg.AsyncConnection[Any]]:
    try:
        async with connected() as connection:
            yield connection
    except Unreachable as error:
        raise ToolUnavailable(f"Charts need the database. {error}") from None


def _folder() -> Path:
    return get_settings().home.expanduser().resolve() / "charts"


def _write_file(chart_id: str, png: bytes) -> str:
    folder = _folder()
    path = folder / f"{chart_id}.png"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(png)
    except OSError as error:
        raise ToolUnavailable(f"The chart could not be saved under HUDDLE_HOME: {error.strerror}.") from None
    return path.as_uri()


def _delete_file(chart_id: str) -> None:
    (_folder() / f"{chart_id}.png").unlink(missing_ok=True)
