"""Run a suite's trials under a cap, each on a thread of its own, and write each down as it ends."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, BinaryIO

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from langsmith import trace
from langsmith.utils import tracing_is_enabled

from huddle.compare.cases import Case, CompareError
from huddle.compare.judge import judge
from huddle.compare.labels import label_columns
from huddle.compare.score import score
from huddle.compare.trials import Event, Exchange, Expected, Journal, Key, Setup, Trial, Usage
from huddle.grounding.citation import Doubt
from huddle.models.hosted import ModelFailure
from huddle.result import compact_json
from huddle.session import Huddle, Reply
from huddle.settings import get_settings
from huddle.tools.errors import DatabaseDown
from huddle.turn.budget import cached_tokens

_EVENT_CHARACTERS = 500
_ROWS_FOR_THE_JUDGE = 30
MAX_ERRORS_IN_A_ROW = 10
OnProgress = Callable[[int, int], None]  # trials done, and in all


async def attempt(huddle: Huddle, trial: Trial) -> None:
    """Run a trial, and record the outcome in `trial`. Raises CompareError if later trials would fail too."""
    conversation, trial.day = _Conversation(huddle, trial), date.today()
    if not tracing_is_enabled():
        return await conversation.hold()
    labels = {"case": trial.case.id, "shape": trial.case.shape, "graph_id": trial.graph}
    labels |= {"suite": trial.setup.suite, "model": trial.model, "thread_id": trial.thread}
    inputs = {"question": trial.case.question, "expected": trial.expected}
    async with trace("trial", inputs=inputs, metadata={**labels, "repeat": trial.repeat}) as run:
        await conversation.hold()
        _, verdict, reason = score(trial)
        run.add_metadata({"verdict": verdict, "score": {"passed": 1, "failed": 0}.get(verdict)})
        run.end(outputs={"answer": trial.answer, "reason": reason})


def schedule(
    cases: Sequence[str], graphs: Sequence[str], models: Sequence[str], repeats: int
) -> Iterator[Key]:
    """Yield the trials in running order: case by case, so a run that stops early is still balanced."""
    for repeat in range(1, repeats + 1):
        for number, case in enumerate(cases):
            first = (number + repeat - 1) % len(graphs)  # graphs take turns at the cold prompt cache
            for model in models:
                for graph in (*graphs[first:], *graphs[:first]):
                    yield Key(case, graph, model, repeat)


@dataclass
class Runner:
    setup: Setup
    cases: dict[str, Case]
    expected: dict[str, Expected]
    huddle: Huddle
    journal: Journal
    max_tokens: int | None
    on_progress: OnProgress
    _running: dict[Key, Usage] = field(default_factory=dict)
    _errors_in_a_row: int = 0
    _done: int = 0
    _total: int = 0

    async def run(self, keys: Sequence[Key], concurrency: int) -> None:
        """Run the unfinished trials, until `max_tokens` is reached."""
        waiting = [key for key in keys if key not in self.journal.finished]
        # Retries go last, so that trials which always fail cannot hold up the rest.
        waiting.sort(key=lambda key: key in self.journal.errored)
        self._total, self._done = len(keys), len(keys) - len(waiting)
        self.on_progress(self._done, self._total)
        queue = iter(waiting)
        with self.journal.appending() as file:
            try:
                async with asyncio.TaskGroup() as workers:
                    for _ in range(min(concurrency, len(waiting))):
                        workers.create_task(self._work(queue, file))
            except ExceptionGroup as failures:
                raise failures.exceptions[0] from None

    async def _work(self, queue: Iterator[Key], file: BinaryIO) -> None:
        while self._may_spend() and (key := next(queue, None)):
            trial = Trial(
                setup=self.setup,
                case=self.cases[key.case],
                expected=self.expected[key.case].values,
                expected_rows=self.expected[key.case].rows,
                graph=key.graph,
                model=key.model,
                repeat=key.repeat,
            )
            self._running[key] = trial.usage
            await attempt(self.huddle, trial)
            file.write(trial.model_dump_line())
            file.flush()
            self.journal.tokens += self._running.pop(key).tokens
            self._done += 1
            self.on_progress(self._done, self._total)
            self._stop_if_futile(trial)

    def _may_spend(self) -> bool:
        spent = self.journal.tokens + sum(usage.tokens for usage in self._running.values())
        return self.max_tokens is None or spent < self.max_tokens

    def _stop_if_futile(self, trial: Trial) -> None:
        self._errors_in_a_row = self._errors_in_a_row + 1 if trial.error else 0
        if self._errors_in_a_row >= MAX_ERRORS_IN_A_ROW:
            raise CompareError(f"Stopped after {MAX_ERRORS_IN_A_ROW} errors in a row. {trial.error}")
        if self.max_tokens and trial.usage.model_calls and not trial.usage.tokens:
            raise CompareError(
                f"The service counts no tokens for {trial.model!r}, so --max-tokens cannot hold."
            )


class _Meter(BaseCallbackHandler):
    """Counts a trial's model calls and tokens. Receipts would miss those of a turn that fails."""

    run_inline = ignore_chain = ignore_agent = True

    def __init__(self, usage: Usage) -> None:
        self._usage = usage

    def on_chat_model_start(self, *_: Any, **__: Any) -> None:
        """Do nothing. Without this method, LangChain turns each prompt into text for `on_llm_start`."""

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        message = getattr(response.generations[0][0], "message", None)
        self._usage.model_calls += 1
        if used := getattr(message, "usage_metadata", None):
            self._usage.input_tokens += used["input_tokens"]
            self._usage.cached_tokens += cached_tokens(used)
            self._usage.output_tokens += used["output_tokens"]


