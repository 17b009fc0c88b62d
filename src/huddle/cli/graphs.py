"""`huddle graphs`"""

import textwrap
from shutil import get_terminal_size
from typing import TYPE_CHECKING, Annotated

import typer

from huddle.cli.terminal import Refusal, plain_errors

if TYPE_CHECKING:
    from langchain_core.runnables.graph import Graph

_WIDTH = 100


def graphs(
    graph: Annotated[str | None, typer.Argument(metavar="[ID]", help="The graph to draw.")] = None,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Draw it as Mermaid source.")] = False,
) -> None:
    """List the graphs, or draw one."""
    with plain_errors():
        from huddle.graphs import descriptions, graph_module

        if graph is None:
            if mermaid:
                raise Refusal("--mermaid needs a graph, as in `huddle graphs router --mermaid`.")
            print(_columns(descriptions()))
            return
        check_graph(graph)
        drawing = graph_module(graph).graph.get_graph()
        if mermaid:
            print(drawing.draw_mermaid())
        else:
            print(_columns({graph: descriptions()[graph]}), _as_text(drawing), sep="\n\n")


def check_graph(graph: str) -> None:
    from huddle.graphs import descriptions

    if graph not in descriptions():
        raise Refusal(f"There is no graph {graph!r}. The graphs are: {', '.join(descriptions())}.")


def _as_text(drawing: "Graph") -> str:
    """A line for each node, from the start on. Boxes and lines tangle once there are eight specialists."""
    order = ["__start__"]
    lines = []
    for node in order:  # grows as nodes are reached
        edges = [edge for edge in drawing.edges if edge.source == node]
        order += [edge.target for edge in edges if edge.target not in order]
        for conditional, arrow, joint in ((False, "──▶", ", "), (True, "╌╌▶", " | ")):
            if targets := [edge.target.strip("_") for edge in edges if edge.conditional == conditional]:
                lines.append((node.strip("_"), arrow, joint.join(targets)))
    width = max(len(node) for node, _, _ in lines)
    drawn = _columns({f"{node:{width}}  {arrow}": targets for node, arrow, targets in lines})
    return f"{drawn}\n\n──▶ always    ╌╌▶ chosen during the run"


def _columns(rows: dict[str, str]) -> str:
    width = max(map(len, rows)) + 2
    columns = min(_WIDTH, get_terminal_size().columns)
    return "\n".join(
        textwrap.fill(text, columns, initial_indent=name.ljust(width), subsequent_indent=" " * width)
        for name, text in rows.items()
    )
