"""Warm worker processes, each driven by a thread of its own, so that any event loop can use them."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from huddle.tools.errors import ToolFailure

MAX_SECONDS = 5.0
_MAX_WORKERS = 4

_threads = ThreadPoolExecutor(_MAX_WORKERS, thread_name_prefix="huddle-maths")
_idle: list[subprocess.Popen[bytes]] = []
_idle_lock = threading.Lock()


async def work_out(job: str, arguments: dict[str, str]) -> str:
    request = json.dumps({"job": job, "arguments": arguments, "seconds": MAX_SECONDS})
    return await asyncio.get_running_loop().run_in_executor(_threads, _ask, request)


def _ask(request: str) -> str:
    worker = _take_worker()
    assert worker.stdin and worker.stdout
    line = b""
    with suppress(BrokenPipeError):
        worker.stdin.write(request.encode() + b"\n")
        worker.stdin.flush()
        line = worker.stdout.readline()  # the worker's alarm ends it, and so this wait
    if not line:
        worker.communicate()
        if worker.returncode == -signal.SIGALRM:
            raise ToolFailure(f"Stopped after {MAX_SECONDS:g} seconds. Try a smaller or simpler problem.")
        raise ToolFailure("The calculation crashed. Try a smaller or simpler problem.")
    with _idle_lock:
        _idle.append(worker)
    reply: dict[str, str] = json.loads(line)
    if "error" in reply:
        raise ToolFailure(reply["error"])
    return reply["result"]


def _take_worker() -> subprocess.Popen[bytes]:
    with _idle_lock:
        while _idle:
            worker = _idle.pop()
            if worker.poll() is None:
                return worker
            worker.communicate()
    needed = ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH")  # and none of the server's keys
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "huddle.tools.maths.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={name: os.environ[name] for name in needed if name in os.environ},
    )
