from pathlib import Path

import pytest

from huddle.compare.cases import CompareError
from huddle.compare.score import score
from huddle.compare.tally import summarise
from huddle.compare.trials import Expected, Journal, read_trials, sole_use
from huddle.models.prices import KNOWN
from tests.compare.records import SETUP, trial

FIRST, SECOND = (trial("7 é", [7], repeat=repeat).model_dump_line() for repeat in (1, 2))
STORED = Path(__file__).parent / "format-1" / "trials.jsonl"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trials.jsonl"


@pytest.mark.parametrize(
    ("content", "repeats"),
    [
        (FIRST + SECOND[:40], [1]),
        (SECOND[: SECOND.index("é".encode()) + 1], []),
        (FIRST + SECOND[:-1], [1, 2]),
    ],
    ids=["torn", "torn in a character", "no newline"],
)
def test_a_run_cut_off_anywhere_is_read_and_added_to(path, content, repeats):
    path.write_bytes(content)
    assert [each.repeat for each in read_trials(path)] == repeats
    with Journal(path, SETUP, {}).appending() as file:
        file.write(trial("7", [7], repeat=3).model_dump_line())
    assert [each.repeat for each in read_trials(path)] == [*repeats, 3]


@pytest.mark.parametrize(
    ("line", "message"),
    [(b"{oops\n", ":2: this line is not a trial"), (b'{"format": 99}\n', ":2: a later release")],
)
def test_a_line_that_cannot_be_read_is_named(path, line, message):
    path.write_bytes(FIRST + line + SECOND)
    with pytest.raises(CompareError, match=message):
        list(read_trials(path))


@pytest.mark.parametrize(
    ("change", "expected", "message"),
    [
        ({"suite_digest": "z"}, 7, "cases have changed"),
        ({"team": ["web"]}, 7, "--team was sql"),
        ({"distractors": 3}, 7, "--distractors was 0"),
        ({"max_model_calls": 3}, 7, "--max-model-calls was 24"),
        ({"data": "sample"}, 7, "data was real"),
        ({"team_digest": "z"}, 7, "prompt or tools have changed"),
        ({"inputs": {"tools.yaml": "z"}}, 7, "tools.yaml has changed"),
        ({}, 8, "the answer to case 'one'"),
    ],
)
def test_trials_that_would_not_be_comparable_are_refused(path, change, expected, message):
    path.write_bytes(FIRST)
    with pytest.raises(CompareError, match=message):
        Journal(path, SETUP.model_copy(update=change), {"one": Expected([expected], [])})


def test_a_file_is_no_folder(path):
    path.touch()
    with pytest.raises(CompareError, match="cannot be used as a folder"), sole_use(path):
        pass


def test_a_run_stored_in_format_1_still_opens():
    """A stand-in model made these trials. Never write the file again."""
    summary = summarise(map(score, read_trials(STORED)), KNOWN)
    counts = {name: (graph.passed, graph.trials, graph.errors) for name, graph in summary.graphs.items()}
    assert counts == {"react": (1, 2, 1), "router": (1, 2, 1)}
