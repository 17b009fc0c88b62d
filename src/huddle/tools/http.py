"""HTTP for tools: one connection pool for each event loop."""

import asyncio
import json
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import certifi

from huddle.backoff import Backoff
from huddle.environment import proxy_for
from huddle.loop_local import loop_local
from huddle.tools.errors import ToolUnavailable

TIMEOUT_SECONDS = 30
MAX_BODY_BYTES = 5_000_000
RETRY_DELAYS = (0.5, 1.5)
_RETRY_STATUSES = {429, 500, 502, 503, 504}


async def session() -> aiohttp.ClientSession:
    """This event loop's shared session. It uses no proxy unless a request names one."""

    async def make() -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=await asyncio.to_thread(_verification)),
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS),
        )

    return await loop_local("http", make)


def has_system_certificates() -> bool:
    """Whether Python finds CA certificates. python.org's macOS build has none, nor does aiohttp."""
    paths = ssl.get_default_verify_paths()
    return bool(paths.cafile or (paths.capath and any(Path(paths.capath).glob("*"))))


@dataclass(frozen=True)
class Reply:
    status: int
    body: dict[str, Any]


async def call_json(service: str, method: str, url: str, **options: Any) -> Reply:
    """Call a JSON API, retrying passing faults. Errors never quote the URL, which may hold a key."""
    return await with_retries(service, lambda: _call_once(service, method, url, options))


async def with_retries(service: str, call: Callable[[], Awaitable[Reply]]) -> Reply:
    """Make a call within the time limit, and again if the service is busy or cannot be reached."""
    backoff = Backoff(RETRY_DELAYS)
    while True:
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                reply = await call()
            if reply.status not in _RETRY_STATUSES or backoff.is_spent():
                return reply
        except TimeoutError:
            raise ToolUnavailable(f"{service} did not answer within {TIMEOUT_SECONDS} seconds.") from None
        except aiohttp.ClientError:
            if backoff.is_spent():
                raise ToolUnavailable(f"{service} could not be reached.") from None
        await asyncio.sleep(backoff.failed())


def _verification() -> ssl.SSLContext | bool:
    return has_system_certificates() or ssl.create_default_context(cafile=certifi.where())


async def _call_once(service: str, method: str, url: str, options: dict[str, Any]) -> Reply:
    content = bytearray()
    async with (await session()).request(method, url, proxy=proxy_for(url), **options) as response:
        async for piece in response.content.iter_any():
            content += piece
            if len(content) > MAX_BODY_BYTES:
                raise ToolUnavailable(f"{service} sent more than {MAX_BODY_BYTES:,} bytes.")
    try:
        body = json.loads(content)
    except ValueError:
        body = None
    if not isinstance(body, dict) and response.ok:
        raise ToolUnavailable(f"{service} sent a reply that is not a JSON object.")
    return Reply(response.status, body if isinstance(body, dict) else {})
