"""A capable model on ACME's questions and 30 of sql-eval's, with the lookup or with free SQL alone.

    python -m benchmarks.own_data.capable SQL_EVAL ACME ROUND lookup|sql

ACME is the dbt project of github.com/dbt-labs/semantic-layer-llm-benchmarking, with its questions in
`questions.jsonl`. Both ways get what `connect --dbt` imports from it. The model is whoever answers the files
in ROUND, as in `benchmarks.citations.ask`. An answer is right if a result of its holds the gold rows.
"""

import argparse
import asyncio
import json
import os
import re
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
from aiohttp import web

from benchmarks.citations.ask import Relay
from benchmarks.own_data.cases import databases, drawn, holds, plain_rows
from tests.support.chat import KEY
from tests.support.offline import free_port, offline_environment
from tests.support.server import HUDDLE


async def acme_cases(folder):
    from huddle.sql.raw import run_sql

    for line in (folder / "questions.jsonl").read_text().splitlines():
        case = json.loads(line)
        sql = re.sub(r'DATE_DIFF\((\S+), (\S+), "day"\)', r"(\2::date - \1::date)", case["sql"])
        sql = re.sub(r"#.*", "", sql)  # a comment there
        found = await run_sql("query-acme", sql, 5000)
        yield "acme", case["question"], [plain_rows(row.values() for row in found.rows)]


def right_rows(url, question):
    with psycopg.connect(url, options="-c search_path=public,consumer_div") as database:
        return [plain_rows(database.execute(query.encode())) for query in question.right_queries()]


async def verdict(huddle, source, asked, golds):
    reply = await huddle.thread("react", team=[source], shortcut=False).ask(asked)
    given = [plain_rows(row.values() for row in table.rows) for table in reply.tables]
    if any(holds(rows, gold) for rows in given for gold in golds):
        outcome = "right"
    elif not given:
        outcome = "no figures"
    else:
        outcome = "wrong, with a note" if reply.metadata["notes"] else "wrong, with no note"
    calls = reply.receipt["tool_calls"]
    print(
        json.dumps({"outcome": outcome, "question": asked, "calls": calls, "gold": golds[0][:3]}), flush=True
    )
    return "ACME" if source == "acme" else "sql-eval", outcome


async def main(given, url_of):
    relay, port, app = Relay(given.round), free_port(), web.Application(client_max_size=50_000_000)
    app.add_routes(relay.routes())
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    os.environ.update(offline_environment(), HUDDLE_HOME=str(given.home))
    os.environ.update(
        OPENAI_BASE_URL=f"http://127.0.0.1:{port}/v1", OPENAI_API_KEY=KEY, HUDDLE_MODEL_TIMEOUT="3000"
    )
    questions = drawn(given.sql_eval, 30, seed=4)
    files = sorted((given.acme / "ACME_Insurance" / "data").glob("*.csv"))
    sources = [[url_of(name)] for name in {each.database for each in questions}]
    for source in ([*files, "--name", "acme", "--dbt", given.acme, "--totals", "keep"], *sources):
        await asyncio.to_thread(
            subprocess.run, [HUDDLE, "connect", *source], check=True, stdout=subprocess.DEVNULL
        )
    from huddle import Huddle, load_team

    def as_asked(member):
        tools = [
            each for each in member.tool_names if given.way == "lookup" or not each.startswith("lookup-")
        ]
        return replace(member, tools=[member.named_tools[each] for each in tools])

    async with Huddle(list(map(as_asked, load_team()))) as huddle:
        await huddle.start(huddle.team.tools())
        cases = [each async for each in acme_cases(given.acme)]
        cases += [(each.database, each.asked, right_rows(url_of(each.database), each)) for each in questions]
        counts = Counter(await asyncio.gather(*(verdict(huddle, *case) for case in cases)))
    (given.round / "done").touch()
    for (suite, outcome), count in sorted(counts.items()):
        print(f"{suite}: {count} {outcome}")
    await runner.cleanup()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("sql_eval", "acme", "round"):
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    parser.add_argument("way", choices=["lookup", "sql"])
    arguments = parser.parse_args()
    with databases(arguments.sql_eval) as urls, TemporaryDirectory() as project:
        os.chdir(project)
        arguments.home = Path(project, ".home")
        asyncio.run(main(arguments, urls))
