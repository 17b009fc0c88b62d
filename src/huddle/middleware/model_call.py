"""The one way in which any agent or lead calls a model."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from langchain_core.exceptions import IncompleteStreamError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.messages.ai import add_ai_message_chunks
from langgraph.errors import GraphBubbleUp

from huddle.backoff import Backoff
from huddle.grounding.marks import without_marks
from huddle.middleware.allowance import within_the_cap
from huddle.middleware.braces import filled, shown_so_far
from huddle.middleware.prompt import Prompt
from huddle.middleware.request import Request
from huddle.models.errors import Diagnosis, diagnose
from huddle.models.hosted import Abilities, ModelFailure, from_profile, hosted_model
from huddle.models.local.chat import ready_model
from huddle.models.local.names import LocalModelError, title_of
from huddle.models.providers import OPENAI
from huddle.models.replies import has_ended, tidy, was_cut_off
from huddle.settings import LOCAL, is_local, is_small
from huddle.small import wire
from huddle.small.wire import Schema
from huddle.turn.budget import BudgetSpent, charge, is_last_call, reserved_call, stop_for_time
from huddle.turn.readable import escaped
from huddle.turn.stream import Relay, current_stream, report
from huddle.turn.turn import Turn, current_turn

logger = logging.getLogger(__name__)

RETRY_DELAYS = (0.5, 1.5, 4.0)
SLOW_SECONDS = 5
LAST_CALL = "[Huddle: this is the turn's last model call. Answer now, with what you have.]"

# A first reply often opens with "Let me look that up" before a call; a later one may be a bare "Done".
_HOLD_BEFORE_WORK = 200
_HOLD_AFTER_WORK = 24


async def _directly(model: BaseChatModel, messages: list[BaseMessage], options: dict[str, Any]) -> AIMessage:
    tools = options.pop("tools", None)
    return await (model.bind_tools(tools, **options) if tools else model.bind(**options)).ainvoke(messages)


@dataclass(frozen=True)
class Channel:
    """The model that a call goes to, and the function that sends it (for an agent, through middleware)."""

    name: str
    model: BaseChatModel | None = None  # one that middleware chose, in place of Huddle's client for `name`
    send: Callable[[BaseChatModel, list[BaseMessage], dict[str, Any]], Awaitable[AIMessage]] = _directly

    @property
    def is_small(self) -> bool:
        return self.model is None and is_small(self.name)

    @property
    def is_local(self) -> bool:
        return self.model is None and is_local(self.name)


async def call_model(
    prompt: Prompt,
    tools: Sequence[Schema] = (),
    *,
    channel: Channel | None = None,
    speaks: bool = False,
    must_call: bool = False,
    shape: Schema | None = None,
    grammar: str = "",
) -> AIMessage:
    """One call from the turn's budget. If it `speaks`, its text streams to the user.

    With no `channel`, it goes straight to the lead's model.

    Two options are for a small model alone. `shape` is the schema of a reply in JSON, and `grammar` that of
    any other, in GBNF.

    Raises BudgetSpent when a limit is reached, and ModelFailure when the service cannot answer.
    """
    turn = current_turn.get()
    is_the_leads, channel = channel is None, channel or Channel(turn.context.model_name(lead=True))
    name, small = channel.name, channel.is_small
    prompt = prompt.instructed(
        turn.instructions, turn.viewer.introduction() if turn.viewer else "", small=small
    )
    options: dict[str, Any] = {}
    if small:  # it would copy marks that it does not understand
        earlier = [[asked, without_marks(said)] for asked, said in prompt.earlier]
        prompt = replace(prompt, earlier=earlier, task=without_marks(prompt.task))
        turn.small_model = title_of(name) if channel.is_local else name
    if small and tools:
        prompt = wire.with_tools(prompt, tools, must_call=must_call)
        shape = shape or wire.reply_schema(tools, must_call=must_call)
    elif tools:
        options = {"tools": list(tools), **({"tool_choice": "any"} if must_call else {})}
    if shape or grammar:
        options, speaks = {"json_schema": shape} if shape else {"grammar": grammar}, False
    is_heard = turn.context.grounding != "repair" and bool(current_stream.get().listeners)
    streams = speaks and is_heard and channel.model is None
    with reserved_call(turn):
        if tools and not must_call and not small and is_last_call(turn):
            prompt = prompt.ending_with(LAST_CALL)
        sent = wire.as_text(prompt) if small else prompt
        with ending_if_it_has_acted() if is_the_leads else nullcontext():
            async with within_the_cap(turn, name, sent) as replies:
                replies.append(reply := await _with_retries(turn, channel, sent, options, streams))
        charge(turn, f"{LOCAL}:{title_of(name)}" if channel.is_local else name, reply)
    reply = tidy(wire.read_reply(reply) if small and tools else reply, prompt.work)
    if not (reply.tool_calls or shape or grammar or must_call):
        reply.content = await filled(turn, reply.text)
    if was_cut_off(reply) and not reply.tool_calls:
        turn.cut_short = True
        turn.note("The model's reply was cut off at its token limit, so this may be incomplete.")
    return reply


@contextmanager
def ending_if_it_has_acted() -> Iterator[None]:
    """Report a model's failure in an answer, if the turn has already had an approval decided or a write.

    Raising instead would roll the thread back, with the same approval still waiting.
    """
    turn = current_turn.get()
    try:
        yield
    except ModelFailure as error:
        if not turn.has_acted:
            raise
        turn.stopped, turn.failed = escaped(str(error)), True
        raise BudgetSpent(turn.stopped) from None


def _failure(turn: Turn, *sentences: str, lasting: bool) -> ModelFailure:
    """The error to raise. It includes the turn's notes, unless an answer will follow and carry them."""
    return ModelFailure(" ".join([*sentences, *([] if turn.has_acted else turn.notes)]), lasting=lasting)


