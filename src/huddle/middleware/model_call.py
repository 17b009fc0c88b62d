"""The one way in which any agent or lead calls a model."""

import asyncio
import random
from collections.abc import Sequence
from typing import Any

from langchain_core.exceptions import IncompleteStreamError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.ai import add_ai_message_chunks

from huddle.evidence.turn import Turn, current_turn
from huddle.middleware.budget import charge, reserved_call, stop_for_time
from huddle.middleware.prompt import Prompt
from huddle.middleware.provider_errors import Diagnosis, diagnose
from huddle.middleware.replies import storable, tidy, was_cut_off
from huddle.middleware.voice import current_voice
from huddle.models import ModelFailure, chat_model

RETRY_DELAYS = (0.5, 1.5, 4.0)

# A first reply often opens with "Let me look that up" before a call; a later one may be a bare "Done".
_HOLD_BEFORE_WORK = 200
_HOLD_AFTER_WORK = 24


async def call_model(
    prompt: Prompt,
    tools: Sequence[dict[str, Any]] = (),
    *,
    lead: bool = False,
    speaks: bool = False,
    must_call: bool = False,
) -> AIMessage:
    """One call from the turn's budget. If it `speaks`, its text streams to the user.

    Raises BudgetSpent when a limit is reached, and ModelFailure when the service cannot answer.
    """
    turn = current_turn.get()
    name = turn.context.model_name(lead=lead)
    options: dict[str, Any] = {"tools": list(tools)} if tools else {}
    if must_call:
        options["tool_choice"] = "required"
    streams = speaks and turn.context.grounding != "repair" and bool(current_voice.get().listeners)
    with reserved_call(turn):
        reply = await _with_retries(turn, name, prompt.bounded(), options, streams)
        charge(turn, reply)
    reply = tidy(reply, prompt.work)
    if was_cut_off(reply) and not reply.tool_calls:
        turn.ledger.cut_short = True
        turn.note("The model's reply was cut off at its token limit, so this may be incomplete.")
    return reply


async def _with_retries(
    turn: Turn, name: str, prompt: Prompt, options: dict[str, Any], streams: bool
) -> AIMessage:
    model = await chat_model(name)
    delays = iter(RETRY_DELAYS)
    failure: Diagnosis | None = None
    while True:
        try:
            async with asyncio.timeout(turn.seconds_left) as deadline:
                return await _attempt(model, prompt, options, streams)
        except Exception as error:
            if not deadline.expired():
                failure = diagnose(error, name)
        if failure is None:
            stop_for_time(turn)
        if failure.overflow and not deadline.expired() and (smaller := prompt.smaller()):
            prompt, failure = smaller, None
            continue
        delay = next(delays, None) if failure.retry else None
        wait = max(failure.retry_after, (delay or 0) * random.uniform(0.8, 1.2))
        if delay is None or wait >= turn.seconds_left:
            # The notes may confirm a booking, which must not be lost with the answer.
            raise ModelFailure(" ".join([failure.message, *turn.ledger.notes]))
        await asyncio.sleep(wait)


async def _attempt(model: BaseChatModel, prompt: Prompt, options: dict[str, Any], streams: bool) -> AIMessage:
    reply = await (
        _stream(model, prompt, options) if streams else model.ainvoke(prompt.messages(), **options)
    )
    if reply.response_metadata.get("finish_reason") == "error":
        raise IncompleteStreamError("The provider reported an error part-way through the reply")
    return reply


async def _stream(model: BaseChatModel, prompt: Prompt, options: dict[str, Any]) -> AIMessage:
    voice = current_voice.get()
    utterance = voice.start(_HOLD_AFTER_WORK if prompt.work or "tools" not in options else _HOLD_BEFORE_WORK)
    chunks: list[AIMessageChunk] = []
    calling, unsaid = False, ""
    async for chunk in model.astream(prompt.messages(), **options):
        chunks.append(chunk)
        calling = calling or bool(chunk.tool_call_chunks)
        unsaid += storable(chunk.text)
        if not calling and (token := unsaid.rstrip()):  # the finished answer has no space at either end
            voice.say(utterance, token if utterance.text else token.lstrip())
            unsaid = unsaid[len(token) :]
    reply = add_ai_message_chunks(*chunks)
    if not reply.response_metadata.get("finish_reason"):
        raise IncompleteStreamError
    return reply
