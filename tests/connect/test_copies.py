"""A copy of files is whole and current, and a query on it means what it would in a spreadsheet."""

import json
import os
import subprocess

import pytest

from huddle.connect import copies
from huddle.sql.source_files import SourceFile
from huddle.typed_yaml import check_quotes, read_file
from tests.support.server import HUDDLE

HOURS = "User,Hours,Days\nal,5,4\njo,,1\ned,3,2\n"


@pytest.fixture
def query(tmp_path):
    def run(sql):
        done = subprocess.run(
            [HUDDLE, "tool", "query-work", f"sql={sql}", "--json"],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return [list(row.values()) for row in json.loads(done.stdout)["result"]["rows"]], done.stdout

    return run


def source(folder):
    return read_file(SourceFile, folder / "sources/work.yaml")


@pytest.mark.system
def test_queries_mean_what_the_user_would_and_say_when_the_file_is_newer(connect, query, tmp_path):
    (file := tmp_path / "work.csv").write_text(HOURS)
    connect("work.csv")
    sql = "SELECT user, hours/days AS pace, 1 AS desc FROM work ORDER BY hours DESC LIMIT 1"
    rows, printed = query(sql)
    assert rows == [["al", 1.25, 1]] and "newer" not in printed
    file.write_text(HOURS + "vi,9,3\n")
    os.utime(file, (0, 0))  # as when an older download is moved into place
    assert "The file work.csv is newer than the copy" in query(sql)[1]
    connect()
    rows, printed = query(sql)
    assert rows == [["vi", 3, 1]] and "newer" not in printed


def test_a_file_that_changes_while_it_is_read_leaves_the_copy(connect, tmp_path, monkeypatch):
    (file := tmp_path / "work.csv").write_text(HOURS)
    connect("work.csv")
    file.write_text("other,n\nx,1\n")
    as_csv = copies.as_csv
    monkeypatch.setattr(copies, "as_csv", lambda table: file.write_text("other\n") and as_csv(table))
    assert "work.csv changed while it was being read" in connect(succeeds=False)
    assert list(source(tmp_path).tables["work"].columns) == ["user", "hours", "days"]


def test_a_second_file_joins_a_source_or_replaces_its_files(connect, tmp_path):
    (tmp_path / "work.csv").write_text(HOURS)
    (tmp_path / "rates.csv").write_text("al,9\njo,8\n")
    connect("work.csv")
    connect("rates.csv", "--name", "work", "--for", "rates.csv", "--header-row", "0")
    connect()
    assert {name: len(table.columns) for name, table in source(tmp_path).tables.items()} == {
        "work": 3,
        "rates": 2,
    }
    connect("rates.csv", "--name", "work", "--replace")
    assert list(source(tmp_path).tables) == ["rates"]
    assert "connect them with --name work" in connect("work.csv", "--name", "other")


def test_a_refresh_that_would_skip_a_table_changes_nothing(connect, tmp_path):
    (folder := tmp_path / "work").mkdir()
    for name in ("hours", "rates"):
        (folder / f"{name}.csv").write_text(HOURS)
    connect("work")
    (folder / "rates.csv").write_text('a,b\n"x,1\n')
    assert "a table would be missing. rates.csv: line 2" in connect(succeeds=False)


def test_what_is_left_out_is_kept_in_the_sources_file_unless_it_is_private(connect, tmp_path):
    (tmp_path / "work.csv").write_text(HOURS + "Total,8,7\n")
    assert "left out, a total: line 5 (Total | 8 | 7)" in connect("work.csv")
    assert source(tmp_path).tables["work"].skipped == ["line 5, a total: Total | 8 | 7"]
    connect("--leave-out", "work.hours")
    assert source(tmp_path).tables["work"].skipped == ["line 5, a total"]


@pytest.mark.parametrize(
    ("cell", "said"), [("12", "Copied work: 2 rows"), ("12345.678", "a row may take 8 kB")]
)
def test_a_very_wide_table_loads_or_meets_a_true_limit(connect, tmp_path, cell, said):
    lines = [[f"c{n}" for n in range(1500)], [cell] * 1500, [f"{cell}1"] * 1500]
    (tmp_path / "work.csv").write_text("\n".join(map(",".join, lines)))
    assert said in connect("work.csv", succeeds="Copied" in said)


@pytest.mark.parametrize(
    "line", ["notes: Order #1 is a test", "notes: Revenue: net of tax", "notes: See #sales"]
)
def test_a_note_that_yaml_would_misread_gets_advice(tmp_path, line):
    (path := tmp_path / "work.yaml").write_text(f"values: true  # as it was\n{line}\n")
    with pytest.raises(ValueError, match=r"line 2: .*[Pp]ut quotes around"):
        read_file(SourceFile, path)
    check_quotes(f'notes: "{line}" # why\nvalues: true #why\n')
