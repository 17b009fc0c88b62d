"""An agent's tool node: every call gets a result, none can end the run, and each goes on the record."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, TypeVar, cast
from uuid import uuid4

from langchain.agents.middleware import AgentMiddleware, AgentState, ToolCallRequest
from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.tools import BaseTool, ToolException
from langgraph.errors import GraphBubbleUp
from langgraph.types import TracePolicy, omit_payload
from pydantic import ValidationError

from huddle.middleware.allowance import admit
from huddle.middleware.brief import Job, with_its_tool
from huddle.middleware.loops import REPEATED, Round, is_repeat, rounds
from huddle.models.replies import refusal_of_call
from huddle.result import Result, compact_json, is_rows, own_rows, parsed
from huddle.settings import get_settings
from huddle.sql.access import may_call
from huddle.state import ToolCallLine, storable
from huddle.tools.errors import DatabaseDown, ToolFailure, ToolRefusal, ToolUnavailable
from huddle.tools.traits import traits
from huddle.turn.readable import call_as_code
from huddle.turn.store import UnknownTable, table_result
from huddle.turn.stream import report
from huddle.turn.turn import current_turn
from huddle.turn.writes import Write

SECONDS_TO_FINISH_A_WRITE = 15
_PREVIEW_CHARACTERS = 300

T = TypeVar("T")

logger = logging.getLogger(__name__)


class ToolStep(AgentMiddleware[AgentState[Any], Job]):
    trace_policy = TracePolicy(process_inputs=omit_payload)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        job, call, tool = cast(Job, request.runtime.context), request.tool_call, with_its_tool(request).tool
        if tool is None:
            return failed(
                call, f"You have no tool named {call['name']}. Yours are: {', '.join(job.tools) or 'none'}."
            )
        viewer = current_turn.get().viewer and await admit(current_turn.get())
        if viewer and job.is_leaf(tool.name) and not (may_call(viewer, tool) and job.is_open_to(viewer)):
            return failed(call, viewer.refusal or f"{viewer.name} may not use {tool.name}.", suits_user=True)
        history = rounds(request.state["messages"])
        if refusal := refused(job, call, history):
            return refusal
        marks = history[-1].reply.response_metadata
        if call["name"] in job.approve and call["id"] not in marks.get("approved", []):
            return failed(call, "Not run: nobody approved it.")
        request = replace(request, tool=explaining_mistakes(tool))
        if call["name"] not in job.tools or not job.is_leaf(call["name"]):  # its result is not evidence
            return await handler(request)
        writes = call["name"] in job.approve
        result = await run_leaf(job.name, tool, call, lambda: handler(request), writes=writes, numbered=True)
        if call["id"] in marks.get("edited", []) and isinstance(result, ToolMessage):
            result.content = f"The user edited this call before approving it.\n{result.content}"
        return result


def refused(job: Job, call: ToolCall, history: list[Round]) -> ToolMessage | None:
    """An error message if the call must not run (malformed, rejected, forbidden or repeated), else None."""

    def changes_things(name: str) -> bool:
        return name in job.approve or job.traits_of(name).writes or job.traits_of(name).stateful

    reply = history[-1].reply
    if reason := refusal_of_call(reply, call):
        return failed(call, reason, suits_user=call["id"] in reply.response_metadata.get("turned_down", []))
    turn, marks = current_turn.get(), job.traits_of(call["name"])
    if turn.context.read_only and (call["name"] in job.approve or marks.writes or marks.may_write):
        turn.note(
            f"Not carried out, because this run may only read: {call_as_code(call['name'], call['args'])}"
        )
        return failed(call, "Not run: this run may only read. Do not try it again.")
    if is_repeat(call, history, changes_things):
        return failed(call, "").model_copy(
            update={"content": REPEATED, "response_metadata": {"repeated": True}}
        )
    return None


def explaining_mistakes(tool: BaseTool) -> BaseTool:
    """The tool with a short message for invalid arguments. LangChain's own repeats them all."""
    if tool.handle_validation_error:
        return tool
    return tool.model_copy(update={"handle_validation_error": lambda error: f"Error: {explain(error)}"})


