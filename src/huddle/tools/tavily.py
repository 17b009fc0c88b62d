"""Tavily's search and extract endpoints."""

from typing import Any

from huddle.settings import get_settings
from huddle.tools.errors import ToolFailure, ToolUnavailable
from huddle.tools.http import call_json

_CAUSES = {
    401: "Tavily rejected the key. Check TAVILY_API_KEY.",
    429: "Tavily is limiting the rate of requests. Try again in a minute.",
    432: "The Tavily plan's limit is used up.",
    433: "The Tavily pay-as-you-go limit is used up.",
}


async def search(query: str, count: int) -> list[dict[str, str]]:
    body = await _post("search", {"query": query, "max_results": count})
    return [
        {"title": item.get("title") or "", "url": item["url"], "content": item.get("content") or ""}
        for item in body.get("results") or []
    ]


async def extract(url: str, aspect: str) -> str:
    """The parts of a page that bear on `aspect`."""
    body = await _post("extract", {"urls": [url], "query": aspect})
    text = "\n".join(item.get("raw_content") or "" for item in body.get("results") or []).strip()
    if not text:
        reasons = [str(item.get("error")) for item in body.get("failed_results") or []] or ["it is empty"]
        raise ToolFailure(f"The page could not be read: {reasons[0]}. Try another source.")
    return text


async def _post(path: str, payload: dict[str, Any]) -> dict[str, Any]:
    settings = get_settings()
    if settings.tavily_api_key is None:
        raise ToolUnavailable("Reading web pages is not set up. Set TAVILY_API_KEY.")
    reply = await call_json(
        "Tavily",
        "POST",
        f"{settings.tavily_url.rstrip('/')}/{path}",
        json=payload,
        headers={"Authorization": f"Bearer {settings.tavily_api_key.get_secret_value()}"},
    )
    if reply.status in (400, 422):
        raise ToolFailure(f"Tavily refused the request: {reply.body.get('detail')}")
    if reply.status != 200:
        raise ToolUnavailable(_CAUSES.get(reply.status, f"Tavily failed with HTTP {reply.status}."))
    return reply.body
