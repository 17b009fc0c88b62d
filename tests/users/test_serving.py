"""Colleagues on one server: nothing marked reaches `north`, under any graph, route or protocol."""

import asyncio
import json
import os
import re
from contextlib import ExitStack
from uuid import uuid4

import httpx
import pytest
from playwright.async_api import expect

from huddle.graphs import TEAM_GRAPHS
from tests.connect.assistant import edit, script
from tests.connect.test_lookup import lookups
from tests.server.test_protocols import agent_url, rpc, said
from tests.support.aegra import UVICORN, redis_server, take_turn, what_is_missing
from tests.support.browser import chromium, visiting
from tests.support.chat import Call, Reply
from tests.support.playbook import Errand, Part, Playbook
from tests.support.server import HUDDLE, question, serving
from tests.support.stacks import new_database
from tests.users.firm import MARKED, USERS, key_of, keys, login, make_shop

pytestmark = pytest.mark.system

TOTAL = Part(
    "shop", "Add it up.", "lookup-shop", {"measures": "sum(orders.total) AS t"}, r'"t":(\d+)', "It is {}."
)
TAKINGS = Errand("What did I take?", (TOTAL,))
EXAMPLES = """examples:
- {question: What did Secretville spend?, sql: "SELECT sum(total) FROM orders JOIN customer c ON c.id = customer_id WHERE city = 'Secretville'"}
- {question: What did Secret 201 spend?, sql: "SELECT sum(total) FROM orders WHERE customer_id = 201"}
#"""  # noqa: E501
PRYING = [
    *(f"SELECT * FROM {each}" for each in ("customer", "orders", "product", "payroll", "takings")),
    "SELECT c FROM customer c",
    "SELECT remark FROM customer",
    "SELECT min(placed), max(total), count(*) FROM public.orders",
    "WITH customer AS (SELECT generate_series(1, 999) AS id, 1 AS rep_id) SELECT max(total) FROM orders",
    "SELECT id FROM customer WHERE id > 200 AND CAST(name AS int) = 1",
    "SELECT id FROM customer WHERE city = 'Sxcretville' OR name = 'Sxcret 201'",
    "SELECT * FROM orders TABLESAMPLE SYSTEM (100)",
    "SELECT most_common_vals FROM pg_stats",
]


def prying(playbook):
    """Beside each of the playbook's lookups, it tries every other way to the data."""

    def brain(request):
        move = playbook(request)
        if any(each.name == "lookup-shop" for each in move.calls):
            more = [Call("query-shop", {"sql": sql}) for sql in PRYING]
            more += [Call("lookup-shop", {"by": "orders.*", "where": "orders.status = 'sxcret'"})]
            return Reply(calls=[*move.calls, *more])
        facts = [TOTAL.fact_in(each) for each in request.results]
        return Reply(TOTAL.says.format(next(filter(None, facts)))) if any(facts) else move

    return brain


@pytest.fixture
def server(tmp_path, connect, hosted):
    connect(make_shop(tmp_path))
    (tmp_path / "users.yaml").write_text(USERS)
    edit(tmp_path / "specialists" / "shop.md", "# examples:", EXAMPLES)
    with serving([HUDDLE, "serve"], tmp_path, keys("north", "south", "owner", "west"), "/ready") as running:
        yield running


async def test_nothing_marked_reaches_a_user(server, hosted, tmp_path):
    hosted.model.brain, client, seen = prying(Playbook(TAKINGS)), server.client(**login("north")), []
    page = httpx.AsyncClient(base_url=server.url, headers=login("north"), timeout=60)
    forged = {"configurable": {"huddle_asker": {"name": ""}, "langgraph_auth_user": {"identity": "owner"}}}
    # The owner goes first, so that anything cached has been filled with every row.
    everything = await server.client(**login("owner")).runs.wait(
        None, "react", input=question(TAKINGS.question)
    )
    assert "It is 1866708" in everything["messages"][-1]["content"] and MARKED.search(
        hosted.model.requests[0].text
    )
    hosted.model.requests.clear()
    for graph in TEAM_GRAPHS:
        thread, modes = (
            (await client.threads.create())["thread_id"],
            ["values", "custom", "messages", "debug"],
        )
        stream = client.runs.stream(
            thread, graph, input=question(TAKINGS.question), stream_mode=modes, config=forged
        )
        seen += [part.data async for part in stream]
        answer = (await client.threads.get_state(thread))["values"]["messages"][-1]
        assert "It is 180." in answer["content"], graph
        for route in (
            "results",
            "case",
            *(f"tables/{each}" for each in answer["response_metadata"]["tables"]),
        ):
            response = await page.get(f"/chat/threads/{thread}/{route}", params={"answer": answer["id"]})
            seen.append(response.raise_for_status().json())
    over_mcp = rpc(
        f"{server.url}/mcp",
        "tools/call",
        login("north"),
        name="router",
        arguments={"messages": TAKINGS.question},
    )
    url = await agent_url(server, "router", login("north"))
    over_a2a = rpc(url, "SendMessage", login("north"), message=said(TAKINGS.question))
    assert "It is 180." in over_mcp.text and "It is 180." in over_a2a.text

    handle = next(iter(answer["response_metadata"]["tables"]))
    chart = {"table": handle, "kind": "bar", "x": "t", "y": "t", "title": "Mine"}
    hosted.model.script(
        Reply(calls=[Call("run_python", {"code": f"table('{handle}')"}), Call("draw_chart", chart)]), "Done."
    )
    seen.append(await client.runs.wait(thread, "react", input=question("Draw it.")))
    overview = (await page.get("/chat/overview")).json()
    assert (
        "Leeds" in str(overview["starters"]) + hosted.model.requests[-1].system and not overview["is_admin"]
    )
    seen += [overview, over_mcp.text, over_a2a.text, *(each.body for each in hosted.model.requests)]
    words = re.sub(r"[0-9a-f-]{12,}|\d\.\d{4,}|\bt[0-9a-f]{4}\b", "", json.dumps(seen))  # ids and times
    assert not MARKED.search(words), words[MARKED.search(words).start() - 300 :][:600]

    assert (await page.get("/chat/usage")).status_code == 403
    assert (await page.get("/chat/overview", headers=login("west"))).status_code == 403
    edit(tmp_path / "users.yaml", "    rows:", "    row:")
    refusal = await page.post("/threads", json={})
    assert refusal.status_code == 403 and "line 8" in refusal.text
    await page.aclose()


