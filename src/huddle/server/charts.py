"""Serves the pictures that answers link to."""

import asyncio

from fastapi import APIRouter, HTTPException, Response

from huddle.tools.charts.store import load_chart
from huddle.tools.errors import ToolUnavailable

_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "private, max-age=31536000, immutable"}

router = APIRouter()
_connections = asyncio.Semaphore(4)  # a flood of requests must not use up Postgres's


@router.get("/charts/{chart_id}.png")
async def chart(chart_id: str) -> Response:
    try:
        async with _connections:
            png = await load_chart(chart_id)
    except ToolUnavailable as error:
        raise HTTPException(503, str(error)) from None
    if png is None:
        raise HTTPException(404, "There is no such chart.")
    return Response(png, media_type="image/png", headers=_HEADERS)
