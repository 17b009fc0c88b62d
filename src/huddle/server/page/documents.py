"""Answers and past reports as files."""

import asyncio
from typing import Any, Literal

from fastapi import APIRouter, HTTPException, Response

from huddle.database.reports import past_reports, report_file
from huddle.documents.document import conversation_of
from huddle.documents.formats import MEDIA_TYPES, as_file
from huddle.server.auth import Caller, is_admin
from huddle.server.page.sources import Answer

Kind = Literal["html", "xlsx"]

router = APIRouter()


@router.get("/threads/{thread}/document.{kind}")
async def document(answer: Answer, kind: Kind, whole: bool = False) -> Response:
    """One answer, or with `whole` the conversation up to it."""
    saved = await conversation_of(answer.store, answer.messages, only_the_last=not whole)
    return _download(await asyncio.to_thread(as_file, saved, kind), kind)


@router.get("/reports")
async def reports(user: Caller) -> list[dict[str, Any]]:
    """The caller's own. Those that were made for no user, from every row, are an admin's."""
    own = {user, ""} if await is_admin(user) else {user}
    return [each for each in await past_reports() if each["user"] in own or not user]


@router.get("/reports/{key}.{kind}")
async def report(user: Caller, key: str, kind: Kind) -> Response:
    if not any(each["id"] == key and each["has_files"] for each in await reports(user)):
        raise HTTPException(404, "There is no such report.")
    return _download(await report_file(key, as_html=kind == "html"), kind)


def _download(content: bytes, kind: Kind) -> Response:
    headers = {"Content-Disposition": f"attachment; filename=huddle.{kind}", "Cache-Control": "no-store"}
    return Response(
        content, media_type=MEDIA_TYPES[kind], headers=headers | {"X-Content-Type-Options": "nosniff"}
    )
