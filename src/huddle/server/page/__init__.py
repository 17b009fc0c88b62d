"""The page at `/chat`: its files, and the routes for what the Agent Server's own API cannot give it."""

import os
import sys
from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter, Depends, HTTPException
from fastapi.responses import FileResponse, RedirectResponse

from huddle.server.auth import caller
from huddle.server.page import admin, documents, overview, prose, reviews, sources
from huddle.settings import get_settings

_FILES = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
_FILES["look.css"] = Path(str(files("huddle") / "look.css"))
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}

router = APIRouter(include_in_schema=False)
for part in (admin, documents, overview, prose, reviews, sources):
    router.include_router(part.router, prefix="/chat", dependencies=[Depends(caller)])


@router.get("/chat")
async def page() -> FileResponse:
    return await static_file("index.html")


@router.get("/chat/")
async def page_with_a_slash() -> RedirectResponse:
    """Redirect to `/chat`: the page's addresses are relative, so that it works under a proxy's prefix."""
    return RedirectResponse("../chat")


@router.get("/chat/static/{name}")
async def static_file(name: str) -> FileResponse:
    if name not in _FILES:
        raise HTTPException(404, "The page has no such file.")
    return FileResponse(_FILES[name], headers=_HEADERS, media_type=_TYPES.get(_FILES[name].suffix))


def announce() -> None:
    """Print the page's address. It is not logged, since a server may hide what libraries log."""
    flags = dict(zip(sys.argv, sys.argv[1:], strict=False))
    host = flags.get("--host", "").replace("0.0.0.0", "") or "127.0.0.1"
    host = f"[{host}]" if ":" in host else host
    listening = f"http://{host}:{flags['--port']}" if "--port" in flags else ""
    address = get_settings().public_url or os.getenv("LANGGRAPH_API_URL") or listening
    print(f"Huddle's page: {address.rstrip('/')}/chat", flush=True)
