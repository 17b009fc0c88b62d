"""The manual keeps up with the product. Set UPDATE_DOCS=1 to redraw its diagrams."""

import os
import pkgutil
import re
import shlex

import pytest
from typer.main import get_command

from huddle.cli import app
from huddle.compare.cases import Case
from huddle.compare.trials import FORMAT
from huddle.context import Context
from huddle.graphs.research.report import ResearchReport
from huddle.settings import Settings
from huddle.state import Receipt
from huddle.team import load_team
from huddle.team.loader import FrontMatter
from tests.support.conversation import GRAPHS, TEAM_GRAPHS, graph_module
from tests.support.manual import blocks
from tests.support.offline import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
DIAGRAM = re.compile(r"```mermaid\n%% (\w+)\n.*?```", re.S)
COMMANDS = get_command(app).commands
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def diagram(name):
    """The graph with three specialists, which is enough to show its shape."""
    module = graph_module(name)
    drawing = module.graph.get_graph()
    left_out = set(load_team().names) - {"sql", "web", "python"} if name in TEAM_GRAPHS else set()
    lines = [
        f"    {edge.source} {'-.->' if edge.conditional else '-->'} {edge.target}"
        for edge in drawing.edges
        if not {edge.source, edge.target} & {*left_out, "shortcut", "__start__", "__end__"}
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


def test_links_lead_somewhere_and_the_contents_list_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
    contents = (REPOSITORY / "docs" / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"]({page.name})" not in contents] == ["README.md"]


def test_links_to_a_section_find_its_heading():
    for page in PAGES:
        for target, section in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", page.read_text()):
            headings = re.findall(r"^#+ (.+)", (page.parent / (target or page.name)).read_text(), re.M)
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert section in anchors, f"{page.name}: {target}#{section}"


def flags_of(command):
    return {flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")}


def test_the_manuals_commands_and_flags_are_the_real_ones():
    text = "\n".join(page.read_text() for page in PAGES)
    uses = re.findall(r"(?:^|`|uv run )huddle ([a-z]+)([^`\n]*)", text, re.M)
    assert {name for name, _ in uses} == set(COMMANDS)
    for name, rest in uses:
        assert set(FLAG.findall(rest)) <= flags_of(COMMANDS[name]), f"huddle {name}{rest}"

    # Deploying and the benchmarks use other programs. The flags added below are `langgraph dev`'s and uv's.
    ours = "\n".join(
        page.read_text().split("\n## Deploying\n")[0] for page in PAGES if page.stem != "benchmarks"
    )
    real = {flag for command in COMMANDS.values() for flag in flags_of(command)}
    real.add("--version")  # of `huddle` itself
    real ^= {"--values", "--no-values", "--shortcut", "--no-shortcut"}  # these are on by default
    assert set(FLAG.findall(ours)) == real | {"--n-jobs-per-worker", "--extra"}


def commands_shown():
    scripts = [script for page in PAGES for script in blocks(page.relative_to(REPOSITORY), "sh")]
    typed = re.findall(r"^(?:uv run )?(huddle .*)", "".join(scripts), re.M)
    in_prose = re.findall(r"`(huddle [a-z]+ [^`]+)`", "\n".join(page.read_text() for page in PAGES))
    return sorted({*typed, *in_prose})


@pytest.mark.parametrize("line", commands_shown())
def test_the_command_line_accepts_each_command_that_is_shown(line):
    _, name, *arguments = shlex.split(line, comments=True)
    COMMANDS[name].make_context(name, arguments)  # parses and converts, and runs nothing


def test_every_setting_that_is_named_is_read():
    text = "\n".join(file.read_text() for file in (*PAGES, REPOSITORY / ".env.example"))
    read = {
        "OPENAI_API_VERSION",  # by Azure's client
        *(
            str(field.validation_alias or f"HUDDLE_{name.upper()}")
            for name, field in Settings.model_fields.items()
        ),
        *(parameter.envvar for command in COMMANDS.values() for parameter in command.params),
        *re.findall(r"\$\{(\w+)", (REPOSITORY / "tools.yaml").read_text()),
    }
    assert set(re.findall(r"\b(?:HUDDLE|OPENAI|OPENROUTER|TAVILY|SERP)_[A-Z_]+", text)) - read == set()


def test_every_python_name_and_file_that_is_named_exists():
    text = "\n".join(page.read_text() for page in PAGES)
    for name in re.findall(r"`(huddle\.[\w.]+)", text):
        pkgutil.resolve_name(name)
    paths = re.findall(r"`((?:src|tests|deploy|benchmarks|\.ci)/[\w./-]*)`", text)
    paths += [f"{name.replace('.', '/')}.py" for name in re.findall(r"-m (benchmarks(?:\.\w+)+)", text)]
    assert [path for path in paths if not (REPOSITORY / path).exists()] == []


@pytest.mark.parametrize(
    ("page", "section", "names"),
    [
        ("architectures", "Applications", set(GRAPHS) - set(TEAM_GRAPHS)),
        ("architectures", "Input and output", Receipt.__annotations__),
        ("architectures", "Context", Context.model_fields),
        ("architectures", "Architectures", TEAM_GRAPHS),
        ("architectures", "`research`", ResearchReport.model_fields),
        ("compare", "Suites", Case.model_fields),
        ("specialists", "Specialists", load_team().names),
        ("specialists", "Adding one", FrontMatter.model_fields),
        ("page", "The terminal", [f"huddle {name}" for name in COMMANDS]),
    ],
)
def test_a_table_lists_exactly_what_there_is(page, section, names):
    text = (REPOSITORY / "docs" / f"{page}.md").read_text().split(f"# {section}\n")[1].split("\n## ")[0]
    first_column = " ".join(re.findall(r"^\|([^|]+)", text, re.M))
    assert sorted(re.findall(r"`([^`]+)`", first_column)) == sorted(names)


def test_the_format_of_trials_is_the_current_one():
    assert f"`format` on each line, now {FORMAT} " in (REPOSITORY / "docs" / "reference.md").read_text()
