"""The end of a turn: the answer, the notes that code adds to it, and the receipt."""

import re
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.types import Overwrite

from huddle.evidence.records import save_evidence
from huddle.evidence.turn import Turn, current_turn
from huddle.middleware.tracing import label_trace
from huddle.middleware.voice import current_voice
from huddle.state import State
from huddle.team.checking import checked, unsupported_note
from huddle.team.findings import answers_of, loose_ends
from huddle.team.turns import close_turn, step
from huddle.tools.data_status import SAMPLE_WARNING

_SIGN_OFF = re.compile(r"\W*((all |task )?(done|finish(ed)?|completed?|ok(ay)?|end|final answer)\W*)?", re.I)


@step
async def finish(state: State) -> dict[str, Any]:
    turn = current_turn.get()
    draft, rest = _draft(state)
    draft, doubtful = await checked(turn, state["ask"]["question"], draft)
    if draft.count("```") % 2:  # a reply cut off inside a code block would swallow what follows
        draft += "\n```"
    from_sample = _draws_on_sample(turn, draft, state["messages"])
    notes = [
        turn.ledger.stopped,
        *turn.ledger.notes,
        SAMPLE_WARNING * from_sample,
        unsupported_note(doubtful),
    ]
    text = _with_notes([draft, *rest, *turn.ledger.attachments], notes)
    await save_evidence(turn)
    message = AIMessage(
        text,
        id=current_voice.get().conclude(text),
        response_metadata={"tables": turn.ledger.tables, "sample": from_sample},
    )
    receipt = turn.receipt(doubtful)
    label_trace(outcome=receipt["outcome"])
    close_turn()
    return {"messages": [message], "receipt": receipt, "findings": Overwrite([]), "answer": ""}


def _draft(state: State) -> tuple[str, list[str]]:
    """What models wrote for the user, and what code shows in place of any answer that is missing."""
    answer, findings = state["answer"], state["findings"]
    if len(answer) < 40 and _SIGN_OFF.fullmatch(answer):
        draft, rest = answers_of(findings), loose_ends(findings)
        if draft or rest:
            return draft, rest
    return answer, []


def _with_notes(parts: list[str], notes: list[str]) -> str:
    body = "\n\n".join(filter(None, parts))
    notes = [note for note in notes if note and note not in parts]
    if not body:
        return "\n\n".join(notes) or "No answer was found."
    return "\n\n".join([body, *(f"> {note}" for note in notes)])


def _draws_on_sample(turn: Turn, draft: str, messages: Sequence[BaseMessage]) -> bool:
    if turn.ledger.used_sample is not None:
        return turn.ledger.used_sample
    # With no new query, a figure may still come from an earlier answer or table.
    return any(map(str.isdigit, draft)) and any(
        message.response_metadata.get("sample") for message in messages
    )
