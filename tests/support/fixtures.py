"""Fixtures for tests that run graphs."""

import pytest

from huddle.database.connection import use_database
from huddle.middleware import model_call
from huddle.settings import get_settings
from huddle.sql.toolbox import use_toolbox
from huddle.tools import http
from tests.support.errands import ERRANDS
from tests.support.hosted import hosted_services
from tests.support.playbook import Playbook
from tests.support.server import dev_server


@pytest.fixture(scope="session")
def all_hosted():
    with hosted_services() as hosted:
        yield hosted


@pytest.fixture
def configure(monkeypatch):
    """Change settings for one test. None unsets a variable."""

    def change(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, "" if value is None else str(value))
        get_settings.cache_clear()

    yield change
    get_settings.cache_clear()


@pytest.fixture
def hosted(all_hosted, configure, monkeypatch):
    all_hosted.reset()
    configure(**all_hosted.environment())
    monkeypatch.setattr(model_call, "RETRY_DELAYS", (0.01, 0.01, 0.01))
    monkeypatch.setattr(http, "RETRY_DELAYS", (0.01, 0.01))
    yield all_hosted
    all_hosted.model.verify()


@pytest.fixture
def model(hosted, sample_stack):
    """The stand-in model, following the playbook until a test scripts it, with the sample behind Toolbox."""
    hosted.model.brain = Playbook(*ERRANDS)
    use_toolbox(sample_stack.toolbox_url)
    use_database(sample_stack.database_url)
    yield hosted.model
    use_database(None)
    use_toolbox(None)


@pytest.fixture(scope="session")
def server(all_hosted, sample_stack, sample_home, tmp_path_factory):
    environment = {**all_hosted.environment(), "HUDDLE_HOME": str(sample_home)}
    with dev_server(tmp_path_factory.mktemp("server"), environment) as running:
        yield running