class _Conversation:
    def __init__(self, huddle: Huddle, trial: Trial) -> None:
        budget = trial.setup.model_dump(include={"max_model_calls", "max_seconds"})
        self._thread = huddle.thread(
            trial.graph, model=trial.model, lead_model=trial.model, shortcut=False, **budget
        )
        self._thread.config["callbacks"] = [_Meter(trial.usage)]
        self._trial, trial.thread = trial, self._thread.id
        self._started = time.monotonic()

    async def hold(self) -> None:
        trial, results = self._trial, []
        try:
            for question in trial.case.earlier:
                reply = await self._ask(question)
                trial.earlier.append(Exchange(question=question, answer=reply.text, receipt=reply.receipt))
            reply = await self._ask(trial.case.question)
            trial.answer, trial.words, trial.receipt = reply.text, reply.words, reply.receipt
            trial.doubts = [Doubt(**each) for each in reply.metadata.get("doubts", [])]
            rows = (row for table in reply.tables for row in table.rows)
            trial.label_columns = label_columns(rows, trial.expected)
            results = [table.rows[:_ROWS_FOR_THE_JUDGE] for table in reply.tables]
        except ModelFailure as error:
            if error.lasting:
                raise CompareError(str(error)) from None
            trial.error = str(error)
        except Exception as error:
            trial.crash = get_settings().redact(f"{type(error).__name__}: {error}")[:_EVENT_CHARACTERS]
        trial.seconds = self._now()
        is_open = trial.expected or trial.case.unanswerable
        if trial.setup.judge and is_open and trial.words.strip() and not trial.error:
            await judge(trial, results)

    async def _ask(self, question: str) -> Reply:
        self._record("question", question)
        reply, approve = await self._thread.ask(question, on_event=self._progress), self._trial.case.approve
        while reply.pending:
            for request in reply.pending:
                self._record("approval", compact_json(request["args"]), tool=request["name"], ok=approve)
            reply = await self._thread.resume(approve, on_event=self._progress)
        self._record("answer")
        if reply.metadata.get("database_down"):
            self._trial.error = str(DatabaseDown())
        return reply

    def _progress(self, event: dict[str, Any]) -> None:
        if event["event"] in ("consult", "tool_call", "tool_result"):
            text = compact_json(event["arguments"]) if "arguments" in event else event.get("task")
            details = {name: event[name] for name in ("specialist", "tool", "ok") if name in event}
            self._record(event["event"], text or event.get("preview", ""), **details)

    def _record(self, event: str, text: str = "", **details: Any) -> None:
        step = Event(at=self._now(), event=event, text=text[:_EVENT_CHARACTERS], **details)
        self._trial.timeline.append(step)

    def _now(self) -> float:
        return round(time.monotonic() - self._started, 3)
