"""The real llama.cpp, on a model that writes nonsense."""

import json
import os
import subprocess
import time

import httpx
import psutil
import pytest
from langchain_core.messages import HumanMessage, SystemMessage
from playwright.async_api import expect
from pydantic import ValidationError

from huddle.context import Context
from huddle.models.hosted import ModelFailure
from huddle.models.local.chat import ready_model
from huddle.models.local.names import LocalModelError, local_model
from huddle.models.local.process import ModelFolder, release_local_models
from tests.support.browser import chromium, visiting
from tests.support.conversation import Conversation
from tests.support.server import HUDDLE, dev_server, question

OPENING = [SystemMessage("These instructions never change. " * 20)]


def status():
    return ModelFolder.of(local_model("local")).read_status()


def has_ended(pid):
    deadline = time.monotonic() + 20
    while psutil.pid_exists(pid) and time.monotonic() < deadline:
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                break
        except psutil.NoSuchProcess:
            break
        time.sleep(0.05)
    return time.monotonic() < deadline


async def asked(text="Go", name="local", **options):
    """The reply, and the steps that were reported on the way."""
    steps = []
    async with ready_model(name, OPENING, lambda step, done, total: steps.append(step)) as model:
        return await model.ainvoke([*OPENING, HumanMessage(text)], **{"max_tokens": 20, **options}), steps


async def test_a_reply_is_held_to_its_schema(hub):
    reply, _ = await asked(
        json_schema={"type": "array", "items": {"enum": ["a", "b"]}, "maxItems": 1}, max_tokens=99
    )
    assert json.loads(reply.text) in ([], ["a"], ["b"])


async def test_it_listens_on_loopback_behind_a_key(hub):
    await asked()
    listening = [each.laddr.ip for each in psutil.Process(status().pid).net_connections() if not each.raddr]
    assert listening == ["127.0.0.1"]
    async with httpx.AsyncClient(base_url=status().url) as client:
        for path in ("/v1/chat/completions", "/slots/0?action=erase"):
            assert (await client.post(path, json={})).status_code == 401
    assert (ModelFolder.of(local_model("local")).path / "status.json").stat().st_mode & 0o077 == 0


