"""The manual's examples, run as they are written."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx
import psycopg
import pytest
from typer.testing import CliRunner

from huddle.cli import app
from huddle.compare.cases import load_suite
from huddle.domains import ROLES
from huddle.domains.hdb import download
from huddle.graphs import TEAM_GRAPHS
from huddle.team.loader import read_specialist
from huddle.turn.card import Action, Card
from tests.database.sales import by_month, csv_text, sale, write
from tests.support.bookings import booking_errand
from tests.support.chat import call
from tests.support.comparisons import summary
from tests.support.datagov import IDS, serve_datagov
from tests.support.errands import BISHAN, BISHAN_MEDIAN
from tests.support.manual import blocks
from tests.support.offline import CLOSED_URL, REPOSITORY
from tests.support.playbook import Errand, Playbook
from tests.support.server import question

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (REPOSITORY / "docs").glob("*.md"))]
ANSWER = BISHAN_MEDIAN.says.format(785000)
IN_OTHER_WORDS = Errand("What did 4-room flats in Bishan sell for?", BISHAN.parts)

# How a command starts, and a pattern for what it prints on the sample.
PRINTS = {
    "huddle tool price-stats place=Bishan": r"785,?000",
    "huddle tool price-stats place='Ang Mo Kio'": r"(?s)ANG MO KIO.*2026",
    "huddle tool price-stats flat_type=4-room near=": "(?i)within 1000 m of Valour Primary",
    "huddle tool nearby": "(?s)308A PUNGGOL WALK.*LRT",
    "huddle tool afford": "674,?000",
    "huddle tool shortlist": "budget",
    "huddle tool grants": "140,?000",
    "huddle tool sale_proceeds": "252,?943",
    "huddle tool check-price": "estimate",
    "huddle tool price-index": "PUNGGOL",
    "huddle tool execute-sql-tool": "PUNGGOL",
    "huddle tool calculator": "420546",
    "huddle tool draw_chart": r"\.png",
    "huddle graphs": "(?s)router.*toto",
    "huddle doctor": r"ok +Model",
    "huddle ask --graph toto": r"(\d+\D+){6}",
    "huddle ask '": re.escape(ANSWER),
    "huddle ask --url": re.escape(ANSWER),
    "huddle chat": re.escape(ANSWER),
}
WITH_A_TEST_BELOW = ("huddle compare", "huddle load")
PYTHON_PRINTS = {
    "docs/architectures.md": ANSWER,
    "docs/figures.md": "['$790,500'] 0 median",
    "docs/library.md": ANSWER,
    "docs/serving.md": ANSWER,
}

# Blocks that are run whole, by how they start.
SCRIPTS = {
    'cd "${HUDDLE_HOME': "tests/test_doc_examples.py",
    "huddle connect shop.sqlite": "tests/connect/test_every_source.py",
    "huddle init shop": "tests/projects/test_own_database.py",
    "huddle tool takings-by-product": "tests/projects/test_own_database.py",
    "huddle tool lookup-shop": "tests/connect/test_lookup.py",
    "huddle checked": "tests/checked/test_checked.py",
    'huddle ask "Is 650k fair for a 4-room at 308A Punggol Walk?" --output': "tests/reports/test_reports.py",
    "huddle report": "tests/reports/test_reports.py",
    "huddle users add": "tests/users/test_file.py",
    "huddle usage": "tests/users/test_file.py",
    "huddle backup": "tests/backup/test_projects.py",
    "for name in POSTGRES_PASSWORD": "tests/deploy/test_files.py",
}
NOT_RUN = {
    "pytest": "it is this suite",
    "huddle pull": "it downloads gigabytes; tests/local runs it on a tiny model",
    "langgraph dev": "its port is fixed; the `server` fixture is this command on a free one",
    "huddle serve": "its port is fixed; tests/projects runs it on a free one",
    "python -m benchmarks.": "a benchmark takes minutes",
    "docker compose": "it needs a Docker daemon",
    "uv sync": "it changes the environment under the tests",
    "aegra serve": "its port is fixed; tests/deploy starts Aegra on free ones",
    "langgraph dockerfile": "it writes into the checkout; tests/deploy runs it with another path",
}


def commands(start=""):
    """The lines of `sh` blocks, other than of those that are run whole."""
    found = [block for page in PAGES for block in blocks(page, "sh") if not block.startswith(tuple(SCRIPTS))]
    lines = [line for block in found for line in block.replace("\\\n", "").splitlines()]
    bare = [re.sub(r"^uv run |\s*(^| )#.*", "", line) for line in lines]
    return [line for line in dict.fromkeys(bare) if line and line.startswith(start)]


def readdressed(text, url):
    """Whatever listens on the manual's ports is not ours to call."""
    parts = re.split(r"http://127\.0\.0\.1:(?:2024|8123)\b", text)
    assert not re.search(r":(2024|8123)\b|://", "".join(parts)), text
    assert not url.endswith((":2024", ":8123"))
    return url.join(parts)


