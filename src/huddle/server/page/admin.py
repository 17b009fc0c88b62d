"""The page's routes for an admin."""

from typing import Any

from fastapi import APIRouter, Depends

from huddle.database.usage import usage_by_day
from huddle.documents.tables import page_table
from huddle.server.auth import admin

_DAYS = 30

router = APIRouter(dependencies=[Depends(admin)])


@router.get("/usage")
async def usage() -> dict[str, Any]:
    rows = [each.row() for each in await usage_by_day(_DAYS)]
    return page_table(rows, len(rows))
