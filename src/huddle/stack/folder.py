"""The stack's private folder in HUDDLE_HOME, through which its processes find each other.

The locks are `flock`s, which the kernel releases however their process ends:
`holders` is shared by every process that uses the stack, and the keeper takes it alone to shut down;
`keeper` is held for the keeper's life; `gate` lets one process at a time look for a keeper or start one.
"""

import fcntl
import json
import os
from dataclasses import asdict, dataclass, field, fields
from io import FileIO
from pathlib import Path
from typing import Literal

LockName = Literal["holders", "keeper", "gate"]


@dataclass
class State:
    status: Literal["starting", "ready", "failed"] = "starting"
    error: str = ""
    postgres_port: int = 0
    toolbox_port: int = 0
    tools_file: str | None = None  # None when the keeper runs no Toolbox
    passwords: dict[str, str] = field(default_factory=dict, repr=False)  # those chosen in the settings
    keeper_pid: int | None = None
    postgres_pid: int | None = None
    toolbox_pid: int | None = None


class StackFolder:
    def __init__(self, home: Path) -> None:
        self.home = home.expanduser().resolve()
        self.path = self.home / "stack"
        self.data = self.path / "postgres"
        self.password_file = self.path / "password"
        self.state_file = self.path / "state.json"
        self.fill_request = self.path / "fill.json"

    def create(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def log(self, part: str) -> Path:
        return self.path / f"{part}.log"

    def lock(self, name: LockName, *, shared: bool = False) -> FileIO:
        """Wait for a lock. Closing the file releases it."""
        return self._lock(name, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)

    def try_lock(self, name: LockName, *, shared: bool = False) -> FileIO | None:
        try:
            return self._lock(name, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return None

    def is_free(self, name: LockName, *, shared: bool = False) -> bool:
        if lock := self.try_lock(name, shared=shared):
            lock.close()
        return lock is not None

    def _lock(self, name: LockName, operation: int) -> FileIO:
        file = FileIO(self.path / f"{name}.lock", "a")
        try:
            fcntl.flock(file, operation)
        except BaseException:
            file.close()
            raise
        return file

    def read_state(self) -> State:
        try:
            stored = json.loads(self.state_file.read_bytes())
        except (FileNotFoundError, ValueError):
            return State()
        return State(**{each.name: stored[each.name] for each in fields(State) if each.name in stored})

    def write_state(self, state: State) -> None:
        write_private(self.state_file, json.dumps(asdict(state), indent=2))


def write_private(path: Path, text: str) -> None:
    """Replace a file in one step, readable by its owner alone."""
    draft = path.with_name(f"{path.name}.{os.urandom(4).hex()}")
    with os.fdopen(
        os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8"
    ) as file:
        file.write(text)
    draft.replace(path)
