"""The checkpointer and the Store in Postgres."""

import json
import shutil
from uuid import uuid4

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.conformance import checkpointer_test, validate

from huddle.database.projects import ID_FILE
from huddle.domains import ROLES
from huddle.threads.database import ThreadDatabase, _storable_json
from huddle.tools.charts.store import load_chart
from huddle.turn.store import thread_namespace
from tests.support.errands import BISHAN, GREETING, PUNGGOL_CHART, REVERSE
from tests.support.threads import Operated, asking, rows_naming


async def test_langgraphs_own_suite_for_checkpointers(database):
    @checkpointer_test(name="ThreadSaver")
    async def saver():
        yield database.saver

    results = (await validate(saver)).results
    assert all(results[name].detected for name in ("delete_thread", "delete_for_runs", "copy_thread"))
    assert [failure for result in results.values() for failure in result.failures] == []


@pytest.mark.parametrize("size", [1, 15, 16, 17, 4111, 4112, 4113, 8208, 100_000])
async def test_a_value_of_any_size_comes_back_whole(size, database):
    value = (bytes(range(256)) * 400)[:size]
    checkpoint = empty_checkpoint() | {"channel_values": {"raw": value}, "channel_versions": {"raw": "1"}}
    place = {"configurable": {"thread_id": uuid4(), "checkpoint_ns": ""}}
    await database.saver.aput(place, checkpoint, {}, {"raw": "1"})
    assert (await database.saver.aget(place))["channel_values"] == {"raw": value}


async def test_a_long_threads_messages_are_not_stored_again_each_turn(database, model):
    async def stored():
        async with database.saver.connection() as connection:
            found = await connection.execute(
                "SELECT (SELECT sum(length(blob)) FROM checkpoint_blobs WHERE thread_id = %(id)s)"
                " + (SELECT sum(length(piece)) FROM blob_pieces WHERE thread_id = %(id)s) AS size",
                {"id": chat.id},
            )
            return (await found.fetchone())["size"]

    chat = Operated("react", database)
    earlier = [(role, f"{uuid4()} " * 20) for _ in range(300) for role in ("user", "assistant")]
    await chat.start({"messages": [*earlier, ("user", GREETING.question)]})
    before = await stored()
    await chat.start(asking(GREETING.question))
    assert await stored() - before < 60_000 < before / 8


async def test_deleting_takes_all_that_a_thread_stored_but_a_copys_chart(database, model, sample_stack):
    chat = Operated("router", database)
    await chat.start(asking(REVERSE.question))
    answer = (await chat.start(asking(PUNGGOL_CHART.question))).values["messages"][-1].text
    chart, original = answer.partition("/charts/")[2][:32], chat.id
    with psycopg.connect(sample_stack.database_url, autocommit=True) as connection:
        names = [original, thread_namespace("", original)[1]]
        assert {"checkpoints", "store", "chart_threads", "threads"} <= set(rows_naming(connection, *names))
        await chat.move_to_a_copy()
        assert await load_chart(chart) and not rows_naming(connection, names[1])
        await database.saver.adelete_thread(chat.id)
        assert not rows_naming(connection, *names, chat.id, thread_namespace("", chat.id)[1], chart)


async def test_only_threads_unused_for_so_long_expire(database, model):
    old, new = Operated("react", database), Operated("react", database)
    for chat in (old, new):
        await chat.start(asking(BISHAN.question))
    async with database.saver.connection() as connection:
        aged = "UPDATE threads SET updated_at = now() - interval '31 days' WHERE thread_id = %s"
        await connection.execute(aged, [old.id])
    assert await database.saver.expire(30) == [old.id]
    assert not (await old.state()).values and (await new.state()).values


async def test_threads_follow_a_project_that_moves_and_not_one_that_is_copied(sample_stack, model, tmp_path):
    async def threads_of(name, question=None):
        (tmp_path / name).mkdir(exist_ok=True)
        async with ThreadDatabase(sample_stack.database_url, tmp_path / name) as opened:
            await opened.prepare()
            if question:
                await Operated("react", opened).start(asking(question))
            return [thread.title for thread in await opened.saver.threads()]

    assert await threads_of("première", GREETING.question) == [GREETING.question]
    assert await threads_of("other") == []
    (tmp_path / "première").rename(tmp_path / "déplacé")
    assert await threads_of("déplacé") == [GREETING.question]
    shutil.copytree(tmp_path / "déplacé", tmp_path / "copy")
    assert await threads_of("copy") == []
    (tmp_path / "déplacé" / ID_FILE).unlink()
    assert await threads_of("déplacé") == [GREETING.question]


async def test_no_role_of_a_sql_tool_can_reach_them(database, sample_stack):
    query = (
        "SELECT bool_or(has_schema_privilege(%s, oid, 'USAGE')) FROM pg_namespace "
        "WHERE nspname LIKE 'huddle_threads%%'"
    )
    with psycopg.connect(sample_stack.database_url) as connection:
        assert [connection.execute(query, [role.name]).fetchone() for role in ROLES] == [(False,)] * len(
            ROLES
        )


@settings(deadline=None)
@given(st.text(st.sampled_from("\\u0\0\ud800é")))
def test_any_text_in_metadata_becomes_json_that_postgres_takes(text):
    assert json.loads(_storable_json(text)) == text.replace("\0", "").replace("\ud800", "?")
