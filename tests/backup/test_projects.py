"""What a backup holds, what a restore refuses, and that a failure changes nothing."""

import json
import random
import shutil
from uuid import uuid4
from zipfile import ZipFile

import psycopg
import pytest
from dotenv import dotenv_values

from huddle.backup.archive import MANIFEST, checked_archive
from huddle.cli.terminal.console import Loop
from huddle.database.ownership import STATE_FOLDER
from huddle.database.projects import register_project, schema_of
from huddle.locks import LockFolder
from huddle.threads.database import ThreadDatabase
from huddle.turn.store import thread_namespace
from tests.connect.test_project import copy_url
from tests.support.stacks import new_database

pytestmark = pytest.mark.system

_BOOK = "SELECT hotels.book('Lighthouse', (current_date + %s)::text, 1, %s, '', %s)"
_CLONED = shutil.ignore_patterns(".env", STATE_FOLDER, "*.values.yaml", "*.found.json")
_days = iter(range(600, 700))


def rows(url, query, *arguments):
    with psycopg.connect(url) as database:
        return database.execute(query, arguments or None).fetchall()


def writes_of(thread):
    return ".".join([*thread_namespace("ann", thread), "writes"])


def fill(url, folder):
    """Give a project one row of each kind, all of which hold the word that is returned."""

    async def prepare():
        async with ThreadDatabase(url, folder) as threads:
            await threads.prepare()

    with Loop() as loop:
        loop.run(prepare())
    word, thread, project = uuid4().hex, str(uuid4()), register_project(url, folder)[0]
    with psycopg.connect(url) as database:
        (booked,) = database.execute(_BOOK, [next(_days), f"Ann {word}", word]).fetchone()
        database.execute(f"""
            SET search_path = {schema_of(project)}, huddle_meta;
            INSERT INTO threads VALUES ('{thread}', '{word}', '{{"owner": "ann"}}');
            INSERT INTO charts VALUES ('{word}', 'png');
            INSERT INTO chart_threads VALUES ('{thread}', '{word}');
            INSERT INTO usage (project, username, turn) VALUES ('{project}', 'ann', '{word}');
            INSERT INTO feedback VALUES ('{word}', '{project}', 'ann', now(), true, '{word}', '', '', '[]');
            INSERT INTO reports VALUES ('{word}', '{project}', '{word}', now(), 'ann')""")
        record = json.dumps({"result": booked})
        database.execute("INSERT INTO store VALUES (%s, 'key', %s)", [writes_of(thread), record])
    return word