@contextmanager
def _reported_if_slow(step: str) -> Iterator[None]:
    timer = asyncio.get_running_loop().call_later(SLOW_SECONDS, partial(report, "waiting", step=step))
    try:
        yield
    finally:
        timer.cancel()


async def _with_retries(
    turn: Turn, channel: Channel, prompt: Prompt, options: dict[str, Any], streams: bool
) -> AIMessage:
    backoff = Backoff(RETRY_DELAYS)
    request: Request | None = None
    failure: Diagnosis | None = None
    refusals: list[Diagnosis] = []
    step = f"Waiting for the model {channel.name}"
    while True:
        deadline = asyncio.timeout(None)
        try:
            request = request or await _request_for(turn, channel, prompt, options)
            async with deadline, _model_for(channel, request) as model:
                deadline.reschedule(asyncio.get_running_loop().time() + turn.seconds_left)
                messages, sent = request.payload()
                with _reported_if_slow(step):
                    reply = await _attempt(channel, model, messages, sent, streams)
            request.succeeded()
            return reply
        except GraphBubbleUp:
            raise
        except (ModelFailure, LocalModelError) as error:
            lasting = isinstance(error, ModelFailure) and error.lasting
            raise _failure(turn, str(error), lasting=lasting) from None
        except Exception as error:
            if not deadline.expired():
                failure = diagnose(error, channel.name)
        if failure is None:
            stop_for_time(turn)
        if failure.refused:
            refusals.append(failure)
        if request and not deadline.expired() and request.concede(failure):
            failure = None
            continue
        may_retry = failure.retry and not backoff.is_spent()
        wait = max(failure.retry_after, backoff.failed() * random.uniform(0.8, 1.2))
        if not may_retry or wait >= turn.seconds_left:
            earlier = [
                f"Before that: {each.reason[:300]}" for each in refusals[:1] if each.reason != failure.reason
            ]
            raise _failure(turn, failure.message, *earlier, lasting=failure.lasting)
        tries = f"try {backoff.failures + 1} of {len(RETRY_DELAYS) + 1}"
        step = f"Waiting for the model {channel.name}, {tries}: {failure.cause}"
        report("waiting", step=step)
        await asyncio.sleep(wait)


async def _request_for(turn: Turn, channel: Channel, prompt: Prompt, options: dict[str, Any]) -> Request:
    if channel.is_local:
        # llama.cpp counts the tokens itself, and says if they are too many.
        hosted, abilities = None, Abilities()
    elif channel.model:
        hosted, abilities = None, replace(from_profile(channel.model.profile or {}, OPENAI), links=False)
    else:
        hosted = await hosted_model(channel.name)
        abilities = await hosted.abilities()
    request = Request(turn, prompt, options, hosted, abilities)
    request.fit(channel.name)
    return request


@asynccontextmanager
async def _model_for(channel: Channel, request: Request) -> AsyncIterator[BaseChatModel]:
    if channel.model:
        yield channel.model
        return
    if request.hosted:
        client = request.hosted.asked_in(request.manner)
        yield client.model_copy(update={"temperature": 0}) if channel.is_small else client
        return

    def on_progress(step: str, done: int, total: int) -> None:
        logger.info("%s%s", step, f": {done / total:.0%}" if total else "")
        report("model", step=step, done=done, total=total)

    began = time.monotonic()
    opening = request.prompt.opening() if channel.is_small else []  # another's has its tools in it too
    async with ready_model(channel.name, opening, on_progress) as model:
        request.turn.extra_seconds += time.monotonic() - began
        yield model


async def _attempt(
    channel: Channel,
    model: BaseChatModel,
    messages: list[BaseMessage],
    options: dict[str, Any],
    streams: bool,
) -> AIMessage:
    reply = await (
        _streamed(channel, model, messages, options) if streams else channel.send(model, messages, options)
    )
    if reply.response_metadata.get("finish_reason") == "error":
        raise IncompleteStreamError("The provider reported an error part-way through the reply")
    return reply


async def _streamed(
    channel: Channel, model: BaseChatModel, messages: list[BaseMessage], options: dict[str, Any]
) -> AIMessage:
    has_worked = any(isinstance(message, ToolMessage) for message in messages)
    relay = Relay(
        _HOLD_AFTER_WORK if has_worked or "tools" not in options else _HOLD_BEFORE_WORK,
        partial(shown_so_far, current_turn.get()),
    )
    with relay.listening():
        reply = await channel.send(model, messages, {**options, "stream": True})
    if relay.chunks and not any(map(has_ended, relay.chunks)):
        raise IncompleteStreamError
    if relay.chunks and reply.tool_calls:
        # Only the chunks show whether a call's JSON was complete. Middleware's own reply is left alone.
        whole = add_ai_message_chunks(*relay.chunks)
        return whole if (whole.text, whole.tool_calls) == (reply.text, reply.tool_calls) else reply
    return reply
