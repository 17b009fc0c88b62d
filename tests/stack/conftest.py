import pytest


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """One HUDDLE_HOME for a file's tests, so each start also proves that the last end was clean."""
    return tmp_path_factory.mktemp("stack") / "my données"
