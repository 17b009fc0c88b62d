"""The raw record of a comparison: `trials.jsonl`, one line per trial, readable wherever a run was cut off."""

import json
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from pydantic import BaseModel

from huddle.compare.cases import Case, Cells, CompareError, Value
from huddle.grounding.citation import Doubt
from huddle.locks import LockFolder, make_private, writing
from huddle.state import Receipt

FORMAT = 1  # later releases add fields with defaults, and go on reading this

Verdict = Literal["passed", "failed", "error"]
FILE_NAME = "trials.jsonl"
UNCHECKED = (
    "An earlier release made some of these trials, so it cannot be checked that they had the same prompts, "
    "notes, tools and data. To be sure, give another --out."
)

_WHAT_CHANGED = {
    "suite_digest": "the suite's cases have changed",
    "team": "--team was {}",
    "distractors": "--distractors was {}",
    "judge": "--judge was {!r}",
    "max_model_calls": "--max-model-calls was {}",
    "max_seconds": "--max-seconds was {}",
    "data": "the data was {}",
    "period": "the data covered {}",
}


class Setup(BaseModel):
    """What must stay the same for trials to be comparable."""

    suite: str  # the file's name
    suite_digest: str
    team: list[str]  # without the distractors
    team_digest: str  # of their prompts and tools
    distractors: int = 0
    judge: str = ""  # the model that marks the answers, if code does not
    max_model_calls: int
    max_seconds: float
    data: Literal["real", "sample", "unused"]  # the built-in data
    period: str = ""  # the months that it covers
    inputs: dict[str, str] = {}  # a digest of each thing that shapes an answer; empty from earlier releases


class Event(BaseModel):
    """A step of the timeline. `event` is question, consult, tool_call, tool_result, approval or answer."""

    at: float  # seconds since the trial began
    event: str
    specialist: str = ""
    tool: str = ""
    text: str = ""  # the question, the task, the arguments as JSON, or a preview of the result
    ok: bool | None = None  # whether the tool worked, or the approval was given


class Exchange(BaseModel):
    question: str
    answer: str
    receipt: Receipt | None  # a project's own graph may keep none


class Usage(BaseModel):
    model_calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0  # a part of input_tokens
    output_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class Judgement(BaseModel):
    is_right: bool
    reason: str


class Key(NamedTuple):
    case: str
    graph: str
    model: str
    repeat: int


class Expected(NamedTuple):
    values: list[Value]  # all that an answer must state
    rows: list[Cells]  # those of them that belong together


class Trial(BaseModel):
    format: int = FORMAT
    setup: Setup
    case: Case
    expected: list[Value]  # `expect`, then the cells of `expect_sql` and `expect_call`
    expected_rows: list[Cells] = []
    graph: str
    model: str
    repeat: int  # from 1
    thread: str = ""
    day: date | None = None  # when it ran
    earlier: list[Exchange] = []
    answer: str = ""  # as the user sees it
    words: str = ""  # the part of the answer that a model wrote
    receipt: Receipt | None = None  # of the last turn
    doubts: list[Doubt] | None = None  # about the figures in `words`; None from earlier releases
    label_columns: list[list[str]] = []  # the columns of the turn's tables that hold an expected label
    judgement: Judgement | None = None
    usage: Usage = Usage()  # of every turn, finished or not
    seconds: float = 0
    timeline: list[Event] = []
    error: str = ""  # a service failed, which says nothing about the graph
    crash: str = ""  # the graph itself raised

    @property
    def key(self) -> Key:
        return Key(self.case.id, self.graph, self.model, self.repeat)

    @property
    def receipts(self) -> list[Receipt]:
        return [each for each in (*(turn.receipt for turn in self.earlier), self.receipt) if each]

    def model_dump_line(self) -> bytes:
        return self.model_dump_json().encode() + b"\n"


class ScoredTrial(NamedTuple):
    trial: Trial
    verdict: Verdict
    reason: str  # empty for a pass


@contextmanager
def sole_use(folder: Path) -> Iterator[None]:
    """Lock a folder against other comparisons. The lock is released however the process ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = LockFolder(folder).try_lock("")  # the hidden file `.lock`
    except OSError as error:
        raise CompareError(f"--out {folder} cannot be used as a folder: {error.strerror}.") from None
    if not lock:
        raise CompareError(f"Another comparison is using {folder}. Wait, or give another --out.")
    with lock:
        yield


def read_trials(path: Path) -> Iterator[Trial]:
    """Yield the last recorded attempt at each trial in the file."""
    last = {trial.key: number for number, trial in enumerate(_attempts(path))}
    return (trial for number, trial in enumerate(_attempts(path)) if last[trial.key] == number)


class Journal:
    """The file of a comparison's trials. Raises CompareError if it holds trials with another setup."""

    def __init__(self, path: Path, setup: Setup, expected: dict[str, Expected]) -> None:
        self.path = path
        self.finished: set[Key] = set()
        self.errored: set[Key] = set()
        self.tokens = 0
        self.has_unchecked = False  # an earlier release made some, and kept no digests
        for trial in _attempts(path):
            if change := _change(trial, setup, expected):
                raise CompareError(
                    f"The trials in {path.parent} cannot be added to: {change}. "
                    f"Give another --out, and --against {path.parent} to see what that changes."
                )
            (self.errored if trial.error else self.finished).add(trial.key)
            self.tokens += trial.usage.tokens
            self.has_unchecked |= not trial.setup.inputs

    @contextmanager
    def appending(self) -> Iterator[BinaryIO]:
        make_private(self.path)
        with writing(self.path), self.path.open("a+b") as file:
            file.seek(0)
            last = b"".join(deque(file, maxlen=1))
            if last and _is_torn(last):
                file.truncate(file.tell() - len(last))
            elif last and not last.endswith(b"\n"):
                file.write(b"\n")
            yield file


def _attempts(path: Path) -> Iterator[Trial]:
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.strip() and not _is_torn(line):
                yield _read_line(line, f"{path}:{number}")


def _is_torn(line: bytes) -> bool:
    if line.endswith(b"\n"):
        return False
    with suppress(ValueError):
        json.loads(line)
        return False
    return True


def _read_line(line: bytes, place: str) -> Trial:
    try:
        fields = json.loads(line)
        if fields["format"] <= FORMAT:
            return Trial.model_validate(fields)
    except (ValueError, LookupError, TypeError):
        raise CompareError(f"{place}: this line is not a trial. Delete it, and it runs again.") from None
    raise CompareError(f"{place}: a later release wrote this, in format {fields['format']}. Upgrade Huddle.")


def _change(trial: Trial, setup: Setup, expected: dict[str, Expected]) -> str:
    for field, change in _WHAT_CHANGED.items():
        if (was := getattr(trial.setup, field)) != getattr(setup, field):
            return change.format(",".join(was) if isinstance(was, list) else was)
    if trial.setup.inputs:
        if trial.setup.team_digest != setup.team_digest:
            return "a specialist's prompt or tools have changed"
        if changed := [
            name for name, digest in setup.inputs.items() if trial.setup.inputs.get(name) != digest
        ]:
            return f"{changed[0]} has changed"
    values, rows = expected.get(trial.case.id, (trial.expected, trial.expected_rows))
    rows_differ = trial.setup.inputs and sorted(map(str, rows)) != sorted(map(str, trial.expected_rows))
    if rows_differ or sorted(map(str, values)) != sorted(map(str, trial.expected)):
        return f"the data has changed, and with it the answer to case {trial.case.id!r}"
    return ""