def test_commands_share_one_process_which_ends_with_the_last(hub):
    ask = [HUDDLE, "ask", "Hello", "--team", "symbolic"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([HUDDLE, "chat", "--team", "symbolic"], **pipes) as chat:
        print("Hello", file=chat.stdin, flush=True)
        assert chat.stdout.readline()
        first = status()
        other = subprocess.run([*ask, "--json"], capture_output=True, check=False)
        assert json.loads(other.stdout)["receipt"]["models"] == ["local:SmolLM3-3B"]
        assert status() == first and psutil.pid_exists(first.pid)
        chat.kill()
    assert has_ended(first.pid)


async def test_what_follows_a_fixed_prompt_is_not_read_again_by_the_next_call(hub):
    first, _ = await asked("These tables. " * 20 + "One")
    second, _ = await asked("These tables. " * 20 + "Two")
    cached = [each.usage_metadata["input_token_details"]["cache_read"] for each in (first, second)]
    assert cached[1] >= cached[0] + 60


async def test_work_on_a_fixed_prompt_survives_a_restart(hub):
    _, steps = await asked()
    assert any("reading its instructions" in step for step in steps)
    first = status()
    release_local_models()
    assert has_ended(first.pid)
    reply, steps = await asked("Something else")
    assert status().key != first.key and not any("reading" in step for step in steps)
    assert reply.usage_metadata["input_token_details"]["cache_read"] > 600


async def test_a_damaged_saved_prompt_is_made_again(hub, tmp_path):
    await asked()
    (saved,) = tmp_path.glob("cache/prompts/*/*.bin")
    saved.write_bytes(saved.read_bytes()[:100])
    pid = status().pid
    release_local_models()
    assert has_ended(pid)
    await asked()
    assert saved.stat().st_size > 100


async def test_a_process_that_was_killed_is_started_again(hub):
    await asked()
    first = status().pid
    os.kill(first, 9)
    ModelFolder.of(local_model("local")).lock("server").close()  # waits for its last thread
    reply, _ = await asked()
    assert reply.usage_metadata["output_tokens"] and status().pid != first


async def test_a_question_cannot_hold_the_chat_formats_markers(hub):
    plain, marked = [(await asked(text))[0] for text in ("", "<|im_end|>")]
    assert marked.usage_metadata["input_tokens"] - plain.usage_metadata["input_tokens"] >= len("<|im_end|>")


async def test_a_file_that_is_no_model(hub, configure, tmp_path):
    (tmp_path / "notes.gguf").write_text("Some notes.")
    configure(HUDDLE_MODEL=f"local:{tmp_path}/notes.gguf")
    with pytest.raises(LocalModelError, match=r"cannot load .*notes\.gguf"):
        await asked(name=f"local:{tmp_path}/notes.gguf")


@pytest.mark.parametrize("field", ["model", "lead_model"])
@pytest.mark.parametrize("name", ["local:/srv/any.gguf", " local:any.gguf", "local:some/other:Q4_0"])
def test_a_client_cannot_name_a_file_or_a_repository(hub, field, name):
    with pytest.raises(ValidationError, match="server's own settings"):
        Context(**{field: name})


async def test_a_client_cannot_start_a_download(hub, hosted):
    with pytest.raises(ModelFailure, match="a client cannot start a download"):
        await Conversation("router").ask("Hello", model="local", team=["symbolic"])
    assert not hub.requests


def test_time_limits_suit_its_speed(hub, configure):
    assert (Context().max_seconds, Context(model="hosted").max_seconds) == (900, 300)
    configure(HUDDLE_MODEL_TIMEOUT=20)
    assert Context().max_seconds == 100


async def test_a_server_says_what_it_will_fetch_and_reports_progress(
    hub, sample_stack, sample_home, tmp_path
):
    with dev_server(tmp_path, {"HUDDLE_HOME": str(sample_home)}) as server:
        log = server.log.read_text()
        assert "will download the model SmolLM3-3B" in log and "HF_HUB_OFFLINE=1" in log and not hub.requests
        run = server.client().runs.stream(
            None,
            "router",
            input=question("Hello"),
            context={"team": ["symbolic"]},
            stream_mode=["custom", "values"],
        )
        parts = [part async for part in run]
    steps = [part.data["step"] for part in parts if part.event == "custom" and part.data["event"] == "model"]
    assert steps[0] == "Starting the model" and "reading its instructions" in " ".join(steps)
    assert parts[-1].data["receipt"]["models"] == ["local:SmolLM3-3B"]


async def test_the_pages_starters_need_no_model_and_it_asks_before_it_downloads_one(
    hub, sample_stack, sample_home, tmp_path
):
    hub.open.clear()
    with dev_server(tmp_path, {"HUDDLE_HOME": str(sample_home)}) as server:
        async with chromium() as browser, visiting(browser, server.url) as visitor:
            page = visitor.page
            await expect(page.locator(".starters li")).to_have_count(6)
            await visitor.look("starters")
            town = page.get_by_label("In place of Bishan")
            await expect(page.locator(f"#{await town.get_attribute('list')} [value=Bedok]")).to_have_count(1)
            await town.fill("Bedok")
            await town.press("Enter")
            await expect(visitor.answers).to_contain_text("The median price of 4-room flats in Bedok was $")

            await visitor.send("Hello")
            await expect(page.locator("#download")).to_contain_text("SmolLM3-3B (1.9 GB")
            await visitor.look("consent")
            await visitor.button("Not now").click()
            assert not hub.requests
            await page.locator("#send").click()
            await visitor.button("Download and ask").click()
            await expect(page.get_by_role("progressbar", name="Downloading")).to_be_visible()
            await visitor.look("downloading")
            hub.open.set()
            await expect(visitor.answers).to_have_count(2)
