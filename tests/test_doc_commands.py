"""Every command in a block of the docs is run here, or a comment above the block says why it is not."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass

import pytest

from tests.connect import shop
from tests.support.errands import ERRANDS
from tests.support.hub import READY, running_hub
from tests.support.offline import REPOSITORY
from tests.support.playbook import Errand, Part, Playbook
from tests.support.projects import WITH_OUR_PYTHON
from tests.support.server import project_folder, serving
from tests.support.stacks import filled_stack

PAGES = [REPOSITORY / "README.md", REPOSITORY / "CONTRIBUTING.md", *sorted(REPOSITORY.glob("docs/*.md"))]
FENCE = re.compile(r"^((?: *<!--[^\n]*-->\n)*) *```(\w*)\n(.*?)^ *```$", re.M | re.S)
MARK = re.compile(r"<!-- (?:`(.+)` )?(needs|run by): (\S.*) -->")
SHELLS = {"sh", "bash", "shell", "console"}
TYPED = re.compile(r"(huddle|langgraph|uvx?|docker|python|npm) ")  # a `text` block may hold commands too

RUNNABLE = re.compile(r"huddle |langgraph (dev|dockerfile)\b")
SERVER = re.compile(r"(huddle serve|langgraph dev)\b")

TAKINGS = Part(
    "shop",
    "Rank the products.",
    "query-shop",
    {"sql": shop.BEST_PRODUCT},
    r'"name":"(\w+)"',
    "It was the {}.",
)
BEST = Errand("Which product took the most in 2025?", (TAKINGS,))
PRINTS = {BEST.question: "It was the Kettle.", "huddle pull": ".gguf"}  # by a script that has these words


@dataclass
class Mark:
    start: str  # of the commands that it covers; empty for the whole block
    kind: str
    what: str


@dataclass
class Block:
    commands: list[str]
    marks: list[Mark]

    def to_run(self):
        """The commands with no mark. The tests' own environment stands for `uv run`."""
        marked = tuple(mark.start for mark in self.marks)
        return [line.removeprefix("uv run ") for line in self.commands if not line.startswith(marked)]


def command_blocks(text):
    for comments, language, body in FENCE.findall(text):
        if language in SHELLS or (language in ("", "text") and TYPED.match(body)):
            lines = [
                re.sub(r"(^| {2,})#.*", "", line).strip() for line in body.replace("\\\n", "").splitlines()
            ]
            commands = [line.removeprefix("$ ") for line in lines if line]
            yield Block(commands, [Mark(*found) for found in MARK.findall(comments)])


def can_run(command):
    """An address in the docs is the reader's, so a test never calls it."""
    return bool(RUNNABLE.match(command)) and "://" not in command


def exists(test):
    path, _, name = test.partition("::")
    file = REPOSITORY / path
    if path == ".ci/run":
        return file.is_file()
    return file.is_file() and bool(re.search(rf"^(async )?def {re.escape(name)}\(", file.read_text(), re.M))


def mistakes(text):
    blocks = list(command_blocks(text))
    for block in blocks:
        yield from (f"neither run nor marked: {line}" for line in block.to_run() if not can_run(line))
        for mark in block.marks:
            if not any(line.startswith(mark.start) for line in block.commands):
                yield f"no such command: {mark.start}"
            if mark.kind == "run by" and not exists(mark.what):
                yield f"no such test: {mark.what}"
    if len(re.findall(r"^ *<!--.*(?:needs|run by)", text, re.M)) != sum(len(each.marks) for each in blocks):
        yield "a mark is malformed, or is not just above a block of commands"


def scripts():
    """What is left to run of each block. Blocks that are alike run once."""
    found = [block.to_run() for page in PAGES for block in command_blocks(page.read_text())]
    return list(dict.fromkeys(tuple(lines) for lines in found if lines and all(map(can_run, lines))))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_every_command_is_run_or_marked(page):
    assert list(mistakes(page.read_text())) == []


@pytest.mark.parametrize(
    ("text", "mistake"),
    [
        ("```sh\ndocker ps\n```", "neither run nor marked"),
        ("```text\ndocker ps\n```", "neither run nor marked"),
        ("```sh\nhuddle connect postgresql://reader@db/shop\n```", "neither run nor marked"),
        ("<!-- `docker` needs: Docker -->\n```sh\ndocker ps\nuv sync\n```", "neither run nor marked: uv"),
        ("<!-- `docker` needs: Docker -->\n```sh\nhuddle graphs\n```", "no such command"),
        ("<!-- run by: tests/test_docs.py::test_gone -->\n```sh\nls\n```", "no such test"),
        ("<!-- run by: tests/test_docs.py -->\n```sh\nls\n```", "no such test"),
        ("<!-- needs: Docker -->\n\n```sh\nhuddle graphs\n```", "not just above"),
    ],
)
def test_a_gap_in_the_marks_is_found(text, mistake):
    (found,) = mistakes(text)
    assert mistake in found


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A stack of its own, so that no other test meets what `huddle connect` copies."""
    folder = tmp_path_factory.mktemp("readers-home")
    with filled_stack(folder, "sample"):
        yield folder


@pytest.fixture
def environment(home, hosted, tmp_path):
    hosted.model.brain = Playbook(BEST, *ERRANDS)
    with running_hub() as hub:
        hub.repositories[READY] = {"SmolLM3-Q4_K_M.gguf": b"Stands for the model."}
        own = {"HUDDLE_HOME": str(home), "HUDDLE_CACHE": str(tmp_path / "cache"), "HF_ENDPOINT": hub.url}
        yield own | WITH_OUR_PYTHON


def serve(command, folder, environment):
    """Start it on a free port, and stop it with Ctrl-C once it is ready."""
    words = shlex.split(re.sub(r" --port[ =]\d+", "", command), comments=True)
    if words[0] == "langgraph":
        words.append("--no-browser")
    with serving(words, folder, environment, "/ready") as server:
        pass
    assert server.process.returncode == 0, server.log.read_text()[-4000:]
    return server.log.read_text()


def run(command, folder, environment):
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", command],
        cwd=folder,
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


@pytest.mark.system
@pytest.mark.parametrize("commands", scripts(), ids=lambda commands: commands[0])
def test_block(commands, environment, tmp_path):
    script, folder = "\n".join(commands), tmp_path / "project"
    folder.mkdir()
    if "langgraph " in script:  # in a checkout; `langgraph dockerfile` refuses a linked `src`
        shutil.copytree(REPOSITORY / "src", folder / "src")
        shutil.copy(REPOSITORY / "pyproject.toml", folder)
        project_folder(folder)
    if "shop.sqlite" in script:
        shop.as_sqlite(folder)
    printed = "".join((serve if SERVER.match(line) else run)(line, folder, environment) for line in commands)
    assert [text for words, text in PRINTS.items() if words in script and text not in printed] == []
