"""Router: one call picks a specialist, or several for independent parts, and never runs again in the turn."""

from typing import Any

from langgraph.types import Command

from huddle.state import State
from huddle.team import (
    Decision,
    Graph,
    Prompt,
    Team,
    assign,
    background,
    decide,
    load_team,
    specialist_node,
    step,
    turn_graph,
    write_up,
)

ROUTE = (
    "Route the user's last message to the one specialist that can answer it, or to several if it has "
    "independent parts. Write each task so that it stands alone. Reply yourself only to small talk, or "
    "to say that no specialist fits."
)
MERGE = (
    "Join these findings into one answer to the question. Keep their figures, periods and links; add none."
)


def build(team: Team) -> Graph:
    @step
    async def route(state: State) -> Command[str]:
        ask = state["ask"]
        decision = await decide(Decision, team.on_duty(), Prompt(ROUTE, ask["earlier"], ask["question"]))
        alone = len(decision.assignments) == 1
        parts = [
            # A lone specialist gets the user's own words, so nothing is lost in a paraphrase.
            assign(part.specialist, ask, ask["question"], sees_earlier=True, speaks=True)
            if alone
            else assign(part.specialist, ask, part.task, sees_earlier=True)
            for part in decision.assignments
        ]
        return Command(goto=parts or "finish", update={"answer": decision.reply})

    @step
    async def merge(state: State) -> dict[str, Any]:
        if len(state["findings"]) == 1:
            return {}
        return {
            "answer": await write_up(
                Prompt(MERGE, [], background(state["ask"]["question"], state["findings"]))
            )
        }

    builder = turn_graph()
    builder.add_node("route", route, destinations=(*team.names, "finish"))
    builder.add_node("merge", merge)
    builder.add_edge("begin", "route")
    for member in team:
        builder.add_node(member.name, specialist_node(member))
        builder.add_edge(member.name, "merge")
    builder.add_edge("merge", "finish")
    return builder.compile(name="router")


graph = build(load_team())
