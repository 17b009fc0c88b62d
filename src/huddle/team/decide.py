"""A lead's own calls: choosing who works next, and writing up what they found."""

import asyncio
import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any, ClassVar, Self, TypeVar

from langchain_core.messages import AIMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, Field

from huddle.grounding.marks import INSTRUCTION, KEEP_MARKS
from huddle.middleware.model_call import call_model
from huddle.middleware.prompt import Prompt, persona
from huddle.middleware.tool_step import explain
from huddle.models.replies import refusal, refusal_of_call
from huddle.small.route import pick_specialists
from huddle.team.checked_calls import checked_near, withheld_question
from huddle.team.examples import current_examples, sources_named
from huddle.team.roster import Team, why_off_duty
from huddle.team.specialist import Specialist
from huddle.tools.schemas import lean
from huddle.turn.budget import BudgetSpent
from huddle.turn.turn import current_turn

MAX_ASSIGNMENTS = 12
NOTHING_ASKED = "I looked nothing up for that. I can help with these:"

_NEGATION = re.compile(r"\b(no|not|neither|none|cannot)\b|n't", re.I)


class Assignment(BaseModel):
    specialist: str
    task: str = ""


class Decision(BaseModel):
    """Give work to specialists, or reply yourself if none is needed."""

    tool_name: ClassVar[str] = "assign"

    assignments: list[Assignment] = Field(default=[], max_length=MAX_ASSIGNMENTS)
    reply: str = Field(default="", description="Only with no assignments: your words to the user")

    @classmethod
    def in_order(cls, names: list[str]) -> Self:
        """The decision that these specialists each take the user's question, in this order."""
        return cls.model_validate({"assignments": [{"specialist": name} for name in names]})


Kind = TypeVar("Kind", bound=Decision)


async def decide(
    kind: type[Kind],
    team: Team,
    prompt: Prompt,
    *,
    may_answer: bool = False,
    check: Callable[[Kind], None] = lambda decision: None,
) -> Kind:
    """Ask the lead model who works next, with one retry if its choice is unusable.

    With `may_answer`, a reply in prose is the answer to the user, and streams. `check` raises ValueError,
    worded for the model, for a decision that cannot be carried out. No assignments and no reply means that
    the specialists' findings are the answer.
    """
    turn = current_turn.get()
    if turn.on_small_model(lead=True):
        return kind() if may_answer else await _decided_by_names(kind, team, prompt)
    prompt = replace(prompt, system=f"{_on_marks(prompt).system}\nSpecialists:\n{team.roster()}")
    tools = [_schema(kind, team.names)]
    for _ in range(2):
        try:
            reply = await call_model(prompt, tools, speaks=may_answer, must_call=not may_answer)
        except BudgetSpent:
            return kind()
        if declined := refusal(reply):
            turn.note(declined)
            return kind()
        try:
            decision = _read(kind, team, reply, may_answer)
            check(decision)
            return decision
        except ValueError as error:
            prompt = prompt.corrected(reply, f"{explain(error)} Call `{kind.tool_name}` again.")
    if not reply.tool_calls and _is_for_the_user(reply.text, team):
        return kind(reply=reply.text)
    turn.failed = True
    turn.note(
        "I could not decide which specialist should go next: the model twice gave no usable choice. "
        "Please rephrase, or try another model."
    )
    return kind()


async def write_up(prompt: Prompt) -> str:
    """Have the lead model write text, with no tools. It streams, and is empty if the budget is spent."""
    try:
        return (await call_model(_on_marks(prompt), speaks=True)).text
    except BudgetSpent:
        return ""


async def _decided_by_names(kind: type[Kind], team: Team, prompt: Prompt) -> Kind:
    """Decide on a small model, which only names the specialists and writes no tasks."""
    if len(team.names) == 1 and not team.off_duty:
        return kind.in_order(list(team.names))
    # Those off duty may be picked too: code then says why, where the model would pick the next best.
    try:
        withheld = withheld_question()

        def with_its_examples(member: Specialist) -> Specialist:
            near = checked_near(member, prompt.task, withheld)
            return replace(member, examples=[*current_examples(member.examples), *near])

        members = await asyncio.to_thread(list, map(with_its_examples, [*team, *team.off_duty.values()]))
        picked = await pick_specialists(
            members,
            prompt,
            await asyncio.to_thread(sources_named, team, prompt.task),
        )
    except BudgetSpent:
        return kind()
    for name in filter(team.off_duty.__contains__, picked):
        current_turn.get().note(why_off_duty(team.off_duty[name]))
    if names := [name for name in picked if name in team.names]:
        return kind.in_order(names)
    skills = "\n".join(f"- {member.description}" for member in team)
    return kind() if picked else kind(reply=f"{NOTHING_ASKED}\n\n{skills}")


