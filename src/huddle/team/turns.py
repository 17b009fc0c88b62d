"""Keep one `Turn` across a run's nodes, save it with each checkpoint, and bring it back for a later run."""

import asyncio
import hashlib
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, Self, TypeVar, cast

from langchain_core.messages import BaseMessage
from langgraph.channels import UntrackedValue
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.runtime import get_runtime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from huddle.context import Context
from huddle.middleware.allowance import admit, log_usage
from huddle.settings import get_settings
from huddle.state import Ask, Facts, interim_id, interim_message, settled, writes_told
from huddle.team.history import (
    client_instructions,
    last_receipt,
    question_attachments,
    question_id,
    user_words,
)
from huddle.turn.checkpoints import (
    forget_resume,
    is_dismissed,
    leave_with_checkpoint,
    pending_writes,
    read_channels,
)
from huddle.turn.store import Past, ThreadStore
from huddle.turn.stream import Stream, current_stream, withhold
from huddle.turn.turn import Turn, current_turn
from huddle.turn.upgrade import current_messages, first_release_facts
from huddle.turn.writes import recall_writes, show_interim
from huddle.users import acting_for

Node = TypeVar("Node", bound=Callable[..., Awaitable[Any]])

RUNNING = "running_turns"
ASKER = "huddle_asker"  # a key of `configurable`

_SECONDS_TO_BE_CANCELLED = 1
_AT_THE_PAUSE = "paused_turn"
_UUID_DIGITS = 32


@dataclass(frozen=True)
class Asker:
    """The user for whom a program in this process asks. A client can send only JSON, so cannot forge one."""

    name: str


@dataclass
class _Running:
    """A turn while its run lasts, with the nodes that are working on it."""

    turn: Turn
    said: list[Any] = field(default_factory=list)
    nodes: int = 0
    working: int = 0  # those of them that have not yet ended their work
    step_ended: asyncio.Event = field(default_factory=asyncio.Event)
    is_just_restored: bool = False
    paused: bool = False
    failed: bool = False


class RunningTurns(UntrackedValue[dict[str, _Running]]):
    """A channel that gives each run its own turns, by id, and is never saved.

    Parallel branches share the Turn through it, since they cannot see each other's spending in graph state.
    """

    def from_checkpoint(self, checkpoint: Any) -> Self:
        channel = super().from_checkpoint(checkpoint)
        channel.value = {}
        return channel


_fallback_store = InMemoryStore()


def step(node: Node) -> Node:
    """Run a graph node as part of its turn, and save the turn's facts with its update."""

    @wraps(node)
    async def in_turn(state: Mapping[str, Any]) -> Any:
        turn = current_turn.get(None)
        if turn and turn.id == state["ask"]["turn_id"]:  # another step has called it
            outcome = await node(state)
        else:
            async with _joined(state) as turn:
                outcome = await node(state)
        if isinstance(outcome, Command) and isinstance(outcome.update or {}, dict):
            return replace(outcome, update=with_the_turn(turn, outcome.update or {}))
        return with_the_turn(turn, outcome) if isinstance(outcome, dict) else outcome

    return cast(Node, in_turn)


def with_the_turn(turn: Turn, update: dict[str, Any]) -> dict[str, Any]:
    """Add to a node's update the saved Turn, and a message reporting any write the thread does not show."""
    if "facts" in update:
        return update
    if turn.writes.keys() - writes_told(read_channels("messages").get("messages", [])):
        withhold(interim_id(turn.question_id))
        own = update.get("messages", [])
        own = own if isinstance(own, list) else [own]
        update = {**update, "messages": [*own, interim_message(turn.question_id, turn.writes)]}
    return {"facts": turn.saved(), **update}


def thread_messages() -> list[BaseMessage]:
    """The thread's messages, upgraded from older formats and without this turn's placeholder answer."""
    return current_messages(settled(read_channels("messages").get("messages", [])))


async def open_turn(ask: Ask, messages: Sequence[BaseMessage]) -> Turn:
    store, asked = _thread_store(ask["turn_id"]), question_id(messages)
    turn = Turn(id=ask["turn_id"], store=store, context=_run_context())
    # An id that a client chose may be unique only within its thread.
    scope = store.thread if len(asked) < _UUID_DIGITS else ""
    turn.request_key = hashlib.sha256(ascii([scope, asked, ask["question"]]).encode()).hexdigest()[:32]
    if (facts := read_channels("facts").get("facts")) and facts.get("again") == asked:
        first_try = _restored(facts, facts["turn_id"])
        turn.context, turn.request_key = first_try.context, first_try.request_key or first_try.id
    turn.instructions = client_instructions(messages)
    await _read_thread(turn, messages)
    _running()[turn.id] = _Running(turn)
    return turn


def began_the_run() -> bool:
    """Whether this node is the first of a run that started from a checkpoint in the middle of a turn."""
    return _running()[current_turn.get().id].is_just_restored


def _running() -> dict[str, _Running]:
    turns: dict[str, _Running] = read_channels(RUNNING)[RUNNING]
    return turns


