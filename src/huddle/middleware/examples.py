"""A specialist's examples: questions, each with the call that answers it. And its cues."""

import re
from collections.abc import Sequence
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from huddle.result import compact_json


class Example(BaseModel):
    """One entry of `examples` in a specialist's file. docs/specialists.md describes each field."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True
    )

    question: str = Field(min_length=1)
    tool: str = ""
    arguments: dict[str, Any] = {}
    sql: str = Field("", repr=False)  # short for a call of the specialist's one tool for any SQL
    result: Any = None
    answer: str = ""
    follow_up: bool = False
    after: str = ""
    given: str = ""
    sentence: str = Field("", repr=False)
    chart: dict[str, Any] = Field({}, repr=False)
    partial: bool = Field(False, repr=False)
    starter: bool = Field(False, repr=False)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.sql and self.arguments:
            raise ValueError("give `sql` or `arguments`, not both")
        if not (self.tool or self.sql) and (self.arguments or self.result is not None or not self.answer):
            raise ValueError("give the `tool` that answers it, or only an `answer` if none should be called")
        if (self.tool or self.sql) and (self.result is None) == bool(self.answer):
            raise ValueError("`result` and `answer` go together")
        is_a_map = self.chart.get("kind") == "map"
        if self.chart and not (is_a_map or {"kind", "x", "y"} <= self.chart.keys()):
            raise ValueError("`chart` needs `kind`, `x` and `y`")
        return self

    @property
    def asked(self) -> str:
        return f"{self.given}\n\n{self.question}".lstrip()


class FirstExample(Example):
    """An example generated from the schema of a source for which the user has written no examples."""


class Checked(Example):
    """One entry of `checked.yaml`."""

    specialist: str = Field(min_length=1)
    checked_by: str = ""
    checked_on: str = ""
    line: int = Field(0, repr=False)  # in its file

    @property
    def credit(self) -> str:
        """Who checked it and when, as in " by Ann on 2025-03-01". Empty if that is not known."""
        return "".join(
            f" {word} {text}" for word, text in (("by", self.checked_by), ("on", self.checked_on)) if text
        )


class Cue(BaseModel):
    """One entry of `cues`: the words without which a small model may not use a tool, parameter or choice."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    tool: str = ""  # empty for every tool
    parameter: str = ""
    value: str = ""
    words: str = Field(min_length=1)  # with commas; * stands for any letters

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.parameter and (self.value or not self.tool):
            raise ValueError("give a `tool`, a `parameter`, or a `parameter` and its `value`")
        return self

    def is_in(self, text: str) -> bool:
        phrases = [
            re.escape(each.strip()).replace(r"\*", r"\w*") for each in self.words.split(",") if each.strip()
        ]
        # Digits may touch a phrase, as in "5%" and "100sqm".
        return bool(re.search(rf"(?<![^\W\d])(?:{'|'.join(phrases)})(?![^\W\d])", text, re.I))


def as_lines(examples: Sequence[Example], heading: str = "Examples of calls:") -> str:
    """The calls, for the system prompt of a model that calls tools natively."""
    lines = [
        f"{'Then: ' if each.follow_up else ''}{each.question} -> {each.tool} {compact_json(each.arguments)}"
        for each in examples
        if each.tool and not each.given
    ]
    return "\n".join([heading, *lines]) if lines else ""
