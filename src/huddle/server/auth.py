"""Who a request is from, and what it may touch. `langgraph.json` names this file's `auth`."""

import asyncio
import hashlib
import hmac
import os
import secrets
import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request, Response
from langgraph_sdk import Auth
from starlette.types import Scope

from huddle.environment import is_loopback
from huddle.settings import get_settings
from huddle.sql.access import current_viewer
from huddle.users import Viewer, acting_for, current_user

auth = Auth()

_NO_KEYS_USER = "local"
# The server's own requests, for the crons of reports. No key's name can have a colon.
_ITSELF, OWN_KEY = "huddle:reports", secrets.token_hex(32)


def is_development_server() -> bool:
    """Whether this is `langgraph dev`, `huddle serve`, or a server whose `--host` is this machine only."""
    if os.getenv("LANGSMITH_LANGGRAPH_API_VARIANT") == "local_dev":
        return True
    hosts = [value for flag, value in zip(sys.argv, sys.argv[1:], strict=False) if flag == "--host"]
    return bool(hosts) and all(map(is_loopback, hosts))


@auth.authenticate
async def authenticate(headers: Mapping[Any, Any]) -> Auth.types.MinimalUserDict:
    users = get_settings().users_and_keys()
    if not users:
        # This handler takes the place of a deployment's own login, so it must not leave one open.
        if not is_development_server():
            raise Auth.exceptions.HTTPException(401, "This server has no users. Set HUDDLE_API_KEYS on it.")
        return {"identity": _NO_KEYS_USER}
    scheme, _, bearer = _header(headers, "authorization").partition(b" ")
    if hmac.compare_digest(bearer, OWN_KEY.encode()):
        return {"identity": _ITSELF}
    # The bearer key comes first: the SDK puts any LangSmith key of the environment in the other header.
    key = bearer if scheme.lower() == b"bearer" else _header(headers, "x-api-key")
    # Digests have one length, and every key is compared, so timing tells nothing.
    given = hashlib.sha256(key.strip()).digest()
    matches = [
        user for user, known in users if hmac.compare_digest(given, hashlib.sha256(known.encode()).digest())
    ]
    if not matches:
        raise Auth.exceptions.HTTPException(
            401, "Send a valid key as `Authorization: Bearer KEY` or `X-Api-Key: KEY`."
        )
    if (viewer := await _viewer(matches[0])) and viewer.refusal:
        raise Auth.exceptions.HTTPException(403, viewer.refusal)
    return {"identity": matches[0]}


async def _viewer(name: str) -> Viewer | None:
    with acting_for(name):
        return await asyncio.to_thread(current_viewer)


async def is_authenticated(scope: Scope) -> bool:
    try:
        await authenticate(dict(scope["headers"]))
    except Auth.exceptions.HTTPException:
        return False
    return True


async def _is_still_a_user(name: str) -> bool:
    return name == _ITSELF or name in (
        [user for user, _ in get_settings().users_and_keys()] or [_NO_KEYS_USER]
    )


# Aegra runs a cron without calling any handler below, and offers this function to be replaced.
if "aegra_api" in sys.modules:
    vars(import_module("aegra_api.services.cron_scheduler"))["_validate_cron_user"] = _is_still_a_user


@auth.on
async def own_things_only(ctx: Auth.types.AuthContext, value: dict[str, Any]) -> Auth.types.FilterType | None:
    """Keep each user to their own threads, runs and crons."""
    may_be_from_a_cron = ctx.action == "create_run" and not isinstance(ctx.user, Auth.types.StudioUser)
    if may_be_from_a_cron and not await _is_still_a_user(ctx.user.identity):  # a cron sends no key
        raise Auth.exceptions.HTTPException(403, f"{ctx.user.identity} is no longer in HUDDLE_API_KEYS.")
    if not _has_users():
        return None
    owner = {"owner": ctx.user.identity}
    if ctx.action in ("create", "create_run", "update"):
        if value.get("metadata") is None:
            value["metadata"] = {}
        value["metadata"].update(owner)
    return dict(owner)


@auth.on.assistants
async def shared_assistants(ctx: Auth.types.AuthContext, value: object) -> bool:
    """With keys, make assistants read-only, since all users share them. Context goes with each run."""
    return not _has_users() or ctx.action in ("read", "search")


@auth.on.store
async def closed_store(ctx: Auth.types.AuthContext, value: object) -> bool:
    """Keep clients from writing to the Store, and from reading it too when there are keys.

    It holds evidence and Python sessions, which are trusted because only Huddle writes them.
    """
    return not _has_users() and ctx.action in ("get", "search", "list_namespaces")


async def caller(request: Request, response: Response) -> str:
    """Authenticate a request to one of Huddle's routes, and return the user's name, or "" with no keys.

    The Agent Server checks keys only on its own routes.
    """
    response.headers["Cache-Control"] = "no-store"
    try:
        user = await authenticate(dict(request.scope["headers"]))
    except Auth.exceptions.HTTPException as refusal:
        raise HTTPException(refusal.status_code, refusal.detail) from None
    current_user.set(user["identity"] if get_settings().api_keys else "")
    return current_user.get()


Caller = Annotated[str, Depends(caller)]


async def is_admin(user: str) -> bool:
    """Whether a user has the role of admin, or is the only user of a server with no roles."""
    viewer = await _viewer(user)
    return viewer.is_admin if viewer else len(dict(get_settings().users_and_keys())) <= 1


async def admin(user: Caller) -> str:
    if not await is_admin(user):
        raise HTTPException(403, "This is for an admin. `users.yaml` says who is one.")
    return user


def _header(headers: Mapping[Any, Any], name: str) -> bytes:
    value = headers.get(name.encode()) or headers.get(name) or b""  # servers differ
    return value.encode() if isinstance(value, str) else bytes(value)


def _has_users() -> bool:
    return get_settings().api_keys is not None
