"""Keep one `Turn` alive across a run's nodes, and bring it back after a pause for approval."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar, cast

from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.runtime import get_runtime
from langgraph.store.memory import InMemoryStore

from huddle.context import Context
from huddle.evidence.store import ThreadStore
from huddle.evidence.turn import Ledger, Turn, current_turn
from huddle.middleware.voice import Utterance, Voice, current_voice
from huddle.settings import get_settings

Node = TypeVar("Node", bound=Callable[..., Awaitable[Any]])

_GRACE_SECONDS = 60


@dataclass
class _Running:
    turn: Turn
    said: list[Utterance] = field(default_factory=list)
    nodes: int = 0
    over: bool = False
    paused: bool = False


# In memory rather than in graph state, where parallel branches would not see each other's spending.
_running: dict[str, _Running] = {}
_fallback_store = InMemoryStore()


def step(node: Node) -> Node:
    """Run a graph node as part of its turn."""

    @wraps(node)
    async def in_turn(state: Mapping[str, Any]) -> Any:
        async with _joined(state["ask"]["turn_id"]):
            return await node(state)

    return cast(Node, in_turn)


def open_turn(turn_id: str) -> Turn:
    for stale in [
        key for key, run in _running.items() if not run.nodes and run.turn.seconds_left < -_GRACE_SECONDS
    ]:
        del _running[stale]  # cancelled between two nodes, where nothing could tidy up
    turn = Turn(turn_id, _thread_store(turn_id), Ledger(context=_run_context()))
    _running[turn_id] = _Running(turn)
    return turn


def close_turn() -> None:
    _running[current_turn.get().id].over = True


@asynccontextmanager
async def _joined(turn_id: str) -> AsyncIterator[None]:
    run = _running.get(turn_id) or await _resumed(turn_id)
    if run.turn.store.thread != _thread_id(turn_id):  # clients can edit a thread's state, and copy threads
        raise ValueError("That turn is running on another thread.")
    voice = Voice(run.said)
    turn_token, voice_token = current_turn.set(run.turn), current_voice.set(voice)
    run.nodes += 1
    try:
        with voice.muting_the_rest():
            yield
    except BaseException as stop:
        run.over = True
        run.paused = run.paused or isinstance(stop, GraphInterrupt)
        raise
    finally:
        current_turn.reset(turn_token)
        current_voice.reset(voice_token)
        run.nodes -= 1
        if run.over and not run.nodes:
            _running.pop(turn_id, None)
            if run.paused:
                saved = run.turn.ledger.model_copy(update={"earlier_seconds": run.turn.seconds})
                await run.turn.store.put("turns", turn_id, {"ledger": saved.model_dump_json()})


async def _resumed(turn_id: str) -> _Running:
    """A resume brings no context of its own, and may land on another worker."""
    store = _thread_store(turn_id)
    saved = await store.get("turns", turn_id)
    ledger = Ledger.model_validate_json(saved["ledger"]) if saved else Ledger(context=_run_context())
    return _running.setdefault(turn_id, _Running(Turn(turn_id, store, ledger)))


def _run_context() -> Context:
    return get_runtime(Context).context or Context()


def _thread_id(turn_id: str) -> str:
    return str(get_config()["configurable"].get("thread_id") or turn_id)


def _thread_store(turn_id: str) -> ThreadStore:
    configurable, thread = get_config()["configurable"], _thread_id(turn_id)
    # With no keys there is one user, who is the same in Studio, the SDK and the terminal.
    user = configurable.get("langgraph_auth_user") if get_settings().api_keys else None
    identity = user["identity"] if isinstance(user, dict) else user.identity if user else ""
    store = get_runtime().store or (_fallback_store if thread != turn_id else InMemoryStore())
    return ThreadStore(store, identity, thread)
