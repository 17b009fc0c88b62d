"""One question's turn, shared by every agent that works on it, and saved with each checkpoint."""

import asyncio
import time
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, InstanceOf

from huddle.grounding.check import Evidence
from huddle.grounding.citation import Citation
from huddle.result import Row
from huddle.settings import is_small
from huddle.state import Facts, Receipt
from huddle.turn.attachments import Attachment
from huddle.turn.budget import Budget
from huddle.turn.card import Card
from huddle.turn.record import Record
from huddle.turn.store import Past, ThreadStore, UnknownTable, stored_table
from huddle.turn.upgrade import current_turn_record
from huddle.users import Viewer

MAX_CONCURRENT_SPECIALISTS = 4


class Turn(Record, Budget, BaseModel):
    """All that one question has found and spent. Checkpoints store these fields, so do not rename them."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    step: int = 0  # counts the times that it was saved
    instructions: str = ""  # the client's system messages
    request_key: str = ""  # the same for every run of one question, so that none repeats another's write

    # How it is going.
    awaiting: str = ""  # the id of the reply whose calls wait for approval
    card: Card | None = None  # what a person was last shown of those calls
    order: list[str] = []  # the specialists whom a small model named, and who have not yet worked
    repair_tried: bool = False
    failed: bool = False
    rejected: bool = False  # a person turned a write down, which is no failure
    may_have_written: bool = False
    database_down: bool = False

    # Read from the thread's messages, so a checkpoint need not hold them again.
    question_id: str = Field(default="", exclude=True)
    user_words: list[str] = Field(default=[], exclude=True)
    past: InstanceOf[Past] = Field(default_factory=Past, exclude=True)
    attached: list[Attachment] = []  # to the question
    last_receipt: Receipt | None = Field(default=None, exclude=True)  # whose call a follow-up varies

    # For this run alone.
    id: str = Field(exclude=True)
    store: InstanceOf[ThreadStore] = Field(exclude=True)
    viewer: InstanceOf[Viewer] | None = Field(default=None, exclude=True)  # None if no rules hold for it
    earlier_evidence: InstanceOf[Evidence] | None = Field(default=None, exclude=True)  # None until it is read
    node: Any = Field(default=None, exclude=True)  # the config of the graph's node that is running
    showing: asyncio.Lock = Field(default_factory=asyncio.Lock, exclude=True)  # for its interim message
    has_acted: bool = Field(default=False, exclude=True)  # it has taken a person's decision, or written
    example: Any = Field(default=None, exclude=True)  # the example that the question was found to match
    paused_agents: list[Any] = Field(default=[], exclude=True)  # checkpoints to save if the step pauses
    fillings: dict[str, Any] = Field(default={}, exclude=True)  # the task for each reference in braces
    pausing: bool = Field(default=False, exclude=True)  # it has asked for an approval, and is about to end
    dismissed: bool = Field(default=False, exclude=True)  # the client closed the pending approval unanswered
    approvals: asyncio.Condition = Field(default_factory=asyncio.Condition, exclude=True)
    seats: asyncio.Semaphore = Field(
        default_factory=lambda: asyncio.Semaphore(MAX_CONCURRENT_SPECIALISTS), exclude=True
    )

    @property
    def words(self) -> list[str]:
        """Everything the user has said, including in approvals. A figure found here needs no other source."""
        return [*self.user_words, *self.approval_words]

    def on_small_model(self, *, lead: bool) -> bool:
        return is_small(self.context.model_name(lead=lead))

    def receipt(self, unsupported: list[str], citations: Sequence[Citation] = ()) -> Receipt:
        return Receipt(
            outcome="budget" if self.cut_short else "failed" if self.failed else "answered",
            specialists=self.specialists,
            tool_calls=self.tool_calls,
            model_calls=self.model_calls,
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            seconds=round(self.seconds, 3),
            unsupported=unsupported,
            citations=list(citations),
            models=self.models,
            cached_tokens=self.cached_tokens,
        )

    def saved(self) -> Facts:
        """The turn as JSON for a checkpoint, without what can be read again from the messages."""
        now = time.monotonic()
        self.earlier_seconds, self.started = self.earlier_seconds + now - self.started, now
        self.step += 1
        left_out = {"attached": {"__all__": {"data"}}}
        return Facts(turn_id=self.id, step=self.step, record=self.model_dump_json(exclude=left_out))

    @classmethod
    def restored(cls, record: str, turn_id: str, store: ThreadStore) -> Self:
        fields = current_turn_record(record)
        kept = {name: value for name, value in fields.items() if name in _SAVED}
        turn = cls.model_validate({**kept, "id": turn_id, "store": store})
        turn.extra_seconds = min(turn.earlier_seconds, turn.extra_seconds)  # a client can edit a checkpoint
        return turn


_SAVED = {name for name, field in Turn.model_fields.items() if not field.exclude}

current_turn: ContextVar[Turn] = ContextVar("current_turn")


async def load_table(turn: Turn, handle: str) -> tuple[list[Row], int]:
    """A table of this turn or an earlier one, and the number of rows that it was cut from."""
    reference = handle if handle in turn.tables else turn.past.table(handle)
    saved = await stored_table(turn.store, reference) if handle.isalnum() else None
    if saved is None:
        raise UnknownTable(
            f"There is no table {handle[:40]!r} in this conversation. Use the `table` value of a result."
        )
    return saved
