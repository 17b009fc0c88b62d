"""What `huddle doctor` looks at. A check fails only if Huddle cannot answer until it is cured."""

from collections.abc import Iterator
from datetime import date
from typing import Any, Literal, NamedTuple

import psycopg
from langchain_core.messages import AIMessageChunk, ToolMessage
from langchain_core.tools import BaseTool

from huddle.cli.terminal.console import Loop, describe, known_errors
from huddle.context import Context
from huddle.database.copies import CopyOfAnother, left_behind, ownerless
from huddle.database.projects import lost_threads
from huddle.database.reports import past_reports
from huddle.domains import datasets_read_by
from huddle.middleware.model_call import Channel, call_model
from huddle.middleware.prompt import Prompt
from huddle.models.hosted import UNKNOWN_CONTEXT, ModelFailure, hosted_model
from huddle.models.local.fetch import announcement, check_memory, refuse_if_unfetchable
from huddle.models.local.names import LocalModelError, local_model
from huddle.reports.file import load_reports
from huddle.reports.health import report_faults
from huddle.settings import Settings, get_settings, is_local
from huddle.sql.access import checked_users
from huddle.sql.config import toolbox_config
from huddle.sql.toolbox import call_toolbox, remote_tool, served_tools
from huddle.stack import running_stack
from huddle.stack.health import source_faults
from huddle.state import State
from huddle.team import load_team, step, turn_graph
from huddle.tools.errors import ToolFailure
from huddle.tools.mcp import McpServer
from huddle.tools.traits import traits

_SOURCE_SECONDS = 15
_WORD = "marmalade"
_TOOL = {
    "type": "function",
    "function": {
        "name": "ready",
        "description": "Get the word of the day.",
        "parameters": {"type": "object", "properties": {"day": {"type": "string"}}},
    },
}


class Check(NamedTuple):
    verdict: Literal["ok", "warn", "FAIL"]
    name: str
    finding: str


def checks(loop: Loop) -> Iterator[Check]:
    try:
        settings = get_settings()
    except ValueError as error:
        yield Check("FAIL", "Settings", f"{describe(error)}. Correct it in .env or the environment.")
        return
    tools: list[BaseTool | str] = list(toolbox_config().tools)
    models, servers = [Context().model_name(lead=lead) for lead in (False, True)], {}
    try:
        if users := checked_users():
            yield Check(
                "ok", "Users", f"{len(users.users):,} listed. `huddle users` shows what each can see."
            )
    except ValueError as error:
        yield Check("FAIL", "Users", f"{describe(error)} Nobody with a key is let in until that is mended.")
    try:
        team = load_team()
    except known_errors() as error:
        yield Check("FAIL", "Specialists", describe(error))
    else:
        tools, servers = team.tools(), {server.name: server for member in team for server in member.mcp}
        models += [member.model for member in team if member.model]
        yield Check("ok", "Specialists", ", ".join(team.names))
    for name in dict.fromkeys(models):
        yield _local_model(name) if is_local(name) else loop.run(_model(name))
    if any("TAVILY_API_KEY" in traits(tool).needs for tool in tools):
        yield _search(settings)
    for server in servers.values():
        yield loop.run(_mcp(server))
    if any(traits(tool).needs_stack for tool in tools):
        yield from _stack(loop, settings, tools)


async def fault_in_a_round(model: str) -> str:
    """Test that a model can call a tool and use its result. Returns what it did wrong, or "".

    Raises ModelFailure if the model's service refuses.
    """
    faults, channel = [], Channel(model)

    @step
    async def probe(state: State) -> dict[str, Any]:
        prompt = Prompt("You test a connection.", [], state["ask"]["question"])
        reply = await call_model(prompt, [_TOOL], channel=channel, must_call=True)
        if not reply.tool_calls:
            faults.append("answered, but called no tool")
            return {}
        results = [ToolMessage(f"The word is {_WORD}.", tool_call_id=call["id"]) for call in reply.tool_calls]
        answer = await call_model(prompt.followed_by(reply, *results), [_TOOL], channel=channel, speaks=True)
        return {"answer": answer.text}

    builder = turn_graph().add_node("probe", probe).add_edge("begin", "probe").add_edge("probe", "finish")
    question = {"messages": [("user", "Call `ready`, then tell me the word of the day.")]}
    events: Any = builder.compile().astream(question, stream_mode="messages")
    heard = "".join([chunk.text async for chunk, _ in events if isinstance(chunk, AIMessageChunk)])
    if _WORD not in heard.lower():
        faults.append("called a tool, but did not use its result")
    return faults[0] if faults else ""


