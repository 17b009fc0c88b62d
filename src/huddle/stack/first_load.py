"""Fill an empty database in a process of its own, which is safe to kill, and wait for it before leaving."""

import asyncio
import json
import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import psycopg
from pydantic import SecretStr

from huddle.backoff import Backoff
from huddle.domains import DATASETS
from huddle.domains.domain import Dataset
from huddle.settings import Settings
from huddle.stack.processes import Child

logger = logging.getLogger(__name__)

_ATTEMPTS = 5
POLL_SECONDS = 0.25
MAX_WAIT_SECONDS = 20 * 60
RETRY_BEGINS_SECONDS = 5  # an earlier run's failure stands until this run's fill has begun


def fill_request(settings: Settings, datasets: Sequence[Dataset]) -> str:
    """The folder, settings and datasets that the loading process needs, as JSON."""

    def as_text(value: object) -> str:
        return value.get_secret_value() if isinstance(value, SecretStr) else str(value)

    chosen = {name: getattr(settings, name) for dataset in datasets for name in dataset.settings}
    titles = [dataset.title for dataset in datasets]
    return json.dumps({"directory": str(Path.cwd()), "settings": chosen, "datasets": titles}, default=as_text)


class Fill:
    """Loads the datasets in a child process, and retries if that fails, as when Postgres restarts."""

    def __init__(self, url: str, request: str, log: Path | None) -> None:
        # Not on the command line, which other users can read.
        self._environment = {**os.environ, "HUDDLE_FILL_URL": url, "HUDDLE_FILL_REQUEST": request}
        self._log = log
        self._child: Child | None = None
        self._backoff = Backoff()
        self.finished = False

    def advance(self) -> None:
        if self._child and not self._child.running():
            if status := self._child.process.returncode:
                logger.error("Filling the database failed (status %s). %s", status, self._child.output())
            self._backoff.failed()
            self.finished = status == 0 or self._backoff.failures == _ATTEMPTS
            self.stop()
        if not self._child and not self.finished and self._backoff.due():
            command = [sys.executable, "-P", "-c", f"from {__name__} import main; main()"]
            self._child = Child(command, self._log, signal.SIGTERM, env=self._environment)

    def stop(self) -> None:
        if self._child:
            self._child.stop()
            self._child = None


def main() -> None:
    # An exception rather than sudden death, so that the loader removes its downloads.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("huddle").setLevel(logging.INFO)
    request = json.loads(os.environ["HUDDLE_FILL_REQUEST"])
    os.chdir(request["directory"])
    for dataset in DATASETS:
        if dataset.title in request["datasets"]:
            dataset.fill(os.environ["HUDDLE_FILL_URL"], Settings(_env_file=None, **request["settings"]))


async def wait_for_data(url: str, dataset: Dataset, on_wait: Callable[[], None]) -> None:
    """Wait until a dataset has loaded or failed. `on_wait` is called once, if there is any waiting."""
    started = time.monotonic()

    async def is_filling() -> bool:
        [(state, _)] = await (await connection.execute(dataset.status_query.encode())).fetchall()
        waited = time.monotonic() - started
        if waited > MAX_WAIT_SECONDS:
            raise RuntimeError(f"The {dataset.title} has still not loaded. Run `huddle load` to see why.")
        return state in ("empty", "loading") or (state == "failed" and waited < RETRY_BEGINS_SECONDS)

    async with await psycopg.AsyncConnection.connect(url, autocommit=True) as connection:
        if await is_filling():
            on_wait()
            while await is_filling():  # noqa: ASYNC110
                await asyncio.sleep(POLL_SECONDS)
