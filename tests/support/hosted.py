"""Every hosted service on one loopback port, served from a thread of its own."""

import asyncio
import threading
from contextlib import asynccontextmanager, contextmanager

from aiohttp import web

from tests.support.chat import KEY, ChatService
from tests.support.offline import SERVICES
from tests.support.search import TAVILY_KEY, SearchService
from tests.support.weather import WeatherService


class Hosted:
    def __init__(self):
        self.model = ChatService()
        self.search = SearchService()
        self.weather = WeatherService()
        self.services = [self.model, self.search, self.weather]
        self.url = self.thread = None

    def reset(self):
        for service in self.services:
            service.reset()

    @asynccontextmanager
    async def tools_hanging(self):
        """Hosted tools do not answer. Yields a function that waits until so many calls are stuck."""
        services = self.services[1:]
        before = sum(len(service.requests) for service in services)

        async def reached(calls=1):
            while sum(len(service.requests) for service in services) < before + calls:  # noqa: ASYNC110
                await asyncio.sleep(0.02)

        for service in services:
            service.delay = 600
        yield reached
        for service in services:
            service.delay = 0

    def environment(self):
        return {
            **{f"HUDDLE_{service}_URL": self.url for service in SERVICES},
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": KEY,
            "OPENROUTER_API_KEY": KEY,
            "TAVILY_API_KEY": TAVILY_KEY,
        }


@contextmanager
def hosted_services():
    hosted = Hosted()
    app = web.Application(client_max_size=50_000_000)
    for service in hosted.services:
        app.add_routes(service.routes())
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
    loop = asyncio.new_event_loop()
    thread = hosted.thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    async def start():
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        return f"http://127.0.0.1:{runner.addresses[0][1]}"

    hosted.url = asyncio.run_coroutine_threadsafe(start(), loop).result()
    try:
        yield hosted
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
