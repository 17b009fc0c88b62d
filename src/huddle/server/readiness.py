"""`GET /ready`, for load balancers. It needs no key, so it gives states and no details."""

import asyncio

import psycopg
from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse

from huddle.team import load_team
from huddle.tools.errors import ToolFailure
from huddle.tools.toolbox import served_tools

router = APIRouter()

_TIMEOUT_SECONDS = 3


@router.get("/ready")
async def ready(request: Request) -> JSONResponse:
    state, toolbox = await asyncio.gather(_data_state(request.app.state.database_url), _toolbox_is_up())
    data = (state or "unknown") if load_team().reads_sales() else "unused"
    is_ready = bool(state) and toolbox and data in ("ready", "sample", "unused")
    body = {
        "ready": is_ready,
        "postgres": "up" if state else "down",
        "toolbox": "up" if toolbox else "down",
        "data": data,
    }
    return JSONResponse(body, 200 if is_ready else 503, {"Cache-Control": "no-store"})


async def _data_state(url: str) -> str | None:
    try:
        async with (
            asyncio.timeout(_TIMEOUT_SECONDS),
            await psycopg.AsyncConnection.connect(url) as connection,
        ):
            row = await (await connection.execute("SELECT state FROM hdb_data_status")).fetchone()
    except (psycopg.Error, TimeoutError):
        return None
    return row[0] if row else None


async def _toolbox_is_up() -> bool:
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            await served_tools()
    except (ToolFailure, TimeoutError):
        return False
    return True