async def _read_thread(turn: Turn, messages: Sequence[BaseMessage]) -> None:
    turn.past, turn.question_id = Past(messages), question_id(messages)
    turn.user_words, turn.last_receipt = user_words(messages), last_receipt(messages)
    attached = question_attachments(messages)
    for each, saved in zip(attached, turn.attached, strict=False):
        each.seen = saved.seen
    turn.attached, turn.last_row = attached, max(turn.last_row, turn.past.last_row)
    await recall_writes(turn)
    with acting_for(turn.store.user):
        await admit(turn)
    await log_usage(turn, failed=True)  # until it ends otherwise


@asynccontextmanager
async def _joined(state: Mapping[str, Any]) -> AsyncIterator[Turn]:
    """Make the state's turn the current one while a node runs, restoring it first if this run lacks it."""
    turns, key = _running(), state["ask"]["turn_id"]
    if key not in turns:
        turns.setdefault(key, _Running(await _resumed(key, state.get("facts")), is_just_restored=True))
    run = turns[key]
    run.turn.node = get_config()
    run.turn.dismissed = run.turn.dismissed or is_dismissed()
    stream = Stream(run.said)
    turn_token, stream_token = current_turn.set(run.turn), current_stream.set(stream)
    run.nodes += 1
    try:
        async with _ending_together(run):
            with stream.muting_the_rest(), acting_for(run.turn.store.user):
                yield run.turn
    finally:
        current_turn.reset(turn_token)
        current_stream.reset(stream_token)
        run.nodes -= 1
        run.is_just_restored = False
        if run.failed and not run.nodes:  # a node that is tried again starts from the checkpoint
            turns.pop(key, None)


@asynccontextmanager
async def _ending_together(run: _Running) -> AsyncIterator[None]:
    """Make parallel nodes wait for each other, so that none saves the shared Turn with work half done."""
    if not run.working:
        run.step_ended = asyncio.Event()
    ended, pause = run.step_ended, None
    run.working += 1
    try:
        try:
            yield
        except GraphInterrupt as stop:
            run.paused, pause = True, stop
        finally:
            run.working -= 1
        if run.working:
            await ended.wait()
        elif run.paused and not run.failed:
            await _save_pause(run.turn)
    except BaseException:
        run.failed = True
        raise
    finally:
        if not run.working:
            ended.set()
    if run.failed:  # LangGraph now cancels this node, unless the one that failed is to be tried again
        await asyncio.sleep(_SECONDS_TO_BE_CANCELLED)
        if pause:
            await _save_pause(run.turn)
    if pause:
        raise pause


async def _save_pause(turn: Turn) -> None:
    """Save the turn before an interrupt, since LangGraph makes no checkpoint there."""
    await forget_resume()
    await log_usage(turn, failed=False)
    for agent in turn.paused_agents:
        await agent.save()
    await leave_with_checkpoint(_AT_THE_PAUSE, turn.saved())
    # agent-chat-ui draws an approval only under an answer, unless the thread has none yet.
    if any(message.type == "ai" for message in turn.past.messages):
        await show_interim(turn)


async def _resumed(turn_id: str, facts: Facts | None) -> Turn:
    """Restore the Turn from its checkpoint, or from what an earlier attempt at this step saved."""
    left = [each for each in await pending_writes(_AT_THE_PAUSE, "facts") if each[1]]
    if left:
        channel, facts = max(left, key=lambda write: (write[0] == _AT_THE_PAUSE, write[1]["step"]))
        turn = _restored(facts, turn_id, keeps_context=channel == _AT_THE_PAUSE)
        turn.step = max(saved["step"] for _, saved in left)
    elif not facts and (paused := await first_release_facts(_thread_store(turn_id), turn_id)):
        turn = _restored(paused, turn_id, keeps_context=True)
    else:
        turn = _restored(facts, turn_id)
    await _read_thread(turn, thread_messages())
    return turn


def _restored(facts: Facts | None, turn_id: str, *, keeps_context: bool = False) -> Turn:
    """Rebuild a turn from its facts. This run's context replaces the saved one, unless `keeps_context`."""
    store, given = _thread_store(turn_id), _run_context()
    if facts and facts["turn_id"] == turn_id:
        with suppress(ValueError, LookupError, TypeError):  # a client edited them
            turn = Turn.restored(facts["record"], turn_id, store)
            turn.context = given if given.model_fields_set and not keeps_context else turn.context
            return turn
    return Turn(id=turn_id, store=store, context=given)


def _run_context() -> Context:
    return get_runtime(Context).context or Context()


def _thread_store(turn_id: str) -> ThreadStore:
    configurable = get_config()["configurable"]
    thread = str(configurable.get("thread_id") or turn_id)
    store = get_runtime().store or (_fallback_store if thread != turn_id else InMemoryStore())
    return ThreadStore(store, _user_of(configurable), thread)


def _user_of(configurable: Mapping[str, Any]) -> str:
    """Whose run this is. Empty for the owner, who is the only user of a server with no keys."""
    if isinstance(asker := configurable.get(ASKER), Asker):
        return asker.name
    if not get_settings().api_keys:
        return ""
    if user := configurable.get("langgraph_auth_user"):
        return str(user["identity"] if isinstance(user, dict) else user.identity)
    # A server's run that has lost its user must not pass for the owner's.
    return "?" if not {"langgraph_api.server", "aegra_api.main"}.isdisjoint(sys.modules) else ""
