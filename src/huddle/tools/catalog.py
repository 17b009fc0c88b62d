"""The tools that every specialist may name, whatever its domain."""

from langchain_core.tools import BaseTool

from huddle.tools.charts.tool import draw_chart
from huddle.tools.maths.tools import calculator, symbolic_math
from huddle.tools.python import run_python
from huddle.tools.weather import get_weather
from huddle.tools.web.tools import extract_info, web_search

LOCAL_TOOLS: dict[str, BaseTool] = {
    tool.name: tool
    for tool in (
        web_search,
        extract_info,
        run_python,
        calculator,
        symbolic_math,
        draw_chart,
        get_weather,
    )
}
for tool in LOCAL_TOOLS.values():  # they read none of a project's data, so a role needs no grant for them
    tool.extras = {**(tool.extras or {}), "fenced": True}
