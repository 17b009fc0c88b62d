"""The one process that serves a local model to every command on a HUDDLE_HOME, and a command's hold on it.

Its folder has four locks. `holders` is shared by the commands, and the process ends once it can take that
alone. `server` is held for the process's life. `gate` lets one command at a time start it, and `slot` lets
one at a time use it.
"""

import hashlib
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from io import FileIO
from pathlib import Path
from typing import Literal

from huddle.locks import LockFolder, log_tail, write_private
from huddle.models.local.names import LocalModel, LocalModelError
from huddle.settings import get_settings

_holds: dict[Path, FileIO] = {}


@dataclass
class Status:
    state: Literal["starting", "ready", "failed"] = "starting"
    step: str = "Starting the model"  # or the error
    done: int = 0
    total: int = 0
    pid: int = 0
    url: str = ""
    key: str = field(default="", repr=False)
    prompts: str = ""  # the folder of saved prompts


class ModelFolder(LockFolder):
    @classmethod
    def of(cls, model: LocalModel) -> "ModelFolder":
        stack = LockFolder(get_settings().home.expanduser().resolve() / "stack")
        folder = cls(stack.path / f"model-{hashlib.sha256(bytes(model.file)).hexdigest()[:12]}")
        stack.create()
        folder.create()
        return folder

    @property
    def log(self) -> Path:
        return self.path / "llama.log"

    def read_status(self) -> Status:
        return Status(**json.loads((self.path / "status.json").read_bytes()))

    def take_opening(self) -> str:
        """Which opening the server's last call began with. It is forgotten, in case the next one fails."""
        try:
            noted = (self.path / "opening").read_text()
        except FileNotFoundError:
            return ""
        (self.path / "opening").unlink(missing_ok=True)
        return noted

    def note_opening(self, name: str) -> None:
        with suppress(OSError):  # that costs only time
            write_private(self.path / "opening", name)

    def write_status(self, status: Status) -> None:
        write_private(self.path / "status.json", json.dumps(asdict(status)))


def hold(model: LocalModel, folder: ModelFolder, *, start: bool) -> Status:
    """Keep the model's server running while this process lives, and return the server's status.

    If it is not running, start it; or without `start`, raise the reason why it ended.
    """
    if folder.path not in _holds:
        _holds[folder.path] = folder.lock("holders", shared=True)  # waits for one that is shutting down
    with folder.lock("gate"):
        if vacancy := folder.try_lock("server"):
            with vacancy:
                if not start:
                    raise LocalModelError(_why_it_ended(model, folder))
                folder.write_status(Status())
                _spawn(model, folder, vacancy)
        return folder.read_status()


def release_local_models() -> None:
    while _holds:
        _holds.popitem()[1].close()


def _spawn(model: LocalModel, folder: ModelFolder, lock: FileIO) -> None:
    program = "from huddle.models.local.server import main; main()"
    with folder.log.open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", program, model.name, folder.path, str(lock.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env={name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")},
            pass_fds=[lock.fileno()],
            start_new_session=True,  # it may serve other commands after this one's Ctrl-C
        )
    threading.Thread(target=process.wait, name="huddle-model-reaper", daemon=True).start()


def _why_it_ended(model: LocalModel, folder: ModelFolder) -> str:
    status = folder.read_status()
    if status.state == "failed":
        return status.step
    log = log_tail(folder.log)
    return f"{model.title} stopped while starting, perhaps for want of memory. Its log ends:\n{log}"
