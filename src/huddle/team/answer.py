"""The end of a turn: the answer, the notes that code adds to it, and the receipt."""

import re
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.types import Overwrite

from huddle.evidence.turn import Turn, current_turn
from huddle.middleware.voice import current_voice
from huddle.state import State
from huddle.team.findings import for_user
from huddle.team.turns import close_turn, step
from huddle.tools.data_status import SAMPLE_WARNING

_SIGN_OFF = re.compile(r"\W*(all |task )?(done|finish(ed)?|completed?|ok(ay)?|end|final answer)?\W*", re.I)


@step
async def finish(state: State) -> dict[str, Any]:
    turn = current_turn.get()
    draft = _draft(state)
    from_sample = _draws_on_sample(turn, draft, state["messages"])
    notes = [turn.ledger.stopped, *turn.ledger.notes, SAMPLE_WARNING if from_sample else ""]
    notes = [note for note in notes if note and note not in draft]
    text = (
        "\n\n".join([draft, *(f"> {note}" for note in notes)] if draft else notes) or "No answer was found."
    )
    message = AIMessage(
        text,
        id=current_voice.get().conclude(text),
        response_metadata={"tables": turn.ledger.tables, "sample": from_sample},
    )
    close_turn()
    return {"messages": [message], "receipt": turn.receipt([]), "findings": Overwrite([]), "answer": ""}


def _draft(state: State) -> str:
    """The lead's answer if it gave one worth the name, else what the specialists found."""
    answer, found = state["answer"], for_user(state["findings"])
    return found if found and len(answer) < 40 and _SIGN_OFF.fullmatch(answer) else answer


def _draws_on_sample(turn: Turn, draft: str, messages: Sequence[BaseMessage]) -> bool:
    if turn.ledger.used_sample is not None:
        return turn.ledger.used_sample
    # With no new query, a figure may still come from an earlier answer or table.
    return any(map(str.isdigit, draft)) and any(
        message.response_metadata.get("sample") for message in messages
    )