async def run_leaf(
    specialist: str,
    tool: BaseTool,
    call: ToolCall,
    run: Callable[[], Awaitable[Any]],
    *,
    writes: bool = False,
    numbered: bool = False,
) -> Any:
    """Run an ordinary tool (not a handover or a delegation), and record the call and its result in the turn.

    `Turn.result_of` then finds the result from its message. If it is `numbered`, a model can name its cells.
    """
    turn, marks = current_turn.get(), traits(tool)
    report("tool_call", specialist=specialist, tool=tool.name, arguments=call["args"])
    if writes or marks.writes or marks.may_write:
        turn.may_have_written = True
        write = _write_once(tool, call, run, numbered, tells=writes or marks.writes)
        outcome, result = await _to_the_end(write)
    else:
        outcome = await _outcome(tool, call, run, turn.seconds_left)
        result = await _recorded(tool, call, outcome, numbered)
    ok, preview = result is not None, _message_in(outcome, call).text[:_PREVIEW_CHARACTERS]
    turn.tool_calls.append(ToolCallLine(specialist=specialist, tool=tool.name, arguments=call["args"], ok=ok))
    report("tool_result", specialist=specialist, tool=tool.name, ok=ok, preview=preview)
    return outcome


def note_outage(error: ToolUnavailable, tool: BaseTool | None = None) -> None:
    """Tell the user that a service is down, and mark the turn as failed if the tool needs the database."""
    turn = current_turn.get()
    turn.note(get_settings().redact(str(error)))
    turn.database_down = turn.database_down or isinstance(error, DatabaseDown)
    turn.failed = turn.failed or bool(tool and traits(tool).needs_stack)