def _on_marks(prompt: Prompt) -> Prompt:
    """Tell the lead model to keep citation marks, and accept figures in `team.md` as having a source."""
    turn = current_turn.get()
    turn.take_instructions(persona())
    if turn.on_small_model(lead=True) or INSTRUCTION in prompt.system:
        return prompt
    return replace(prompt, system=f"{prompt.system}\n{KEEP_MARKS}")


def _is_for_the_user(text: str, team: Team) -> bool:
    """Whether prose is a reply, such as a greeting, and not a garbled try at choosing."""
    words = re.findall(r"[\w-]+", text.lower())
    about_choosing = re.search(r"[{<]|\b(specialist|assign|route)\b", text, re.I)
    is_a_sentence = len(words) > 1 or text.endswith(("!", "?", "！", "？", "。"))  # noqa: RUF001
    return is_a_sentence and not about_choosing and 4 * sum(word in team.names for word in words) < len(words)


def _read(kind: type[Kind], team: Team, reply: AIMessage, may_answer: bool) -> Kind:
    if reply.tool_calls:
        fields = _fields_of_calls(kind, team, reply)
    elif (written := _fields_in_prose(team, reply.text, loosely=not may_answer)) is not None:
        fields = written
    elif may_answer:
        return kind(reply=reply.text)
    else:
        raise ValueError(f"The reply named no single specialist out of: {', '.join(team.names)}.")
    decision = kind.model_validate({key: value for key, value in fields.items() if value is not None})
    for assignment in decision.assignments:
        name = _bare(assignment.specialist, team)
        if name in team.off_duty:
            current_turn.get().note(why_off_duty(team.off_duty[name]))
        elif name not in team.names:
            raise ValueError(f"The specialists are {', '.join(team.names)}; {name[:40]!r} is not one.")
        assignment.specialist = name
    if decision.assignments:
        decision.assignments = [each for each in decision.assignments if each.specialist in team.names]
        decision.reply = ""
    elif not decision.reply.strip() and not may_answer:
        raise ValueError("It held neither an assignment nor a reply.")
    return decision


def _fields_of_calls(kind: type[Decision], team: Team, reply: AIMessage) -> dict[str, Any]:
    """Merge all of a reply's tool calls into the fields of one decision."""
    fields: dict[str, Any] = {}
    assignments: list[Any] = []
    for call in reply.tool_calls:
        if problem := refusal_of_call(reply, call):
            raise ValueError(problem)
        if call["name"] in team.names:
            assignments.append({**call["args"], "specialist": call["name"]})
        elif call["name"] == kind.tool_name:
            fields |= call["args"]
            assignments += _assignments_in(call["args"])
        else:
            raise ValueError(f"The only tool is `{kind.tool_name}`.")
    return {**fields, "assignments": assignments}


def _assignments_in(fields: dict[str, Any]) -> list[Any]:
    given = fields.get("assignments") or ([fields] if "specialist" in fields else [])
    listed = given if isinstance(given, list) else [given]
    return [{"specialist": item} if isinstance(item, str) else item for item in listed]


def _fields_in_prose(team: Team, text: str, *, loosely: bool) -> dict[str, Any] | None:
    """Parse a decision that a model wrote as text: JSON, a specialist's name or, if `loosely`, a sentence."""
    try:
        written = json.loads(text.strip("`\n ").removeprefix("json"))
    except ValueError:
        written = None
    if isinstance(written, dict) and (_assignments_in(written) or "reply" in written):
        return {**written, "assignments": _assignments_in(written)}
    named = [name for name in team.names if re.search(rf"(?<![a-z0-9-]){name}(?![a-z0-9-])", text.lower())]
    if _bare(text, team) in team.names:
        return {"assignments": [{"specialist": text}]}
    if loosely and len(named) == 1 and len(text) < 200 and not _NEGATION.search(text):
        return {"assignments": [{"specialist": named[0]}]}
    return None


def _bare(written: str, team: Team) -> str:
    """A specialist's name without the quotes, emphasis or "agent" that models put around it."""
    name = written.lower().strip("*_`'\". \n")
    return name if name in (*team.names, *team.off_duty) else re.sub(r"[ _-](agent|specialist)$", "", name)


@lru_cache(maxsize=64)
def _schema(kind: type[Decision], names: tuple[str, ...]) -> dict[str, Any]:
    schema: dict[str, Any] = lean(convert_to_openai_tool(kind))
    schema["function"]["name"] = kind.tool_name
    item = schema["function"]["parameters"]["properties"]["assignments"]["items"]
    item["properties"]["specialist"]["enum"] = list(names)
    item["required"] = ["specialist", "task"]
    return schema
