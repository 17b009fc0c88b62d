"""Documents that need no server, and reports that are sent once."""

import asyncio
import base64
import email
import json
import os
import re
import signal
import subprocess
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from email.policy import default
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import httpx
import openpyxl
import pytest
import yaml
from aiosmtpd.controller import Controller
from playwright.async_api import expect

from tests.support.browser import HOSTILE, chromium, look, visiting
from tests.support.chat import call
from tests.support.errands import BISHAN
from tests.support.offline import free_port
from tests.support.server import HUDDLE, serving
from tests.users.firm import MARKED, USERS, key_of, keys, login, make_shop

BY_CITY = {"measures": "sum(orders.total)", "by": "customer.city, orders.placed"}
IN_A_CELL = HOSTILE.replace('"', "")
ASKED = f"Takings by city </script>{HOSTILE}"


def write(folder, reports, **lookups):
    entries = [
        {"question": question, "specialist": "shop", "tool": "lookup-shop", **call}
        for question, call in {"Takings by city": {"arguments": BY_CITY}, **lookups}.items()
    ]
    (folder / "checked.yaml").write_text(yaml.safe_dump(entries))
    (folder / "reports.yaml").write_text(yaml.safe_dump(reports))


def huddle(folder, *arguments, succeeds=True):
    done = subprocess.run([HUDDLE, *arguments], cwd=folder, capture_output=True, text=True)
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return " ".join((done.stdout + done.stderr).split())


@contextmanager
def inboxes():
    """A real SMTP server and a webhook. The hook answers only once `gate` is set."""
    got = SimpleNamespace(mail=[], hooks=[], gate=threading.Event())

    class Mail:
        async def handle_DATA(self, server, session, envelope):
            got.mail.append(email.message_from_bytes(envelope.content, policy=default))
            return "250 OK"

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            got.hooks.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            got.gate.wait(60)
            self.send_response(200)
            self.end_headers()

    smtp, hook = Controller(Mail(), "127.0.0.1", free_port()), ThreadingHTTPServer(("127.0.0.1", 0), Hook)
    got.to_mail = f"mailto://127.0.0.1:{smtp.port}?from=huddle@example.com&to=north@example.com"
    got.to_hook = f"json://127.0.0.1:{hook.server_port}/"
    smtp.start()
    threading.Thread(target=hook.serve_forever, daemon=True).start()
    try:
        yield got
    finally:
        got.gate.set()
        smtp.stop()
        hook.shutdown()


@pytest.fixture
def sales(tmp_path, connect, hosted):
    """A source of one file, with a row in the last whole month."""
    last_month = (datetime.now(UTC).replace(day=1) - timedelta(days=3)).date()
    rows = ["day,what,amount", f"{last_month},=1+1,5", "2020-01-02,007,7.5", f"2020-01-03,{IN_A_CELL},9"]
    (tmp_path / "shop.csv").write_text("\n".join(rows) + "\n")
    connect("shop.csv")
    listed = {
        "arguments": {"by": "shop.day, shop.what, shop.amount"},
        "chart": {"kind": "bar", "x": "day", "y": "amount"},
    }
    latest = {"arguments": {"measures": "sum(shop.amount)", "period": "last month"}}
    write(
        tmp_path, {"monday": {"questions": [ASKED, "Last month?"]}}, **{ASKED: listed, "Last month?": latest}
    )
    return last_month


def test_a_workbook_has_real_numbers_and_dates_and_text_that_stays_text(sales, tmp_path):
    huddle(tmp_path, "report", "monday", "--output", "monday.xlsx")
    book = openpyxl.load_workbook(tmp_path / "monday.xlsx")
    heading, *rows = book["Table 1"].iter_rows()
    assert [each.value for each in heading] == ["day", "what", "amount"]
    assert [each.value for each in rows[1]] == [datetime(2020, 1, 2), "007", 7.5]
    assert (rows[0][1].value, rows[0][1].data_type) == ("=1+1", "s")
    assert (
        book["Answers"]["B3"].value.startswith("Total amount: 5")
        and "Data fetched on" in book["Answers"]["C3"].value
    )
    assert "Charts" in book.sheetnames and not (tmp_path / "monday.xlsx").stat().st_mode & 0o077


