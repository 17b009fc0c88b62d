"""What a chart of a 5,000-row table costs: in prompts, in state, and in other runs' time.

The graph is `react`, in process, on real Postgres and Toolbox with the sample, and a stand-in model.
The baseline is a turn that runs the query and answers, so the query's preview and the tools' schemas are
in both. The chart takes one more model call, which sends the prompt again: see the row "all prompts".
"""

import asyncio
import gc
import json
import os
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.verdict import conclude
from huddle.database.connection import use_database
from huddle.settings import Settings, get_settings
from huddle.sql.toolbox import use_toolbox
from tests.support.chat import call
from tests.support.conversation import Conversation
from tests.support.hosted import hosted_services
from tests.support.offline import offline_environment
from tests.support.stacks import filled_stack

ROWS = 5000
CHARTS = 5
MAX_ADDED_BYTES = 5000
MAX_ADDED_SECONDS = 0.1
QUERY = f"SELECT floor_area_sqm, resale_price FROM hdb_combined_resale_flat_prices LIMIT {ROWS}"
PLAIN, CHART = "Get the sales, with no chart.", "Get the sales, and draw them."


class Unrecorded(list):
    def append(self, request):
        """Hundreds of kept requests would slow the garbage collector."""


def brain(request):
    if PLAIN not in request.text and CHART not in request.text:
        return "Hello!"
    if not request.results:
        return call("execute-sql-tool", sql=QUERY)
    table = json.loads(request.results[0])
    assert table["total_rows"] == ROWS
    if CHART in request.text and len(request.results) == 1:
        columns = {"x": "floor_area_sqm", "y": "resale_price"}
        return call("draw_chart", kind="scatter", title="Price by area", table=table["table"], **columns)
    return "Here are the sales."


async def turn(question):
    conversation = Conversation("react")
    answer = (await conversation.ask(question)).answer
    assert ("![" in answer) == (question == CHART), answer
    return conversation


async def sizes(model, question):
    model.requests.clear()
    conversation = await turn(question)
    saver = conversation.graph.checkpointer
    prompts = [len(json.dumps(sent.body).encode()) for sent in model.requests]
    return {
        "largest prompt": max(prompts),
        "latest checkpoint": saved_bytes(saver.serde.dumps_typed(await saver.aget(conversation.config))),
        "all checkpoints": saved_bytes((saver.storage, saver.writes, saver.blobs)),
        "all prompts": sum(prompts),
    }


async def beside(work):
    """Short runs' times and the event loop's lags for as long as `work` lasts, in seconds."""
    gc.collect()
    gc.freeze()  # a full collection of the imported libraries stops the loop, with charts or without
    task, runs, lags = asyncio.ensure_future(work), [], []

    async def watch():
        while not task.done():
            started = time.perf_counter()
            await asyncio.sleep(0.005)
            lags.append(time.perf_counter() - started - 0.005)

    async def greet():
        while not task.done():
            started = time.perf_counter()
            await turn("Hello")
            runs.append(time.perf_counter() - started)

    await asyncio.gather(task, watch(), greet())
    return runs, lags


async def repeat(question, times):
    for _ in range(times):
        await turn(question)


async def measure(model):
    model.brain = brain
    without, with_chart = await sizes(model, PLAIN), await sizes(model, CHART)
    added = {name: with_chart[name] - without[name] for name in without}
    print("| Bytes | Query alone | With a chart | Added |\n|---|--:|--:|--:|")
    for name in added:
        print(f"| {name} | {without[name]:,} | {with_chart[name]:,} | {added[name]:,} |")

    model.requests = Unrecorded()
    started = time.perf_counter()
    busy = await beside(repeat(CHART, CHARTS))
    seconds = time.perf_counter() - started
    quiet = await beside(asyncio.sleep(seconds))
    print(f"\n{CHARTS} turns with a chart took {seconds:.1f} s.\n")
    print("| Other runs | Count | Median, ms | p95, ms | Worst loop lag, ms |\n|---|--:|--:|--:|--:|")
    slow = []
    for name, (runs, lags) in {"alone": quiet, "beside charts": busy}.items():
        slow.append(statistics.quantiles(runs, n=20)[-1])
        times = (statistics.median(runs), slow[-1], max(lags))
        print(f"| {name} | {len(runs)} | {' | '.join(f'{1000 * taken:.0f}' for taken in times)} |")
    print()
    return {
        "a chart adds under 5 kB to any prompt": added["largest prompt"] < MAX_ADDED_BYTES,
        "a chart adds under 5 kB to the thread's state": added["latest checkpoint"] < MAX_ADDED_BYTES,
        "other runs' 95th percentile grows by under 100 ms": slow[1] - slow[0] < MAX_ADDED_SECONDS,
        "the loop's worst lag grows by under 100 ms": max(busy[1]) - max(quiet[1]) < MAX_ADDED_SECONDS,
    }


def saved_bytes(value):
    """All that a checkpointer's nested dictionaries hold in serialised form."""
    if isinstance(value, dict | tuple):
        return sum(map(saved_bytes, value.values() if isinstance(value, dict) else value))
    return len(value) if isinstance(value, bytes) else 0


def main():
    Settings.model_config["env_file"] = None
    for name in [name for name in os.environ if name.startswith("HUDDLE_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as home, hosted_services() as hosted:
        os.environ.update(offline_environment() | hosted.environment(), HUDDLE_HOME=home)
        get_settings.cache_clear()
        with filled_stack(Path(home), "sample") as stack:
            use_toolbox(stack.toolbox_url)
            use_database(stack.database_url)
            targets = asyncio.run(measure(hosted.model))
    conclude(targets)


if __name__ == "__main__":
    main()
