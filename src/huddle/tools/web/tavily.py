"""Tavily's search and extract, through langchain-tavily, with the time limit and retries that it lacks."""

import asyncio
import inspect
import re
from typing import Any

import aiohttp
from langchain_tavily._utilities import TavilyExtractAPIWrapper, TavilySearchAPIWrapper

from huddle.environment import prepare_network, proxy_for
from huddle.settings import get_settings
from huddle.tools import http
from huddle.tools.errors import ToolFailure, ToolUnavailable

# The package raises a bare Exception, whose text is the only place where it gives the status.
_STATUS = re.compile(r"Error (\d{3}): ")
_MOST_CHUNKS = 5  # of about 500 characters each. Unless asked, it gives three.
_WRAPPERS: dict[str, Any] = {"search": TavilySearchAPIWrapper, "extract": TavilyExtractAPIWrapper}
_CAUSES = {
    401: "Tavily rejected the key. Check TAVILY_API_KEY.",
    429: "Tavily is limiting the rate of requests. Try again in a minute.",
    432: "The Tavily plan's limit is used up.",
    433: "The Tavily pay-as-you-go limit is used up.",
}


async def search(query: str, count: int) -> list[dict[str, str]]:
    body = await _call("search", query=query, max_results=count)
    return [
        {"title": item.get("title") or "", "url": item["url"], "content": item.get("content") or ""}
        for item in body.get("results") or []
    ]


async def extract(url: str, aspect: str) -> str:
    """The parts of a page that bear on `aspect`."""
    body = await _call("extract", urls=[url], query=aspect, chunks_per_source=_MOST_CHUNKS)
    text = "\n".join(item.get("raw_content") or "" for item in body.get("results") or []).strip()
    if not text:
        reasons = [str(item.get("error")) for item in body.get("failed_results") or []] or ["it is empty"]
        raise ToolFailure(f"The page could not be read: {reasons[0]}. Try another source.")
    return text


async def _call(action: str, **given: Any) -> dict[str, Any]:
    settings = get_settings()
    if settings.tavily_api_key is None:
        raise ToolUnavailable("Reading web pages is not set up. Set TAVILY_API_KEY.")
    key, url = settings.tavily_api_key.get_secret_value(), settings.tavily_url.rstrip("/")
    if await asyncio.to_thread(_is_beyond_the_package, url):
        login = {"Authorization": f"Bearer {key}"}
        reply = await http.call_json("Tavily", "POST", f"{url}/{action}", json=given, headers=login)
    else:
        api = _WRAPPERS[action](tavily_api_key=key, api_base_url=url)
        # Every option must be given, and None leaves it to Tavily.
        options = {name: None for name in inspect.signature(api.raw_results).parameters if name != "kwargs"}
        reply = await http.with_retries("Tavily", lambda: _call_once(api, options | given))
    if reply.status in (400, 422):
        raise ToolFailure(f"Tavily refused the request (HTTP {reply.status}).")
    if reply.status != 200:
        raise ToolUnavailable(_CAUSES.get(reply.status, f"Tavily failed with HTTP {reply.status}."))
    return reply.body


def _is_beyond_the_package(url: str) -> bool:
    """Whether the call needs a proxy or certifi's certificates, which Tavily's async client lacks.

    Its blocking client is no way out, since it has no timeout.
    """
    prepare_network(url)
    return bool(proxy_for(url)) or not http.has_system_certificates()


async def _call_once(api: Any, options: dict[str, Any]) -> http.Reply:
    try:
        body = await api.raw_results_async(**options)
    except aiohttp.ClientError:
        raise  # to be retried, though some are ValueErrors too
    except ValueError:
        body = None
    except Exception as error:
        if status := _STATUS.match(str(error)):
            return http.Reply(int(status[1]), {})
        raise
    if not isinstance(body, dict):
        raise ToolUnavailable("Tavily sent a reply that is not a JSON object.")
    return http.Reply(200, body)
