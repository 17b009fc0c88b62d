"""Whether the resale prices are real, made up or still loading."""

from huddle.evidence.turn import current_turn
from huddle.tools.errors import ToolUnavailable
from huddle.tools.toolbox import call_toolbox, toolbox_url
from huddle.tools.toolbox_config import STATUS_TOOL

SAMPLE_WARNING = (
    "These are made-up prices from a generated sample, not real sales. `huddle load` fetches the real ones."
)

_complete: set[str] = set()  # real data never turns back into a sample, so these need no more asking


async def data_notice() -> str:
    """What to say beside a result. Ask before the query, so that a load in between errs on the safe side."""
    turn, url = current_turn.get(), toolbox_url()
    state, detail = "ready", ""
    if url not in _complete:
        (status,) = await call_toolbox(STATUS_TOOL, {})
        state, detail = status["state"], status["detail"] or ""
    if state in ("empty", "loading"):
        raise ToolUnavailable("The resale data is still loading. Ask again in a minute.")
    if state == "failed":
        raise ToolUnavailable(f"The resale data could not be loaded: {detail}")
    turn.ledger.used_sample = turn.ledger.used_sample or state == "sample"
    if state == "sample":
        return SAMPLE_WARNING
    if detail:
        turn.note(detail)
    else:
        _complete.add(url)
    return detail
