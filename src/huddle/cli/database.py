"""The stack for a command that may be over in seconds: start it only if needed, and let it fill."""

import time

import psycopg

from huddle.cli.display import Display
from huddle.cli.loop import Loop
from huddle.database.status import read_status
from huddle.settings import get_settings
from huddle.stack import Stack, running_stack

POLL_SECONDS = 0.25
MAX_WAIT_SECONDS = 20 * 60
RETRY_BEGINS_SECONDS = 5  # an earlier run's failure stands until this run's fill has begun


def start_stack(loop: Loop, display: Display, *, fill: bool) -> Stack:
    with display.working("Starting the database"):
        return loop.hold(running_stack(get_settings(), fill=fill))


def wait_for_sales(stack: Stack, display: Display) -> None:
    """Leaving sooner would stop the fill, and the next command would find the database empty again."""
    started = time.monotonic()

    def filling() -> bool:
        state, waited = read_status(connection).state, time.monotonic() - started
        if waited > MAX_WAIT_SECONDS:
            raise RuntimeError("The resale prices have still not loaded. Run `huddle load` to see why.")
        return state in ("empty", "loading") or (state == "failed" and waited < RETRY_BEGINS_SECONDS)

    with psycopg.connect(stack.database_url, autocommit=True) as connection:
        if not filling():
            return
        display.remark(f"The database is empty. Filling it from {get_settings().data}, which happens once.")
        with display.working("Loading resale prices"):
            while filling():
                time.sleep(POLL_SECONDS)
