"""A request's messages, and how they shrink when they outgrow the model's context."""

from dataclasses import dataclass, replace
from datetime import date

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

MAX_PROMPT_CHARACTERS = 120_000


@dataclass(frozen=True)
class Prompt:
    system: str
    earlier: list[list[str]]  # question and answer
    task: str
    work: tuple[BaseMessage, ...] = ()  # what followed the task: calls, their results, corrections

    def messages(self) -> list[BaseMessage]:
        messages: list[BaseMessage] = [SystemMessage(f"{self.system}\nToday is {date.today():%A %Y-%m-%d}.")]
        for question, answer in self.earlier:
            messages += [HumanMessage(question), AIMessage(answer)]
        return [*messages, HumanMessage(self.task), *self.work]

    def followed_by(self, *messages: BaseMessage) -> "Prompt":
        return replace(self, work=(*self.work, *messages))

    def corrected(self, reply: AIMessage, complaint: str) -> "Prompt":
        """The prompt for a second try, with a result for each call in the rejected reply."""
        if reply.tool_calls:
            results = [ToolMessage(complaint, tool_call_id=call["id"]) for call in reply.tool_calls]
            return self.followed_by(reply, *results)
        return self.followed_by(AIMessage(reply.text or "(no reply)"), HumanMessage(complaint))

    def bounded(self) -> "Prompt":
        prompt = self
        while prompt._characters() > MAX_PROMPT_CHARACTERS and (smaller := prompt.smaller()):
            prompt = smaller
        return prompt

    def smaller(self) -> "Prompt | None":
        """Without the older half of the earlier turns, or else of the call groups. Never half a group."""
        if self.earlier:
            return replace(self, earlier=self.earlier[(len(self.earlier) + 1) // 2 :])
        starts = [index for index, message in enumerate(self.work) if isinstance(message, AIMessage)]
        if len(starts) > 1:
            return replace(self, work=self.work[starts[len(starts) // 2] :])
        return None

    def _characters(self) -> int:
        return (
            len(self.system)
            + len(self.task)
            + sum(len(question) + len(answer) for question, answer in self.earlier)
            + sum(len(message.content) for message in self.work)
        )