def everything(url, folder):
    """All that a restore could change."""
    tables = rows(url, "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname ~ '^h[uo]'")
    counts = " UNION ".join(f"SELECT '{table}', count(*) FROM {table}" for (table,) in tables)
    return (
        dict(rows(url, counts)),
        rows(url, "SELECT datname FROM pg_database UNION SELECT rolname FROM pg_roles ORDER BY 1"),
        {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")},
    )


def rewritten(backup, change):
    """A backup with sound checksums, whose manifest and parts have been changed."""
    with ZipFile(backup) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(parts.pop(MANIFEST))
    change(manifest, parts)
    with ZipFile(path := backup.with_name(uuid4().hex), "w") as archive:
        for name, content in (parts | {MANIFEST: json.dumps(manifest)}).items():
            archive.writestr(name, content)
    return path


class Shop:
    def __init__(self, folder, huddle, url):
        self.folder, self.backup, self.clone = folder / "shop", folder / "shop.backup", folder / "clone"
        self.folder.mkdir()
        (self.folder / "shop.csv").write_text("item,amount,secret\nKettle,30,x\nPan,12,y\n")
        huddle(self.folder, "connect", "shop.csv", "--leave-out", "shop.secret")
        self.word = fill(url, self.folder)
        self.said = huddle(self.folder, "backup", "../shop.backup")
        shutil.copytree(self.folder, self.clone, ignore=_CLONED)


@pytest.fixture
def shop(tmp_path, huddle, cluster_url):
    return Shop(tmp_path, huddle, cluster_url)


def holds_the_shop(url, folder, word):
    project = register_project(url, folder)[0]
    ((thread, title),) = rows(url, f"SELECT thread_id, title FROM {schema_of(project)}.threads")
    assert title == word
    assert rows(url, f"SELECT prefix FROM {schema_of(project)}.store") == [(writes_of(thread),)]
    charts = (
        f"SELECT chart FROM huddle_meta.chart_threads JOIN {schema_of(project)}.threads ON thread = thread_id"
    )
    assert rows(url, charts) == [(word,)]
    for table, column in {"usage": "turn", "feedback": "remark", "reports": "name"}.items():
        assert rows(url, f"SELECT {column} FROM huddle_meta.{table} WHERE project = %s", project) == [(word,)]
    nights = "SELECT count(*) FROM hotels.bookings JOIN hotels.taken_nights ON booking = reference"
    assert rows(url, f"{nights} WHERE request = %s", word) == [(1,)]
    assert rows(copy_url(folder, url), "SELECT sum(amount) FROM shop") == [(42,)]
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        rows(copy_url(folder, url), "SELECT secret FROM shop")


def test_a_copy_moves_to_another_home(shop, huddle, other_home, other_url):
    assert shop.said.startswith("Saved 1 thread and the copy of shop to ../shop.backup.")
    said = huddle(shop.clone, "restore", "../shop.backup", home=other_home)
    assert said == "Restored 1 thread and the copy of shop. New logins are in .env.\n"
    holds_the_shop(other_url, shop.clone, shop.word)
    for name in ("sources/shop.values.yaml", "sources/.shop.found.json"):
        assert (shop.clone / name).read_bytes() == (shop.folder / name).read_bytes()
    private = (shop.backup, shop.clone / ".env", shop.clone / "sources/shop.values.yaml")
    assert {path.stat().st_mode & 0o777 for path in private} == {0o600}


def test_it_holds_no_password_and_nothing_of_another_project(shop, huddle, cluster_url, tmp_path):
    (neighbour := tmp_path / "neighbour").mkdir()
    theirs = fill(cluster_url, neighbour)
    huddle(shop.folder, "backup", tmp_path / "later")
    with ZipFile(tmp_path / "later") as archive:
        held = b"".join(map(archive.read, archive.namelist())).decode(errors="replace")
    assert shop.word in held and theirs not in held
    assert dotenv_values(shop.folder / ".env")["SOURCE_SHOP_PASSWORD"] not in held


def test_beside_the_original_each_goes_its_own_way(shop, huddle, cluster_url):
    async def delete_threads():
        async with ThreadDatabase(cluster_url, shop.clone) as threads:
            await threads.prepare()
            assert await threads.saver.expire(0)

    shutil.copy(shop.folder / ".env", shop.clone)
    huddle(shop.clone, "restore", shop.backup)
    holds_the_shop(cluster_url, shop.clone, shop.word)
    with Loop() as loop:
        loop.run(delete_threads())
    huddle(shop.clone, "disconnect", "shop")
    holds_the_shop(cluster_url, shop.folder, shop.word)


def test_a_database_of_the_users_own_is_restored_to(shop, huddle, other_url, configure):
    with new_database(other_url) as url:
        configure(HUDDLE_DATABASE_URL=url)
        huddle(shop.clone, "restore", shop.backup)
        assert rows(url, "SELECT project, turn FROM huddle_meta.usage") == [("", shop.word)]
        assert "1 thread and the copy of shop" in huddle(shop.clone, "backup", "../again")


def test_nothing_is_overwritten(shop, huddle, cluster_url, tmp_path):
    def refusal(folder, command="restore", file=shop.backup):
        before = everything(cluster_url, tmp_path)
        said = huddle(folder, command, file, succeeds=False)
        assert everything(cluster_url, tmp_path) == before
        return said

    assert "already exists" in refusal(shop.folder, "backup")
    assert "cannot be written" in refusal(shop.folder, "backup", "no/such/folder")
    assert "not a project" in refusal(tmp_path, "backup", "new")
    assert "there is no sources/shop.yaml" in refusal(tmp_path)
    assert "shop is already connected" in refusal(shop.folder)
    (values := shop.clone / "sources/shop.values.yaml").write_text("tables: {}")
    assert "shop.values.yaml already exists" in refusal(shop.clone)
    values.unlink()
    fill(cluster_url, shop.clone)
    with LockFolder(shop.clone / STATE_FOLDER).lock("server"):
        assert "A server is running" in refusal(shop.clone)
    assert "already has threads" in refusal(shop.clone)


def test_a_bad_file_changes_nothing(shop, huddle, other_home, other_url, tmp_path):
    def file_of(content):
        (path := tmp_path / uuid4().hex).write_bytes(content)
        return path

    def changed(change):
        return rewritten(shop.backup, change)

    def with_a_path(manifest, parts):
        manifest["files"].append("../../a.values.yaml")
        parts["files/../../a.values.yaml"] = b""

    def with_a_second_copy_cut_off(manifest, parts):
        manifest["copies"]["more"], parts["copies/more"] = {}, parts["copies/shop"][:-200]

    whole = shop.backup.read_bytes()
    with ZipFile(shop.backup) as archive:
        place = archive.getinfo("copies/shop").header_offset + 200
    with ZipFile(tmp_path / "foreign.zip", "w") as archive:
        archive.writestr("notes.txt", "Hello")
    shutil.copy(shop.clone / "sources/shop.yaml", shop.clone / "sources/more.yaml")
    (shop.clone / ".env").write_text("HUDDLE_MODEL=mine\n")
    cases = {
        tmp_path / "missing": "cannot be read",
        file_of(b""): "not a backup",
        file_of(whole[: len(whole) // 2]): "cut off",
        file_of(whole[:place] + bytes(8) + whole[place + 8 :]): "damaged",
        tmp_path / "foreign.zip": "not a backup",
        changed(lambda manifest, _: manifest.update(format=2, huddle="9.0")): "format 2, from Huddle 9.0",
        changed(lambda _, parts: parts.pop("tables/threads")): "tables/threads is missing",
        changed(with_a_path): "no valid huddle-backup.json",
        changed(lambda manifest, _: manifest["tables"]["threads"].append("mood")): "Upgrade",
        changed(with_a_second_copy_cut_off): "pg_restore failed",
    }
    before = everything(other_url, tmp_path)
    for file, cause in cases.items():
        assert cause in huddle(shop.clone, "restore", file, home=other_home, succeeds=False)
        assert everything(other_url, tmp_path) == before, cause


def test_a_flipped_bit_is_noticed_or_harmless(shop):
    def parts_of(path):
        with checked_archive(path) as (archive, manifest):
            return manifest, {name: archive.read(name) for name in manifest.parts()}

    whole, sound, chance = shop.backup.read_bytes(), parts_of(shop.backup), random.Random(1)
    for place in chance.sample(range(len(whole)), 1000):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << chance.randrange(8)
        shop.backup.write_bytes(damaged)
        try:
            assert parts_of(shop.backup) == sound
        except ValueError as error:
            assert "is damaged" in str(error)


def test_a_booking_needs_a_free_room_there(shop, huddle, cluster_url, other_home, other_url):
    ((day,),) = rows(
        cluster_url, "SELECT check_in - current_date FROM hotels.bookings WHERE request = %s", shop.word
    )
    rows(other_url, _BOOK, day, "Bob Lim", "rival")
    before = everything(other_url, shop.clone)
    assert "hotel is full here" in huddle(shop.clone, "restore", shop.backup, home=other_home, succeeds=False)
    assert everything(other_url, shop.clone) == before

    rows(
        other_url, "INSERT INTO hotels.rooms SELECT id, 2 FROM hotels.hotels WHERE city = 'Kiel' RETURNING 1"
    )
    huddle(shop.clone, "restore", shop.backup, home=other_home)
    holds_the_shop(other_url, shop.clone, shop.word)
