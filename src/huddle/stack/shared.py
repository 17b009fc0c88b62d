"""The stack that a keeper runs for a HUDDLE_HOME: its private folder, and one process's hold on it.

The lock `holders` is shared by every process that uses the stack, and the keeper takes it alone to shut down;
`keeper` is held for the keeper's life; `gate` lets one process at a time look for a keeper or start one.
"""

import json
import logging
import subprocess
import sys
import time
from dataclasses import asdict, dataclass, field, fields, replace
from io import FileIO
from pathlib import Path
from typing import Literal

from huddle.backoff import Backoff
from huddle.locks import LockFolder, log_tail, write_private
from huddle.stack.processes import START_SECONDS, STOP_SECONDS, StackError

logger = logging.getLogger(__name__)


@dataclass
class State:
    status: Literal["starting", "ready", "failed"] = "starting"
    error: str = ""
    postgres_port: int = 0
    toolbox_port: int = 0
    toolbox_secret: str = field(default="", repr=False)
    tools_file: str | None = None  # None when the keeper runs no Toolbox
    passwords: dict[str, str] = field(default_factory=dict, repr=False)  # those chosen in the settings
    keeper_pid: int | None = None
    postgres_pid: int | None = None
    toolbox_pid: int | None = None


class StackFolder(LockFolder):
    def __init__(self, home: Path) -> None:
        self.home = home.expanduser().resolve()
        super().__init__(self.home / "stack")
        self.data = self.path / "postgres"
        self.password_file = self.path / "password"
        self.state_file = self.path / "state.json"
        self.fill_request = self.path / "fill.json"

    def log(self, part: str) -> Path:
        return self.path / f"{part}.log"

    def read_state(self) -> State:
        try:
            stored = json.loads(self.state_file.read_bytes())
        except (FileNotFoundError, ValueError):
            return State()
        return State(**{each.name: stored[each.name] for each in fields(State) if each.name in stored})

    def write_state(self, state: State) -> None:
        write_private(self.state_file, json.dumps(asdict(state), indent=2))


class SharedStack:
    def __init__(
        self, home: Path, tools: Path | None, passwords: dict[str, str], fill_request: str | None
    ) -> None:
        self.folder = StackFolder(home)
        self.state = State(tools_file=str(tools) if tools else None, passwords=passwords)
        self._fill_request = fill_request
        self._keeper: subprocess.Popen[bytes] | None = None
        self._backoff = Backoff()
        try:
            self.folder.create()
            # This waits for a keeper that is shutting down.
            self._hold = self.folder.lock("holders", shared=True)
        except OSError as error:
            raise StackError(
                f"Huddle cannot use {self.folder.home} ({error.strerror}). "
                "Set HUDDLE_HOME to a folder that you can write to."
            ) from error

    def join(self) -> None:
        """Wait until the shared stack is ready, starting the keeper process that runs it if needed."""
        deadline = time.monotonic() + 2 * START_SECONDS
        started = False
        while time.monotonic() < deadline:
            with self.folder.lock("gate"):
                vacancy = self.folder.try_lock("keeper")
                state = self.folder.read_state()
                if vacancy:
                    with vacancy:
                        if started:
                            raise StackError(state.error or self._keeper_died())
                        self._start_keeper(vacancy, state)
                        started = True
                elif state.status == "ready":
                    self._adopt(state)
                    return
            time.sleep(0.02)
        raise StackError(f"The stack was not ready in time. Its logs are in {self.folder.path}.")

    def tend(self) -> None:
        """Restart the shared stack if the keeper process that runs it was killed."""
        if not self._backoff.due():
            return
        try:
            self.join()
        except (StackError, OSError) as error:
            logger.error("The stack has stopped and could not be started again. %s", error)
            self._backoff.failed()

    def release(self) -> None:
        """Stop using the shared stack. If no other process uses it, wait until it has shut down."""
        self._hold.close()
        deadline = time.monotonic() + STOP_SECONDS
        while self.folder.path.exists() and time.monotonic() < deadline:
            with self.folder.lock("gate"):
                if self.folder.is_free("keeper"):
                    if self._keeper:
                        self._keeper.wait()
                    return
                # Only holders share the lock: a keeper that is shutting down has it alone.
                if not self.folder.is_free("holders") and self.folder.is_free("holders", shared=True):
                    return
            time.sleep(0.02)

    def _adopt(self, state: State) -> None:
        if self._fill_request and state.keeper_pid != self.state.keeper_pid:
            write_private(self.folder.fill_request, self._fill_request)
        self.state = state

    def _start_keeper(self, lock: FileIO, last: State) -> None:
        plan = self.state  # a stack that we had joined comes back as it was
        if plan.keeper_pid is None:
            # A killed keeper may have left holders, who count on its ports and on there being a Toolbox.
            tools = plan.tools_file or (last.tools_file if last.status == "ready" else None)
            plan = replace(last, tools_file=tools, passwords=plan.passwords)
        self.folder.write_state(replace(plan, status="starting", error=""))
        self.folder.fill_request.unlink(missing_ok=True)
        if self._keeper:
            self._keeper.wait()
        program = "from huddle.stack.keeper import main; main()"
        with self.folder.log("keeper").open("wb") as log:
            self._keeper = subprocess.Popen(
                [sys.executable, "-P", "-c", program, self.folder.home, str(lock.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder.path,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )

    def _keeper_died(self) -> str:
        log = log_tail(self.folder.log("keeper"))
        return f"The stack's keeper ended while starting. Its log ends:\n{log}"
