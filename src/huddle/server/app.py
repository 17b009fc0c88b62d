"""Runs the stack for as long as the server is up, and serves the page, charts and readiness."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from huddle.database.connection import Unreachable
from huddle.server import auth, charts, page, readiness, threads  # noqa: F401
from huddle.server.auth import authenticate
from huddle.server.inside import servers_store
from huddle.server.origins import OwnOriginsOnly
from huddle.server.preconditions import RunPreconditions
from huddle.server.protocols import AgentProtocols
from huddle.server.reload import reloading_on_edits
from huddle.server.schedules import keeping_schedules
from huddle.server.threads import server_stack, warn_if_threads_are_in_memory
from huddle.tools.charts.store import delete_charts
from huddle.turn.store import ThreadStore

_THREAD = re.compile(r"/threads/([^/]+)")


class WholeDeletion:
    """Deletes a thread's Store items and charts along with it, where Huddle's checkpointer is not in use.

    It acts only after the server has deleted the thread, so the server decides who may delete what.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_a_deletion = scope["type"] == "http" and scope["method"] == "DELETE" and not threads.is_in_use()
        found = is_a_deletion and _THREAD.fullmatch(scope["path"].removeprefix(scope.get("root_path", "")))
        if not found:
            return await self._app(scope, receive, send)

        async def after_the_rest(message: Message) -> None:
            if message.get("status") in (200, 204):
                caller = await authenticate(dict(scope["headers"]))
                for user in ("", caller["identity"]):
                    await ThreadStore(await servers_store(), user, found[1]).clear()
                await delete_charts(found[1])
            await send(message)

        await self._app(scope, receive, after_the_rest)


@asynccontextmanager
async def lifespan(served: FastAPI) -> AsyncIterator[None]:
    async with server_stack() as stack, reloading_on_edits(), keeping_schedules(served):
        app.state.database_url = stack.database_url
        warn_if_threads_are_in_memory()
        page.announce()
        yield


# FastAPI's own pages would hide the Agent Server's /docs and /openapi.json.
app = FastAPI(lifespan=lifespan, openapi_url=None)
app.add_exception_handler(Unreachable, lambda _, error: JSONResponse({"detail": str(error)}, 503))
app.include_router(charts.router)
app.include_router(page.router)
app.include_router(readiness.router)
app.add_middleware(AgentProtocols)
app.add_middleware(RunPreconditions)
app.add_middleware(WholeDeletion)
app.add_middleware(OwnOriginsOnly)
