"""`huddle tool`"""

from typing import Annotated

import typer

from huddle.cli import options
from huddle.cli.terminal import Refusal, as_json, plain_errors


def tool(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="With none, lists the tools.")] = None,
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Lists and objects are JSON.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Call one tool, with no model."""
    with plain_errors():
        given = _split(arguments or [])

        from huddle.cli.display import Display
        from huddle.cli.loop import open_loop
        from huddle.cli.tool_call import call_tool, list_tools
        from huddle.cli.tool_display import show_result, show_tools

        display = Display()
        with open_loop() as loop:
            if name is None:
                tools = list_tools(loop, display)
                print(as_json(tools)) if json else show_tools(tools, display.out)
            else:
                result = call_tool(loop, name, given, display)
                print(as_json(result)) if json else show_result(result, display)


def _split(arguments: list[str]) -> dict[str, str]:
    given: dict[str, str] = {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not (key and equals):
            raise Refusal(f"{argument!r} is not KEY=VALUE. Quote a value with spaces: place='Ang Mo Kio'.")
        if key in given:
            raise Refusal(f"{key} is given twice.")
        given[key] = value
    return given
