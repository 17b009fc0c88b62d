"""The team: who there is, and who may take part in this run."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from huddle.evidence.turn import current_turn
from huddle.team.specialist import Specialist
from huddle.tools.needs import reads_sales


class Team:
    def __init__(self, members: Iterable[Specialist]) -> None:
        self._members = {member.name: member for member in members}

    def __iter__(self) -> Iterator[Specialist]:
        return iter(self._members.values())

    def __getitem__(self, name: str) -> Specialist:
        return self._members[name]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._members)

    def on_duty(self) -> "Team":
        """The members that this run's `team` allows."""
        wanted = current_turn.get().context.team
        if not wanted:
            return self
        if unknown := [name for name in wanted if name not in self._members]:
            raise ValueError(
                f"`team` names {unknown[0][:40]!r}, but the specialists are: {', '.join(self.names)}."
            )
        return Team(member for member in self if member.name in wanted)

    def only(self, *names: str) -> "Team":
        if not (members := [self[name] for name in names if name in self._members]):
            raise ValueError(f"This graph needs the specialist {' or '.join(names)}, but the team has none.")
        return Team(members)

    def without(self, name: str) -> "Team":
        return Team(member for member in self if member.name != name)

    def reads_sales(self) -> bool:
        """Whether anyone needs the HDB data."""
        return reads_sales(name for member in self for name in member.tool_names)

    def roster(self) -> str:
        return "\n".join(f"- {member.name}: {member.description}" for member in self)

    def merged_into(self, generalist: Specialist) -> Specialist:
        """`generalist`, with every member's prompt and tools."""
        tools = {
            name: tool for member in self for name, tool in zip(member.tool_names, member.tools, strict=True)
        }
        return replace(
            generalist,
            prompt="\n\n".join(
                [generalist.prompt, *(f"## {member.name}\n{member.prompt}" for member in self)]
            ),
            tools=tuple(tools.values()),
            approve=tuple(name for member in self for name in member.approve),
        )
