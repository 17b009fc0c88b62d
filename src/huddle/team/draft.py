"""Check a draft answer against the evidence, as the run's `grounding` mode asks, and word the doubts."""

from contextlib import suppress

from langchain_core.messages import AIMessage

from huddle.grounding.check import Check
from huddle.grounding.marks import INSTRUCTION, without_marks, without_table_marks
from huddle.middleware.prompt import Prompt
from huddle.models.hosted import ModelFailure
from huddle.result import clipped
from huddle.team.decide import write_up
from huddle.turn.budget import can_afford_a_call
from huddle.turn.evidence import check_answer, thread_evidence
from huddle.turn.readable import escaped
from huddle.turn.turn import Turn

REPAIR = "You correct answers so that every figure and URL comes from the tool results. Give only the answer."
_RESULTS_FOR_REPAIR = 8
_NAMED_IN_NOTE = 6


async def checked(turn: Turn, question: str, draft: str) -> Check:
    """Check a draft answer's figures.

    In `repair` mode, the model gets one try at correcting any that fail.
    """
    if turn.context.grounding == "off":
        return Check([], [], without_marks(draft))
    found = await check_answer(turn, draft)
    may_repair = turn.context.grounding == "repair" and not turn.repair_tried
    if found.doubts and may_repair and can_afford_a_call(turn):
        with suppress(ModelFailure):  # the draft is still an answer, and is flagged
            if mended := await write_up(await _repair_prompt(turn, question, draft, found)):
                return await check_answer(turn, mended)
    return found


def standing_doubts(turn: Turn, found: Check) -> list[str]:
    """The tools' warnings to show the user, except on an unused result whose tool was called again later."""
    cited = calls_cited(found)
    standing = []
    for place, item in enumerate(turn.evidence):
        later = turn.evidence[place + 1 :]
        is_replaced = turn.context.grounding != "off" and any(each.tool == item.tool for each in later)
        is_passed_on = item.handle and any(item.handle in str(each.arguments) for each in later)
        if item.doubt and (item.id in cited or is_passed_on or not is_replaced):
            standing.append(item.doubt)
    return list(dict.fromkeys(standing))


def calls_cited(found: Check) -> set[str]:
    places = [place for each in found.citations for place in (each, *each.get("inputs", []))]
    return {place["call"] for place in places if "call" in place}


def repair_request(doubtful: list[str]) -> str:
    named = "; ".join(doubtful)
    return f"No tool result bears out: {named}. Write it for the user again, with each corrected or left out."


def doubt_notes(found: Check) -> list[str]:
    """Notes for the user on an answer's figures: a line each for the wrong, the assumed and the untraced."""
    wrong = [
        f"{_as_code(each.figure)} {escaped(clipped(each.reason, 300))}"
        for each in found.doubts
        if each.reason
    ]
    assumed = [_as_code(each["figure"]) for each in found.citations if each["source"] == "assumed"]
    untraced: dict[str, list[str]] = {}
    for each in (each for each in found.doubts if not each.reason):
        untraced.setdefault(each.input, []).append(_as_code(each.figure))
    groups = [
        f"{_listed(figures)}, worked out from {_as_code(source)}, which has no source"
        if source
        else _listed(figures)
        for source, figures in sorted(untraced.items())
    ]
    lines = {
        "Wrong": _listed(wrong, "; "),
        "Suggested or assumed, not looked up": _listed(assumed),
        "Not traced": _listed(groups, "; "),
    }
    return [f"{title}: {line}." for title, line in lines.items() if line]


async def _repair_prompt(turn: Turn, question: str, draft: str, found: Check) -> Prompt:
    recent = (await thread_evidence(turn)).results[-_RESULTS_FOR_REPAIR:]
    results = "\n".join(f"{item.tool}: {item.for_model()}" for item in recent) or "None."
    reasons = (f"{doubt.figure} {doubt.reason}." for doubt in found.doubts if doubt.reason)
    complaint = " ".join([repair_request(found.unsupported), *reasons])
    system = REPAIR if turn.on_small_model(lead=True) else f"{REPAIR}\n{INSTRUCTION}"
    prompt = Prompt(system, [], f"{question}\n\nTool results:\n{results}")
    return prompt.corrected(AIMessage(without_table_marks(draft)), complaint)


def _listed(parts: list[str], between: str = ", ") -> str:
    distinct = list(dict.fromkeys(parts))
    more = len(distinct) - _NAMED_IN_NOTE
    return between.join(distinct[:_NAMED_IN_NOTE]) + (f" and {more} more" if more > 0 else "")


def _as_code(figure: str) -> str:
    return f"`{figure.replace('`', '')[:200]}`"