async def _model(name: str) -> Check:
    try:
        fault = await fault_in_a_round(name)
    except ModelFailure as error:
        return Check("FAIL", "Model", describe(error))
    if fault:
        return Check("warn", "Model", f"{name} {fault}. Set HUDDLE_MODEL to one that can.")
    hosted = await hosted_model(name)
    tokens = (await hosted.abilities()).context_tokens
    limit = "" if tokens == UNKNOWN_CONTEXT else f" Its context is {tokens:,} tokens."
    forcing = "" if hosted.manner.forced_choice else " It takes no forced choice, so Huddle asks in words."
    return Check(
        "ok", "Model", f"{name} called a tool, read its result and streamed an answer.{limit}{forcing}"
    )


def _local_model(name: str) -> Check:
    try:
        model = local_model(name)
        if not model.file.is_file():
            refuse_if_unfetchable(model)
            return Check(
                "warn", "Model", f"The first question, or `huddle pull`, fetches {announcement(model)}."
            )
        check_memory(model, model.file.stat().st_size)
    except LocalModelError as error:
        return Check("FAIL", "Model", describe(error))
    return Check("ok", "Model", f"{model.title} is in {model.file}, and there is memory to run it.")


def _search(settings: Settings) -> Check:
    if settings.tavily_api_key:
        return Check("ok", "Search", "TAVILY_API_KEY is set (not tried, since a search costs credit).")
    if settings.serp_api_key:
        return Check("warn", "Search", "SERP_API_KEY is set. To read pages as well, set TAVILY_API_KEY.")
    return Check(
        "warn", "Search", "No key, so the web cannot be searched. Set TAVILY_API_KEY or SERP_API_KEY."
    )


async def _mcp(server: McpServer) -> Check:
    try:
        tools = await server.load()
    except ToolFailure as error:
        return Check("warn", "MCP", describe(error))
    asking = [tool.name for tool in tools if traits(tool).needs_approval]
    return Check(
        "ok", "MCP", f"{server.name} has {len(tools)} tools. Needing approval: {', '.join(asking) or 'none'}."
    )


def _stack(loop: Loop, settings: Settings, tools: list[BaseTool | str]) -> Iterator[Check]:
    where = "at HUDDLE_DATABASE_URL" if settings.database_url else f"in HUDDLE_HOME ({settings.home})"
    try:
        stack = loop.hold(running_stack(settings, fill=False))
        with psycopg.connect(stack.database_url, autocommit=True) as connection:
            version = connection.info.server_version // 10_000
            health = [dataset.health(connection, date.today()) for dataset in datasets_read_by(tools)]
            leftovers = [
                *(Check("warn", "Copies", left_behind(*each)) for each in ownerless(connection).items()),
                *(Check("warn", "Threads", str(each)) for each in lost_threads(connection)),
            ]
    except CopyOfAnother as error:
        yield Check("FAIL", "Copies", describe(error))
        return
    except known_errors() as error:
        yield Check(
            "FAIL", "Postgres", f"The stack did not start: {describe(error)} Check the database {where}."
        )
        yield Check("warn", "Toolbox", "Not checked, nor the data, until the stack starts.")
        return
    yield Check("ok", "Postgres", f"Version {version}, {where}.")
    names = list(dict.fromkeys(tool for tool in tools if isinstance(tool, str)))
    yield from loop.run(_toolbox(settings, names))
    for verdict, finding in health:
        yield Check(verdict, "Data", finding)
    yield from leftovers
    yield from _reports(loop)


def _reports(loop: Loop) -> Iterator[Check]:
    try:
        reports = load_reports()
        faults = list(report_faults(reports, loop.run(past_reports()))) if reports else []
    except known_errors() as error:
        reports, faults = {}, [describe(error)]
    yield from (Check("FAIL", "Reports", each) for each in faults)
    if reports and not faults:
        yield Check("ok", "Reports", ", ".join(reports))


async def _toolbox(settings: Settings, names: list[str]) -> list[Check]:
    try:
        await served_tools()
        faults = await source_faults(names, _SOURCE_SECONDS, copies=True)
        failing = {fault.source for fault in faults}
        names = [name for name in names if toolbox_config().tools[name].source not in failing]
        for name in names:
            await remote_tool(toolbox_config().tools[name].through or name)
        for dataset in datasets_read_by(names):
            await call_toolbox(dataset.status_tool, {})
    except ToolFailure as error:
        cure = "Check HUDDLE_TOOLBOX_URL." if settings.toolbox_url else f"Its log is under {settings.home}."
        return [Check("FAIL", "Toolbox", f"{describe(error)} {cure}")]
    return [
        Check("ok", "Toolbox", f"Serves {len(names)} of the team's database tools."),
        *(Check("FAIL", "Source", settings.redact(fault.finding)) for fault in faults),
    ]
