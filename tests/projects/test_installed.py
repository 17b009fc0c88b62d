"""Huddle installed as a user would, far from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import distributions

import pytest

from tests.support.errands import BISHAN, ERRANDS
from tests.support.offline import REPOSITORY
from tests.support.playbook import Playbook
from tests.support.server import question, serving
from tests.support.stacks import REAL_DATA

UV = os.getenv("UV") or shutil.which("uv")
pytestmark = [pytest.mark.skipif(UV is None, reason="uv is not on the PATH"), pytest.mark.timeout(600)]


def run(*command, folder, **environment):
    done = subprocess.run(
        command, cwd=folder, env={**os.environ, **environment}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    """Installs into one new environment, with the versions that the other tests use."""
    folder = tmp_path_factory.mktemp("installed")
    pins = [f"{each.name}=={each.version}\n" for each in distributions() if each.name != "huddle-agents"]
    (folder / "pins.txt").write_text("".join(pins))
    run(UV, "venv", "--python", sys.executable, "env", folder=folder)

    def install(source):
        options = ["--python", "env/bin/python", "-c", "pins.txt", "--reinstall-package", "huddle-agents"]
        run(UV, "pip", "install", *options, source, folder=folder)
        located = run("env/bin/python", "-c", "import huddle; print(huddle.__file__)", folder=folder)
        assert located.startswith(str(folder))
        return folder / "env" / "bin" / "huddle"

    return install


@pytest.fixture
def bishan(hosted, request):
    """The environment, and the right answer: from the real data if it is here, else from the sample."""
    kind = "real" if REAL_DATA.is_dir() else "sample"
    request.getfixturevalue(f"{kind}_stack")
    hosted.model.brain = Playbook(*ERRANDS)
    environment = {"HUDDLE_HOME": str(request.getfixturevalue(f"{kind}_home"))}
    return environment, BISHAN.parts[0].says.format({"real": 788000, "sample": 785000}[kind])


async def test_from_a_wheel(install, bishan, tmp_path):
    environment, answer = bishan
    run(UV, "build", "--out-dir", tmp_path / "dist", folder=REPOSITORY)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    huddle = install(wheel)

    (tmp_path / "suite.yaml").write_text(
        f"- question: {BISHAN.question}\n  expect: {BISHAN.parts[0].fact_in(answer)}"
    )
    with serving([huddle, "serve"], tmp_path, environment, "/ready") as server:
        output = await server.client().runs.wait(None, "router", input=question(BISHAN.question))
        assert output["messages"][-1]["content"].startswith(answer)
    assert run(huddle, "ask", BISHAN.question, folder=tmp_path, **environment).startswith(answer)
    run(huddle, "compare", "--graphs", "react", folder=tmp_path, **environment)
    assert (
        json.loads((tmp_path / "comparison" / "summary.json").read_text())["graphs"]["react"]["passed"] == 1
    )


@pytest.mark.skipif(not (REPOSITORY / ".git").exists(), reason="this is not a git checkout")
def test_from_a_git_url(install, bishan, tmp_path):
    environment, answer = bishan
    huddle = install(f"git+{REPOSITORY.as_uri()}")
    run(huddle, "init", ".", folder=tmp_path)
    commit = run("git", "rev-parse", "HEAD", folder=REPOSITORY).strip()
    assert (
        f"huddle-agents @ git+{REPOSITORY.as_uri()}@{commit}" in (tmp_path / "requirements.txt").read_text()
    )
    assert run(huddle, "ask", BISHAN.question, folder=tmp_path, **environment).startswith(answer)
