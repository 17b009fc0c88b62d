"""A thread's evidence. It lives in the Store, so nothing that a client puts in a message can add to it."""

import time

from pydantic import TypeAdapter

from huddle.evidence.grounding import Evidence, unsupported
from huddle.evidence.turn import Turn

_RECORDS = TypeAdapter(list[Evidence])


async def save_evidence(turn: Turn) -> None:
    if turn.ledger.evidence:
        records = _RECORDS.dump_json(turn.ledger.evidence).decode()
        await turn.store.put("evidence", turn.id, {"at": time.time(), "records": records})


async def thread_evidence(turn: Turn) -> list[Evidence]:
    """Everything so far, oldest first."""
    earlier = sorted(await turn.store.all("evidence"), key=lambda saved: saved["at"])
    return [
        *(item for saved in earlier for item in _RECORDS.validate_json(saved["records"])),
        *turn.ledger.evidence,
    ]


async def find_unsupported(turn: Turn, text: str) -> list[str]:
    ledger = turn.ledger
    # Most answers rest on this turn alone, which spares reading the Store. Python may hold older values.
    if not any(item.tool == "run_python" for item in ledger.evidence) and not unsupported(
        text, ledger.evidence, ledger.user_words
    ):
        return []
    return unsupported(text, await thread_evidence(turn), ledger.user_words)
