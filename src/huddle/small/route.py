"""Choose specialists for a small model: by the nearest examples if they agree, and else by asking it."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Protocol

from huddle.middleware.examples import Cue, Example
from huddle.middleware.model_call import call_model
from huddle.middleware.prompt import Prompt
from huddle.result import compact_json
from huddle.small.nearness import MARGIN, nearest
from huddle.small.wire import brief_turn
from huddle.turn.turn import current_turn

_PICK = (
    "Name the specialist who should answer the last message, as a JSON list. Name a second only if it needs "
    "both. For small talk, give an empty list.\nSpecialists:\n"
)
_SMALL_TALK = [
    Example(question=each, answer="-")
    for each in (
        "Good morning!",
        "Great, thanks a lot.",
        "What sort of things can I ask you?",
        "Who made you?",
    )
]
_SHOWN = 2
_NEAR, _VERY_NEAR = 0.25, 0.5
_MOST_NAMES = 3


class Member(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def summary(self) -> str: ...
    @property
    def examples(self) -> Sequence[Example]: ...
    @property
    def cues(self) -> Sequence[Cue]: ...
    @property
    def tool_names(self) -> list[str]: ...


async def pick_specialists(
    members: Sequence[Member], prompt: Prompt, sources: Mapping[str, bool]
) -> list[str]:
    """Choose the specialists for a question, in order; none for small talk.

    `sources` are those with connected data, each with whether the question has any word of that data.
    """
    question, names = prompt.task, [member.name for member in members]
    able = [member.name for member in members if not _is_unasked(member, question)]
    if len(able) == 1 and sources.get(able[0]):
        return able
    needed: dict[int, list[str]] = {id(each): [] for each in _SMALL_TALK}
    examples = list(_SMALL_TALK)
    for member in (each for each in members if not _is_unasked(each, question)):
        for each in (each for each in member.examples if not each.follow_up and each.after in ("", *names)):
            examples.append(each)
            needed[id(each)] = [*filter(None, [each.after]), member.name]
    examples = [each for each in examples if not (each.partial or each.chart)]
    ranked = nearest(question, examples, [cue for member in members for cue in member.cues])
    score, vote = ranked[0][0], needed[id(ranked[0][1])]
    rival = next((other for other, example in ranked if needed[id(example)] != vote), 0)
    # The examples cannot settle it if another member has none, or is cued by the question.
    is_blind = any(
        not member.examples or _is_called_for(member, question)
        for member in members
        if member.name not in vote
    )
    receipt = current_turn.get().last_receipt
    before = receipt["specialists"] if receipt else []
    # A follow-up has few words of its own, so it must be nearer still to go to someone else.
    is_near = score >= (_NEAR if before in ([], vote) else _VERY_NEAR)
    if vote and score - rival >= MARGIN and is_near and not is_blind:
        return vote

    last = [brief_turn(asked, compact_json(before)) for asked, _ in prompt.earlier[-1:]]
    shown = [each for _, each in ranked if needed[id(each)]][:_SHOWN]
    request = Prompt(
        _PICK + "\n".join(f"- {member.name}: {member.summary}" for member in members),
        [*([each.question, compact_json(needed[id(each)])] for each in reversed(shown)), *last],
        question,
        examples=tuple((each.question, "[]") for each in _SMALL_TALK[1:3]),
        dated=False,
    )
    shape = {"type": "array", "items": {"enum": names}, "maxItems": _MOST_NAMES}
    picked: list[str] = []
    with suppress(ValueError, TypeError):  # it was cut off
        named = json.loads((await call_model(request, shape=shape)).text)
        picked = [name for name in dict.fromkeys(named) if name in names]
    # The model tends to add specialists whose cues are missing. Drop them, unless nobody would be left.
    asked = [name for name in picked if not _is_unasked(members[names.index(name)], question)]
    # Likewise drop those whose examples have almost nothing in common with the question.
    near = {name for score, each in ranked if score >= MARGIN for name in needed[id(each)]}
    near |= {each.name for each in members if each.name in sources or not each.examples}
    asked = [name for name in asked if name in near] or asked
    return asked or (list(sources) if picked and len(sources) == 1 else picked)


def _is_unasked(member: Member, question: str) -> bool:
    """Whether all of a specialist's tools need a cue (trigger words), and the question has none."""
    absent = {cue.tool for cue in member.cues if not (cue.parameter or cue.is_in(question))}
    return bool(absent) and absent >= set(member.tool_names)


def _is_called_for(member: Member, question: str) -> bool:
    """Whether all of a specialist's tools need a cue (trigger words), and the question has at least one."""
    return _is_unasked(member, "") and not _is_unasked(member, question)
