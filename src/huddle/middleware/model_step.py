"""An agent's model node: decide whether another call is needed, and make it within the turn's budget."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, cast
from uuid import uuid4

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.types import TracePolicy, omit_payload
from pydantic import ValidationError

from huddle.middleware.brief import NO_MODEL, Job, briefed
from huddle.middleware.examples import Checked, Example, as_lines
from huddle.middleware.loops import Round, dead_end, is_doubted, only_read_a_schema, rounds
from huddle.middleware.model_call import Channel, call_model, ending_if_it_has_acted
from huddle.middleware.prompt import Prompt
from huddle.middleware.tool_step import for_user
from huddle.models.replies import refusal, refusal_of_call, was_cut_off
from huddle.small.steps import in_words_of_code, small_reply
from huddle.tools.schemas import tool_schema
from huddle.tools.traits import reads_tables
from huddle.turn.budget import BudgetSpent, can_afford_a_call
from huddle.turn.turn import current_turn

Handler = Callable[[ModelRequest[Job]], Awaitable[ModelResponse[Any]]]

_CHECKED = "A person has checked these calls, for questions that may be like this one:"
_SAY_SOMETHING = "Your reply was empty. Call a tool, or give your answer."


class ModelStep(AgentMiddleware[AgentState[Any], Job]):
    trace_policy = TracePolicy(process_inputs=omit_payload)

    def __init__(self, *, is_briefed: bool) -> None:
        """`is_briefed` means that a `Briefing` outside it fills in requests. Otherwise it does so itself."""
        self._is_briefed = is_briefed

    async def awrap_model_call(
        self, request: ModelRequest[Job], handler: Handler
    ) -> AIMessage | ModelResponse:
        request = request if self._is_briefed else briefed(request)
        job, history = _as_requested(request), rounds(request.messages)
        if history and _has_handed_on(job, history[-1]):
            return _ending()
        if reason := dead_end(history):
            current_turn.get().cut_short = True
            return _ending(f"`{job.name}` was stopped because {reason}.")
        if _must_leave_the_rest(job):
            return _ending()
        channel, work = _channel(request, handler), request.messages[1:]
        try:
            with nullcontext() if self._is_briefed else ending_if_it_has_acted():
                if job.brief.example and (made := _as_the_example(job, job.brief.example, history)):
                    reply = made
                elif channel.is_small:
                    reply = await small_reply(job, channel, work, history) or _ending()
                else:
                    reply = await _next_reply(job, channel, _prompt(job, work), request.tools)
        except BudgetSpent:
            return _ending()
        if not reply.tool_calls and _echoes_an_error(reply.text, history):
            return _ending()
        if reply.tool_calls and all(_is_sound_signal(job, reply, call) for call in reply.tool_calls):
            # There is nothing to run, so spare the graph two more steps.
            results = [ToolMessage("Done.", tool_call_id=call["id"]) for call in reply.tool_calls]
            return ModelResponse([reply, *results, _ending()])
        return reply


def _ending(problem: str = "") -> AIMessage:
    """An empty message, which ends the agent's loop. `problem` tells the user why it stopped short."""
    return AIMessage("", response_metadata={"problem": problem})


def _as_requested(request: ModelRequest[Job]) -> Job:
    """A copy of the job with the prompt, task and tools of the request, which middleware may have changed."""
    job = request.runtime.context
    return replace(
        job,
        prompt=request.system_message.text if request.system_message else "",
        brief=replace(job.brief, task=request.messages[0].text),
        tools={tool.name: tool for tool in request.tools if isinstance(tool, BaseTool)},
    )


def _channel(request: ModelRequest[Job], handler: Handler) -> Channel:
    async def send(model: BaseChatModel, messages: list[BaseMessage], options: dict[str, Any]) -> AIMessage:
        settings = {**request.model_settings, **options}
        response = await handler(
            request.override(
                model=model,
                system_message=cast(SystemMessage, messages[0]),
                messages=cast(Any, messages[1:]),
                tools=settings.pop("tools", []),
                model_settings=settings,
            )
        )
        return next(message for message in response.result if isinstance(message, AIMessage))

    job, model = request.runtime.context, request.model
    if model is NO_MODEL or model is job.client:
        return Channel(job.model, send=send)
    name = getattr(model, "model_name", None) or getattr(model, "model", None) or type(model).__name__
    return Channel(str(name), model, send)


