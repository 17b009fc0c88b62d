"""Hold a turn to its user's rules and daily cap, as `users.yaml` has them at each call."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, NoReturn

from langchain_core.messages import AIMessage

from huddle.database.connection import Unreachable
from huddle.database.usage import add_usage, usage_by_day
from huddle.middleware.prompt import Prompt
from huddle.models.prices import cost_of
from huddle.sql.access import current_viewer
from huddle.turn.budget import BudgetSpent
from huddle.turn.readable import escaped
from huddle.turn.turn import Turn
from huddle.users import FILE_NAME, Viewer

logger = logging.getLogger(__name__)

_CHARACTERS_A_TOKEN = 4


async def admit(turn: Turn) -> Viewer | None:
    """Read the user's rules afresh, and stop the turn if they are not let in. None if it has no rules."""
    turn.viewer = await asyncio.to_thread(current_viewer) if turn.store.user else None
    if turn.viewer and turn.viewer.refusal:
        turn.stopped, turn.failed = escaped(turn.viewer.refusal).replace("\\`", "`"), True
    return turn.viewer


async def log_usage(turn: Turn, **spent: Any) -> None:
    """Add to the record of a user's turn, as `add_usage` does."""
    if turn.viewer and not turn.viewer.refusal:
        try:
            await add_usage(turn.viewer.name, turn.id, **spent)
        except Unreachable as error:  # a cap cannot be checked either, so a capped user gets no further call
            logger.warning("The usage of %s was not recorded: %s", turn.viewer.name, error)


@asynccontextmanager
async def within_the_cap(turn: Turn, model: str, prompt: Prompt) -> AsyncIterator[list[AIMessage]]:
    """Check the cap before a model call, and charge for the reply, which the caller appends to the list.

    Raises BudgetSpent. A call that is stopped, or whose service counts no tokens, is charged by its length.
    """
    replies: list[AIMessage] = []
    if not (viewer := turn.viewer and await admit(turn)):
        yield replies
        return
    await _check_cap(turn, viewer, model)

    async def charge(text: str, counted: Any) -> None:
        sizes = (len(each) // _CHARACTERS_A_TOKEN for each in (prompt.text(), text))
        read, written = (counted["input_tokens"], counted["output_tokens"]) if counted else sizes
        dollars = cost_of(model, read, written, viewer.file.prices)
        await asyncio.shield(log_usage(turn, read=read, written=written, dollars=dollars))

    try:
        yield replies
    except (asyncio.CancelledError, BudgetSpent):
        await charge("", None)
        raise
    await charge(replies[0].text, replies[0].usage_metadata)


async def _check_cap(turn: Turn, viewer: Viewer, model: str) -> None:
    dollars, tokens = viewer.role.dollars_a_day, viewer.role.tokens_a_day
    if viewer.refusal:
        raise BudgetSpent(turn.stopped)
    if dollars is None and tokens is None:
        return
    if dollars is not None and cost_of(model, 1, 1, viewer.file.prices) is None:
        _stop(
            turn,
            f"Your daily cap cannot be kept, since {FILE_NAME} has no price for the model {escaped(model)}.",
        )
    try:
        today = await usage_by_day(1, viewer.name)
    except Unreachable as error:
        _stop(turn, f"Your daily cap cannot be checked. {error}")
    if dollars is not None and sum(each.dollars for each in today) >= dollars:
        _stop_at_the_cap(
            turn, f"${dollars:,.2f}" if dollars >= 0.01 else f"${dollars:f}".rstrip("0").rstrip(".")
        )
    if tokens is not None and sum(each.tokens for each in today) >= tokens:
        _stop_at_the_cap(turn, f"{tokens:,.0f} tokens")


def _stop_at_the_cap(turn: Turn, cap: str) -> NoReturn:
    now = datetime.now(UTC)
    left = now.replace(hour=0, minute=0) + timedelta(days=1) - now
    hours, minutes = divmod(left // timedelta(minutes=1), 60)
    _stop(
        turn,
        f"You have used today's allowance of {cap}. It lifts at midnight UTC, in {hours} h {minutes} min. "
        "The starters need no model, and still work.",
    )


def _stop(turn: Turn, reason: str) -> NoReturn:
    turn.stopped, turn.cut_short = reason, True
    raise BudgetSpent(reason)
