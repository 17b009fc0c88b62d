"""Short connections to Huddle's own Postgres, for what it keeps beside the threads."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from weakref import WeakKeyDictionary

import psycopg

from huddle.settings import get_settings

_AT_ONCE = 4  # so that a flood of requests cannot use up Postgres's connections

_url: str | None = None
_gates: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()


class Unreachable(ConnectionError):
    """Huddle's database is not running, or is down."""


def use_database(url: str | None) -> None:
    """Set the URL, with the owner's login, of the database that this process uses."""
    global _url
    _url = url


def database_url() -> str | None:
    configured = get_settings().database_url
    return _url or (configured.get_secret_value() if configured else None)


@asynccontextmanager
async def connected() -> AsyncIterator[psycopg.AsyncConnection[Any]]:
    """One transaction. Raises Unreachable."""
    if (url := database_url()) is None:
        raise Unreachable(
            "The database is not running. Start the server, use `async with huddle.stack.running_stack()`, "
            "or set HUDDLE_DATABASE_URL."
        )
    try:
        async with (
            _gates.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(_AT_ONCE)),
            await psycopg.AsyncConnection.connect(url, connect_timeout=10) as connection,
        ):
            yield connection
    except psycopg.OperationalError:
        raise Unreachable("Huddle's database cannot be reached just now.") from None
