"""Runs the stack for as long as the server is up, and serves charts."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from huddle.server import charts
from huddle.settings import get_settings
from huddle.stack import running_stack


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    async with running_stack(await asyncio.to_thread(get_settings)):  # it reads .env
        yield


# FastAPI's own pages would hide the Agent Server's /docs and /openapi.json.
app = FastAPI(lifespan=lifespan, openapi_url=None)
app.include_router(charts.router)
