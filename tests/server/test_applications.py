"""The three applications, through the real server."""

import re

import httpx

from tests.support.bookings import APPROVE, booked, booking_errand
from tests.support.errands import GREETING, HOUSE, PUNGGOL_CHART
from tests.support.playbook import Playbook
from tests.support.server import question


async def test_collaboration_links_a_chart_that_the_server_serves(server, model):
    output = await server.client().runs.wait(None, "collaboration", input=question(PUNGGOL_CHART.question))
    (url,) = re.findall(r"!\[.+\]\((\S+)\)", output["messages"][-1]["content"])
    assert url.startswith(server.url)
    async with httpx.AsyncClient() as browser:
        assert (await browser.get(url)).content.startswith(b"\x89PNG")


async def test_the_concierge_books_after_approval_but_not_when_typed_over(server, model, sample_stack):
    client, errand = server.client(), booking_errand("Guest Served")
    model.brain = Playbook(errand, GREETING)
    thread = (await client.threads.create())["thread_id"]
    await client.runs.wait(thread, "concierge", input=question(errand.question))
    typed_over = await client.runs.wait(thread, "concierge", input=question(GREETING.question))
    assert typed_over["messages"][-1]["content"] == GREETING.closing

    waiting = await client.runs.wait(
        thread, "concierge", input=question(errand.question), context={"model": "chosen"}
    )
    (pause,) = waiting["__interrupt__"]
    assert "200 EUR" in pause["value"]["action_requests"][0]["description"]
    assert booked(sample_stack.database_url, "Guest Served") == []
    for _ in range(2):
        await client.runs.wait(thread, "concierge", command={"resume": APPROVE})
    state = await client.threads.get_state(thread)
    assert "is confirmed now" in state["values"]["messages"][-1]["content"]
    assert model.requests[-1].body["model"] == "chosen"
    assert booked(sample_stack.database_url, "Guest Served") == [(2, "confirmed")]


async def test_research_returns_its_report(server, model):
    output = await server.client().runs.wait(None, "research", input=question(HOUSE.question))
    assert set(output) == {"messages", "receipt", "report"}
    assert output["report"]["sources"] == ["https://homes.example/prices"]
    assert output["report"]["summary"] in output["messages"][-1]["content"]
