import subprocess
import sys

import pytest
from typer.testing import CliRunner

from huddle import settings
from huddle.cli import app
from tests.database.sales import by_month, sale, write
from tests.support.offline import CLOSED_URL


@pytest.fixture
def huddle_load(empty_database, tmp_path, monkeypatch):
    chosen = settings.Settings(home=tmp_path / "home", database_url=empty_database, toolbox_url=CLOSED_URL)
    monkeypatch.setattr(settings, "get_settings", lambda: chosen)
    return lambda *arguments: CliRunner().invoke(app, ["load", *map(str, arguments)])


def test_load_again_and_replace(huddle_load, empty_database, tmp_path):
    file = write(tmp_path / "sales.csv", *[sale()] * 1000)
    assert huddle_load(tmp_path).stdout.startswith("Loaded 1,000 sales, 2017-01 to 2017-01.")
    assert "Nothing changed" in huddle_load(file).stdout
    write(file, sale())
    assert huddle_load(file).exit_code == 1
    assert huddle_load(file, "--replace").exit_code == 0
    assert by_month(empty_database) == {"2017-01": 1}


def test_an_error_is_one_plain_line(huddle_load, tmp_path, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")  # draws the progress bar
    result = huddle_load(write(tmp_path / "[red]\x1b[2J.csv", sale(block="[/b]\x1b[2J")))
    assert (result.exit_code, result.stdout) == (1, "")
    assert r"[red]\x1b[2J.csv, line 2, column block: '[/b]\x1b[2J' is not a block" in result.stderr
    assert "\x1b[2J" not in result.stderr


def test_a_failed_download_is_an_error_and_loads_no_sample(huddle_load, empty_database):
    result = huddle_load()
    assert result.exit_code == 1
    assert result.stderr.startswith("Could not download resale-2017-onwards.csv from data.gov.sg")
    assert by_month(empty_database) == {}


def test_help_imports_nothing_heavy():
    script = "import sys, huddle.cli; print({'psycopg', 'httpx', 'pydantic', 'langgraph'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
