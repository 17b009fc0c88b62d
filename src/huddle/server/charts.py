"""Serves the pictures that answers link to."""

import asyncio

from fastapi import APIRouter, HTTPException, Response

from huddle.tools.charts.picture import Drawing
from huddle.tools.charts.spec import Spec, build_spec
from huddle.tools.charts.store import Chart, load_chart
from huddle.tools.charts.tool import render
from huddle.tools.errors import ToolFailure, ToolUnavailable

_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "private, max-age=31536000, immutable"}

router = APIRouter()
_redrawing = asyncio.Semaphore(1)  # so that a flood of requests cannot hold the workers that draw for runs


@router.get("/charts/{chart_id}.png")
async def chart(chart_id: str, narrow: bool = False, dark: bool = False) -> Response:
    """A chart's picture. A narrow or dark one is drawn on demand; if that fails, the stored one is sent."""
    png, drawing = await kept_chart(chart_id)
    if drawing and (narrow or dark):
        try:
            async with _redrawing:
                png = await render(await asyncio.to_thread(_spec, drawing, narrow, dark))
        except ToolFailure:
            return Response(png, media_type="image/png", headers=_HEADERS | {"Cache-Control": "no-store"})
    return Response(png, media_type="image/png", headers=_HEADERS)


async def kept_chart(chart_id: str) -> Chart:
    try:
        kept = await load_chart(chart_id)
    except ToolUnavailable as error:
        raise HTTPException(503, str(error)) from None
    if kept is None:
        raise HTTPException(404, "There is no such chart.")
    return kept


def _spec(drawing: str, narrow: bool, dark: bool) -> Spec:
    return build_spec(Drawing.model_validate_json(drawing), narrow=narrow, dark=dark)
