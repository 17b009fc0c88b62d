"""Send a turn for review, and let an admin correct its call and save it as a checked question."""

import asyncio
import logging
import threading
from datetime import date
from pathlib import Path
from typing import Annotated, Any
from uuid import UUID

from fastapi import APIRouter, Depends, HTTPException
from langsmith import Client
from langsmith.utils import LangSmithConflictError, LangSmithError, tracing_is_enabled
from pydantic import AfterValidator, BaseModel, Field
from yaml import SequenceNode

from huddle.database.feedback import add_feedback, close_feedback, open_feedback
from huddle.documents.tables import page_result, page_table
from huddle.locks import replace_text
from huddle.middleware.examples import Checked
from huddle.server.auth import Caller, admin
from huddle.server.page.sources import Answer
from huddle.server.threads import is_a_deployment
from huddle.settings import project_file
from huddle.sql.access import current_viewer
from huddle.sql.config import toolbox_config
from huddle.state import storable
from huddle.team import Specialist, Team, load_team
from huddle.team.checked import FILE_NAME, with_entry
from huddle.team.checked_calls import Outcome, run_checked
from huddle.team.examples import only_reads, unnamed_date
from huddle.team.shortcut import chart_maker
from huddle.tools.errors import ToolFailure
from huddle.turn.stream import with_plain_dollars
from huddle.typed_yaml import read_nodes

logger = logging.getLogger(__name__)
router = APIRouter()

Admin = Annotated[str, Depends(admin)]
Words = Annotated[str, AfterValidator(storable)]

_saving = threading.Lock()


class Verdict(BaseModel):
    is_right: bool
    remark: Words = Field("", max_length=2000)


class Call(BaseModel):
    question: Words = Field(min_length=1, max_length=500, pattern=r"\S")
    specialist: str
    tool: str = Field(min_length=1)
    arguments: dict[str, Any]

    def entry(self, **more: str) -> Checked:
        call = (
            {"sql": str(self.arguments["sql"])}
            if self.arguments.keys() == {"sql"}
            else {"arguments": self.arguments}
        )
        return Checked.model_validate({**self.model_dump(exclude={"arguments"}), **call, **more})


@router.post("/threads/{thread}/feedback")
async def feedback(user: Caller, thread: UUID, answer: Answer, verdict: Verdict) -> None:
    """Copy one turn for review: its question, its answer and its calls, and nothing else of the thread."""
    last = answer.messages[-1]
    question = next((each.text for each in reversed(answer.messages) if each.type == "human"), "")
    marks = last.response_metadata
    text = with_plain_dollars(last.text) if marks.get("escaped_dollars") else last.text
    calls = (marks.get("receipt") or {}).get("tool_calls", [])
    about = {"question": storable(question), "answer": storable(text), **verdict.model_dump()}
    key = await add_feedback(user, f"{thread}/{last.id}", calls, **about)
    if run := (marks.get("kept") or {}).get("run"):
        await asyncio.to_thread(_tell_langsmith, str(run), key, verdict)


@router.get("/reviews")
async def reviews(_: Admin) -> dict[str, Any]:
    """The open turns, and each specialist's tools that can be checked, with their parameters."""
    team = await _team()
    drawing = (chart_maker(team) or (None, ""))[1]
    tools = [
        {"specialist": member.name, "tool": name, "parameters": _parameters(member, name)}
        for member in team
        for name in member.tool_names
        if name != drawing and only_reads(member, Checked(question="?", specialist=member.name, tool=name))
    ]
    return {"turns": await open_feedback(), "tools": tools}


@router.post("/reviews/run")
async def run(_: Admin, call: Call) -> dict[str, Any]:
    result, rows = await _outcome(call)
    shown = page_result(result)
    for table in shown["tables"]:
        table |= (page_table(rows, table["total"]) if table["handle"] else {}) | {"handle": ""}
    return {"result": shown, "warning": result.fields.get("warning", "")}


@router.post("/reviews/{key}/save")
async def save(user: Admin, key: str, call: Call) -> dict[str, Any]:
    """Add a call that works to the project's file. Where that cannot be written, return the entry instead."""
    await _outcome(call)
    if day := unnamed_date(call.question, call.arguments):
        raise HTTPException(
            422,
            f"The call has the date {day}, which the question does not name, so it would go stale. "
            "Name its year in the question, or use a period such as 'last month'.",
        )
    entry = call.entry(checked_by=user, checked_on=date.today().isoformat())
    if await asyncio.to_thread(_saved, entry):
        await close_feedback(key)
        return {"saved": True}
    return {"saved": False, "yaml": with_entry("", entry)}


@router.delete("/reviews/{key}")
async def dismiss(_: Admin, key: str) -> None:
    await close_feedback(key)


async def _team() -> Team:
    return load_team().open_to(await asyncio.to_thread(current_viewer))


async def _outcome(call: Call) -> Outcome:
    try:
        return await run_checked(await _team(), call.entry())
    except (ToolFailure, ValueError) as error:
        raise HTTPException(422, str(error)) from None


def _parameters(member: Specialist, name: str) -> list[str]:
    tool = member.named_tools[name]
    return list(toolbox_config().tools[tool].parameters if isinstance(tool, str) else tool.args)


def _saved(entry: Checked) -> bool:
    if is_a_deployment() or not project_file(
        "langgraph.json"
    ):  # its files last only as long as its container
        return False
    path = Path.cwd() / FILE_NAME
    try:
        with _saving:
            if path.exists() and (root := read_nodes(path)) and not isinstance(root, SequenceNode):
                raise ValueError(f"{FILE_NAME} is not a list")
            replace_text(
                path, with_entry(path.read_text(encoding="utf-8-sig") if path.exists() else "", entry)
            )
    except (OSError, ValueError) as error:
        logger.warning("The checked question was not saved: %s", error)
        return False
    return True


def _tell_langsmith(run: str, key: str, verdict: Verdict) -> None:
    if tracing_is_enabled():
        score, identity = int(verdict.is_right), UUID(key)
        client = Client(auto_batch_tracing=False, timeout_ms=5000)
        try:
            try:
                client.create_feedback(
                    run,
                    "correct",
                    score=score,
                    comment=verdict.remark,
                    feedback_id=identity,
                    stop_after_attempt=1,
                )
            except LangSmithConflictError:  # the user has changed their mind
                client.update_feedback(identity, score=score, comment=verdict.remark)
        except (LangSmithError, ValueError) as error:
            logger.warning("LangSmith did not take the feedback: %s", error)