@pytest.mark.system
def test_a_newer_file_is_copied_first_and_a_stale_figure_is_never_given(sales, tmp_path, hosted):
    with (tmp_path / "shop.csv").open("a") as file:
        file.write(f"{sales},new,100\n")
    assert "Total amount: 105" in huddle(tmp_path, "report", "monday")
    (tmp_path / "shop.csv").write_bytes(b"")
    said = huddle(tmp_path, "report", "monday", succeeds=False)
    assert "have changed, and cannot be read" in said and "105" not in said and not hosted.model.requests


@pytest.mark.system
def test_a_question_or_a_delivery_that_fails_is_told(sales, tmp_path, hosted):
    with inboxes() as got:
        to = [got.to_mail, "${NOT_SET}", f"json://127.0.0.1:{free_port()}/secret-token"]
        reports = {"monday": {"questions": ["Last month?", "Anything else?"], "to": to}}
        (tmp_path / "reports.yaml").write_text(yaml.safe_dump(reports))
        said = huddle(tmp_path, "report", "monday", "--send", succeeds=False)
    (mail,) = got.mail
    assert mail["Subject"] == "monday (incomplete)" and not hosted.model.requests
    assert "is not a checked question" in (
        body := mail.get_body().get_content()
    ) and "amount: 5" in body.replace("&nbsp;", " ")
    assert "NOT_SET is not set" in said and "refused, or not confirmed" in said
    hosted.model.brain = lambda request: call("ready")
    said = huddle(tmp_path, "doctor", succeeds=False)
    assert "“Anything else?” was not answered" in said and "refused" in said and "secret-token" not in said


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        ("schedule: weekly", "five fields"),
        ("timezone: Mars", "zone's name"),
        ("usr: north", "Extra"),
        ("user:", "at least 1"),
    ],
)
def test_a_mistake_in_the_file_is_named_with_its_line(field, cause, tmp_path):
    (tmp_path / "langgraph.json").write_text("{}")
    (tmp_path / "reports.yaml").write_text(f"monday:\n  questions: [Why?]\n  {field}\n")
    said = huddle(tmp_path, "report", "monday", succeeds=False)
    assert "reports.yaml: line 3: monday" in said and cause in said


async def opened_offline(browser, path, name):
    """Open every citation of a saved file, and return its text. Nothing may be fetched, or run."""
    faults = []
    async with await browser.new_context(offline=True, viewport={"width": 1400, "height": 860}) as context:
        page = await context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("request", lambda sent: sent.url.startswith(("file:", "data:")) or faults.append(sent.url))
        await page.goto(path.as_uri())
        await expect((figures := page.locator("main .figure")).first).to_be_visible()
        await look(page, name)
        for figure in await figures.all():
            await figure.click()
            await expect(page.get_by_role("dialog").locator("mark").first).to_be_visible()
            await expect(page.get_by_role("dialog")).to_contain_text("Fetched by")
        await look(page, f"{name}-cited")
        for picture in await page.locator("main img").all():
            assert await picture.evaluate("each => each.naturalWidth > 100")
        if folder := os.getenv("PAGE_PICTURES"):
            await page.emulate_media(media="print")
            await page.pdf(path=Path(folder, f"{name}.pdf"), prefer_css_page_size=True)
        assert await page.title() != "run" and not faults, faults
        return await page.locator("main").inner_text(), await page.locator("main img").count()


@pytest.mark.system
async def test_a_saved_report_opens_with_no_network(sales, tmp_path):
    huddle(tmp_path, "report", "monday", "--output", "monday.html")
    async with chromium() as browser:
        text, pictures = await opened_offline(browser, tmp_path / "monday.html", "saved-report")
    assert ASKED in text and IN_A_CELL in text and "Data fetched" in text and pictures == 1


