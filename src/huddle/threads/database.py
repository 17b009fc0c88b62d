"""Find a project's schema, make it if it is new, and connect to it."""

import asyncio
import json
import re
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import psycopg
from langgraph.store.postgres.aio import AsyncPostgresStore
from psycopg.types.json import set_json_dumps

from huddle.database.migrate import CONNECT_SECONDS
from huddle.database.projects import register_project, schema_of
from huddle.threads.saver import MetadataOf, ThreadPool, ThreadSaver

_SCHEMA_FILE = Path(__file__).with_name("schema.sql")
_LOCK = int.from_bytes(b"hdl.thrd")
_NUL = re.compile(r"(?<!\\)((?:\\\\)*)\\u0000")


class ThreadDatabase:
    """One project's threads. Call `prepare` before using its `saver` or its `store`.

    With no `folder`, they are the threads that belong to no project.
    """

    def __init__(
        self, url: str, folder: Path | None, metadata_of: MetadataOf = lambda thread: None, serde: Any = None
    ) -> None:
        self._url, self._folder, self._schema = url, folder, ""
        self._pool = ThreadPool(url, self._configure)
        self.saver = ThreadSaver(self._pool, metadata_of, serde)
        self.store = AsyncPostgresStore(self._pool)
        self.created_at: datetime | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._pool.close()

    async def prepare(self) -> None:
        connecting = psycopg.AsyncConnection.connect(
            self._url, autocommit=True, connect_timeout=CONNECT_SECONDS
        )
        async with await connecting as connection:
            # Poll, since a session blocked on the lock would stall its holder's CREATE INDEX CONCURRENTLY.
            while not await _try_lock(connection):  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            project, self.created_at = await asyncio.to_thread(register_project, self._url, self._folder)
            self._schema = schema_of(project)
            await connection.execute(f"CREATE SCHEMA IF NOT EXISTS {self._schema}")
            await self._pool.open()
            await self.saver.setup()
            await self.store.setup()
            await self._configure(connection)
            await connection.execute(await asyncio.to_thread(_SCHEMA_FILE.read_bytes))

    async def _configure(self, connection: psycopg.AsyncConnection[Any]) -> None:
        set_json_dumps(_storable_json, connection)
        await connection.execute(f"SET search_path = {self._schema}")


async def _try_lock(connection: psycopg.AsyncConnection[Any]) -> bool:
    return await (await connection.execute("SELECT pg_try_advisory_lock(%s)", [_LOCK])).fetchone() == (True,)


def _storable_json(value: object) -> bytes:
    """JSON without NULs or lone surrogates, which a client may send and Postgres refuses."""
    return _NUL.sub(r"\1", json.dumps(value, default=str, ensure_ascii=False)).encode(errors="replace")
