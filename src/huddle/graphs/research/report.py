"""The research report: its shape, its Markdown, and the call in which the lead model writes it."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, Field, field_validator, model_validator

from huddle.grounding.check import Evidence
from huddle.grounding.marks import without_marks
from huddle.middleware.model_call import call_model
from huddle.middleware.prompt import Prompt
from huddle.middleware.tool_step import explain
from huddle.models.replies import refusal
from huddle.team.draft import repair_request
from huddle.tools.schemas import lean
from huddle.turn.budget import BudgetSpent, can_afford_a_call
from huddle.turn.evidence import check_answer, thread_evidence
from huddle.turn.turn import Turn, current_turn

MAX_FINDINGS = 7
CONFIDENCE_WITH_NO_SOURCE = 0.2
NOTHING_FOUND = "No source was found, so nothing here is confirmed."

_URL = re.compile(r"https?://[^\s<>\"]*[^\s<>\".,;:)\]]")
_FAILED = "The structured report failed: the model twice wrote none that could be read. This is its text."


class ResearchReport(BaseModel):
    topic: str
    summary: str
    key_findings: list[str] = Field(max_length=MAX_FINDINGS, description="Each ends with its source")
    sources: list[str] = Field(description="URLs of pages that were retrieved")
    confidence: float = Field(ge=0, le=1)

    def body(self) -> str:
        parts = [f"# {self.topic}", self.summary]
        if self.key_findings:
            parts += ["## Key findings", "\n".join(f"- {finding}" for finding in self.key_findings)]
        return "\n\n".join(parts)

    def footer(self) -> str:
        listed = "\n".join(f"- <{url}>" for url in self.sources) or "None."
        return f"## Sources\n\n{listed}\n\nConfidence: {self.confidence:g}"


class Claim(BaseModel):
    finding: str
    source: str = Field(default="", description="The URL that it came from")

    @model_validator(mode="before")
    @classmethod
    def _from_a_sentence(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        url = _URL.search(value)
        return {
            "finding": re.sub(r"\s*[(<\[]+[)>\]]+", "", _URL.sub("", value)),
            "source": url[0] if url else "",
        }


class Draft(BaseModel):
    """Hand in the report."""

    topic: str = Field(min_length=1)
    summary: str = Field(min_length=1)
    key_findings: list[Claim] = Field(description=f"Up to {MAX_FINDINGS}, the most important first")
    sources: list[str] = Field(default=[], description="Any further URLs that were used")
    confidence: float = Field(ge=0, le=1, description="From 0 to 1")

    @field_validator("confidence", mode="before")
    @classmethod
    def _from_a_percentage(cls, value: Any) -> Any:
        try:
            number = float(str(value).rstrip("% "))
        except ValueError:
            return value
        # 7 may be out of ten or of a hundred, so it is left to fail and be asked for again.
        return number / 100 if number > 10 or "%" in str(value) else number

    def grounded_in(self, retrieved: Collection[str]) -> ResearchReport:
        """Build the final report from this draft, dropping any cited URL that is not in `retrieved`."""
        pages = {url.rstrip("/"): url for url in retrieved}
        claims = [
            (" ".join(claim.finding.split()), pages.get(claim.source.strip().rstrip("/")))
            for claim in self.key_findings[:MAX_FINDINGS]
        ]
        cited = [*(url for _, url in claims), *(pages.get(url.strip().rstrip("/")) for url in self.sources)]
        sources = list(dict.fromkeys(filter(None, cited)))
        return ResearchReport(
            topic=" ".join(self.topic.split()),
            summary=self.summary if sources else f"{NOTHING_FOUND} {self.summary}",
            key_findings=[
                f"{text} (<{url}>)" if url else f"{text} (no source retrieved)" for text, url in claims
            ],
            sources=sources,
            confidence=self.confidence if sources else min(self.confidence, CONFIDENCE_WITH_NO_SOURCE),
        )


_SCHEMA = lean(convert_to_openai_tool(Draft))
_SCHEMA["function"]["name"] = "report"


def retrieved_pages(evidence: Evidence) -> list[str]:
    """Pages that a search returned or that were read, but not those that a page merely mentions."""
    return list(dict.fromkeys(page for item in evidence.results for page in item.pages))


async def write_report(prompt: Prompt) -> tuple[ResearchReport | None, str]:
    """Have the model write the report. Returns (report, ""), or (None, any prose it wrote) if that fails."""
    turn = current_turn.get()
    report, prose = None, ""
    with suppress(BudgetSpent):
        for last_try in (False, True):
            reply = await call_model(prompt, [_SCHEMA], must_call=True)
            if declined := refusal(reply):
                turn.note(declined)
                return report, prose
            try:
                report = Draft.model_validate(_fields(reply)).grounded_in(
                    retrieved_pages(await thread_evidence(turn))
                )
            except ValueError as error:
                prose = reply.text or prose
                prompt = prompt.corrected(reply, f"{explain(error)} Call `report` again.")
                continue
            if last_try or turn.context.grounding != "repair" or not can_afford_a_call(turn):
                break
            if not (doubtful := (await check_answer(turn, report.body())).unsupported):
                break
            prompt = prompt.corrected(reply, repair_request(doubtful))
        if report is None:
            turn.note(_FAILED)
    if report is None:
        return None, prose
    turn.repair_tried = True  # mending the Markdown alone would part it from the report
    return await _marked(turn, report), ""


def for_readers(report: ResearchReport) -> ResearchReport:
    texts = {"topic": without_marks(report.topic), "summary": without_marks(report.summary)}
    return report.model_copy(update={**texts, "key_findings": list(map(without_marks, report.key_findings))})


def _fields(reply: AIMessage) -> Any:
    if reply.tool_calls:
        return reply.tool_calls[0]["args"]
    start, end = reply.text.find("{"), reply.text.rfind("}")
    if start < 0:
        raise ValueError("The reply held no report.")
    return json.loads(reply.text[start : end + 1], strict=False)


async def _marked(turn: Turn, report: ResearchReport) -> ResearchReport:
    """Append any unsupported figures to the report's summary, since a client may read only the report."""
    if turn.context.grounding == "off":
        return report
    if not (doubtful := (await check_answer(turn, report.body())).unsupported):
        return report
    return report.model_copy(update={"summary": f"{report.summary} (Unsupported: {'; '.join(doubtful)} )"})
