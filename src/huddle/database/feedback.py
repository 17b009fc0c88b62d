"""The turns that users have sent for review."""

import hashlib
from typing import Any

from psycopg.rows import dict_row
from psycopg.types.json import Json

from huddle.database.connection import connected
from huddle.database.projects import current_project

_MOST_LISTED = 200
_ADD = """
    INSERT INTO huddle_meta.feedback (id, project, username, is_right, remark, question, answer, calls)
    VALUES (%(id)s, %(project)s, %(user)s, %(is_right)s, %(remark)s, %(question)s, %(answer)s, %(calls)s)
    ON CONFLICT (id) DO UPDATE
    SET is_right = excluded.is_right, remark = excluded.remark, sent_at = now(), is_open = true"""
_OPEN = """
    SELECT id, username AS user, sent_at, is_right, remark, question, answer, calls FROM huddle_meta.feedback
    WHERE project = %s AND is_open ORDER BY is_right, sent_at DESC LIMIT %s"""


async def add_feedback(user: str, turn: str, calls: list[Any], **about: Any) -> str:
    """Keep a user's verdict on a turn, in place of any earlier one, and return its id."""
    project = await current_project()
    key = hashlib.sha256(ascii([project, user, turn]).encode()).hexdigest()[:32]
    async with connected() as database:
        await database.execute(
            _ADD, {**about, "id": key, "project": project, "user": user, "calls": Json(calls)}
        )
    return key


async def open_feedback() -> list[dict[str, Any]]:
    """Those not yet dealt with: the wrong ones first, and the newest first."""
    given = [await current_project(), _MOST_LISTED]
    async with connected() as database:
        return await (await database.cursor(row_factory=dict_row).execute(_OPEN, given)).fetchall()


async def close_feedback(key: str) -> None:
    given = [key, await current_project()]
    async with connected() as database:
        await database.execute(
            "UPDATE huddle_meta.feedback SET is_open = false WHERE id = %s AND project = %s", given
        )
