"""File locks between processes, and files that only their owner can read."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path


class LockFolder:
    """A private folder of named `flock`s, which the kernel releases however a process ends."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def create(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def lock(self, name: str, *, shared: bool = False) -> FileIO:
        """Wait for a lock. Closing the file releases it."""
        return self._lock(name, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)

    def try_lock(self, name: str, *, shared: bool = False) -> FileIO | None:
        try:
            return self._lock(name, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return None

    def is_free(self, name: str, *, shared: bool = False) -> bool:
        if lock := self.try_lock(name, shared=shared):
            lock.close()
        return lock is not None

    def _lock(self, name: str, operation: int) -> FileIO:
        file = FileIO(self.path / f"{name}.lock", "a")
        try:
            fcntl.flock(file, operation)
        except BaseException:
            file.close()
            raise
        return file


def write_private(path: Path, text: str) -> None:
    """Replace a file in one step, readable by its owner alone."""
    draft = path.with_name(f"{path.name}.{os.urandom(4).hex()}")
    with (
        writing(path),
        os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file,
    ):
        file.write(text.encode())
    draft.replace(path)


def write_output(path: Path, content: bytes) -> None:
    """Write a file that the user named, for their eyes alone. In place, as it may be a link or a device."""
    with writing(path):
        make_private(path)
        path.write_bytes(content)


def make_private(path: Path) -> None:
    """Make a file readable by its owner alone, creating it if need be. Call this before writing to it."""
    if not path.exists():
        path.touch(0o600)
    elif path.is_file() and (mode := path.stat().st_mode) & 0o077:
        path.chmod(mode & 0o700)


def log_tail(log: Path, start: int = 0) -> str:
    with log.open("rb") as file:
        file.seek(max(start, log.stat().st_size - 3000))
        return "\n".join(file.read().decode(errors="replace").splitlines()[-15:])


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Add the path to an OSError that has none, such as that of a full disk."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise


def replace_text(path: Path, text: str, *, private: bool = False) -> None:
    """Replace a file atomically, and only if it differs, since a change may restart a running server."""
    if private and path.exists():
        make_private(path)
    if path.exists() and path.read_bytes() == text.encode():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with writing(path):
        draft.touch(0o600 if private else 0o666)
        draft.write_text(text, encoding="utf-8")
    if path.exists():
        draft.chmod(path.stat().st_mode)
    draft.replace(path.resolve())