async def test_a_valuation_is_saved_from_the_page_with_only_what_it_cites(server, model, tmp_path):
    async with chromium() as browser:
        async with visiting(browser, server.url) as visitor:
            await visitor.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
            await visitor.ask(BISHAN.question)
            await visitor.ask("Is 650k fair for a 4-room at 308A Punggol Walk?")
            await visitor.button("Copy").last.click()
            assert "Punggol" in await visitor.page.evaluate("navigator.clipboard.readText()")
            await visitor.button("Save").last.click()
            await expect(visitor.page.get_by_text("every row of each result that they cite")).to_be_visible()
            await visitor.look("saving")
            (saved := tmp_path / "answer.html").write_bytes(
                (await visitor.download(visitor.button("Web page"))).read_bytes()
            )
        text, _ = await opened_offline(browser, saved, "saved-valuation")
    assert "$650,000" in text and "bishan" not in saved.read_text().lower()
    huddle(tmp_path, "ask", BISHAN.question, "--url", server.url, "--output", "remote.html")
    assert "Bishan" in (tmp_path / "remote.html").read_text()


def wait_for(condition, seconds=100):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.mark.system
async def test_a_scheduled_report_is_sent_once_though_the_server_is_killed(tmp_path, connect, hosted):
    connect(make_shop(tmp_path))
    (tmp_path / "users.yaml").write_text(USERS)
    with inboxes() as got:
        report = {"questions": ["Takings by city"], "user": "north", "to": [got.to_hook, "${SALES_MAIL}"]}
        write(tmp_path, {"monday": report | {"schedule": "0 0 29 2 1"}})
        settings = keys("north", "south") | {"SALES_MAIL": got.to_mail}
        with serving([HUDDLE, "serve"], tmp_path, settings, "/ready") as server:
            soon = datetime.now(ZoneInfo("Asia/Kolkata")) + timedelta(seconds=65)
            write(
                tmp_path,
                {
                    "monday": report
                    | {"schedule": f"{soon.minute} {soon.hour} * * *", "timezone": "Asia/Kolkata"}
                },
            )
            await asyncio.to_thread(wait_for, lambda: got.hooks)
            os.killpg(server.process.pid, signal.SIGKILL)  # while it waits to hear from the hook
            server.process.wait()
        assert not got.mail
        got.gate.set()
        with serving([HUDDLE, "serve"], tmp_path, settings, "/ready") as server:

            def listed(user):
                return httpx.get(f"{server.url}/chat/reports", headers=login(user)).json()

            await asyncio.to_thread(wait_for, lambda: listed("north")[0]["is_ended"])
            # Neither a client nor a second instance can have it sent again.
            await server.client(**login("south")).runs.wait(
                None, "huddle_reports", input={"report": "monday"}
            )
            huddle(tmp_path, "report", "monday", "--send", "--if-due")
            ((sent,), others) = listed("north"), listed("south")
            address = f"{server.url}/chat/reports/{sent['id']}.html"
            assert (
                not others
                and (await asyncio.to_thread(httpx.get, address, headers=login("south"))).status_code == 404
            )
            async with chromium() as browser, visiting(browser, server.url) as visitor:
                await visitor.sign_in(key_of("north"))
                await visitor.page.get_by_role("link", name="Reports").click()
                await expect(visitor.page.locator("#view")).to_contain_text("SALES_MAIL: sent")
                await visitor.look("reports")
                assert "Leeds" in (await visitor.download(visitor.button("Web page"))).read_text()
    (hook,), (mail,) = got.hooks, got.mail
    assert sorted(sent["deliveries"].values()) == ["sent", "unknown"] and not hosted.model.requests
    pages = [
        base64.b64decode(hook["attachments"][0]["base64"]),
        next(mail.iter_attachments()).get_payload(decode=True),
    ]
    for text in (hook["message"], *(each.decode().partition('id="saved"')[2] for each in pages)):
        assert "Leeds" in text and not MARKED.search(re.sub(r"[0-9a-f]{12}|\bt[0-9a-f]{4}\b", "", text))
