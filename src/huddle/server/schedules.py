"""Keep the Agent Server's crons in step with `reports.yaml`, and take up reports that a restart cut short."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

import httpx
import psycopg
from starlette.types import ASGIApp

from huddle.database.connection import Unreachable
from huddle.database.reports import past_reports
from huddle.reports.file import FILE_NAME, GRAPH, load_reports
from huddle.reports.graph import send_if_due
from huddle.server.auth import OWN_KEY
from huddle.server.inside import as_the_caller
from huddle.typed_yaml import file_version

logger = logging.getLogger(__name__)

_POLL_SECONDS = 2
_POLLS_BETWEEN_RESCUES = 30
_MARK = "huddle_report"


@asynccontextmanager
async def keeping_schedules(app: ASGIApp) -> AsyncIterator[None]:
    task = asyncio.create_task(_keep(app))
    try:
        yield
    finally:
        task.cancel()


async def _keep(app: ASGIApp) -> None:
    known: object = None
    scope = {"app": app, "headers": [(b"authorization", f"Bearer {OWN_KEY}".encode())]}
    for polls in count():
        await asyncio.sleep(_POLL_SECONDS)
        version, missed = await asyncio.to_thread(file_version, Path(FILE_NAME)), set[str]()
        try:
            if version != known:
                async with as_the_caller(scope) as server:
                    missed = await _synchronised(server)
                known = version
            if version and (missed or not polls % _POLLS_BETWEEN_RESCUES):
                unfinished = {each["name"] for each in await past_reports() if not each["is_ended"]}
                await send_if_due(missed | unfinished)
        except ValueError as error:
            known = version
            logger.error("The reports' schedules stay as they were, because of a mistake: %s", error)
        except (httpx.HTTPError, Unreachable, psycopg.Error) as error:  # the server may still be starting
            _warn(f"The reports' schedules could not be kept just now: {error}") if version else None


async def _synchronised(server: httpx.AsyncClient) -> set[str]:
    """Make the crons match the file. Returns the reports that had one already, whose time may have passed."""
    reports = await asyncio.to_thread(load_reports)
    wanted = {name: f"{each.schedule} {each.timezone}" for name, each in reports.items() if each.schedule}
    if not await _post(server, "/assistants/search", graph_id=GRAPH):
        if wanted:
            _warn(
                f"No report is scheduled, since this server lacks the graph {GRAPH}. Restart `huddle serve`, "
                "or see Schedules in docs/reports.md."
            )
        return set()
    kept = set[str]()
    crons = await _post(server, "/runs/crons/search", limit=1000)
    for cron in sorted(crons, key=lambda each: each["cron_id"]):  # so that every instance keeps the same one
        if name := (cron.get("metadata") or {}).get(_MARK):
            if name in kept or wanted.get(name) != cron["metadata"].get("when"):
                await server.delete(f"/runs/crons/{cron['cron_id']}")
            else:
                kept.add(name)
    for name in wanted.keys() - kept:
        when = reports[name].model_dump(include={"schedule", "timezone"})
        about = {_MARK: name, "when": wanted[name]}
        await _post(server, "/runs/crons", assistant_id=GRAPH, input={"report": name}, metadata=about, **when)
    return kept


async def _post(server: httpx.AsyncClient, path: str, **body: Any) -> Any:
    return (await server.post(path, json=body)).raise_for_status().json()


@lru_cache(16)
def _warn(message: str) -> None:
    logger.warning("%s", message)
