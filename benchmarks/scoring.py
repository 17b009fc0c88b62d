"""How often the scorer of `huddle compare` disagrees with labelled answers.

    python -m benchmarks.scoring answers.json [--judge MODEL]

The file is a list of objects with `question`, `rows` (the tool's result, as objects), `expect` (the expected
rows, as lists), `answer` and `is_right`. Each answer goes through the check on figures and then the scorer.
"""

import argparse
import asyncio
import json
from pathlib import Path

from huddle.compare.cases import Case
from huddle.compare.judge import judge
from huddle.compare.labels import label_columns
from huddle.compare.score import score
from huddle.compare.statements import as_value
from huddle.compare.trials import Setup, Trial
from huddle.grounding.check import check_figures

SETUP = Setup(
    suite="", suite_digest="", team=[], team_digest="", max_model_calls=1, max_seconds=1, data="unused"
)


def trial_of(question, rows, expect, answer):
    expected_rows = [list(map(as_value, row)) for row in expect]
    expected = [cell for row in expected_rows for cell in row if cell is not None]
    return Trial(
        setup=SETUP,
        case=Case(id="labelled", question=question),
        expected=expected,
        expected_rows=expected_rows,
        graph="",
        model="",
        repeat=1,
        words=answer,
        doubts=check_figures(answer, [rows], question).doubts,
        label_columns=label_columns(rows, expected),
    )


def fault_in(question, rows, expect, answer):
    """The scorer's reason to fail an answer, or "" if it passes."""
    return score(trial_of(question, rows, expect, answer)).reason


async def faults_in(labelled, model):
    trials = [trial_of(each["question"], each["rows"], each["expect"], each["answer"]) for each in labelled]
    for trial, each in zip(trials, labelled, strict=True) if model else ():
        trial.setup = SETUP.model_copy(update={"judge": model})
        await judge(trial, [each["rows"]])
    return [score(trial).reason for trial in trials]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--judge", default="")
    given = parser.parse_args()
    labelled = json.loads(given.file.read_text(encoding="utf-8"))
    faults = asyncio.run(faults_in(labelled, given.judge))
    mistakes = []
    for number, (each, fault) in enumerate(zip(labelled, faults, strict=True), 1):
        if bool(fault) == each["is_right"]:
            mistakes.append(each["is_right"])
            print(f"{number}. {each['question']}\n   {each['answer']!r}\n   {fault or 'It passed.'}")
    right = sum(each["is_right"] for each in labelled)
    print(f"Wrong answers that passed: {mistakes.count(False)} of {len(labelled) - right}")
    print(f"Right answers that failed: {mistakes.count(True)} of {right}")


if __name__ == "__main__":
    main()
