"""One thread of one graph, wherever it runs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

OnEvent = Callable[[dict[str, Any]], None]


@dataclass(frozen=True)
class Reply:
    """A run's output as plain data, or the actions for which it paused."""

    output: dict[str, Any]
    pending: list[dict[str, Any]]

    @classmethod
    def of(cls, output: dict[str, Any], interrupts: list[Any]) -> "Reply":
        if not all(isinstance(value, dict) and value.get("action_requests") for value in interrupts):
            raise RuntimeError("The graph paused for something other than an approval.")
        return cls(output, interrupts[0]["action_requests"] if interrupts else [])

    @property
    def answer(self) -> str:
        if not self.output.get("messages"):
            raise RuntimeError("The run ended without an answer.")
        content = self.output["messages"][-1]["content"]
        return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


class Backend(Protocol):
    thread_id: str

    async def ask(self, question: str, on_event: OnEvent) -> Reply: ...

    async def resume(self, decisions: list[dict[str, Any]], on_event: OnEvent) -> Reply: ...


def as_input(question: str) -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": question}]}
