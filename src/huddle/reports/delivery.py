"""Send a report to each of its addresses at most once, and record what became of it."""

import asyncio
import hashlib
import os
from datetime import datetime
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import NamedTuple

from apprise import Apprise, NotifyFormat

from huddle.database.reports import Sending, claimed
from huddle.documents.document import Document
from huddle.documents.formats import MEDIA_TYPES, as_file
from huddle.documents.html import as_text
from huddle.reports.file import Report
from huddle.reports.report import make_report
from huddle.session import Huddle
from huddle.settings import get_settings

SENT, FAILED, UNKNOWN = "sent", "failed", "unknown"


class Sent(NamedTuple):
    document: Document
    deliveries: dict[str, str]


async def send_report(huddle: Huddle, name: str, report: Report, due: datetime) -> Sent | None:
    """Make and send the report that is due at a time. None if that has been done, or is being done."""
    await huddle.start([], anyway=True)
    async with claimed(name, due, report.user or "") as sending:
        if not sending:
            return None
        try:
            document = await make_report(huddle, name, report)
        except (ValueError, OSError, RuntimeError) as error:
            await sending.record(problems=[get_settings().redact(str(error))], is_ended=True)
            raise
        files = {kind: await asyncio.to_thread(as_file, document, kind) for kind in MEDIA_TYPES}
        await sending.record(problems=list(document.problems), **files)
        with TemporaryDirectory() as folder:
            paths = [Path(folder, f"{name}-{document.made:%Y-%m-%d}.{kind}") for kind in files]
            for path, content in zip(paths, files.values(), strict=True):
                path.write_bytes(content)
            for address in dict.fromkeys(report.to):
                await _deliver(sending, address, document, paths)
        await sending.record(is_ended=True)
        return Sent(document, sending.deliveries)


def label_of(address: str) -> str:
    """A name for an address that gives away no token: its variable, or its scheme and a digest."""
    if address.startswith("${") and address.endswith("}"):
        return address[2:-1]
    return f"{address.partition(':')[0][:20]} ({hashlib.sha256(address.encode()).hexdigest()[:6]})"


def service_for(address: str) -> Apprise:
    """Raises ValueError if an address lacks a variable, or is not one that Apprise knows."""
    missing = [
        each
        for each in Template(address).get_identifiers()
        if f"${{{each}}}" in address and not os.getenv(each)
    ]
    if missing:
        raise ValueError(f"{missing[0]} is not set")
    if not (service := Apprise()).add(Template(address).safe_substitute(os.environ)):
        raise ValueError("it is not an address that Apprise knows")
    return service


async def _deliver(sending: Sending, address: str, document: Document, files: list[Path]) -> None:
    if (label := label_of(address)) in sending.deliveries:  # an earlier run got this far
        return

    async def mark(state: str) -> None:
        sending.deliveries[label] = state
        await sending.record(deliveries=sending.deliveries)

    try:
        service = service_for(address)
    except ValueError as error:
        return await mark(f"{FAILED}: {error}")
    await mark(UNKNOWN)  # and so it stays, if this process is killed before it hears back
    title = " ".join(document.title.split()) + (" (incomplete)" if document.problems else "")
    message = {"body": as_text(document), "title": title, "attach": list(map(str, files))}
    is_sent = await asyncio.to_thread(lambda: service.notify(body_format=NotifyFormat.TEXT, **message))  # type: ignore[arg-type]
    await mark(SENT if is_sent else f"{FAILED}: it was refused, or not confirmed")
