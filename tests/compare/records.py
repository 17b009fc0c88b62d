"""Raw trials made to order."""

from huddle.compare.cases import Case
from huddle.compare.trials import Setup, Trial, Usage

SETUP = Setup(
    suite="suite.yaml",
    suite_digest="a",
    team=["sql"],
    team_digest="b",
    max_model_calls=24,
    max_seconds=300,
    data="real",
    inputs={"tools.yaml": "c"},
)


def receipt(*tools, ok=True, **changes):
    calls = [{"specialist": "sql", "tool": tool, "arguments": {}, "ok": ok} for tool in tools]
    counts = {"model_calls": 2, "input_tokens": 1000, "output_tokens": 100, "seconds": 1.0}
    return {
        "outcome": "answered",
        "specialists": ["sql"],
        "tool_calls": calls,
        "unsupported": [],
        **counts,
        **changes,
    }


def trial(words, expected=(), *, case=None, **changes):
    fields = {
        "setup": SETUP,
        "case": Case(**{"id": "one", "question": "What do 4-room flats cost?", **(case or {})}),
        "expected": list(expected),
        "graph": "react",
        "model": "gpt-6-luna",
        "repeat": 1,
        "answer": words,
        "words": words,
        "receipt": receipt(),
        "doubts": [],
        "usage": Usage(model_calls=2, input_tokens=1000, output_tokens=100),
        "seconds": 1,
    }
    return Trial(**{**fields, **changes})