def _must_leave_the_rest(job: Job) -> bool:
    turn, leaving = current_turn.get(), job.brief.calls_to_leave
    if not leaving or can_afford_a_call(turn, leaving=leaving) or not can_afford_a_call(turn):
        return False
    turn.cut_short = True
    turn.note("The work was cut short, to stay within `max_model_calls`.")
    return True


def _is_sound_signal(job: Job, reply: AIMessage, call: ToolCall) -> bool:
    if not job.is_signal(call["name"]) or call["name"] not in job.tools or refusal_of_call(reply, call):
        return False
    try:
        job.tools[call["name"]].get_input_schema()(**call["args"])
    except ValidationError:
        return False
    return True


def _has_handed_on(job: Job, last: Round) -> bool:
    good = [call["name"] for call, result in last.outcomes() if result.status != "error"]
    if any(map(job.is_signal, good)):
        return True
    # An agent that may write, has only read a schema, or got a doubted result is not finished yet.
    preparing = job.approve or only_read_a_schema(job, last) or any(map(is_doubted, last.results.values()))
    return job.brief.results_only and len(good) == len(last.results) and not preparing


def _echoes_an_error(text: str, history: list[Round]) -> bool:
    """Whether a reply hands the user an error that was written for the model."""
    errors = [result for round_ in history for result in round_.results.values() if result.status == "error"]
    internal = [error.text.removeprefix("Error: ") for error in errors if not for_user(error)]
    is_mostly_one = any(error in text and len(text) < 2 * len(error) for error in internal)
    return is_mostly_one or (bool(errors) and text.startswith("Error:"))


def _prompt(job: Job, work: Sequence[BaseMessage]) -> Prompt:
    brief = job.brief
    # Checked questions change with the task, so they go with it, and the rest can be cached.
    checked = [each for each in job.examples if isinstance(each, Checked)]
    fixed = as_lines([each for each in job.examples if each not in checked])
    system = "\n".join(filter(None, [job.prompt, job.guide, fixed, brief.instructions]))
    task = f"{brief.background}\n\nYour task: {brief.task}" if brief.background else brief.task
    named = "".join(question for question, _ in brief.earlier)
    tables = [
        f"Table {handle} = {made}"
        for handle, made in brief.tables.items()
        if handle not in named and any(map(reads_tables, job.tools.values()))
    ]
    return Prompt(
        system,
        brief.earlier,
        task,
        tuple(work),
        "\n".join(filter(None, [job.guide_to_task, *tables, as_lines(checked, _CHECKED)])),
    )


def _as_the_example(job: Job, example: Example, history: list[Round]) -> AIMessage | None:
    """Reply without a model: first the matched example's call, then its result in words.

    None if that fails.
    """
    if not history:
        return AIMessage("", tool_calls=[ToolCall(name=example.tool, args=example.arguments, id=uuid4().hex)])
    if len(history) > 1:
        return None
    if not (result := current_turn.get().result_of(history[0].outcomes()[0][1])):
        return _ending()
    return AIMessage(words) if (words := in_words_of_code(job, result, example.sentence)) else None


async def _next_reply(job: Job, channel: Channel, prompt: Prompt, offered: Sequence[Any]) -> AIMessage:
    tools = [tool_schema(tool) if isinstance(tool, BaseTool) else tool for tool in offered]
    # A lead's silence needs no second try once there are specialists' answers to forward instead.
    may_be_silent = job.brief.delegates and prompt.work
    for _ in range(2):
        reply = await call_model(prompt, tools, channel=channel, speaks=job.brief.speaks)
        if declined := refusal(reply):
            return _ending(declined)
        if reply.text or reply.tool_calls or was_cut_off(reply) or may_be_silent:
            return reply
        prompt = prompt.corrected(reply, _SAY_SOMETHING)
    return _ending("The model returned an empty reply twice. Try again, or choose another model.")
