"""The processes that do the maths."""

from huddle.tools.workers import Workers

MAX_SECONDS = 5.0

_workers = Workers(
    "huddle.tools.maths.worker", 4, work="calculation", advice="Try a smaller or simpler problem."
)


async def work_out(job: str, arguments: dict[str, str]) -> str:
    return await _workers.ask(job, arguments, MAX_SECONDS)
