"""A backup that is taken while a server is busy opens elsewhere."""

import asyncio
import os
import re
from itertools import cycle, islice

import httpx
import pytest

from tests.faults.test_approvals import new_guest
from tests.support.bookings import APPROVE, booked, booking_errand
from tests.support.errands import BISHAN, PUNGGOL_CHART
from tests.support.playbook import Playbook
from tests.support.server import HUDDLE, question, serving

pytestmark = pytest.mark.system


async def huddle(folder, environment, *arguments):
    process = await asyncio.create_subprocess_exec(
        HUDDLE, *arguments, cwd=folder, env=os.environ | environment
    )
    assert await process.wait() == 0


async def opened(server, thread):
    """Each finished answer of a thread, by its id, with its citations, results, tables and charts."""
    found = {}
    async with httpx.AsyncClient(base_url=server.url, timeout=30) as page:

        async def get(path, **query):
            return (await page.get(path, params=query)).raise_for_status()

        for message in (await get(f"/threads/{thread}/state")).json()["values"].get("messages", []):
            about = message.get("response_metadata", {})
            if (receipt := about.get("receipt")) and not message["id"].startswith("interim-"):
                paths = ["results", *(f"tables/{handle}" for handle in about["tables"])]
                shown = [await get(f"/chat/threads/{thread}/{path}", answer=message["id"]) for path in paths]
                charts = [await get(link) for link in re.findall(r"/charts/\w+\.png", message["content"])]
                found[message["id"]] = {
                    "citations": receipt["citations"],
                    "shown": [each.json() for each in shown],
                    "charts": [each.content for each in charts],
                }
    return found


async def test_twenty_conversations_and_an_approval(
    model, hosted, sample_stack, sample_home, other_url, other_home, tmp_path
):
    here, there = ({**hosted.environment(), "HUDDLE_HOME": str(home)} for home in (sample_home, other_home))
    original, moved, twin = folders = [tmp_path / name for name in ("original", "moved", "twin")]
    for folder in folders:
        folder.mkdir()
    done, waiting = booking_errand(early := new_guest()), booking_errand(late := new_guest())
    model.brain, file = Playbook(done, waiting, BISHAN, PUNGGOL_CHART), tmp_path / "backup"

    async def talk(thread, errand):
        await client.runs.wait(thread, "router", input=question(errand.question))

    async def keep_talking(thread):
        while not file.exists():
            await talk(thread, BISHAN)

    with serving([HUDDLE, "serve"], original, here, "/ready") as server:
        client = server.client()
        booker, paused, *busy = [(await client.threads.create())["thread_id"] for _ in range(22)]
        errands = [done, waiting, *islice(cycle([PUNGGOL_CHART, BISHAN, BISHAN, BISHAN]), 20)]
        await asyncio.gather(*map(talk, [booker, paused, *busy], errands))
        await client.runs.wait(booker, "router", command={"resume": APPROVE})
        model.delay = 1
        await asyncio.gather(huddle(original, here, "backup", file), *map(keep_talking, busy))
        model.delay = 0
        before = {thread: await opened(server, thread) for thread in (booker, *busy)}

    await asyncio.gather(huddle(moved, there, "restore", file), huddle(twin, here, "restore", file))
    answers = {key: answer for each in before.values() for key, answer in each.items()}
    assert sum(bool(answer["charts"]) for answer in answers.values()) == 5
    assert any(answer["citations"] for answer in answers.values())

    for folder, environment, url in ((moved, there, other_url), (twin, here, sample_stack.database_url)):
        with serving([HUDDLE, "serve"], folder, environment, "/ready") as server:
            client = server.client()
            threads = await client.threads.search(limit=100)
            ids = {each["thread_id"] for each in threads}
            assert len(ids) == 22 and (ids > before.keys() if folder == moved else ids.isdisjoint(before))
            after = {key: answer for each in ids for key, answer in (await opened(server, each)).items()}
            assert after == {key: answers[key] for key in after}
            assert all(next(iter(each)) in after for each in before.values())

            (asking,) = [each["thread_id"] for each in threads if each["interrupts"]]
            assert (len(booked(url, early)), len(booked(url, late))) == (1, 0)
            await client.runs.wait(asking, "router", command={"resume": APPROVE})
            assert (len(booked(url, early)), len(booked(url, late))) == (1, 1)

            cut_off = [
                each["thread_id"]
                for each in threads
                if each["status"] == "interrupted" and not each["interrupts"]
            ]
            carried_on = await asyncio.gather(*(client.runs.wait(each, "router") for each in cut_off))
            assert cut_off and all("Bishan is $" in each["messages"][-1]["content"] for each in carried_on)
            print(f"{len(after)} finished turns opened, and {len(cut_off)} carried on")
