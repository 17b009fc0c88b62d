"""What the page shows before the first question."""

import asyncio
from typing import Any

from fastapi import APIRouter, Request
from pydantic import BaseModel

from huddle.graphs import TEAM_GRAPHS, descriptions
from huddle.middleware.examples import Checked, Example
from huddle.models.local.fetch import announcement
from huddle.models.local.names import LocalModel, local_model
from huddle.reports.file import FILE_NAME
from huddle.server.auth import Caller, is_admin
from huddle.server.readiness import data_states
from huddle.settings import get_settings, is_local, project_file
from huddle.sql.access import current_viewer
from huddle.sql.own_values import sample_own_values
from huddle.team import Team, load_team
from huddle.team.checked import load_checked
from huddle.team.checked_calls import fitting
from huddle.team.examples import current_examples
from huddle.team.loader import shipped_specialists
from huddle.team.roster import why_off_duty
from huddle.team.shortcut import match, templates

_STARTERS, _FROM_ONE_SPECIALIST, _SUGGESTED = 6, 5, 1000

router = APIRouter()


class _Asked(BaseModel):
    question: str


@router.get("/overview")
async def overview(request: Request, user: Caller) -> dict[str, Any]:
    viewer, datasets = await asyncio.to_thread(current_viewer), load_team().datasets()
    team = load_team().open_to(viewer)
    if viewer:
        await sample_own_values(team.tools())
    states = await data_states(request.app.state.database_url) or [("unknown", None)] * len(datasets)
    return {
        "user": user,
        "is_admin": not viewer or viewer.is_admin,
        "may_review": await is_admin(user),
        "has_reports": bool(await asyncio.to_thread(project_file, FILE_NAME)),
        "has_roles": bool(viewer),
        "starters": await asyncio.to_thread(starters, team),
        "graphs": [
            {"id": name, "description": description, "is_team": name in TEAM_GRAPHS}
            for name, description in (await asyncio.to_thread(descriptions)).items()
        ],
        "data": [
            {"title": dataset.title, "state": state, "detail": detail}
            for dataset, (state, detail) in zip(datasets, states, strict=True)
        ],
        "needs_download": bool(await asyncio.to_thread(_model_to_fetch)),
    }


@router.post("/download")
async def download(asked: _Asked) -> dict[str, str]:
    """What would be downloaded to answer a question, if anything."""

    def needed() -> str:
        model = _model_to_fetch()
        return (
            announcement(model)
            if model and not match(load_team().open_to(current_viewer()), asked.question)
            else ""
        )

    return {"download": await asyncio.to_thread(needed)}


def starters(team: Team) -> list[list[dict[str, Any]]]:
    """The questions that the page suggests, each split into fixed text and blanks with `suggested` values.

    They are the examples marked as starters. If a project's own specialist marks none, its first few are
    used.
    """
    checked = [each for each in load_checked().entries if each.starter][:_STARTERS]
    examples = {e.name: [*fitting(e, checked, to_show=True), *current_examples(e.examples)] for e in team}
    with_blanks = {
        id(each.example): each for _, each in templates(team, lambda member: examples[member.name])
    }
    chosen, viewer = list[Example](), current_viewer()
    for member in (each for each in team if not why_off_duty(each)):
        own = [
            each
            for each in examples[member.name]
            if each.tool
            and not (each.follow_up or each.after or each.given)
            and (id(each) in with_blanks or not viewer)
        ]
        marked = [each for each in own if each.starter]
        if member.name in shipped_specialists():
            chosen += [each for each in marked if id(each) in with_blanks]
        else:
            are_only_checked = all(isinstance(each, Checked) for each in marked)
            chosen = [*(own[:_FROM_ONE_SPECIALIST] if are_only_checked else marked), *chosen]

    def pieces(example: Example) -> list[dict[str, Any]]:
        template = with_blanks.get(id(example))
        return [
            {"text": text, **({"suggested": blank.suggested[:_SUGGESTED]} if blank else {})}
            for text, blank in (template.parts() if template else [(example.question, None)])
        ]

    return list(map(pieces, chosen[:_STARTERS]))


def _model_to_fetch() -> LocalModel | None:
    name = get_settings().model
    model = local_model(name) if is_local(name) else None
    return model if model and model.repository and not model.file.is_file() else None
