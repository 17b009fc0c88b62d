"""The manual keeps up with the product. Set UPDATE_DOCS=1 to redraw its diagrams."""

import os
import re

from tests.support.conversation import GRAPHS, TEAM_GRAPHS, graph_module
from tests.support.offline import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
DIAGRAM = re.compile(r"```mermaid\n%% (\w+)\n.*?```", re.S)


def diagram(name):
    """The graph with three specialists, which is enough to show its shape."""
    module = graph_module(name)
    drawing = module.graph.get_graph()
    left_out = set(module.load_team().names) - {"sql", "web", "python"} if name in TEAM_GRAPHS else set()
    lines = [
        f"    {edge.source} {'-.->' if edge.conditional else '-->'} {edge.target}"
        for edge in drawing.edges
        if not {edge.source, edge.target} & {*left_out, "__start__", "__end__"}
    ]
    return "\n".join(["```mermaid", f"%% {name}", "flowchart LR", *sorted(lines), "```"])


def test_every_graph_has_a_diagram_drawn_from_the_graph():
    drawn = []
    for page in PAGES:
        text = page.read_text()
        current = DIAGRAM.sub(lambda match: diagram(match[1]), text)
        if os.getenv("UPDATE_DOCS"):
            page.write_text(current)
        assert page.read_text() == current
        drawn += DIAGRAM.findall(text)
    assert sorted(drawn) == sorted(GRAPHS)


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []
