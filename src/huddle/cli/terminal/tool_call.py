"""Call a tool as an agent would, with the same guards and approvals, and show its result."""

import operator
import sys
from contextlib import suppress
from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function
from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from huddle.cli.terminal.console import Exit, Loop, Refusal, has_terminal, one_line, printable
from huddle.cli.terminal.display import Display, SafeMarkdown, counted, decide, json_or_text, pairs
from huddle.result import Row, columns_of, compact_json, first_rows
from huddle.session import Huddle
from huddle.settings import get_settings
from huddle.sql.access import catalog_of, catalog_to_query, current_viewer, may_call
from huddle.sql.config import toolbox_config
from huddle.sql.schema_prompt import describing_tool
from huddle.stack import running_stack
from huddle.team import load_team
from huddle.team.lone_call import call_alone, loaded, lone_turn
from huddle.team.specialist import built_in_tools
from huddle.tools.errors import ToolFailure, ToolUnavailable
from huddle.tools.schemas import preview_of
from huddle.tools.toolset import by_name
from huddle.tools.traits import traits

_GAP = "  "


def parameters(tool: BaseTool) -> dict[str, dict[str, Any]]:
    schema = convert_to_openai_function(tool)["parameters"]
    return {
        name: {
            "types": [
                kind["type"] for kind in field.get("anyOf", [field]) if kind.get("type", "null") != "null"
            ],
            "required": name in schema.get("required", []),
            "description": " ".join(field.get("description", "").split()),
            **({"choices": field["enum"]} if "enum" in field else {}),
        }
        for name, field in schema.get("properties", {}).items()
    }


def typed_arguments(tool: BaseTool, given: dict[str, str]) -> dict[str, Any]:
    known = parameters(tool)
    if unknown := [name for name in given if name not in known]:
        raise Refusal(f"{tool.name} has no parameter {unknown[0]!r}. It takes: {', '.join(known) or 'none'}.")
    if missing := [name for name in known if known[name]["required"] and name not in given]:
        raise Refusal(f"{tool.name} needs {' '.join(f'{name}=...' for name in missing)}")
    return {name: _typed(text, known[name]["types"]) for name, text in given.items()}


def list_tools(loop: Loop, display: Display) -> list[dict[str, Any]]:
    """Describe every tool. This starts Toolbox, since `tools.yaml` does not list all their parameters."""
    known = _known_tools() | loop.run(_tools_of_servers())
    with display.working("Starting the database"):
        loop.hold(running_stack(fill=False))
    return [
        {
            "name": tool.name,
            "description": " ".join(tool.description.split()),
            "needs_approval": _needs_approval(tool.name, tool),
            "parameters": parameters(tool),
        }
        for tool in (
            loop.run(loaded(each)) for name, each in known.items() if not name.startswith("preview-")
        )
    ]


def call_tool(loop: Loop, name: str, given: dict[str, str], display: Display) -> dict[str, Any]:
    if name not in (known := _known_tools()):
        known |= loop.run(_tools_of_servers())
    if name not in known:
        raise Refusal(f"There is no tool {name!r}. The tools are: {', '.join(known)}.")
    needs_approval = _needs_approval(name, known[name])
    if needs_approval and not has_terminal():
        raise Refusal(f"Not done: {name} needs approval, and there is no terminal.", Exit.NOT_APPROVED)
    with display.working("Starting"):
        loop.run(loop.hold(Huddle()).start([known[name]], display.event))
    tool = loop.run(loaded(known[name]))
    arguments = typed_arguments(tool, given)
    if needs_approval:
        arguments = _approved(loop, tool, arguments, display)
    with display.working(f"Running {name}"):
        return loop.run(_run(tool, arguments))


def show_tools(tools: list[dict[str, Any]], console: Console) -> None:
    for tool in tools:
        mark = " (needs approval)" if tool["needs_approval"] else ""
        console.print(Text.assemble((one_line(tool["name"]), "bold"), mark))
        console.print(Padding(Text(one_line(tool["description"])), (0, 0, 0, 2), expand=False))
        for name, about in tool["parameters"].items():
            kinds = "|".join(map(str, about.get("choices") or about["types"]))
            line = Text.assemble(
                (one_line(f"{name}=<{kinds}>"), "cyan"),
                " (required)" if about["required"] else "",
                (f" {one_line(about['description'])}".rstrip(), "dim"),
            )
            console.print(Padding(line, (0, 0, 0, 4), expand=False))
        console.print()


def show_result(call: dict[str, Any], display: Display) -> None:
    """Print a result. Its notes, such as that the data is a sample, go to standard output with the rows."""
    result, notes = call["result"], call["notes"]
    if call["attachments"]:  # the result is only a word to the model about them
        for place in SafeMarkdown("\n\n".join(call["attachments"])).pictures:
            print(one_line(place))
    elif isinstance(result, str):
        print(printable(result))
    else:
        rows, total = result["rows"], result.get("total", 0)
        for key, value in result.items():
            if key not in ("rows", "total", "warning", "tell_user"):
                print(one_line(f"{key}: {_cell(value)}"))
        if rows:
            print()
            show_rows(rows, display.out)
            cut = f"The first {len(rows):,} of " if len(rows) < total else ""
            print(f"\n{cut}{counted(max(total, len(rows)), 'row')}")
        notes = [*notes, result.get("warning")]
    for note in dict.fromkeys(filter(None, notes)):
        display.out.print(Text(printable(note), "yellow"), soft_wrap=True)


def _typed(text: str, types: list[str]) -> Any:
    """An argument's value. It stays text if the tool takes text, so `block=100` is not made a number."""
    is_text = "string" in types and not ("array" in types and text.startswith("["))
    return text if is_text else json_or_text(text)


def _known_tools() -> dict[str, BaseTool | str]:
    entries = toolbox_config().tools
    served = {name: name for name, entry in entries.items() if get_settings().raw_sql or not entry.raw_sql}
    tools = load_team().open_to(viewer := current_viewer()).tools()
    if viewer:
        tools = [tool for tool in tools if may_call(viewer, tool)]
        served = {name: name for name in served if name in tools}
    own, sources = by_name(tool for tool in tools if not isinstance(tool, str)), served if viewer else entries
    describing = by_name(
        map(describing_tool, filter(None, map(catalog_to_query if viewer else catalog_of, sources)))
    )
    return {**served, **describing, **({} if viewer else built_in_tools()), **own}


async def _tools_of_servers() -> dict[str, BaseTool | str]:
    tools: dict[str, BaseTool | str] = {}
    viewer = current_viewer()
    for server in (server for member in load_team().open_to(viewer) for server in member.mcp):
        with suppress(ToolUnavailable):  # it has been logged
            tools |= {tool.name: tool for tool in await server.load() if not viewer or may_call(viewer, tool)}
    return tools


def _needs_approval(name: str, tool: BaseTool | str) -> bool:
    return traits(tool).needs_approval or any(name in member.approve for member in load_team())


def _approved(loop: Loop, tool: BaseTool, arguments: dict[str, Any], display: Display) -> dict[str, Any]:
    async def preview(given: dict[str, Any]) -> str:
        lone_turn(given)
        return await preview_of(tool, given) or f"{tool.name} {pairs(given)}"

    while True:
        action = {"name": tool.name, "args": arguments, "description": loop.run(preview(arguments))}
        decision = decide(action, display)
        if decision["type"] == "reject":
            raise Refusal("Rejected, so nothing was done.", Exit.NOT_APPROVED)
        if decision["type"] == "approve":
            return arguments
        arguments = dict(decision["edited_action"]["args"])


async def _run(tool: BaseTool, arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        turn, found, rows = await call_alone(tool, arguments)
    except ToolFailure as error:
        raise Refusal(str(error), Exit.FAILURE) from None
    result: Any = found.for_model()
    if found.main:  # a person gets every row that was kept, not a model's preview
        result = {"text": found.text} if found.text else {}
        result |= found.fields | {each.name: each.rows for each in found.tables if each is not found.main}
        result |= {"total": found.main.total, **({} if rows else {"empty": "No rows matched."}), "rows": rows}
        if len(rows) < found.main.total:
            turn.note(f"{first_rows(len(rows), found.main.total)} Narrow the query for the rest.")
    return {
        "tool": tool.name,
        "arguments": arguments,
        "result": result,
        **({"sql": found.sql, "definitions": found.definitions} if found.sql else {}),
        "sample": bool(turn.used_sample),
        "notes": turn.notes,
        "attachments": turn.attachments,
    }


def show_rows(rows: list[Row], console: Console) -> None:
    """Print rows as a table, or with one field on each line if the terminal is too narrow."""
    names = columns_of(rows)
    heads = [one_line(name) for name in names]
    cells = [[_cell(row.get(name)) for name in names] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(heads, *cells, strict=True)]
    if sys.stdout.isatty() and sum(widths) + len(_GAP) * (len(widths) - 1) > console.width:
        width = max(map(len, heads))
        labels = [f"{head:{width}}{_GAP}" for head in heads]
        records = ("\n".join(map(operator.add, labels, line)) for line in cells)
        print("\n\n".join(records))
        return
    numeric = [all(isinstance(row.get(name), int | float | None) for row in rows) for name in names]

    def aligned(line: list[str]) -> str:
        padded = (
            " " * (width - cell_len(cell)) + cell if right else cell + " " * (width - cell_len(cell))
            for cell, width, right in zip(line, widths, numeric, strict=True)
        )
        return _GAP.join(padded).rstrip()

    console.print(Text(aligned(heads), "bold"), soft_wrap=True)
    print("\n".join(map(aligned, [["─" * width for width in widths], *cells])))


def _cell(value: object) -> str:
    return "" if value is None else one_line(value if isinstance(value, str) else compact_json(value))
