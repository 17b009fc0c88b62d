"""What must be running, or loaded, for some tools to work."""

from collections.abc import Iterable

from huddle.tools.toolbox_config import toolbox_config


def needs_stack(tools: Iterable[str]) -> bool:
    return any(name in toolbox_config().tools or name == "draw_chart" for name in tools)


def reads_sales(tools: Iterable[str]) -> bool:
    return any(map(toolbox_config().reads_sales, tools))
