"""One architecture a package; each `graph.py` holds topology only. Importing this loads none of them."""

import json
from importlib import import_module
from types import ModuleType

from huddle.settings import shipped_file

TEAM_GRAPHS = ("router", "react", "network", "supervisor", "supervisor_tools", "planner")


def descriptions() -> dict[str, str]:
    graphs = json.loads(shipped_file("langgraph.json").read_bytes())["graphs"]
    return {name: entry["description"] for name, entry in graphs.items()}


def graph_module(name: str) -> ModuleType:
    """It has `graph`, and for a team graph `build(team)`."""
    if name not in (known := descriptions()):
        raise ValueError(f"There is no graph {name!r}. The graphs are: {', '.join(known)}.")
    return import_module(f"huddle.graphs.{name}.graph")
