"""Time and memory of `huddle backup` and `huddle restore`, on a copy of a big file and on many charts.

uv run python -m benchmarks.backup
"""

import os
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import psycopg
from dotenv import dotenv_values

from benchmarks.own_data.scale import write_sales
from benchmarks.verdict import conclude
from huddle.database.projects import register_project, schema_of
from huddle.settings import Settings
from huddle.stack.hold import hold_database
from tests.support.server import HUDDLE

SIZES = (100_000, 1_000_000)
ROWS_TO_A_CHART = 500  # of 51 kB
CLONED = shutil.ignore_patterns(".env", ".langgraph_api", "*.values.yaml", "*.found.json", "*.csv")
CHARTS = """
    INSERT INTO {schema}.threads VALUES ('one', '', '{{}}');
    INSERT INTO huddle_meta.charts
    SELECT n, (SELECT string_agg(sha256((n * 1600 + i)::text::bytea), '') FROM generate_series(1, 1600) i)
    FROM generate_series(1, {count}) n;
    INSERT INTO huddle_meta.chart_threads SELECT 'one', id FROM huddle_meta.charts"""


def run(folder, home, *arguments):
    """Seconds, and the peak megabytes of the command with its pg_dump or pg_restore."""
    began, peak = time.monotonic(), 0
    environment = os.environ | {"HUDDLE_HOME": str(home)}
    with psutil.Popen(
        [HUDDLE, *arguments], cwd=folder, env=environment, stdout=subprocess.DEVNULL
    ) as command:
        while command.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (command, *command.children())))
            time.sleep(0.05)
    assert command.returncode == 0
    return time.monotonic() - began, peak / 1e6


def contents(url, folder):
    with psycopg.connect(url, dbname=dotenv_values(folder / ".env")["SOURCE_SALES_DATABASE"]) as copy:
        sales = copy.execute("SELECT count(*), sum(hashtext(sales::text)) FROM sales").fetchone()
    with psycopg.connect(url) as own:
        return sales, own.execute(
            "SELECT count(*), sum(hashtext(md5(png))) FROM huddle_meta.charts"
        ).fetchone()


def measure(root, rows):
    """The peak megabytes of a backup and of its restore on another home, and whether all of it arrived."""
    project, clone, file, here, there = (
        root / name for name in ("project", "clone", "file", "here", "there")
    )
    project.mkdir()
    with hold_database(Settings(home=here)) as url, hold_database(Settings(home=there)) as other:
        run(project, here, "connect", write_sales(project / "sales.csv", rows, is_clean=True))
        run(project, here, "backup", root / "first")  # which makes the tables of threads
        schema, charts = schema_of(register_project(url, project)[0]), rows // ROWS_TO_A_CHART
        with psycopg.connect(url) as database:
            database.execute(CHARTS.format(schema=schema, count=charts))
        shutil.copytree(project, clone, ignore=CLONED)
        saving, restoring = run(project, here, "backup", file), run(clone, there, "restore", file)
        is_whole = contents(url, project) == contents(other, clone)
    print(
        f"{rows:,} rows and {charts:,} charts, in a file of {file.stat().st_size / 1e6:.0f} MB: "
        f"backup {saving[0]:.1f} s, {saving[1]:.0f} MB; restore {restoring[0]:.1f} s, {restoring[1]:.0f} MB",
        flush=True,
    )
    return saving[1], restoring[1], is_whole


def main():
    with TemporaryDirectory() as first, TemporaryDirectory() as second:
        small, big = map(measure, (Path(first), Path(second)), SIZES)
    conclude(
        {
            "every row and chart arrives": small[2] and big[2],
            "a backup of ten times as much takes at most a tenth more memory": big[0] <= 1.1 * small[0],
            "so does its restore": big[1] <= 1.1 * small[1],
        }
    )


if __name__ == "__main__":
    main()
