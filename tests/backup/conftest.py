from contextlib import chdir

import pytest
from typer.testing import CliRunner

from huddle.cli import app
from huddle.settings import Settings
from huddle.stack.hold import hold_database


@pytest.fixture(scope="session")
def other_home(tmp_path_factory):
    return tmp_path_factory.mktemp("other-home")


@pytest.fixture(scope="session")
def other_url(other_home):
    with hold_database(Settings(home=other_home)) as url:
        yield url


@pytest.fixture
def huddle(configure, sample_home, cluster_url):
    """Run a command in this process, in a folder, and return what it printed."""

    def run(folder, *arguments, home=sample_home, succeeds=True):
        configure(HUDDLE_HOME=home)
        with chdir(folder):
            done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert (done.exit_code == 0) == succeeds, done.output
        return done.output

    return run
