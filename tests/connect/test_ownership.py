"""A project owns its data, however its folder is copied, moved, restored or taken apart."""

import asyncio
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from uuid import uuid4

import psycopg
import pytest
from dotenv import dotenv_values
from langgraph.checkpoint.base import empty_checkpoint
from typer.testing import CliRunner

from huddle.cli import app
from huddle.cli.commands.connect import connect as connect_command
from huddle.sql.config import read_tools_file
from huddle.threads.database import ThreadDatabase
from tests.connect.assistant import edit
from tests.connect.test_project import copy_url, texts
from tests.support.chat import call
from tests.support.server import HUDDLE, question, serving

pytestmark = pytest.mark.system

TOTAL = "SELECT sum(amount) AS total FROM shop"


@pytest.fixture
def refresh(connect):
    """Connect a folder's file, which holds this amount."""

    def run(folder, amount):
        folder.mkdir(exist_ok=True)
        (folder / "shop.csv").write_text(f"item,amount\nKettle,{amount}\n")
        return connect("shop.csv", folder=folder)

    return run


@pytest.fixture
def total(cluster_url):
    def read(folder):
        with psycopg.connect(copy_url(folder, cluster_url)) as copy:
            return copy.execute(TOTAL).fetchone()[0]

    return read


@pytest.fixture
def threads(empty_database):
    """Open a folder's threads, perhaps add one, and count them."""

    async def count(folder, add=False):
        folder.mkdir(exist_ok=True)
        async with ThreadDatabase(empty_database, folder) as database:
            await database.prepare()
            if add:
                place = {"configurable": {"thread_id": str(uuid4()), "checkpoint_ns": ""}}
                await database.saver.aput(place, empty_checkpoint(), {}, {})
            return len(await database.saver.threads())

    return count


def huddle(folder, *arguments):
    return subprocess.run([HUDDLE, *arguments], cwd=folder, capture_output=True, text=True)


def disconnect(folder, name, succeeds=True):
    with chdir(folder):
        done = CliRunner().invoke(app, ["disconnect", name], catch_exceptions=False)
    assert (done.exit_code == 0) == succeeds, done.output
    return done.output


def copied(folder, name):
    subprocess.run(["cp", "-a", folder, folder.with_name(name)], check=True)
    return folder.with_name(name)


def copy_of(folder):
    return dotenv_values(folder / ".env")["SOURCE_SHOP_DATABASE"]


def exists(cluster_url, copy):
    found = (
        "SELECT FROM pg_database WHERE datname = %(name)s UNION SELECT FROM pg_roles WHERE rolname = %(name)s"
    )
    with psycopg.connect(cluster_url) as cluster:
        return bool(cluster.execute(found, {"name": copy}).rowcount)


def test_a_copied_folder_never_answers_from_the_originals_data(tmp_path, refresh, total):
    refresh(original := tmp_path / "original", 5)
    copy = copied(original, "copy")
    refresh(original, 777)
    refused = huddle(copy, "tool", "query-shop", f"sql={TOTAL}")
    assert refused.returncode == 1 and "777" not in refused.stdout
    assert f"copy of the project in {original}" in refused.stderr and "huddle connect" in refused.stderr
    refresh(copy, 5)
    assert (total(original), total(copy)) == (777, 5)


def test_refreshing_the_copy_of_a_moved_folder_leaves_that_one_its_data(tmp_path, refresh, total):
    refresh(tmp_path / "first", 5)
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    refresh(copy := copied(moved, "copy"), 7)
    assert (total(moved), total(copy)) == (5, 7)
    refresh(moved, 6)
    assert (total(moved), total(copy)) == (6, 7)


def test_a_new_project_where_another_was_has_its_own_data(tmp_path, refresh, total):
    refresh(place := tmp_path / "place", 5)
    moved = place.rename(tmp_path / "moved")
    refresh(place, 7)
    assert (total(moved), total(place)) == (5, 7)


async def test_a_server_answers_from_a_refresh_made_after_its_folder_moved(tmp_path, refresh, hosted):
    refresh(tmp_path / "first", 5)
    with serving([HUDDLE, "serve"], tmp_path / "first", {}, "/ready") as server:
        moved = (tmp_path / "first").rename(tmp_path / "moved")
        refresh(moved, 777)
        hosted.model.script(call("query-shop", sql=TOTAL), lambda request: request.results[0])
        output = await server.client().runs.wait(None, "react", input=question("What is the total?"))
        assert "777" in output["messages"][-1]["content"]
        assert (await server.client().http.get("/ready"))["ready"]


async def test_a_moved_folder_gets_its_threads_back_from_a_copy_that_was_opened_first(tmp_path, threads):
    await threads(tmp_path / "first", add=True)
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    await threads(copy := copied(moved, "copy"))
    assert (await threads(moved), await threads(copy)) == (1, 0)


