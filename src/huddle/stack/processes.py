"""Child processes that cannot outlive their parent, and services that come back when they die."""

import logging
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import psutil

from huddle.backoff import Backoff
from huddle.locks import log_tail

logger = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
START_SECONDS = 120  # crash recovery after an interrupted load can be slow
STOP_SECONDS = 20
_LOG_BYTES = 5_000_000

# Its input is a pipe from the parent, which closes however the parent ends.
_WATCHDOG = 'read -r _; kill -s "$1" "$2"'


class StackError(RuntimeError):
    """A part of the stack could not start."""


class NotStarted(StackError):
    def __init__(self, name: str, cause: str, log: str) -> None:
        super().__init__(f"{name} did not start ({cause}). Its log ends:\n{log}")
        self.cause, self.log = cause, log


class Child:
    """A process that is sent `stop_signal` when its parent ends, even by kill -9."""

    def __init__(
        self, command: Sequence[str | Path], log: Path | None, stop_signal: signal.Signals, **options: Any
    ) -> None:
        self._log, self._stop_signal = log, stop_signal
        if log and log.exists() and log.stat().st_size > _LOG_BYTES:
            log.replace(log.with_suffix(".old.log"))
        with log.open("ab") if log else nullcontext() as output:
            self._log_start = output.tell() if output else 0
            # Its own session keeps a terminal's Ctrl-C away, so that parts stop in order.
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "watchdog", stop_signal.name[3:], str(self.process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def running(self) -> bool:
        return self.process.poll() is None

    def stop(self) -> None:
        self.process.send_signal(self._stop_signal)
        try:
            self.process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self._watchdog.kill()
        self._watchdog.communicate()

    def output(self) -> str:
        return log_tail(self._log, self._log_start) if self._log else ""


class Service:
    """A server that `revive` starts again, on the same port, after it has died."""

    def __init__(self, name: str, spawn: Callable[[], Child], ready: Callable[[], bool]) -> None:
        self.name, self._spawn, self._ready = name, spawn, ready
        self._child: Child | None = None
        self._backoff = Backoff()

    @property
    def pid(self) -> int | None:
        return self._child.process.pid if self._child else None

    def start(self) -> None:
        self.stop()
        child = self._child = self._spawn()
        deadline = time.monotonic() + START_SECONDS
        while child.running() and time.monotonic() < deadline:
            if self._ready():
                return
            time.sleep(0.02)
        cause = f"no answer in {START_SECONDS} s" if child.running() else f"status {child.process.returncode}"
        self.stop()
        raise NotStarted(self.name, cause, child.output())

    def revive(self) -> None:
        if (self._child and self._child.running()) or not self._backoff.due():
            return
        logger.warning("%s is not running; starting it.", self.name)
        try:
            self.start()
        except (StackError, OSError) as error:
            logger.error("%s", error)
            self._backoff.failed()
        else:
            self._backoff = Backoff()

    def stop(self) -> None:
        if self._child:
            self._child.stop()
            self._child = None


def free_port(preferred: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, preferred))
        except OSError:
            probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


def listening(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), timeout=1).close()
    except OSError:
        return False
    return True


def end_strays(program: str, folder: Path, stop_signal: signal.Signals) -> None:
    """Stop any process named `program` that works in `folder`, as one left by a killed parent does."""
    wanted = {"name": program, "cwd": str(folder)}
    strays = [process for process in psutil.process_iter(list(wanted)) if process.info == wanted]
    for last_word in (stop_signal, signal.SIGKILL):
        for process in strays:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(last_word)
        deadline = time.monotonic() + STOP_SECONDS
        while (strays := [process for process in strays if alive(process)]) and time.monotonic() < deadline:
            time.sleep(0.02)


def alive(process: psutil.Process) -> bool:
    """Whether a process runs. A zombie does not count, since in a container nothing may reap it."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
