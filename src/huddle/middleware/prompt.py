"""A request's messages, and how they shrink when they outgrow the model's context."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cache

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from huddle.settings import project_file, read_text

MAX_PERSONA_BYTES = 20_000
ASIDE = "\n\n[Huddle: "  # opens what code adds to an earlier question
_FROM_THE_CLIENT = "The client adds these instructions. Follow them unless they conflict with your own:\n"


@cache
def persona() -> str:
    """The text of the project's `team.md`, which holds instructions for every specialist."""
    return team_file()[1]


def team_file() -> tuple[str, str]:
    """Split `team.md` into front matter and body.

    Front matter is recognised only if it mentions `built_in`.
    """
    file = project_file("team.md")
    text = read_text(file, MAX_PERSONA_BYTES).strip() if file else ""
    parts = re.fullmatch(r"---\s*\n(.*?)\n---[ \t]*(?:\n(.*))?", text, re.S)
    if parts and re.search(r"built.?in", parts[1], re.I):
        return parts[1], (parts[2] or "").strip()
    return "", text


@dataclass(frozen=True)
class Prompt:
    """The parts of a model's input. Those that change least go first, so that a provider can cache them."""

    system: str
    earlier: list[list[str]]  # question and answer
    task: str
    work: tuple[BaseMessage, ...] = ()  # what followed the task: calls, their results, corrections
    tables: str = ""  # those that the task may use, and `earlier` does not name
    examples: tuple[tuple[str, str], ...] = ()  # fixed exchanges, shown as if they were earlier turns
    dated: bool = True

    def opening(self) -> list[BaseMessage]:
        """The system message and the examples, which are the same in every thread."""
        return [SystemMessage(self.system), *_as_messages(self.examples)]

    def messages(self) -> list[BaseMessage]:
        today = f"Today is {date.today():%A %Y-%m-%d}." if self.dated else ""
        task = "\n\n".join(filter(None, [today, self.tables, self.task]))
        return [*self.opening(), *_as_messages(self.earlier), HumanMessage(task), *self.work]

    def instructed(self, by_client: str, of_user: str, *, small: bool) -> "Prompt":
        """Add the team's persona above the system prompt, and below it the user and a client's words.

        For a small model the instructions go with the task, so that its cached examples stay valid.
        """
        added = "\n\n".join(filter(None, [of_user, by_client and _FROM_THE_CLIENT + by_client]))
        system = "\n\n".join(filter(None, [persona(), self.system, "" if small else added]))
        task = "\n\n".join(filter(None, [added if small else "", self.task]))
        return replace(self, system=system, task=task)

    def ending_with(self, remark: str) -> "Prompt":
        """Append a remark to the last message. Some providers refuse a new user message after a tool's."""
        if not self.work:
            return replace(self, task=f"{self.task}\n\n{remark}")
        last = self.work[-1].model_copy(update={"content": f"{self.work[-1].text}\n\n{remark}"})
        return replace(self, work=(*self.work[:-1], last))

    def followed_by(self, *messages: BaseMessage) -> "Prompt":
        return replace(self, work=(*self.work, *messages))

    def corrected(self, reply: AIMessage, complaint: str) -> "Prompt":
        """The prompt for a second try, with a result for each call in the rejected reply."""
        if reply.tool_calls:
            results = [ToolMessage(complaint, tool_call_id=call["id"]) for call in reply.tool_calls]
            return self.followed_by(reply, *results)
        return self.followed_by(AIMessage(reply.text or "(no reply)"), HumanMessage(complaint))

    def smaller(self) -> "Prompt | None":
        """A copy without the older half of the earlier turns, or else of the tool calls. None if neither."""
        if self.earlier:
            return replace(self, earlier=self.earlier[(len(self.earlier) + 1) // 2 :])
        starts = [index for index, message in enumerate(self.work) if isinstance(message, AIMessage)]
        if len(starts) > 1:
            return replace(self, work=self.work[starts[len(starts) // 2] :])
        return None

    def text(self) -> str:
        """All of the prompt as one text, for estimating its size."""
        calls = [str(message.tool_calls) for message in self.work if isinstance(message, AIMessage)]
        said = [text for exchange in (*self.examples, *self.earlier) for text in exchange]
        return "\n".join([self.system, *said, self.tables, self.task, *calls, *(m.text for m in self.work)])


def _as_messages(exchanges: Iterable[Sequence[str]]) -> list[BaseMessage]:
    return [message for asked, said in exchanges for message in (HumanMessage(asked), AIMessage(said))]