async def test_a_restored_folder_has_its_threads_and_keeps_those_it_adds(tmp_path, threads, caplog):
    await threads(tmp_path / "first", add=True)
    restored = copied(tmp_path / "first", "restored")
    shelved = (tmp_path / "first").rename(tmp_path / "shelved")
    assert await threads(restored, add=True) == 2
    assert (await threads(shelved), await threads(restored)) == (0, 2)
    assert f"{restored}, which keeps its threads" in caplog.text


async def test_a_clone_at_another_path_is_told_how_to_get_the_threads(tmp_path, threads, caplog):
    await threads(tmp_path / "first", add=True)
    shutil.rmtree(tmp_path / "first")
    clone = tmp_path / "clone"
    assert await threads(clone) == 0
    command = re.search(r"first has 1 saved thread\..* with: (.*)", caplog.text)[1]
    await (await asyncio.create_subprocess_shell(command, cwd=clone)).wait()
    assert await threads(clone) == 1


async def test_the_servers_folder_is_closed_though_it_was_there_already(tmp_path, threads):
    (state := tmp_path / ".langgraph_api").mkdir()
    state.chmod(0o755)
    await threads(tmp_path)
    assert state.stat().st_mode & 0o777 == 0o700


def test_of_two_first_connects_one_waits(tmp_path, connect, total, capsys):
    """In threads, since two processes seldom start close enough together."""
    (tmp_path / "shop.csv").write_text("item,amount\n" + "Kettle,1\n" * 100)
    with chdir(tmp_path), ThreadPoolExecutor(2) as pool:
        for run in [pool.submit(connect_command, ["shop.csv"]) for _ in range(2)]:
            run.result()
    assert "Waiting for another command" in capsys.readouterr().out and total(tmp_path) == 100
    assert list(read_tools_file(tmp_path / "tools.yaml").tools) == ["query-shop", "lookup-shop"]


def test_disconnecting_undoes_connecting(tmp_path, connect, refresh, cluster_url):
    (tmp_path / "stock.csv").write_text("item,units\nKettle,3\n")
    connect("stock.csv")
    before = texts(tmp_path)
    refresh(tmp_path, 5)
    copy = copy_of(tmp_path)
    assert "kept" not in disconnect(tmp_path, "shop")
    assert texts(tmp_path) == before | {"shop.csv": b"item,amount\nKettle,5\n"}
    assert not exists(cluster_url, copy)
    assert "There are: stock." in disconnect(tmp_path, "../shop", succeeds=False)
    assert "suite.yaml still has cases for stock" in disconnect(tmp_path, "stock")
    connect("stock.csv")
    assert (tmp_path / "tools.yaml").read_bytes() == before["tools.yaml"]


def test_disconnecting_keeps_the_users_writing_and_breaks_no_other_specialist(tmp_path, refresh, total):
    refresh(tmp_path, 5)
    edit(tmp_path / "sources" / "shop.yaml", "notes: ''", "notes: Net of tax.")
    edit(tmp_path / "specialists" / "shop.md", "You answer", "Be brief. You answer")
    edit(tmp_path / "tools.yaml", "Run one SELECT", "Run my own SELECT")
    other = tmp_path / "specialists" / "audit.md"
    other.write_text("---\ndescription: Audits\ntools: [query-shop]\n---\nAudit.")
    assert "audit.md uses query-shop" in disconnect(tmp_path, "shop", succeeds=False) and total(tmp_path) == 5
    other.unlink()
    assert "kept in disconnected/shop" in disconnect(tmp_path, "shop")
    kept = b"".join(texts(tmp_path / "disconnected" / "shop").values())
    assert all(words in kept for words in (b"Net of tax.", b"Be brief.", b"my own SELECT"))
    assert not [*tmp_path.glob("sources/*"), *tmp_path.glob("specialists/*")]


def test_disconnecting_in_a_copied_folder_leaves_the_originals_data(tmp_path, refresh, total):
    refresh(original := tmp_path / "original", 5)
    copy = copied(original, "copy")
    assert "Its copy stays" in disconnect(copy, "shop")
    assert "uses that copy" in disconnect(copy, copy_of(original), succeeds=False)
    assert total(original) == 5


def test_doctor_lists_a_copy_with_no_project_and_how_to_remove_it(tmp_path, refresh, cluster_url, hosted):
    for name in ("kept", "deleted"):
        refresh(tmp_path / name, 5)
    left = copy_of(tmp_path / "deleted")
    shutil.rmtree(tmp_path / "deleted")
    hosted.model.brain = lambda request: call("ready")
    done = huddle(tmp_path / "kept", "doctor")
    assert done.returncode == 0 and f"huddle disconnect {left}" in done.stdout
    assert copy_of(tmp_path / "kept") not in done.stdout
    disconnect(tmp_path, left)
    assert not exists(cluster_url, left)
