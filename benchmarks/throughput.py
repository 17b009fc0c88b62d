"""Turns a second, p95 and memory on Aegra, beside a bare create_agent. Overhead, not accuracy.

python -m benchmarks.throughput    # needs Redis and .venv-aegra, which .ci/run installs
"""

import asyncio
import multiprocessing
import os
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory

import psutil
import psycopg

from benchmarks.verdict import conclude
from tests.support.aegra import UVICORN, aegra_cluster, login, take_turn, what_is_missing
from tests.support.errands import BISHAN_MEDIAN
from tests.support.hosted import hosted_services
from tests.support.offline import offline_environment
from tests.support.playbook import Errand, Playbook
from tests.support.stacks import filled_stack

DELAY = 0.5
TURNS_IN_A_THREAD = {10: 6, 100: 2}  # by the number of threads at once
MAX_LOAD_SECONDS = 120
MIN_RATIO = 0.8
BARE = "create_agent"
CALLS_IN_A_TURN = {BARE: 2, "router": 3}

# Neighbouring turns ask about different towns, so an answer that strays from another turn is wrong.
ERRANDS = {
    town: Errand(
        f"What is the median price of a 4-room flat in {town}?",
        (
            replace(
                BISHAN_MEDIAN,
                task=f"Get the {town} median.",
                arguments={"place": town, "flat_type": "4-room"},
                says=f"The median price of a 4-room flat in {town} is ${{}}.",
            ),
        ),
    )
    for town in ("Bishan", "Bedok", "Punggol", "Tampines", "Queenstown", "Sengkang", "Toa Payoh")
}


@dataclass
class Load:
    asked: int
    latencies: list[float]  # of the turns that were answered rightly
    seconds: float
    calls: int
    cpu_seconds: float
    megabytes: float

    @property
    def calls_a_second(self):
        return self.calls / self.seconds

    def row(self):
        p95 = quantiles(self.latencies, n=20)[-1] if len(self.latencies) > 1 else float("nan")
        right, cpu_ms = len(self.latencies), 1000 * self.cpu_seconds / max(self.calls, 1)
        return (
            f"{right}/{self.asked} | {right / self.seconds:.1f} | {self.calls_a_second:.1f} | {p95:.1f} s | "
            f"{cpu_ms:.0f} ms | {self.megabytes:.0f} MB"
        )


def play_the_model(pipe):
    with hosted_services() as hosted, suppress(EOFError):
        hosted.model.brain, hosted.model.delay = Playbook(*ERRANDS.values()), DELAY
        pipe.send(hosted.environment())
        while pipe.recv():
            pipe.send(len(hosted.model.requests))
            hosted.model.requests.clear()


@contextmanager
def stand_in():
    """The model's settings, and a function that counts its calls since the last count."""
    spawning = multiprocessing.get_context("spawn")
    ours, theirs = spawning.Pipe()
    process = spawning.Process(target=play_the_model, args=(theirs,), daemon=True)
    process.start()
    theirs.close()

    def count_calls():
        ours.send("count")
        return ours.recv()

    try:
        yield ours.recv(), count_calls
    finally:
        ours.close()
        process.join()


def right_answers(database_url):
    """Each question with its answer, straight from the database."""
    median = (
        "SELECT hdb.price_stats(%s, NULL, '4-room', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)"
        "::jsonb -> 'rows' -> 0 ->> 'median_price'"
    )
    with psycopg.connect(database_url) as database:
        return [
            (errand.question, errand.parts[0].says.format(*database.execute(median, [town]).fetchone()))
            for town, errand in ERRANDS.items()
        ]


async def converse(server, graph, cases, latencies):
    async with server.client(**login("alice")) as client:
        thread = (await client.threads.create())["thread_id"]
        for question, right in cases:
            started = time.monotonic()
            values = await take_turn(
                client, thread, graph, question, stream_mode=["messages-tuple", "values"]
            )
            answer = values["messages"][-1]["content"]
            assert answer.startswith(right), answer
            latencies.append(time.monotonic() - started)


async def apply_load(servers, graph, threads, turns, cases, count_calls):
    """Threads are spread over the instances, as a load balancer would."""
    processes = [psutil.Process(server.process.pid) for server in servers]

    def cpu_seconds():
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    latencies, megabytes, cpu_before, started = [], 0, cpu_seconds(), time.monotonic()
    talks = [
        asyncio.create_task(
            asyncio.wait_for(
                converse(
                    servers[number % len(servers)],
                    graph,
                    [cases[(number + turn) % len(cases)] for turn in range(turns)],
                    latencies,
                ),
                MAX_LOAD_SECONDS,
            )
        )
        for number in range(threads)
    ]
    while (await asyncio.wait(talks, timeout=0.25))[1]:
        megabytes = max(megabytes, sum(process.memory_info().rss for process in processes) / 1e6)
    seconds = time.monotonic() - started
    for failure in {repr(talk.exception()) for talk in talks if talk.exception()}:
        print(f"{graph} lost a turn: {failure}", file=sys.stderr)
    return Load(threads * turns, latencies, seconds, count_calls(), cpu_seconds() - cpu_before, megabytes)


def measure(start, cases, count_calls):
    servers, targets = [], {}
    print(
        "| Instances | Threads | Graph | Right | Turns/s | Model calls/s | p95 | CPU per call | Memory |\n"
        "|--:|--:|---|--:|--:|--:|--:|--:|--:|"
    )
    for name in ("first", "second"):
        servers.append(start(name, UVICORN))
        for graph in CALLS_IN_A_TURN:  # first calls import and connect
            warm_up = asyncio.run(apply_load(servers, graph, 10, 1, cases, count_calls))
            assert warm_up.latencies, f"{graph} answers nothing"
        for threads, turns in TURNS_IN_A_THREAD.items():
            loads = {}
            for graph in CALLS_IN_A_TURN:
                loads[graph] = asyncio.run(apply_load(servers, graph, threads, turns, cases, count_calls))
                print(f"| {len(servers)} | {threads} | `{graph}` | {loads[graph].row()} |", flush=True)
            where = f"{threads} threads on {len(servers)}"
            targets[f"{where}: no turn lost or done twice"] = all(
                len(load.latencies) == load.asked and load.calls == load.asked * CALLS_IN_A_TURN[graph]
                for graph, load in loads.items()
            )
            ratio = loads["router"].calls_a_second / loads[BARE].calls_a_second
            targets[f"{where}: router at least x{MIN_RATIO} per model call (x{ratio:.2f})"] = (
                ratio >= MIN_RATIO
            )
    return targets


def main():
    if missing := what_is_missing():
        sys.exit(missing)
    os.environ.update(offline_environment())
    bare = {BARE: f"{Path(__file__).with_name('bare_agent.py')}:graph"}
    with (
        TemporaryDirectory() as scratch,
        stand_in() as (models, count_calls),
        filled_stack(Path(scratch) / "stack", "sample") as stack,
    ):
        environment = {
            **models,
            "HUDDLE_TOOLBOX_URL": stack.toolbox_url,
            "N_JOBS_PER_WORKER": str(max(TURNS_IN_A_THREAD)),
            "ENV_MODE": "PRODUCTION",
        }
        with aegra_cluster(Path(scratch), stack.database_url, environment, **bare) as start:
            targets = measure(start, right_answers(stack.database_url), count_calls)
    conclude(targets)


if __name__ == "__main__":
    main()
