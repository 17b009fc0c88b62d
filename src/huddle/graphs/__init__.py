"""The graphs by id: one architecture a package, then the project's own. Importing this loads none of them.

A graph's module has `graph`. It may have `build(team)`, and `reach(team)` if only some specialists take part.
"""

import inspect
import json
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from huddle.project import find_object
from huddle.settings import project_file, shipped_file

if TYPE_CHECKING:
    from huddle.team import Graph, Specialist, Team

TEAM_GRAPHS = ("router", "react", "network", "supervisor", "supervisor_tools", "planner")


def descriptions() -> dict[str, str]:
    entries = _entries(shipped_file("langgraph.json")) | own_graphs()
    return {name: entry.get("description") or "A graph of this project." for name, entry in entries.items()}


def own_graphs() -> dict[str, dict[str, str]]:
    """The entries of the project's `langgraph.json` that do more than point at a built-in graph."""
    file = project_file("langgraph.json")
    entries = _entries(file) if file else {}
    entries.pop("huddle_reports", None)  # it holds no conversation
    return {name: entry for name, entry in entries.items() if not _is_built_in(name, entry["path"])}


def graph_module(name: str) -> ModuleType:
    return _locate(name)[0]


def specialists_of(name: str, team: "Team") -> "list[Specialist]":
    """The members of `team` that the named graph uses. Empty for a graph not built on Huddle's `Context`."""
    from huddle.context import Context

    module, attribute = _locate(name)
    if getattr(getattr(module, attribute), "context_schema", None) is not Context:
        return []
    reach = module.reach(team) if hasattr(module, "reach") else team.names
    return [member for member in team if member.name in reach]


def load_graph(name: str, team: "Team | None" = None) -> "Graph":
    """The compiled graph. It is built on `team` if its module has a `build` that takes one."""
    from langgraph.graph import StateGraph
    from langgraph.pregel import Pregel

    module, attribute = _locate(name)
    build = getattr(module, "build", None)
    takes_a_team = attribute == "graph" and callable(build) and inspect.signature(build).parameters
    graph: Any = module.build(team) if team is not None and takes_a_team else getattr(module, attribute)
    if inspect.isfunction(graph) and not inspect.iscoroutinefunction(graph):  # a factory
        graph = graph(*[{}] * len(inspect.signature(graph).parameters))
    graph = graph.compile() if isinstance(graph, StateGraph) else graph
    if not isinstance(graph, Pregel):
        raise ValueError(
            f"langgraph.json: {name}: {attribute} is not a graph, or a plain function that makes one."
        )
    return graph  # type: ignore[return-value]


def _locate(name: str) -> tuple[ModuleType, str]:
    if name not in (known := descriptions()):
        raise ValueError(f"There is no graph {name!r}. The graphs are: {', '.join(known)}.")
    if name not in (own := own_graphs()):
        return import_module(f"huddle.graphs.{name}.graph"), "graph"
    try:
        return find_object(own[name]["path"], [Path.cwd()])
    except ValueError as error:
        raise ValueError(f"langgraph.json: {name}: {error}") from error.__cause__


def _entries(file: Path) -> dict[str, dict[str, str]]:
    try:
        graphs = json.loads(file.read_bytes()).get("graphs") or {}
        entries = {name: {"path": each} if isinstance(each, str) else each for name, each in graphs.items()}
        return {name: {**entry, "path": str(entry["path"])} for name, entry in entries.items()}
    except json.JSONDecodeError as error:
        raise ValueError(f"{file} is not valid JSON: {error}") from None
    except (AttributeError, LookupError, TypeError, UnicodeDecodeError):
        raise ValueError(f"{file}: graphs: give each graph a path, such as ./mine.py:graph") from None


def _is_built_in(name: str, path: str) -> bool:
    """Whether a path points at the built-in graph, directly or through `graphs.py`. It imports nothing."""
    module = f"huddle.graphs.{name}.graph"
    if path.replace("/", ".").endswith((f"{module}.py:graph", f"{module}:graph")):
        return True
    file, _, attribute = path.rpartition(":")
    line = f"from {module} import graph as {attribute}".encode()
    return Path(file).is_file() and line in Path(file).read_bytes().splitlines()
