import json
import os
import signal
import threading
import time

import httpx
import pytest

from huddle.cli.remote import credentials
from tests.support.bookings import booked, booking_errand
from tests.support.chat import Failure
from tests.support.errands import BISHAN, HOUSE
from tests.support.offline import CLOSED_URL
from tests.support.playbook import Playbook


def test_a_server_gives_what_the_process_does(huddle, server, model):
    here = huddle("ask", BISHAN.question)
    there = huddle("ask", BISHAN.question, "--url", server.url, "--model", "chosen")
    assert (there.exit_code, there.stdout) == (0, here.stdout)
    assert there.stderr.splitlines()[:3] == here.stderr.splitlines()[:3]
    assert model.requests[-1].body["model"] == "chosen"


def test_a_report_and_an_approval(huddle, person, server, model, sample_stack):
    errand = booking_errand("Remy Remote")
    model.brain = Playbook(errand, HOUSE)
    assert huddle("ask", errand.question, "--url", server.url, typed="a\n").exit_code == 0
    assert booked(sample_stack.database_url, "Remy Remote") == [(2, "confirmed")]
    result = huddle("ask", HOUSE.question, "--url", server.url, "--graph", "research", "--json")
    assert json.loads(result.stdout)["report"]["sources"] == ["https://homes.example/prices"]


def test_failures_name_their_cause(huddle, server, model):
    model.brain = lambda request: Failure(402)
    for arguments, cause in [
        ([server.url], "the account has no credit"),
        ([server.url, "--graph", "ruter"], "ruter"),
        ([CLOSED_URL], "Check --url"),
    ]:
        result = huddle("ask", "Hi", "--url", *arguments)
        assert (result.exit_code, result.stdout) == (1, "")
        assert cause in result.stderr


def test_ctrl_c_cancels_the_run_on_the_server(huddle, server, model):
    def press_ctrl_c():
        deadline = time.monotonic() + 30
        while not model.busy and time.monotonic() < deadline:
            time.sleep(0.02)
        if model.busy:
            os.kill(os.getpid(), signal.SIGINT)

    model.delay = 60
    threading.Thread(target=press_ctrl_c, daemon=True).start()
    assert huddle("ask", HOUSE.question, "--url", server.url).exit_code == 130
    [thread] = httpx.post(f"{server.url}/threads/search", json={"limit": 1, "sort_by": "created_at"}).json()
    runs = httpx.get(f"{server.url}/threads/{thread['thread_id']}/runs").json()
    assert [run["status"] for run in runs] == ["interrupted"]


@pytest.mark.parametrize(
    ("url", "key", "sent"),
    [
        ("https://huddle.example", None, {"api_key": None}),
        ("https://a.langgraph.app.example", None, {"api_key": None}),
        ("http://a.us.langgraph.app", None, {"api_key": None}),
        ("https://a.us.langgraph.app", None, {"api_key": "lsv2-mine"}),
        ("https://a.us.langgraph.app", "k\n", {"api_key": None, "headers": {"Authorization": "Bearer k"}}),
    ],
)
def test_a_langsmith_key_goes_only_to_langsmith(monkeypatch, url, key, sent):
    monkeypatch.setenv("LANGSMITH_API_KEY", "lsv2-mine")
    assert credentials(url, key) == sent
