"""The local model under `router`, and under a stock `create_agent`, on the first questions of a suite.

Run `huddle pull` and `huddle load` first, and leave the machine idle: python -m benchmarks.local_model
"""

import argparse
import asyncio
import json
import secrets
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import xllamacpp
from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware
from langchain_openai import ChatOpenAI

from benchmarks.verdict import conclude
from huddle.compare.score import score
from huddle.compare.trials import FILE_NAME, read_trials
from huddle.models.local.names import local_model
from huddle.models.local.server import server_options
from huddle.settings import LOCAL, get_settings
from huddle.sql.toolbox import served_tools
from huddle.stack import running_stack
from huddle.team import load_team
from tests.support.server import HUDDLE

HERE = Path(__file__).parent
WARM_UP = "Show me the median resale price of 4-room flats in Bishan."
STOCK_CALLS = 4  # so that a loop ends, and does not flatter Huddle's time


def seconds_from_a_cold_start():
    """The whole command: the database, the model's loading, and one question."""
    began = time.monotonic()
    subprocess.run([HUDDLE, "ask", WARM_UP, "--model", LOCAL], check=True, capture_output=True)
    return time.monotonic() - began


def under_router(suite, limit):
    with tempfile.TemporaryDirectory() as out:
        flags = ["--graphs", "router", "--models", LOCAL, "--limit", str(limit), "--out", out]
        subprocess.run([HUDDLE, "compare", suite, *flags], check=True, capture_output=True)
        return list(read_trials(Path(out, FILE_NAME)))


async def under_create_agent(trials):
    """The same questions. It gets only the SQL tools, which spares it a choice that `router` must make."""
    key = secrets.token_hex(16)
    options = server_options(local_model(LOCAL), key)
    options.chat_template = (HERE / "tool_template.jinja").read_text()
    server = xllamacpp.Server(options)
    model = ChatOpenAI(
        model=LOCAL,
        base_url=f"{server.listening_address}/v1",
        api_key=key,
        temperature=0,
        max_tokens=400,
        timeout=900,
        max_retries=0,
        use_responses_api=False,
    )
    async with running_stack(get_settings()):
        sql, served = load_team()["sql"], await served_tools()
        agent = create_agent(
            model,
            [served[name] for name in sql.tool_names],
            system_prompt=sql.prompt,
            middleware=[ModelCallLimitMiddleware(run_limit=STOCK_CALLS)],
        )
        await _asked(agent, WARM_UP)
        return [trial.model_copy(update=await _asked(agent, trial.case.question)) for trial in trials]


async def _asked(agent, question):
    began, words, crash = time.monotonic(), "", ""
    try:
        words = (await agent.ainvoke({"messages": [("user", question)]}))["messages"][-1].text
    except Exception as error:
        crash = f"{type(error).__name__}: {error}"
    return {"words": words, "crash": crash, "doubts": [], "seconds": time.monotonic() - began}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="?", default=HERE / "suites" / "one-specialist.yaml")
    parser.add_argument("--limit", type=int, default=10)
    given = parser.parse_args()
    seconds_from_a_cold_start()  # the model reads its instructions, if it never has
    restart = seconds_from_a_cold_start()
    ours = under_router(given.suite, given.limit)
    theirs = asyncio.run(under_create_agent(ours))
    for trial, stock in zip(ours, theirs, strict=True):
        print(trial.case.question)
        for each in (trial, stock):
            print(
                f"  {score(each).verdict}, {each.seconds:.0f} s: {json.dumps(each.words or each.crash)[:300]}"
            )

    print(f"\nThe first question after a restart: {restart:.1f} s\n")
    print("| | Right | Median | In all |\n|---|--:|--:|--:|")
    right, total = {}, {}
    for name, trials in {"router": ours, "create_agent": theirs}.items():
        seconds = [trial.seconds for trial in trials]
        right[name], total[name] = sum(score(trial).verdict == "passed" for trial in trials), sum(seconds)
        print(
            f"| `{name}` | {right[name]} of {len(trials)} | {median(seconds):.1f} s | {total[name]:.0f} s |"
        )
    conclude(
        {
            "a median of at most 25 s": median(trial.seconds for trial in ours) <= 25,
            "at most 45 s after a restart": restart <= 45,
            "at least 80% right": right["router"] >= 0.8 * len(ours),
            "twice as many right as create_agent": right["router"] >= 2 * right["create_agent"],
            "in at most half its time": total["router"] <= total["create_agent"] / 2,
        }
    )


if __name__ == "__main__":
    main()
