"""What a turn has found, and what code will add to its answer."""

import re

from langchain_core.messages import BaseMessage
from pydantic import BaseModel

from huddle.result import Result, clipped, compact_json
from huddle.state import ToolCallLine


class Record(BaseModel):
    # What was found.
    specialists: list[str] = []
    tool_calls: list[ToolCallLine] = []
    evidence: list[Result] = []
    last_row: int = 0  # the highest number that a row of a result has had in this thread
    instructed: list[str] = []  # the lines of its prompts that have a number, which a figure may rest on
    tables: dict[str, str] = {}
    python: str = ""  # the reference of the variables, once this turn has changed them
    used_sample: bool | None = None  # None until a tool has read a domain's data
    approval_words: list[str] = []  # what a person said or edited when asked to approve

    # What code adds to the answer.
    looked_up: list[str] = []
    attachments: list[str] = []
    notes: list[str] = []
    method: str = ""  # how the answer was made, if by no model
    writes: dict[str, str] = {}  # what the user is told of each

    @property
    def news(self) -> list[str]:
        """Notices that the user sees whatever the model says: reports of writes, then any other notes."""
        writes = list(self.writes.values())
        return [*writes, *(note for note in self.notes if not any(note in told for told in writes))]

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def take_instructions(self, *texts: str) -> None:
        """Remember the sentences of these prompts that have a number, since an answer may quote it."""
        lines = (line.strip() for text in texts for line in re.split(r"\n|(?<=[.;])\s+(?=[A-Z])", text))
        numbered = (clipped(line, 500) for line in lines if re.search(r"(?<!\w)\d", line))
        self.instructed = list(dict.fromkeys([*self.instructed, *numbered]))

    def record(self, result: Result, *, numbered: bool) -> Result:
        """Add a tool's successful result to the turn.

        If `numbered`, number its rows so a model can cite them.
        """
        if numbered:
            result, self.last_row = result.numbered(self.last_row)
        self.evidence.append(result)
        self.attachments += result.attachments
        self.looked_up += filter(None, [result.looked_up])
        for note in result.notes:
            self.note(note)
        if result.caveat is not None:
            self.used_sample = self.used_sample or bool(result.caveat)
        if result.main and result.handle:
            columns = clipped(", ".join(result.main.columns), 340)
            self.tables[result.handle] = (
                f"{result.tool} {compact_json(result.arguments)}, with columns {columns}"
            )
        return result

    def result_of(self, message: BaseMessage) -> Result | None:
        """The recorded Result behind a tool message, or None if the call failed."""
        wanted = message.response_metadata.get("evidence")
        return next((each for each in self.evidence if each.id == wanted), None)
