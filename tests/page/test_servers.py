"""The page on other servers: with keys, on a connected project, and at a first start."""

import httpx
import psycopg
import yaml
from playwright.async_api import expect

from tests.connect import shop
from tests.connect.conftest import connect  # noqa: F401
from tests.connect.test_every_source import queries, script
from tests.support.browser import holding_the_answer, visiting
from tests.support.server import HUDDLE, serving

KEYS = {"alice": "alice-key-0123456789", "bob": "bob-key-0123456789ab"}


async def test_a_connected_project_with_keys_shows_each_user_their_own(browser, tmp_path, connect, hosted):  # noqa: F811
    connect(*shop.as_sqlite(tmp_path))
    script(hosted, queries(shop.BEST_PRODUCT), "Kettle took $273.50.")
    keys = {"HUDDLE_API_KEYS": ",".join(f"{user}:{key}" for user, key in KEYS.items())}
    with serving([HUDDLE, "serve"], tmp_path, keys, "/ready") as server:
        assert f"Huddle's page: {server.url}/chat" in server.log.read_text()
        async with visiting(browser, server.url) as visitor:
            page, fetched = visitor.page, []
            await visitor.sign_in("wrong")
            await expect(page.locator("#key-problem")).to_have_text("This server does not know that key.")
            await visitor.look("key")
            await visitor.sign_in(KEYS["alice"])
            await expect(page.locator(".starters li").first).to_contain_text("total amount of lines")
            await visitor.look("connected")
            with holding_the_answer(hosted.model):
                await visitor.send(shop.QUESTION)
                await expect(page.locator(".diagram .active")).to_have_text("shop")
                await page.reload()
                await expect(page.locator(".call")).to_contain_text("query-shop")
            page.on("request", lambda sent: "/chat/threads/" in sent.url and fetched.append(sent.url))
            await visitor.button("$273.50").click()
            await expect(visitor.source.locator("tr.lit")).to_contain_text("Kettle")
            await expect(visitor.source.locator("pre")).to_have_text(shop.BEST_PRODUCT)
            saved = await visitor.download(visitor.button("Download CSV"))
            assert '"Kettle",273.5' in saved.read_text()
            await page.keyboard.press("Escape")
            await page.locator("summary").click()
            saved = await visitor.download(visitor.button("Download as a test case"))
            (case,) = yaml.safe_load(saved.read_text())
            assert shop.BEST_PRODUCT in case["expect_call"][0]["arguments"].values()

            address = page.url
            await page.get_by_label("Your question", exact=True).fill("A private draft")
            await visitor.button("Sign out").click()
            assert "Kettle" not in await page.content()
            await visitor.sign_in(KEYS["bob"])
            await expect(page.get_by_text("None yet.")).to_be_visible()
            await expect(page.get_by_label("Your question", exact=True)).to_have_value("")
            await page.goto(address)
            await expect(page.locator("#view [role=alert]")).to_contain_text("no such conversation")

        assert len(fetched) == 3
        async with httpx.AsyncClient() as client:
            for url in fetched:
                logins = [{"X-Api-Key": KEYS["alice"]}, {"X-Api-Key": KEYS["bob"]}, {}]
                assert [(await client.get(url, headers=each)).status_code for each in logins] == [
                    200,
                    404,
                    401,
                ]
            assert (await client.post(f"{server.url}/chat/prose", json=[])).status_code == 401


async def test_a_first_start_shows_the_data_loading_until_it_is_there(browser, server, sample_stack):
    def set_status(state, detail=None):
        with psycopg.connect(sample_stack.database_url) as database:
            database.execute("UPDATE hdb_data_status SET state = %s, detail = %s", [state, detail])

    set_status("loading")
    try:
        async with visiting(browser, server.url) as visitor:
            notices = visitor.page.locator("#notices")
            await expect(notices).to_contain_text("is loading")
            await visitor.look("loading")
            set_status("failed", "sales.csv has no column month. Check HUDDLE_DATA.")
            await expect(notices).to_contain_text("has no column month. Check HUDDLE_DATA.")
            await visitor.look("load-failed")
            set_status("sample")
            await expect(notices).to_contain_text("made-up sample")
    finally:
        set_status("sample")
