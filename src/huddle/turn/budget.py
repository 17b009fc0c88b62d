"""A turn's limits on model calls and seconds, and what it has spent."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from langchain_core.messages import AIMessage
from langchain_core.messages.ai import UsageMetadata
from pydantic import BaseModel, Field, InstanceOf, NonNegativeFloat, NonNegativeInt

from huddle.context import Context


class Budget(BaseModel):
    context: Context  # it has the limits
    models: list[str] = []
    small_model: str = ""  # the title of one of them that was asked in the small way
    model_calls: NonNegativeInt = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    earlier_seconds: NonNegativeFloat = 0
    extra_seconds: float = 0  # waits for a local model or for data, which `max_seconds` does not count
    stopped: str = ""  # why no further model call may be made
    cut_short: bool = False

    # For this run alone.
    started: float = Field(default_factory=time.monotonic, exclude=True)
    deadlines: set[InstanceOf[asyncio.Timeout]] = Field(default_factory=set, exclude=True)  # of running tools
    calls_in_flight: int = Field(default=0, exclude=True)

    @property
    def seconds(self) -> float:
        """The seconds spent on this turn so far, not counting waits for approval."""
        return self.earlier_seconds + time.monotonic() - self.started

    @property
    def seconds_left(self) -> float:
        return self.context.max_seconds + self.extra_seconds - self.seconds

    def allow(self, seconds: float) -> None:
        """Extend the time limit, and the deadlines of running tools, by time that was spent waiting."""
        self.extra_seconds += seconds
        for deadline in self.deadlines:
            if (when := deadline.when()) is not None and not deadline.expired():
                deadline.reschedule(when + seconds)


class BudgetSpent(Exception):
    """No further model call may be made in this turn."""


@contextmanager
def reserved_call(budget: Budget) -> Iterator[None]:
    """Reserve a model call from the budget, so parallel branches cannot overspend. Raises BudgetSpent."""
    limit = budget.context.max_model_calls
    if budget.stopped:
        raise BudgetSpent(budget.stopped)
    if budget.model_calls + budget.calls_in_flight >= limit:
        calls = "calls" if limit > 1 else "call"
        _stop(budget, f"it reached its limit of {limit} model {calls} (`max_model_calls`)")
    if budget.seconds_left <= 0:
        stop_for_time(budget)
    budget.calls_in_flight += 1
    try:
        yield
    finally:
        budget.calls_in_flight -= 1


def can_afford_a_call(budget: Budget, *, leaving: int = 0) -> bool:
    calls_left = budget.context.max_model_calls - budget.model_calls
    return not budget.stopped and calls_left > leaving and budget.seconds_left > 0


def is_last_call(budget: Budget) -> bool:
    """Whether the call that was just reserved leaves none after it."""
    return budget.model_calls + budget.calls_in_flight == budget.context.max_model_calls


def charge(budget: Budget, model: str, reply: AIMessage) -> None:
    budget.model_calls += 1
    if model not in budget.models:
        budget.models.append(model)
    if reply.usage_metadata:
        budget.input_tokens += reply.usage_metadata["input_tokens"]
        budget.output_tokens += reply.usage_metadata["output_tokens"]
        budget.cached_tokens += cached_tokens(reply.usage_metadata)


def cached_tokens(usage: UsageMetadata) -> int:
    return usage.get("input_token_details", {}).get("cache_read") or 0


def stop_for_time(budget: Budget) -> NoReturn:
    _stop(budget, f"it reached its time limit of {budget.context.max_seconds:g} seconds (`max_seconds`)")


def _stop(budget: Budget, reason: str) -> NoReturn:
    budget.stopped = f"This turn stopped early because {reason}."
    budget.cut_short = True
    raise BudgetSpent(budget.stopped)
