"""Answer a report's questions from current data, with no model."""

import asyncio
import logging
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from huddle.connect.connector import Connector, Request
from huddle.connect.files.raw_table import Listener
from huddle.connect.project import Project
from huddle.documents.document import Document, Entry, conversation_of
from huddle.reports.file import Report
from huddle.session import Huddle
from huddle.settings import get_settings
from huddle.sql.access import catalog_of, listed_viewer
from huddle.sql.config import toolbox_config
from huddle.sql.lookup.periods import time_zone
from huddle.sql.origins import newer_files
from huddle.sql.own_values import sample_own_values
from huddle.team.shortcut import match
from huddle.users import acting_for

logger = logging.getLogger(__name__)


async def make_report(huddle: Huddle, name: str, report: Report) -> Document:
    """A question that cannot be answered is left out, and named among the document's problems."""
    time_zone.set(ZoneInfo(report.timezone))
    team = huddle.team.open_to(
        None if report.user is None else await asyncio.to_thread(listed_viewer, report.user)
    )
    await huddle.start(team.tools(), anyway=True)
    entries, problems, stale = list[Entry](), list[str](), dict[str, str]()
    for question in report.questions:
        with acting_for(report.user or ""):
            await sample_own_values(team.tools())
            found = await asyncio.to_thread(match, team, question)
        if not found:
            problems.append(
                f"“{question}” was not answered: it is not a checked question that works for this user."
            )
            continue
        if found.example.tool not in stale:
            stale[found.example.tool] = await asyncio.to_thread(_refreshed, found.example.tool)
        if not (cause := stale[found.example.tool]):
            thread = huddle.thread(user=report.user, max_model_calls=1)
            reply = await thread.ask(question)
            if reply.metadata.get("by_example") and reply.receipt and reply.receipt["outcome"] == "answered":
                entries += (await conversation_of(*await thread.contents(), only_the_last=True)).entries
                continue
            cause = " ".join(reply.text.replace("> ", "").split())
        problems.append(f"“{question}” was not answered. {cause}")
    return Document(report.title or name, entries, problems, datetime.now(time_zone.get()))


def _refreshed(tool: str) -> str:
    """Copy a tool's files again if they are newer. Returns why its figures would be stale, if they would."""
    catalog, folder = catalog_of(tool) if tool in toolbox_config().tools else None, Path.cwd()
    if not (catalog and catalog.file.is_a_copy):
        return ""
    if gone := [each for each in catalog.file.origin if not (folder / each).exists()]:
        return f"The file {Path(gone[0]).name} is gone, so its copy may be out of date."
    try:
        if newer_files(folder, catalog.file.origin, catalog.stamps):
            quiet = Listener(lambda *_: None, lambda _: None)
            Connector(Project(folder), {}, quiet, lambda _: "").connect(Request([], catalog.name))
    except (ValueError, OSError, RuntimeError) as error:
        # Its message may quote a row that this report's reader may not see.
        logger.error("%s", get_settings().redact(str(error)))
        return f"The files of {catalog.name} have changed, and cannot be read. `huddle connect` says why."
    return ""
