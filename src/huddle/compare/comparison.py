"""A comparison from end to end: check the suite, ready the team, find the expected values, run the trials."""

import asyncio
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import filterfalse, islice, product
from pathlib import Path
from typing import Literal, NamedTuple

from langchain_core.tools import BaseTool, StructuredTool
from pydantic import BaseModel, Field

from huddle.compare.cases import CompareError, Suite
from huddle.compare.expected import BrokenCall, check_sql, expected_of, maker_of, sql_tool_for
from huddle.compare.inputs import input_digests
from huddle.compare.runner import OnProgress, Runner, schedule
from huddle.compare.statistics import fewest_cases
from huddle.compare.trials import FILE_NAME, UNCHECKED, Expected, Journal, Key, Setup
from huddle.context import Context
from huddle.domains import datasets_read_by
from huddle.domains.domain import Dataset
from huddle.graphs import TEAM_GRAPHS, own_graphs
from huddle.middleware.prompt import persona
from huddle.models.hosted import chat_model
from huddle.session import Huddle
from huddle.settings import get_settings, is_local
from huddle.sql.config import toolbox_config
from huddle.sql.toolbox import call_toolbox
from huddle.team import Specialist, Team, load_team, specialist
from huddle.team.specialist import built_in_tools
from huddle.tools.toolset import by_name

_DESKS = {
    "shipping": ("parcels, couriers and customs", "shipment"),
    "payroll": ("salaries, payslips and leave", "payslip"),
    "library": ("books, loans and reservations", "book"),
    "fleet": ("company vehicles and their servicing", "vehicle"),
    "catering": ("menus, allergens and meal orders", "menu"),
    "helpdesk": ("laptops, software and IT faults", "ticket"),
    "recruiting": ("vacancies, candidates and interviews", "candidate"),
    "warehouse": ("stock levels and reordering", "pallet"),
    "training": ("courses, exams and certificates", "course"),
    "patents": ("patent and trademark filings", "filing"),
    "laboratory": ("specimens and test results", "specimen"),
    "museum": ("exhibits and their conservation", "exhibit"),
    "orchestra": ("rehearsals, scores and players", "rehearsal"),
    "veterinary": ("animals and their vaccinations", "animal"),
    "translation": ("translation jobs and glossaries", "glossary"),
    "telecoms": ("phone lines and roaming plans", "line"),
    "printing": ("print runs, proofs and paper", "proof"),
    "league": ("sports fixtures and referees", "fixture"),
    "nursery": ("plants, seeds and planting", "plant"),
    "podcast": ("episodes, guests and recordings", "episode"),
}
_BRANCHES = ("", "north", "south", "east", "west")
MAX_DISTRACTORS = len(_DESKS) * len(_BRANCHES)
_POLL_SECONDS = 0.5
_LONGEST_WAIT = 1800
MAX_TRIALS = 1_000_000


def distractors(count: int) -> list[Specialist]:
    """Irrelevant specialists whose tools find nothing, to show how a graph copes with a larger team."""
    if count > MAX_DISTRACTORS:
        raise CompareError(f"--distractors may be {MAX_DISTRACTORS} at most.")
    return [_distractor(desk, branch) for branch, desk in islice(product(_BRANCHES, _DESKS), count)]


async def loaded_data(dataset: Dataset) -> tuple[Literal["real", "sample"], str]:
    """Wait for a dataset to load, and return whether it is "real" or "sample", and the months it covers."""
    for _ in range(int(_LONGEST_WAIT / _POLL_SECONDS)):
        (status,) = await call_toolbox(dataset.status_tool, {})
        if status["state"] == "failed":
            raise CompareError(f"The {dataset.title} could not be loaded: {status['detail']}")
        if status["state"] == "ready" and status["detail"]:
            raise CompareError(f"The {dataset.title} is not all there yet. {status['detail']}")
        if status["state"] in ("ready", "sample"):
            period = f"{status['first_month']} to {status['last_month']}"
            return ("real" if status["state"] == "ready" else "sample"), period
        await asyncio.sleep(_POLL_SECONDS)
    raise CompareError(f"The {dataset.title} has not loaded in 30 minutes. Run `huddle load` to see why.")


@dataclass(frozen=True)
class Options:
    """The flags of `huddle compare`. An empty list means the default."""

    out: Path
    graphs: Sequence[str] = ()
    models: Sequence[str] = ()
    team: Sequence[str] = ()
    repeats: int = 1
    concurrency: int = 4
    distractors: int = 0
    limit: int | None = None
    max_tokens: int | None = None
    max_model_calls: int | None = None
    max_seconds: float | None = None
    judge: str = ""


class Run(NamedTuple):
    keys: list[Key]  # the trials that were asked for
    skipped: list[str]  # why each broken or empty case was left out


