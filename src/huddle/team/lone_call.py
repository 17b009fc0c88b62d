"""Call one tool outside any conversation, with the guards that an agent's call has."""

from typing import Any
from uuid import uuid4

from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool
from langgraph.store.memory import InMemoryStore

from huddle.context import Context
from huddle.domains.notices import data_notice
from huddle.middleware.allowance import admit
from huddle.middleware.tool_step import explaining_mistakes, run_leaf
from huddle.result import Result, Row, compact_json
from huddle.sql.access import may_call
from huddle.sql.tool import ToolboxTools
from huddle.tools.errors import ToolFailure
from huddle.turn.store import ThreadStore
from huddle.turn.turn import Turn, current_turn, load_table
from huddle.users import current_user


async def loaded(tool: BaseTool | str) -> BaseTool:
    return (await ToolboxTools([tool], data_notice).load())[0] if isinstance(tool, str) else tool


def lone_turn(arguments: dict[str, Any]) -> Turn:
    """Start a turn that nothing keeps, for the rest of the current task."""
    turn_id = str(uuid4())
    store = ThreadStore(InMemoryStore(), current_user.get(), turn_id)
    turn = Turn(id=turn_id, store=store, context=Context(), user_words=[compact_json(arguments)])
    current_turn.set(turn)
    return turn


async def call_alone(tool: BaseTool, arguments: dict[str, Any]) -> tuple[Turn, Result, list[Row]]:
    """Returns the call's turn, its result, and every row that was kept. Raises ToolFailure."""
    turn, call = lone_turn(arguments), ToolCall(name=tool.name, args=arguments, id="1", type="tool_call")
    if (viewer := await admit(turn)) and not may_call(viewer, tool):
        raise ToolFailure(viewer.refusal or f"{viewer.name} may not use {tool.name}.")
    message = await run_leaf("terminal", tool, call, lambda: explaining_mistakes(tool).ainvoke(call))
    if message.status == "error" or not (result := turn.result_of(message)):
        raise ToolFailure(message.text.removeprefix("Error: "))
    return turn, result, (await load_table(turn, result.handle))[0] if result.handle else []
