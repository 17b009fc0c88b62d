"""Read a person's answer to a request for approval."""

from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

_YES = {"yes", "y", "approve", "approved", "accept", "ok", "okay", "confirm", "true"}
_NO = {"no", "n", "reject", "rejected", "deny", "false"}


class EditedAction(BaseModel):
    name: str | None = None
    args: dict[str, Any]


class Verdict(BaseModel):
    type: Literal["approve", "edit", "reject"]
    message: str | None = Field(default=None, max_length=2000)
    edited_action: EditedAction | None = None


class _Answer(BaseModel):
    decisions: list[Verdict]


def read_verdicts(answer: object, tools: list[str]) -> list[Verdict] | None:
    """One verdict for each tool call, or None if the answer is not clear about them all."""
    if isinstance(answer, str | bool):
        word = str(answer).lower().strip(" .!\n\"'")
        if word in _YES | _NO:
            return [Verdict(type="approve" if word in _YES else "reject")] * len(tools)
        return None
    try:
        verdicts = _Answer.model_validate(answer).decisions
    except ValidationError:
        return None
    fits = len(verdicts) == len(tools) and all(map(_fits, verdicts, tools))
    return verdicts if fits else None


def _fits(verdict: Verdict, tool: str) -> bool:
    """An edit may change the arguments, but not the tool."""
    if verdict.type != "edit":
        return verdict.edited_action is None
    return verdict.edited_action is not None and verdict.edited_action.name in (None, tool)
