"""Run a graph on a server, through the LangGraph SDK."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import datetime
from typing import Any, cast

import httpx
from langgraph_sdk.client import LangGraphClient

from huddle.cli.terminal.console import Refusal
from huddle.cli.terminal.history import Earlier, text_of
from huddle.environment import proxy_for
from huddle.reply import OnEvent, Reply

_CANCEL_SECONDS = 10
_PAGE = 100
_TIMEOUT = httpx.Timeout(300, connect=5)
_LANGSMITH_HOSTS = ".langgraph.app"


class Remote:
    """A thread on a server, with the same `ask`, `resume` and `state` as `huddle.Thread`."""

    def __init__(self, client: LangGraphClient, thread_id: str, graph: str, context: dict[str, Any]) -> None:
        self.id = thread_id
        self._client, self._graph, self._context = client, graph, context

    async def ask(self, question: str, *, on_event: OnEvent) -> Reply:
        return await self._run(on_event, input={"messages": [{"role": "user", "content": question}]})

    async def resume(self, decisions: list[dict[str, Any]], *, card: str | None, on_event: OnEvent) -> Reply:
        return await self._run(on_event, command={"resume": {"decisions": decisions, "card": card}})

    async def state(self) -> tuple[list[dict[str, Any]], Reply | None]:
        with _explained():
            state: Any = await self._client.threads.get_state(self.id)
        pauses = [pause["value"] for pause in state["interrupts"]]
        return state["values"].get("messages", []), Reply.of({}, pauses) if pauses else None

    async def document(self, kind: str) -> bytes:
        """The conversation as a file, which the server makes."""
        (*_, last), _ = await self.state()
        address, wanted = f"/chat/threads/{self.id}/document.{kind}", {"answer": last["id"], "whole": True}
        with _explained():
            return (await self._client.http.client.get(address, params=wanted)).raise_for_status().content

    async def _run(self, on_event: OnEvent, **given: Any) -> Reply:
        runs: list[str] = []
        with _explained():
            try:
                async for part in self._client.runs.stream(
                    self.id,
                    self._graph,
                    context=self._context or None,
                    stream_mode="custom",
                    on_disconnect="cancel",
                    on_run_created=lambda run: runs.append(run["run_id"]),
                    **given,
                ):
                    if part.event == "custom":
                        on_event(part.data)
                    elif part.event == "error":
                        raise RuntimeError(part.data.get("message") or part.data.get("error"))
            except asyncio.CancelledError:
                # A proxy may hide the disconnect, and the next question must find the thread free.
                with suppress(httpx.HTTPError, TimeoutError):
                    async with asyncio.timeout(_CANCEL_SECONDS):
                        for run in runs:
                            await self._client.runs.cancel(self.id, run, wait=True)
                raise
            state = await self._client.threads.get_state(self.id)
        interrupts = [pause["value"] for pause in state["interrupts"]]
        if state["next"] and not interrupts:
            raise RuntimeError("The run was stopped on the server before it had an answer.")
        return Reply.of(cast(dict[str, Any], state["values"]), interrupts)


@asynccontextmanager
async def open_remote(
    url: str, api_key: str | None, graph: str, context: dict[str, Any], thread_id: str | None = None
) -> AsyncIterator[Remote]:
    """Open the thread with this id on a server, or else a new one."""
    async with _connected(url, api_key) as client:
        with _explained():
            thread_id = thread_id or (await client.threads.create())["thread_id"]
        yield Remote(client, thread_id, graph, context)


async def saved_on_server(url: str, api_key: str | None) -> list[Earlier]:
    """The user's threads, the latest first."""
    threads: list[Any] = []
    async with _connected(url, api_key) as client:
        with _explained():
            while page := await client.threads.search(limit=_PAGE, offset=len(threads)):
                threads += page
    found = [
        Earlier(each["thread_id"], graph, datetime.fromisoformat(each["updated_at"]), _first_question(each))
        for each in threads
        if (graph := each["metadata"].get("graph_id"))
    ]
    return sorted(found, key=lambda each: each.updated_at, reverse=True)


def credentials(url: str, api_key: str | None) -> dict[str, str]:
    """The headers to send. The environment's LangSmith key goes only to LangSmith's own hosts."""
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host or (address.port or 0) > 65535:
        raise Refusal("--url must look like http://host:port or https://host.")
    if api_key := (api_key or "").strip():
        if not (api_key.isascii() and api_key.isprintable()):
            raise Refusal("The API key holds a character that cannot be sent in a header.")
        return {"Authorization": f"Bearer {api_key}"}
    on_langsmith = address.scheme == "https" and address.host.endswith(_LANGSMITH_HOSTS)
    langsmith_key = os.environ.get("LANGSMITH_API_KEY", "").strip()
    return {"x-api-key": langsmith_key} if on_langsmith and langsmith_key else {}


def _first_question(thread: dict[str, Any]) -> str:
    messages = (thread.get("values") or {}).get("messages") or []
    return next((text_of(each) for each in messages if each.get("type") == "human"), "")


@asynccontextmanager
async def _connected(url: str, api_key: str | None) -> AsyncIterator[LangGraphClient]:
    # Not `get_client`, which takes eight seconds of retries to say that nothing listens at an address.
    headers, transport = credentials(url, api_key), httpx.AsyncHTTPTransport(retries=1, proxy=proxy_for(url))
    async with httpx.AsyncClient(
        base_url=url, headers=headers, transport=transport, timeout=_TIMEOUT
    ) as http:
        yield LangGraphClient(http)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        if status in (401, 403):
            cure = "Give a valid key with --api-key or HUDDLE_API_KEY."
            raise RuntimeError(f"The server refused the request (HTTP {status}). {cure}") from None
        raise RuntimeError(f"The server answered HTTP {status}: {str(error)[:400]}") from None
    except httpx.HTTPError as error:
        cause = f"The connection to the server failed ({type(error).__name__})."
        raise RuntimeError(f"{cause} Check --url, and that the server is running.") from None