async def run_comparison(
    suite: Suite, options: Options, say: Callable[[str], None], on_progress: OnProgress
) -> Run:
    """Run the unfinished trials, as far as `max_tokens` allows. The caller must lock the folder."""
    names = _chosen("--graphs", options.graphs, comparable_graphs())
    everyone = load_team()
    members = [everyone[name] for name in _chosen("--team", options.team, everyone.names)]
    team = Team([*members, *distractors(options.distractors)])
    models = list(dict.fromkeys(options.models)) or [get_settings().model]
    cases = {case.id: case for case in suite.limited(options.limit)}
    if len(cases) * len(names) * len(models) * options.repeats > MAX_TRIALS:
        raise CompareError(f"A comparison may have {MAX_TRIALS:,} trials. Lower --repeats.")
    check_sql(suite)
    setup = _setup(suite, members, models, options)
    if is_local(options.judge):
        raise CompareError("--judge takes a hosted model.")
    named = [*models, options.judge, *(member.model for member in members)]
    for model in filterfalse(is_local, filter(None, named)):
        await chat_model(model)  # a missing key shows before the stack starts

    async with Huddle(team) as huddle:
        used = [*team.tools(), *(sql_tool_for(suite, case) for case in suite.cases if case.expect_sql)]
        makers = {each.name for case in cases.values() for each in map(maker_of, case.expect_call) if each}
        used += [tool for name in makers for tool in everyone[name].named_tools.values()]
        own = [*by_name(team.tools()), *await _tools_of_servers(members)]
        suite.check_tools(list(dict.fromkeys([*built_in_tools(), *toolbox_config().tools, *own])))
        if lacking := sorted({name for case in cases.values() for name in case.tools} - set(own)):
            say(f"The team has no {', '.join(lacking)}, so the cases that require it will fail.")
        for name in names:
            huddle.thread(name)  # a graph that cannot be built stops the run before it begins
        await huddle.start(used, lambda event: say(f"{event['step']}.") if "from" in event else None)
        for dataset in datasets_read_by(used):
            setup.data, setup.period = await loaded_data(dataset)
        expected, skipped = dict[str, Expected](), list(suite.skipped)
        for case in list(cases.values()):
            try:
                expected[case.id] = await expected_of(suite, case)
            except BrokenCall as error:
                skipped.append(str(error))
                del cases[case.id]
        if not cases:
            raise CompareError(" ".join([f"{suite.name} has no case that can be run.", *skipped]))
        setup.inputs = await asyncio.to_thread(input_digests, members)
        journal = Journal(options.out / FILE_NAME, setup, expected)
        if journal.has_unchecked:
            say(UNCHECKED)
        keys = list(schedule(list(cases), names, models, options.repeats))
        done = sum(key in journal.finished for key in keys)
        say(f"{suite.name}: {len(keys) - done:,} of {len(keys):,} trials to run.")
        if len(names) > 1 and len(cases) < (needed := fewest_cases(len(names) - 1)):
            say(
                f"Too few cases to decide between {len(names)} graphs: this has {len(cases)}. "
                f"It takes at least {needed}, and dozens unless one graph is far better."
            )
        runner = Runner(setup, cases, expected, huddle, journal, options.max_tokens, on_progress)
        await runner.run(keys, options.concurrency)
        return Run(keys, skipped)


def comparable_graphs() -> list[str]:
    return list(dict.fromkeys([*TEAM_GRAPHS, *own_graphs()]))


class _Search(BaseModel):
    query: str = Field(description="Words to look for.")
    limit: int = Field(10, description="The most records to return.")


class _Lookup(BaseModel):
    reference: str = Field(description="The record's reference, as a search returns it.")


def _distractor(desk: str, branch: str) -> Specialist:
    subject, record = _DESKS[desk]
    name = f"{desk}_{branch or 'desk'}"
    subject += f" at the {branch} branch" if branch else ""
    search, read = f"{name}_search", f"{name}_get_{record}"
    tools = (
        _empty_tool(search, f"Search the records of {subject}.", _Search),
        _empty_tool(read, f"Read one {record} record in full, with its status and history.", _Lookup),
    )
    prompt = f"You answer questions about {subject}. Find a record with {search}, then read it with {read}."
    return specialist(name, f"Questions about {subject}", prompt, tools)


def _empty_tool(name: str, description: str, arguments: type[BaseModel]) -> BaseTool:
    async def run(**_: object) -> str:
        return "No record matches."

    return StructuredTool(name=name, description=description, args_schema=arguments, coroutine=run)


async def _tools_of_servers(members: list[Specialist]) -> list[str]:
    """The names of the team's MCP tools. A server that is down stops the run, as every graph would fail."""
    return [tool.name for member in members for server in member.mcp for tool in await server.load()]


def _chosen(flag: str, wanted: Sequence[str], known: Sequence[str]) -> list[str]:
    if unknown := [name for name in wanted if name not in known]:
        raise CompareError(f"{flag} names {unknown[0][:40]!r}, but takes only: {', '.join(known)}.")
    return [name for name in known if name in wanted or not wanted]


def _setup(suite: Suite, members: list[Specialist], models: list[str], options: Options) -> Setup:
    given = {"max_model_calls": options.max_model_calls, "max_seconds": options.max_seconds}
    slowest = {"model": next(filter(is_local, models), None)}  # a local model's longer limit holds for all
    limits = {name: value for name, value in given.items() if value is not None}
    budget = Context.model_validate(slowest | limits)
    briefs = [
        (each.name, each.description, each.prompt, each.tool_names, tuple(each.approve), *each.examples)
        for each in members
    ]
    extras = [
        persona(),
        *(each.model for each in members),
        *(server.name for each in members for server in each.mcp),
    ]
    return Setup(
        suite=suite.name,
        suite_digest=suite.digest,
        team=[member.name for member in members],
        team_digest=hashlib.sha256(repr([*briefs, *filter(None, extras)]).encode()).hexdigest()[:16],
        distractors=options.distractors,
        judge=options.judge,
        max_model_calls=budget.max_model_calls,
        max_seconds=budget.max_seconds,
        data="unused",
    )
