"""A loopback stand-in for LangSmith, on a port of its own so that it can go down alone."""

import asyncio
import json
import socket
import threading
from contextlib import contextmanager

from aiohttp import web

LANGSMITH_KEY = "lsv2-test-0123456789"


class LangSmith:
    """`mode` is "up", "failing" or "stalling". `refusing` closes the port for a while."""

    def __init__(self):
        self.mode = "up"
        self.runs = {}
        self._sent = {}
        self.received = []  # every uploaded part, as text
        self.refused = self.stalled = 0
        self._loop = asyncio.new_event_loop()
        self._runner = None
        # Bound but never listening, so that the port stays ours while the service is down.
        self._claim = socket.socket()
        self._claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self._claim.bind(("127.0.0.1", 0))
        self._port = self._claim.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"

    def environment(self):
        return {
            "LANGSMITH_TRACING": "true",
            "LANGSMITH_ENDPOINT": self.url,
            "LANGSMITH_API_KEY": LANGSMITH_KEY,
        }

    async def trace(self, thread):
        """Every run that a thread's one turn sent, once all have ended."""
        before = None
        async with asyncio.timeout(30):
            while True:
                runs = [run for run in list(self.runs.values()) if metadata(run).get("thread_id") == thread]
                if runs and runs == before and all(run.get("end_time") for run in runs):
                    return runs
                before = runs  # a batch may still be on its way
                await asyncio.sleep(0.25)

    @contextmanager
    def refusing(self):
        self._call(self._runner.cleanup())
        try:
            yield
        finally:
            self._call(self._listen())

    @contextmanager
    def serving(self):
        thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        thread.start()
        self._call(self._listen())
        try:
            yield self
        finally:
            self._call(self._runner.cleanup())
            self._loop.call_soon_threadsafe(self._loop.stop)
            thread.join()
            self._loop.close()
            self._claim.close()

    def _call(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _listen(self):
        app = web.Application(client_max_size=50_000_000)
        app.add_routes([web.post("/runs/multipart", self._ingest), web.route("*", "/{rest:.*}", self._other)])
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, reuse_port=True).start()

    async def _other(self, http):
        self.received.append(await http.text())
        return web.json_response({})

    async def _ingest(self, http):
        parts = [(part.name, await part.text()) async for part in await http.multipart()]
        self.received += [text for _, text in parts]
        if self.mode == "failing":
            self.refused += 1
            return web.Response(status=500)
        self.stalled += 1
        while self.mode == "stalling":  # noqa: ASYNC110 (another thread sets it)
            await asyncio.sleep(0.05)
        self.stalled -= 1
        changed = {}
        for name, text in parts:
            verb, run_id, *field = name.split(".")
            given = {field[0]: json.loads(text)} if field else json.loads(text)
            sent = self._sent.setdefault(run_id, {})
            sent.setdefault(verb, {}).update(given)
            if "post" in sent:  # a busy client uploads from several threads, so a patch can come first
                changed[run_id] = sent["post"] | sent.get("patch", {})
        self.runs.update(changed)  # at once, so that a reader never sees half a batch
        return web.Response(status=202)


def metadata(run):
    return run.get("extra", {}).get("metadata", {})
