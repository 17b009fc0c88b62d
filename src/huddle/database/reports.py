"""The record of each report that was to be sent, which is what keeps it from being sent twice."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import psycopg
from psycopg.rows import dict_row
from psycopg.types.json import Jsonb

from huddle.database.connection import connected
from huddle.database.projects import current_project

_KEPT = 100  # of each report
_CLAIM = """
    INSERT INTO huddle_meta.reports (id, project, name, due, username) VALUES (%s, %s, %s, %s, %s)
    ON CONFLICT (project, name, due) DO UPDATE SET username = CASE
        WHEN reports.is_ended THEN reports.username ELSE excluded.username END
    RETURNING id, is_ended, deliveries"""
_PRUNE = f"""
    DELETE FROM huddle_meta.reports WHERE id IN (
        SELECT id FROM huddle_meta.reports
        WHERE project = %s AND name = %s ORDER BY due DESC OFFSET {_KEPT})"""
_LISTED = """
    SELECT id, name, due, username AS user, is_ended, problems, deliveries, html IS NOT NULL AS has_files
    FROM huddle_meta.reports WHERE project = %s ORDER BY due DESC"""


@dataclass
class Sending:
    """One report at one time, held by this process."""

    id: str
    deliveries: dict[str, str]
    _database: psycopg.AsyncConnection[Any]

    async def record(self, **columns: Any) -> None:
        """Set some of its columns, durably."""
        for name, value in columns.items():
            given = Jsonb(value) if isinstance(value, list | dict) else value
            await self._database.execute(
                f"UPDATE huddle_meta.reports SET {name} = %s WHERE id = %s", [given, self.id]
            )
        await self._database.commit()


@asynccontextmanager
async def claimed(name: str, due: datetime, user: str) -> AsyncIterator[Sending | None]:
    """Hold a report's sending. None if it has ended, or if another process holds it.

    The lock goes with the connection, so one that a killed process held can be taken up again.
    """
    project = await current_project()
    async with connected() as database:
        locking = "SELECT pg_try_advisory_lock(hashtextextended(%s, 0))"
        if await (await database.execute(locking, [f"{project} {name} {due.timestamp()}"])).fetchone() != (
            True,
        ):
            yield None
            return
        claim = await database.execute(_CLAIM, [secrets.token_hex(16), project, name, due, user])
        key, is_ended, deliveries = await claim.fetchone() or ("", True, {})
        await database.execute(_PRUNE, [project, name])
        await database.commit()
        yield None if is_ended else Sending(key, deliveries, database)


async def past_reports() -> list[dict[str, Any]]:
    """All of this project's, the latest first, without their files."""
    project = await current_project()
    async with connected() as database:
        return await (await database.cursor(row_factory=dict_row).execute(_LISTED, [project])).fetchall()


async def report_file(key: str, *, as_html: bool) -> bytes:
    async with connected() as database:
        query = f"SELECT {'html' if as_html else 'xlsx'} FROM huddle_meta.reports WHERE id = %s"
        row = await (await database.execute(query, [key], binary=True)).fetchone()
    return bytes(row[0] or b"") if row else b""