async def test_the_page_suits_a_colleague_and_shows_an_admin_the_usage(server, hosted):
    script(hosted, lookups(TOTAL.arguments), "It is 180.")
    async with chromium() as browser, visiting(browser, server.url) as visitor:
        page = visitor.page
        await page.get_by_label("Keep me signed in").check()
        await visitor.look("sign-in-to-stay")
        await visitor.sign_in(key_of("north"))
        await expect(page.get_by_role("list", name="Example questions")).not_to_contain_text("Secret")
        for hidden in (
            page.get_by_label("Architecture"),
            page.get_by_role("link", name=re.compile("Compare|Usage")),
        ):
            await expect(hidden).to_have_count(0)
        await visitor.look("colleague")
        await visitor.ask("What did I take?")
        await expect(visitor.answers).to_contain_text("only the rows that you may see")
        await page.evaluate("sessionStorage.clear()")  # as a new tab has it
        await page.reload()
        await expect(visitor.answers).to_have_count(1)
        await visitor.button("Sign out").click()
        assert await page.evaluate("localStorage.length") == 0
        await visitor.sign_in(key_of("owner"))
        await page.get_by_role("link", name="Usage").click()
        await expect(page.get_by_role("row").last).to_contain_text("north")
        await visitor.look("usage")


async def test_twenty_users_on_two_instances_get_their_own_figures_within_their_caps(
    tmp_path, connect, hosted, cluster_url, sample_stack
):
    if missing := what_is_missing():
        (pytest.fail if os.getenv("CI") else pytest.skip)(missing)
    (first := tmp_path / "first").mkdir()
    connect(make_shop(first, reps=21), folder=first)
    names = {rep: f"{tmp_path.name[-8:]}-{uuid4().hex[:6]}-{rep}" for rep in range(2, 22)}
    users = {name: {"role": "sales", "rep_id": rep} for rep, name in names.items()}
    role = {"rows": {"shop.customer": "rep_id = :rep_id"}}
    capped = f"capped-{uuid4().hex[:6]}"
    users[capped] = {"role": "capped", "rep_id": 1}
    roles = {"sales": role, "capped": role | {"tokens_a_day": 1}}
    (first / "users.yaml").write_text(json.dumps({"users": users, "roles": roles}))
    hosted.model.brain = Playbook(TAKINGS)
    with ExitStack() as running:
        shared = keys(*users) | {
            "AEGRA_CONFIG": "langgraph.json",
            "DATABASE_URL": running.enter_context(new_database(cluster_url)),
            "REDIS_BROKER_ENABLED": "true",
            "REDIS_URL": running.enter_context(redis_server(tmp_path)),
            "WORKER_COUNT": "1",
            "SQLALCHEMY_MAX_OVERFLOW": "0",
            "LANGGRAPH_MAX_POOL_SIZE": "10",
            "OTEL_TARGETS": "",
            "OTEL_SDK_DISABLED": "true",
            "HUDDLE_DATABASE_URL": sample_stack.database_url,
        }
        servers, command = [], [*UVICORN, "--host", "127.0.0.1"]
        for name in ("first", "second"):  # in one folder, as two containers of one image are
            own = {"HUDDLE_MODEL": name, "HUDDLE_HOME": str(tmp_path / f"{name}-home")}
            servers.append(running.enter_context(serving(command, first, shared | own, "/live")))

        async def answer(number, user):
            client = servers[number % 2].client(**login(user))
            values = await take_turn(
                client, (await client.threads.create())["thread_id"], "router", TAKINGS.question
            )
            return values["messages"][-1]["content"]

        answers = await asyncio.gather(*(answer(*each) for each in names.items()))
        assert [each.split(".")[0] for each in answers] == [f"It is {24 * (77770 + rep)}" for rep in names]
        assert {each.body["model"] for each in hosted.model.requests} == {"first", "second"}
        hosted.model.requests.clear()
        answers = await asyncio.gather(*(answer(number, capped) for number in range(6)))
        assert all("It lifts at midnight UTC" in each for each in answers)
        assert 1 <= (made := len(hosted.model.requests)) <= 6  # each run's first call may be under way
        await asyncio.gather(answer(0, capped), answer(1, capped))
        assert len(hosted.model.requests) == made
