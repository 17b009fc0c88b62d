"""Middleware that makes the Agent Server's `/mcp` and `/a2a` routes useful to other agents.

It checks no key itself. All that it asks of the server, it asks through the public routes with the caller's
own headers, so a caller can do no more here than there.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import httpx
from fastapi import Request
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from huddle.reports.file import GRAPH
from huddle.server.inside import ABOUT_THE_BODY, OWN_REQUEST, as_the_caller, json_object, replaying
from huddle.server.mcp import OUTPUT_SCHEMA, ToolCall, describe_card, describe_tool, takes_turns, tool_name

_A2A_PATHS = ("/a2a/", "/.well-known/agent-card.json")
_PING = {"jsonrpc": "2.0", "id": 0, "method": "ping"}
_MOST_ASSISTANTS = 1000


class AgentProtocols:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_from_a_client = scope["type"] == "http" and OWN_REQUEST not in scope
        path = scope["path"].removeprefix(scope.get("root_path", "")) if is_from_a_client else ""
        send = _challenging(send)
        if path == "/mcp" and scope["method"] == "POST":
            async with as_the_caller(scope) as server:
                await self._mcp(server, scope, receive, send)
        elif path.startswith(_A2A_PATHS):
            async with as_the_caller(scope) as server:
                await self._app(scope, receive, _editing(send, partial(_edit_card, server)))
        else:
            await self._app(scope, receive, send)

    async def _mcp(self, server: httpx.AsyncClient, scope: Scope, receive: Receive, send: Send) -> None:
        # Before a body is read: is the route switched on, and is this caller let in?
        admitted = await server.post("/mcp", json=_PING)
        if not admitted.is_success:
            return await self._app(scope, receive, send)
        body = await Request(scope, receive).body()
        if call := _tool_call(body):
            named = [each for each in await _assistants(server) if tool_name(each) == call["params"]["name"]]
            if len(named) == 1:  # otherwise the server says what is wrong
                # Copy the headers, such as those for CORS, that the server's inner middleware adds.
                headers = [each for each in admitted.headers.raw if each[0] not in ABOUT_THE_BODY]
                return await ToolCall(call, named[0], headers)(scope, receive, send)
        await self._app(scope, replaying(body, receive), _editing(send, partial(_edit_tools, server)))


def _tool_call(body: bytes) -> dict[str, Any] | None:
    match message := json_object(body):
        case {"jsonrpc": "2.0", "id": str() | int(), "method": "tools/call", "params": {"name": str()}}:
            return dict(message)
    return None


async def _assistants(server: httpx.AsyncClient) -> list[dict[str, Any]]:
    response = await server.post("/assistants/search", json={"limit": _MOST_ASSISTANTS})
    return list(response.json()) if response.is_success else []


async def _edit_tools(server: httpx.AsyncClient, body: dict[str, Any]) -> None:
    if tools := body.get("result", {}).get("tools"):
        graphs = {tool_name(each): each["graph_id"] for each in reversed(await _assistants(server))}
        tools[:] = [tool for tool in tools if graphs.get(tool["name"]) != GRAPH]
        for tool in tools:
            await describe_tool(tool, graph := graphs.get(tool["name"], ""))
            if await asyncio.to_thread(takes_turns, graph):
                tool["outputSchema"] = OUTPUT_SCHEMA


async def _edit_card(server: httpx.AsyncClient, body: dict[str, Any]) -> None:
    card = body.get("result", body)  # the extended card comes as the result of a call
    if "skills" in card:
        graphs = {each["assistant_id"]: each["graph_id"] for each in await _assistants(server)}
        await describe_card(card, graphs.get(card.get("url", "").rpartition("/")[2], ""))


def _challenging(send: Send) -> Send:
    """Wrap `send` so that every 401 response has a WWW-Authenticate header, as HTTP requires."""

    async def with_the_scheme(message: Message) -> None:
        if message.get("status") == 401:
            MutableHeaders(scope=message).setdefault("www-authenticate", 'Bearer realm="Huddle"')
        await send(message)

    return with_the_scheme


def _editing(send: Send, edit: Callable[[dict[str, Any]], Awaitable[None]]) -> Send:
    """Wrap `send` so that `edit` can change a 200 JSON response. Other responses pass unchanged."""
    start: Message = {}
    content = bytearray()

    async def edited(message: Message) -> None:
        if message.get("status") == 200 and "json" in Headers(scope=message).get("content-type", ""):
            return start.update(message)
        if not start:
            return await send(message)
        content.extend(message.get("body", b""))
        if not message.get("more_body"):
            await edit(body := json.loads(content))
            encoded = json.dumps(body).encode()
            MutableHeaders(scope=start)["content-length"] = str(len(encoded))
            await send(start)
            await send({"type": "http.response.body", "body": encoded})

    return edited