def explain(error: Exception) -> str:
    if isinstance(error, ValidationError):
        problems = (f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
        return "Invalid arguments. " + "; ".join(problem.removeprefix(": ") for problem in problems)
    return str(error)


def failed(call: ToolCall, reason: str, *, suits_user: bool = False, in_doubt: bool = False) -> ToolMessage:
    """The error message for a call. `in_doubt` means that the call may have taken effect all the same."""
    marks = {"suits_user": suits_user, "in_doubt": in_doubt}
    return ToolMessage(
        f"Error: {reason}",
        tool_call_id=call["id"],
        name=call["name"],
        status="error",
        response_metadata=marks,
    )


def for_user(error: ToolMessage) -> str:
    """A failed call's error text if it was written for the user. Empty if it is only for the model."""
    return error.text.removeprefix("Error: ") if error.response_metadata.get("suits_user") else ""


async def _write_once(
    tool: BaseTool, call: ToolCall, run: Callable[[], Awaitable[Any]], numbered: bool, *, tells: bool
) -> tuple[Any, Result | None]:
    """Run a call that may write, unless an earlier run did and it cannot safely be repeated.

    If `tells`, the write is reported to the user.
    """
    turn = current_turn.get()
    write = await Write.of(turn, call)
    turn.has_acted = turn.has_acted or tells
    await write.begin(tells=tells)
    if write.was_begun and not traits(tool).repeatable:
        outcome: Any = _as_it_went(write, call)
    else:
        # A time limit would leave a write in doubt.
        outcome = await _outcome(tool, call, run, None if tells else turn.seconds_left)
    result = await _recorded(tool, call, outcome, numbered)
    if not _message_in(outcome, call).response_metadata.get("in_doubt"):
        await write.end(result, tells=tells)
    return outcome, result


async def _to_the_end(work: Coroutine[Any, Any, T]) -> T:
    """If the run is stopped, give `work` some seconds to finish first."""
    task, loop = asyncio.create_task(work), asyncio.get_running_loop()
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        deadline = loop.time() + SECONDS_TO_FINISH_A_WRITE
        while not task.done() and loop.time() < deadline:
            with suppress(asyncio.CancelledError):  # each enclosing graph cancels it once more
                await asyncio.wait([task], timeout=deadline - loop.time())
        task.cancel()
        raise


def _as_it_went(write: Write, call: ToolCall) -> ToolMessage:
    """The tool message for a write an earlier run began: its saved result, or an "outcome unknown" error."""
    if result := write.result:
        return ToolMessage("", artifact=result, tool_call_id=call["id"], name=call["name"])
    write.turn.note(write.doubt)
    return failed(call, write.doubt, suits_user=True, in_doubt=True)


async def _recorded(tool: BaseTool, call: ToolCall, outcome: Any, numbered: bool) -> Result | None:
    """Record the result of a call that worked. Either way, rewrite its message to suit a prompt."""
    message = _message_in(outcome, call)
    if message.status != "error":
        return await _record(tool, call, message, numbered)
    error = get_settings().redact(storable(f"Error: {message.text.removeprefix('Error: ')}"))
    message.content = Result(text=error).fitted().text
    return None


async def _outcome(
    tool: BaseTool, call: ToolCall, run: Callable[[], Awaitable[Any]], seconds: float | None
) -> Any:
    deadline, deadlines = asyncio.timeout(seconds), current_turn.get().deadlines
    try:
        async with deadline:
            deadlines.add(deadline)
            return await run()
    except GraphBubbleUp:
        raise
    except TimeoutError as error:
        if deadline.expired():
            return failed(call, "The turn ran out of time before the tool finished.", suits_user=True)
        return failed(call, f"The tool timed out. {error}".strip(), in_doubt=True)
    except ToolUnavailable as error:
        note_outage(error, tool)
        return failed(call, str(error), suits_user=True, in_doubt=isinstance(error, DatabaseDown))
    except ToolRefusal as error:
        return failed(call, str(error), suits_user=True)
    except (ToolException, ToolFailure, UnknownTable) as error:
        return failed(call, str(error))
    except Exception as error:
        logger.exception("The tool %s crashed", call["name"])
        return failed(call, f"The tool failed unexpectedly ({type(error).__name__}).")
    finally:
        deadlines.discard(deadline)


def _message_in(outcome: Any, call: ToolCall) -> ToolMessage:
    """The ToolMessage in a tool's outcome, which may be wrapped in Commands."""
    parts = outcome if isinstance(outcome, list) else [outcome]
    updates = [part.update for part in parts if isinstance(getattr(part, "update", None), dict)]
    found = [*parts, *(message for update in updates for message in update.get("messages", []))]
    blank = ToolMessage("", tool_call_id=call["id"])
    return next((message for message in found if isinstance(message, ToolMessage)), blank)


async def _record(tool: BaseTool, call: ToolCall, message: ToolMessage, numbered: bool) -> Result:
    if isinstance(message.artifact, Result):
        result, message.artifact = message.artifact, None  # any other artifact passes through
    else:
        result = await _foreign_result(call, message)
    marks = traits(tool)
    stamp = {
        "id": uuid4().hex[:12],
        "tool": tool.name,
        "arguments": call["args"],
        "fetched": result.fetched or datetime.now(UTC).isoformat(timespec="seconds"),
        "computes": marks.computes,
        "stateful": marks.stateful,
        "opens_url": marks.opens_url,
    }
    safe = Result.model_validate(_made_safe(result.fitted().model_dump()) | stamp)
    result = current_turn.get().record(safe, numbered=numbered)
    message.content, message.response_metadata["evidence"] = result.for_model(), result.id
    return result


def _made_safe(value: Any) -> Any:
    """Remove keys, passwords, and characters that a checkpoint cannot hold."""
    text = storable(compact_json(value))
    if "\\u0000" in text or get_settings().redact(text) != text:
        return _each_text(json.loads(text), lambda each: get_settings().redact(storable(each)))
    return json.loads(text, parse_constant=str)


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(name): _each_text(each, change) for name, each in value.items()}
    if isinstance(value, list):
        return [_each_text(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


async def _foreign_result(call: ToolCall, message: ToolMessage) -> Result:
    """Convert a third-party tool's message to a Result: JSON becomes fields, and its rows a stored table."""
    text = message.text if isinstance(message.content, str) else "\n".join(map(_block_text, message.content))
    given = message.artifact.get("structured_content") if isinstance(message.artifact, dict) else None
    value, words = parsed(storable(text)), ""
    if given is not None and not _says_the_same(text, given):  # an MCP server may give both
        value, words = parsed(compact_json(given)), text
    elif isinstance(given, dict) and any(map(is_rows, given.values())):
        value = given
    if not value:
        return Result(text=text or "The tool returned nothing.")
    rows, fields = own_rows(value)
    if not rows:
        return Result.of(value, text=words)
    looked_up = call_as_code(call["name"], call["args"], len(rows))
    return await table_result(
        current_turn.get().store, rows, len(rows), fields, text=words, looked_up=looked_up
    )


def _says_the_same(text: str, value: object) -> bool:
    """Whether an MCP result's text only repeats its structured value, perhaps unwrapped or item by item."""
    (inner,) = value.values() if isinstance(value, dict) and len(value) == 1 else [value]
    as_items = "".join(map(compact_json, inner)) if isinstance(inner, list) else compact_json(inner)
    forms = (compact_json(value), compact_json(inner), as_items, str(inner))
    return "".join(text.split()) in ("".join(form.split()) for form in forms) or parsed(text) == value


def _block_text(block: str | dict[str, Any]) -> str:
    if isinstance(block, str):
        return block
    return str(block.get("text", f"({block.get('type')} content is not shown.)"))
