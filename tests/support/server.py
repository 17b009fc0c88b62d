"""The real `langgraph dev`, blocking detector on, in a folder of its own."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
from langgraph_sdk import get_client

from tests.support.offline import REPOSITORY, free_port

HUDDLE = Path(sys.executable).with_name("huddle")


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    log: Path

    def client(self, **headers):
        return get_client(url=self.url, api_key=None, headers=headers)


def wait_until_serving(server, path="/ok"):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline and server.process.poll() is None:
        try:
            if httpx.get(server.url + path).is_success:
                return
        except httpx.TransportError:
            pass
        time.sleep(0.2)
    raise AssertionError(f"The server did not start:\n{server.log.read_text()[-4000:]}")


@contextmanager
def serving(command, folder, environment, path="/ok"):
    """Run a server command, to which `--port` is added."""
    port, log = free_port(), folder / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "--port", str(port)],
            cwd=folder,
            env={**os.environ, **environment},
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    server = Server(f"http://127.0.0.1:{port}", process, log)
    try:
        wait_until_serving(server, path)
        yield server
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGINT)
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def project_folder(folder, **more_graphs):
    """The repository's configuration, away from a developer's own `.env` and saved threads."""
    config = json.loads((REPOSITORY / "langgraph.json").read_text())
    config["graphs"] |= more_graphs
    (folder / "langgraph.json").write_text(json.dumps(config))
    if not (folder / "src").exists():
        (folder / "src").symlink_to(REPOSITORY / "src")
    return folder


def dev_server(folder, environment, jobs=10):
    langgraph = Path(sys.executable).with_name("langgraph")
    command = [langgraph, "dev", "--no-browser", "--no-reload", "--n-jobs-per-worker", str(jobs)]
    return serving(command, project_folder(folder), environment)


def question(text):
    return {"messages": [{"role": "user", "content": [{"type": "text", "text": text}]}]}