@pytest.fixture
def huddle(hosted, configure, sample_home, tmp_path, monkeypatch):
    configure(HUDDLE_HOME=sample_home)
    monkeypatch.chdir(tmp_path)

    def run(command, url=CLOSED_URL, typed=None):
        _, *words = map(os.path.expanduser, shlex.split(readdressed(command, url)))
        result = CliRunner().invoke(app, words, input=typed, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def test_every_example_is_run_or_has_a_reason_not_to_be():
    known = (*PRINTS, *WITH_A_TEST_BELOW, *NOT_RUN)
    assert [command for command in commands() if not command.startswith(known)] == []
    assert [start for start in (*PRINTS, *WITH_A_TEST_BELOW) if not commands(start)] == []
    assert [page for page in PAGES for _ in blocks(page, "python")] == list(PYTHON_PRINTS)
    scripts = [block for page in PAGES for block in blocks(page, "sh")]
    for start, test in SCRIPTS.items():
        assert sum(script.startswith(start) for script in scripts) == 1, start
        assert (REPOSITORY / test).exists()


def test_no_example_hides_under_another_language():
    known = {"sh", "python", "json", "yaml", "markdown", "dotenv", "sql", "mermaid", "text"}
    for page in PAGES:
        fences = re.findall(r"^( *(?:```|~~~).*)$", (REPOSITORY / page).read_text(), re.M)
        assert {fence.removeprefix("```") for fence in fences[::2]} <= known, page


@pytest.mark.parametrize("command", commands(tuple(PRINTS)))
def test_command(command, huddle, model, request):
    url = request.getfixturevalue("server").url if "--url" in command else CLOSED_URL
    playbook = Playbook(IN_OTHER_WORDS)

    def doctored(asked):
        return asked.results[0] if asked.results else call("ready")

    model.brain = doctored if "doctor" in command else playbook
    (pattern,) = [pattern for start, pattern in PRINTS.items() if command.startswith(start)]
    assert re.search(pattern, huddle(command, url, typed=IN_OTHER_WORDS.question))


def test_the_readmes_commands_need_no_key(huddle, model, configure):
    configure(OPENAI_API_KEY=None, OPENROUTER_API_KEY=None, TAVILY_API_KEY=None)
    for line in blocks("README.md", "sh")[1].splitlines():
        huddle(line.removeprefix("uv run "))
    assert model.requests == []


@pytest.mark.parametrize("page", PYTHON_PRINTS)
def test_python(page, server, model, configure, sample_home, capsys):
    configure(HUDDLE_HOME=sample_home)
    (code,) = blocks(page, "python")
    with ThreadPoolExecutor(1) as apart:  # `asyncio.run` would unset this thread's loop
        apart.submit(exec, readdressed(code, server.url), {"__name__": "__main__"}).result()
    assert PYTHON_PRINTS[page] in capsys.readouterr().out


def test_comparing_on_the_shipped_suite_and_on_the_pages_own(huddle, model):
    def brain(request):
        lead = next((name for name in ("assign", "plan") if name in request.tools), None)
        return call(lead, reply="It is 408.") if lead else "It is 408."

    def scores(folder):
        graphs = summary(folder)["graphs"]
        return {name: (graph["passed"], graph["trials"]) for name, graph in graphs.items()}

    model.brain = brain
    Path("my.yaml").write_text(blocks("docs/compare.md", "yaml")[0])
    assert [case.shape for case in load_suite(Path("my.yaml")).cases] == ["single", "follow-up", "single"]
    for command in commands("huddle compare"):
        huddle(command)
    assert scores("comparison") == {"react": (0, 8), "router": (0, 8)}
    assert scores("results") == dict.fromkeys(TEAM_GRAPHS, (3, 9))


def test_loading(huddle, empty_database, configure, tmp_path, monkeypatch):
    (tmp_path / "Downloads").mkdir()
    write(tmp_path / "Downloads" / "resale.csv", sale(month="2020-01"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(download, "download_and_load", partial(download.download_and_load, pace=0.013))
    files = {year: csv_text(sale(month=f"{year}-06")).encode() for year in IDS.values()}
    with serve_datagov(files) as portal:
        configure(
            HUDDLE_DATABASE_URL=empty_database, HUDDLE_TOOLBOX_URL=CLOSED_URL, HUDDLE_DATAGOV_URL=portal.url
        )
        for command in commands("huddle load"):
            huddle(command)
    assert set(by_month(empty_database)) == {"2020-01", *(f"{year}-06" for year in files)}


@pytest.mark.skipif(not (shutil.which("psql") and shutil.which("jq")), reason="it needs psql and jq")
def test_opening_the_database_in_psql(sample_stack, sample_home):
    printed = subprocess.check_output(
        ["sh", "-ec", blocks("docs/reference.md", "sh")[2]],
        env={**os.environ, "HUDDLE_HOME": str(sample_home)},
        input="SELECT state FROM hdb_data_status",
        text=True,
    )
    assert "sample" in printed


def test_an_administrators_roles_get_the_settings_that_huddles_own_do(cluster_url):
    (script,) = blocks("docs/reference.md", "sql")
    with psycopg.connect(cluster_url) as database, database.transaction(force_rollback=True):
        database.execute(script.replace("huddle_", "by_hand_huddle_"))  # the real ones are in use
        settings = dict(database.execute("SELECT rolname, rolconfig FROM pg_roles"))
    for role in ROLES:
        assert dict(each.split("=") for each in settings[f"by_hand_{role.name}"]) == role.defaults


def test_the_specialist(tmp_path):
    (tmp_path / "towns.md").write_text(blocks("docs/specialists.md", "markdown")[0])
    tools = [getattr(tool, "name", tool) for tool in read_specialist(tmp_path / "towns.md").tools]
    assert {"web_search", "percentile-price-by-town"} <= set(tools)


def test_a_sql_tools_result(huddle, model):
    shown = json.loads(blocks("docs/hdb.md", "json")[0])
    real = json.loads(huddle("huddle tool price-stats place=Bishan flat_type=4-room --json"))["result"]
    assert shown.pop("rows")[0].keys() <= real["rows"][0].keys()
    assert shown.pop("looked_up") and shown.pop("total_sales") and real["total_sales"]  # the sample has fewer
    assert shown == {key: real[key] for key in shown}


def test_readiness(server):
    shown = json.loads(blocks("docs/serving.md", "json")[0])
    assert httpx.get(f"{server.url}/ready").json() == {**shown, "data": "sample"}


async def test_the_interrupt_and_its_answers(server, model):
    client, errand = server.client(), booking_errand("Manuel Reader")
    model.brain = Playbook(errand)
    thread = (await client.threads.create())["thread_id"]
    output = await client.runs.wait(thread, "concierge", input=question(errand.question))
    real, shown = output["__interrupt__"][0]["value"], json.loads(blocks("docs/tools.md", "json")[1])
    assert real["review_configs"] == shown["review_configs"]
    assert real["action_requests"][0].keys() == shown["action_requests"][0].keys()

    answers = re.findall(r'`(\{"decisions".*?|"\w+")`', (REPOSITORY / "docs/tools.md").read_text())
    card = Card(asker="model", actions=[Action(name="book-hotel", args={}, description="")])
    read = [card.read(json.loads(answer.replace("{...}", '{"nights": 1}'))).decisions for answer in answers]
    assert [verdict.type for (verdict,) in read] == ["approve", "approve", "edit", "reject", "reject"]


def test_the_specialist_and_servers_of_own_tools(tmp_path, monkeypatch):
    monkeypatch.setenv("WIKI_KEY", "a-key")
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in ("tools.py", "shop/orders.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(REPOSITORY / "examples" / "python_tool" / "tools.py", tmp_path / name)
    (tmp_path / "mcp.json").write_text(blocks("docs/tools.md", "json")[0])
    (tmp_path / "specialists").mkdir()
    text = blocks("docs/tools.md", "markdown")[1].replace("model:", "mcp: [notes, wiki]\nmodel:")
    (tmp_path / "specialists" / "shop.md").write_text(text)
    member = read_specialist(tmp_path / "specialists" / "shop.md")
    assert (member.tool_names, member.mcp[1].headers) == (
        ["stock", "restock"],
        {"Authorization": "Bearer a-key"},
    )
