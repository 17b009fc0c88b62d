"""Send the reports of reports.yaml that are due. The server's crons run it."""

import asyncio
import logging
import subprocess
import sys
from collections.abc import Collection
from datetime import datetime

from langgraph.graph import END, START, StateGraph
from typing_extensions import TypedDict

from huddle.database.reports import past_reports
from huddle.reports.file import GRAPH, load_reports

logger = logging.getLogger(__name__)

_HUDDLE = (sys.executable, "-P", "-c", "from huddle.cli import main; main()")
_started: set[tuple[str, datetime]] = set()


class Due(TypedDict):
    report: str


async def send_if_due(names: Collection[str]) -> None:
    """Have `huddle report` send each of these that is due, and has not been sent.

    It runs as a process of its own, so nothing of a report reaches whoever started the graph. All that a
    client can do by starting it is what the schedule was about to do.
    """
    reports = await asyncio.to_thread(load_reports)
    ended = {(each["name"], each["due"]) for each in await past_reports() if each["is_ended"]}
    for name in reports.keys() & names:
        due = await asyncio.to_thread(reports[name].due)
        if due and (name, due) not in ended | _started:
            _started.add((name, due))
            try:
                command = [*_HUDDLE, "report", name, "--send", "--if-due"]
                if (await asyncio.to_thread(subprocess.run, command, stdin=subprocess.DEVNULL)).returncode:
                    logger.error("The report %s had a problem. `huddle doctor` names it.", name)
            finally:
                _started.discard((name, due))


async def send(state: Due) -> None:
    await send_if_due([str(state.get("report"))])


graph = StateGraph(Due).add_node(send).add_edge(START, "send").add_edge("send", END).compile(name=GRAPH)
