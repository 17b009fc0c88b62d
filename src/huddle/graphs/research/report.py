"""The research report: what the model drafts, what clients get, and its Markdown."""

import re
from collections.abc import Collection
from typing import Any

from pydantic import BaseModel, Field, field_validator, model_validator

MAX_FINDINGS = 7
CONFIDENCE_WITH_NO_SOURCE = 0.2
NOTHING_FOUND = "No source was found, so nothing here is confirmed."

_URL = re.compile(r"https?://[^\s<>\"]*[^\s<>\".,;:)\]]")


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
        """The report, citing only pages that were retrieved."""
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
