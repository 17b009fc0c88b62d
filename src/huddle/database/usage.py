"""What each user has spent, by day in UTC. It is in Postgres, so that every instance counts the same."""

from datetime import date
from typing import NamedTuple

from psycopg.rows import class_row

from huddle.database.connection import connected
from huddle.database.projects import current_project

_TODAY = "(now() AT TIME ZONE 'UTC')::date"
_ADD = """
    INSERT INTO huddle_meta.usage AS old
        (project, username, turn, failed, input_tokens, output_tokens, dollars)
    VALUES (%(project)s, %(user)s, %(turn)s, coalesce(%(failed)s, false), %(read)s, %(written)s, %(dollars)s)
    ON CONFLICT (project, username, day, turn) DO UPDATE SET
        failed = coalesce(%(failed)s, old.failed), input_tokens = old.input_tokens + %(read)s,
        output_tokens = old.output_tokens + %(written)s, dollars = old.dollars + %(dollars)s"""
_BY_DAY = f"""
    SELECT day, username AS user, count(*) AS turns, count(*) FILTER (WHERE failed) AS failures,
           sum(input_tokens + output_tokens)::bigint AS tokens, coalesce(sum(dollars), 0) AS dollars,
           bool_and(dollars IS NOT NULL) AS is_priced
    FROM huddle_meta.usage
    WHERE project = %(project)s AND day > {_TODAY} - %(days)s AND %(user)s IN ('', username)
    GROUP BY day, username ORDER BY day DESC, username"""


class Day(NamedTuple):
    day: date
    user: str
    turns: int
    failures: int
    tokens: int
    dollars: float
    is_priced: bool  # no call was to a model whose price is not known

    def row(self) -> dict[str, object]:
        """As a person reads it. Dollars are left empty where they would be too few."""
        counts = {"turns": self.turns, "failures": self.failures, "tokens": self.tokens}
        dollars = round(self.dollars, 4) if self.is_priced else None
        return {"day": str(self.day), "user": self.user, **counts, "dollars": dollars}


async def add_usage(
    user: str,
    turn: str,
    *,
    failed: bool | None = None,
    read: int = 0,
    written: int = 0,
    dollars: float | None = 0,
) -> None:
    """Add to a turn's tokens and cost, and set whether it failed. Raises Unreachable."""
    given = {"user": user, "turn": ascii(turn)[:100], "failed": failed, "read": read, "written": written}
    project = await current_project()
    async with connected() as database:
        await database.execute(_ADD, {**given, "dollars": dollars, "project": project})


async def usage_by_day(days: int, user: str = "") -> list[Day]:
    """The last so many days, today first. Raises Unreachable."""
    given = {"project": await current_project(), "days": days, "user": user}
    async with connected() as database:
        return await (await database.cursor(row_factory=class_row(Day)).execute(_BY_DAY, given)).fetchall()
