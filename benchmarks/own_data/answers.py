"""The local model on questions drawn from sql-eval, under Huddle or under LangChain's stock SQL agent.

Run `huddle pull` first, and leave the machine idle:

    uv run --group peers python -m benchmarks.own_data.answers FOLDER huddle|stock [--seed N]

Each gets the question with its instructions, and that question's database alone. It is judged on the last
query that it ran without an error within the time, whether or not it then put the rows into words.
"""

import argparse
import asyncio
import json
import secrets
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.own_data.cases import databases, drawn, gives_right_rows
from huddle.sql.catalog import load_catalog
from huddle.sql.lookup.compiler import compile_lookup
from huddle.sql.lookup.request import Lookup
from tests.support.server import HUDDLE

SECONDS = 180


def under_huddle(url, question):
    """The whole command, from a cold start, in a new project."""
    with TemporaryDirectory() as project:
        subprocess.run([HUDDLE, "connect", url], cwd=project, check=True, capture_output=True)
        command = [HUDDLE, "ask", question.asked, "--model", "local", "--json"]
        began = time.monotonic()
        try:
            done = subprocess.run(command, cwd=project, capture_output=True, timeout=SECONDS, check=False)
        except subprocess.TimeoutExpired:
            return "", "", SECONDS
        reply = json.loads(done.stdout)
        took, catalog = time.monotonic() - began, load_catalog(Path(project), question.database)
        ran = [call["arguments"] for call in reply["receipt"]["tool_calls"] if call["ok"]]
        lookups = [Lookup(**each) for each in ran if each.keys() & {"measures", "by"}]
        return compile_lookup(lookups[-1], catalog).sql() if lookups else "", reply["answer"], took


def stock_agent():
    """The model is loaded once, and that is not timed."""
    import xllamacpp
    from langchain_community.agent_toolkits import create_sql_agent
    from langchain_community.utilities import SQLDatabase
    from langchain_openai import ChatOpenAI

    from huddle.models.local.names import local_model
    from huddle.models.local.server import server_options

    key = secrets.token_hex(16)
    options = server_options(local_model("local"), key)
    options.chat_template = (Path(__file__).parents[1] / "tool_template.jinja").read_text()
    server, runner = xllamacpp.Server(options), asyncio.Runner()

    async def ask(url, question):
        model = ChatOpenAI(
            model="local",
            base_url=f"{server.listening_address}/v1",
            api_key=key,
            temperature=0,
            max_tokens=400,
            timeout=SECONDS,
            max_retries=0,
            use_responses_api=False,
        )
        schema = "consumer_div" if question.database == "ewallet" else None
        database = SQLDatabase.from_uri(url.replace("postgresql:", "postgresql+psycopg:"), schema=schema)
        agent = create_sql_agent(model, db=database, agent_type="tool-calling")
        sql, words, began = "", "", time.monotonic()
        with suppress(TimeoutError, ValueError):
            async with asyncio.timeout(SECONDS):
                async for event in agent.astream({"input": question.asked}):
                    words = event.get("output", words)
                    for step in event.get("steps", []):
                        if step.action.tool == "sql_db_query" and not step.observation.startswith("Error"):
                            sql = step.action.tool_input["query"]
        return sql, words, time.monotonic() - began

    return lambda url, question: runner.run(ask(url, question))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("agent", choices=["huddle", "stock"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=16)
    given = parser.parse_args()
    ask = under_huddle if given.agent == "huddle" else stock_agent()
    right, seconds = 0, []
    with databases(given.folder) as url_of:
        for question in drawn(given.folder, given.count, given.seed):
            sql, words, took = ask(url_of(question.database), question)
            is_right = bool(sql) and gives_right_rows(url_of(question.database), question, sql)
            right += is_right
            seconds.append(took)
            print(f"{'RIGHT' if is_right else 'wrong'}, {took:.0f} s: {question.question}")
            print(f"  {json.dumps(sql)}\n  {json.dumps(words)[:400]}", flush=True)
    print(f"{right} of {len(seconds)} right; median {median(seconds):.0f} s, {sum(seconds):.0f} s in all")


if __name__ == "__main__":
    main()
