"""The team: who there is, and who may take part in this run."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from langchain_core.tools import BaseTool

from huddle.domains import datasets_read_by
from huddle.domains.domain import Dataset
from huddle.sql.access import may_call
from huddle.team.specialist import Specialist
from huddle.tools.toolset import by_name
from huddle.tools.traits import traits
from huddle.turn.turn import current_turn
from huddle.users import Viewer

# A specialist is a node of each graph, beside these.
RESERVED_NAMES = ("begin", "finish", "merge", "plan", "react", "route", "shortcut", "supervisor")


class Team:
    """Specialists by name. `team + specialist` is a new team, in which it replaces any of its name."""

    def __init__(self, members: Iterable[Specialist], off_duty: Iterable[Specialist] = ()) -> None:
        self._members = {member.name: member for member in members}
        self.off_duty = {member.name: member for member in off_duty}  # those with no tool that can work

    def __iter__(self) -> Iterator[Specialist]:
        return iter(self._members.values())

    def __getitem__(self, name: str) -> Specialist:
        return self._members[name]

    def __add__(self, other: "Specialist | Iterable[Specialist]") -> "Team":
        return Team([*self, *([other] if isinstance(other, Specialist) else other)]).checked()

    def checked(self) -> "Team":
        """This team, once it is known that every graph can be built from it."""
        if taken := [name for name in self.names if name in RESERVED_NAMES]:
            raise ValueError(
                f"A specialist cannot be named {taken[0]!r}, nor any of: {', '.join(RESERVED_NAMES)}."
            )
        by_name(self.tools())
        return self

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._members)

    def chosen(self, wanted: Sequence[str] | None) -> list[Specialist]:
        """The members that a context's `team` names, or everyone if it is empty."""
        if unknown := [name for name in wanted or () if name not in self._members]:
            raise ValueError(
                f"`team` names {unknown[0][:40]!r}, but the specialists are: {', '.join(self.names)}."
            )
        return [member for member in self if not wanted or member.name in wanted]

    def on_duty(self) -> "Team":
        """The members that the run's `team` and its user's role allow, and that have a usable tool."""
        turn = current_turn.get()
        chosen = Team(self.chosen(turn.context.team))
        if not (allowed := list(chosen.open_to(turn.viewer))):
            turn.stopped, turn.failed = (
                turn.stopped or "Your role has no specialist that can answer here.",
                True,
            )
        return _able_among(allowed) if allowed else chosen

    def open_to(self, viewer: Viewer | None) -> "Team":
        """The members that a user's role allows, less any of whose tools it may call none."""

        def is_open(member: Specialist, viewer: Viewer) -> bool:
            tools = member.named_tools.values()
            can_work = not tools or member.mcp or any(may_call(viewer, tool) for tool in tools)
            return viewer.may_consult(member.name) and bool(can_work)

        return Team(member for member in self if not viewer or is_open(member, viewer))

    def only(self, *names: str) -> "Team":
        everyone = self._members | self.off_duty
        if not (members := [everyone[name] for name in names if name in everyone]):
            raise ValueError(f"This graph needs the specialist {' or '.join(names)}, but the team has none.")
        return _able_among(members) if self.off_duty else Team(members)

    def without(self, name: str) -> "Team":
        return Team((member for member in self if member.name != name), self.off_duty.values())

    def tools(self) -> list[BaseTool | str]:
        """Every member's tools, except those of MCP servers. A string stands for a Toolbox tool."""
        return [tool for member in self for tool in member.named_tools.values()]

    def datasets(self) -> list[Dataset]:
        """The data that must be loaded for this team."""
        return datasets_read_by(self.tools())

    def roster(self) -> str:
        lines = [f"- {member.name}: {member.summary}" for member in self]
        return "\n".join(filter(None, [*lines, self.absences()]))

    def absences(self) -> str:
        """Text for a prompt that says which specialists are unavailable, and why."""
        lines = [
            f"{why_off_duty(member)} It covers: {member.description}." for member in self.off_duty.values()
        ]
        if lines:
            lines.append("If a question needs one who is off duty, tell the user why.")
        return "\n".join(lines)

    def merged_into(self, generalist: Specialist) -> Specialist:
        """A copy of `generalist` with every member's prompt, tools and middleware added."""
        sections = [f"## {member.name}\n{member.prompt}" for member in self]
        return replace(
            generalist,
            prompt="\n\n".join(filter(None, [generalist.prompt, *sections, self.absences()])),
            examples=tuple(example for member in self for example in member.examples),
            cues=[cue for member in self for cue in member.cues],
            tools=self.tools(),
            merged_from=self.names,
            approve=tuple(name for member in self for name in member.approve),
            mcp=list({server.name: server for member in self for server in member.mcp}.values()),
            middleware=list({each.name: each for member in self for each in member.middleware}.values()),
            inner_middleware=list(
                {each.name: each for member in self for each in member.inner_middleware}.values()
            ),
        )


def why_off_duty(member: Specialist) -> str:
    """Why a member cannot work: all its tools lack a key. Empty if it can work."""
    missing = [traits(tool).missing_keys() for tool in member.named_tools.values()]
    if member.mcp or not missing or not all(missing):
        return ""
    keys = " or ".join(dict.fromkeys(key for keys in missing for key in keys))
    return f"The {member.name} specialist is off duty until {keys} is set."


def _able_among(members: list[Specialist]) -> Team:
    """The members of `team` that have a usable tool. If there are none, stop the turn with the reasons."""
    if able := [member for member in members if not why_off_duty(member)]:
        return Team(able, filter(why_off_duty, members))
    current_turn.get().stopped = " ".join(map(why_off_duty, members))
    return Team(members)
