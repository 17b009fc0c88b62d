"""Supervisor with tools: a lead agent calls specialists as tools, and each sees only its task."""

from typing import Any

from langchain_core.tools import BaseTool, StructuredTool, tool
from langgraph.types import Command
from pydantic import BaseModel, Field

from huddle.state import State
from huddle.team import (
    Brief,
    Graph,
    Specialist,
    Team,
    delegate,
    direct,
    load_team,
    start_at,
    step,
    turn_graph,
)

PROMPT = (
    "You supervise specialists, who see only the task that you write. Call independent ones together, and a "
    "dependent one only once you have its input. If one lacks something, supply it or ask the user."
)


class Task(BaseModel):
    task: str = Field(description="Complete in itself")


@tool
async def need_context(question: str) -> str:
    """Ask for something that your task leaves out, rather than guess it."""
    return "Asked."


def as_tool(member: Specialist) -> BaseTool:
    async def ask(task: str) -> tuple[str, Any]:
        return await delegate(member, Brief(task, signals=[need_context]))

    return StructuredTool(
        name=f"ask_{member.name}",
        description=member.summary,
        args_schema=Task,
        coroutine=ask,
        response_format="content_and_artifact",
    )


def build(team: Team) -> Graph:
    lead = Specialist("supervisor", "Directs the team", PROMPT, lead=True)
    tools = {member.name: as_tool(member) for member in team}

    @step
    async def supervisor(state: State) -> Command[str]:
        _ = lead.agent  # named in the closure, which is how Studio finds a subgraph
        present = team.on_duty()
        update = await direct(lead, state["ask"], [tools[name] for name in present.names], present.absences())
        return Command(goto="finish", update=update)

    builder = turn_graph()
    builder.add_node("supervisor", supervisor, destinations=("finish",))
    start_at(builder, team, "supervisor")
    return builder.compile(name="supervisor_tools")


graph = build(load_team())
