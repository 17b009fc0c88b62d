"""Threads that are cancelled, long, oddly fed or busy at once."""

import asyncio
import json

import pytest

from tests.support.chat import call
from tests.support.conversation import MODEL_GRAPHS, TEAM_GRAPHS, Conversation
from tests.support.errands import errand_for
from tests.support.playbook import Errand, Part, Playbook

every_graph = pytest.mark.parametrize("name", MODEL_GRAPHS)


@every_graph
async def test_a_run_cancelled_mid_tool_leaves_a_working_thread(name, model, hosted):
    chat, errand = Conversation(name), errand_for(name)
    async with hosted.tools_hanging() as reached:
        run = asyncio.create_task(chat.ask(errand.question))
        await reached()
        run.cancel()
        await asyncio.gather(run, return_exceptions=True)
    model.requests.clear()
    turn = await chat.ask(errand.question)
    assert errand.parts[0].fact_in(turn.answer) and turn.receipt["model_calls"] == len(model.requests)
    assert "This got no answer" in model.requests[0].text


@pytest.mark.system  # 450 turns
@every_graph
async def test_turn_50_works_like_turn_2_and_costs_the_same_as_turn_25(name, model):
    chat, costs = Conversation(name, max_model_calls=6), []
    for _ in range(50):
        model.requests.clear()
        turn = await chat.ask(errand_for(name).question)
        costs.append((turn.receipt["outcome"], turn.tools, len(model.requests), len(model.requests[0].text)))
    assert costs[49][:3] == costs[1][:3] and costs[49][0] == "answered"
    assert costs[49][3] == pytest.approx(costs[24][3], abs=20)  # rows' numbers gain a digit


@every_graph
async def test_a_budget_stop_is_not_inherited(name, model):
    chat = Conversation(name)
    await chat.ask(errand_for(name).question, max_model_calls=1)
    turn = await chat.ask(errand_for(name).question)
    assert turn.receipt["outcome"] == "answered" and "stopped early" not in turn.answer


@every_graph
async def test_content_in_blocks_is_read_and_no_content_is_asked_about(name, model):
    chat, errand = Conversation(name), errand_for(name)
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    for nothing in ("", "  ", []):
        turn = await chat.ask(nothing)
        assert "no text" in turn.answer and turn.receipt["model_calls"] == 0
    assert errand.parts[0].fact_in(
        (await chat.ask([image, {"type": "text", "text": errand.question}])).answer
    )


@every_graph
async def test_a_question_past_the_limit_is_refused_before_any_call(name, model):
    chat = Conversation(name)
    with pytest.raises(ValueError, match="1,000,000 characters; the limit is 20,000"):
        await chat.ask("word," * 200_000)
    assert not model.requests
    assert (await chat.ask(errand_for(name).question)).receipt["outcome"] == "answered"
    assert model.requests[0].text.count("word,") < 1000


@pytest.mark.parametrize("name", TEAM_GRAPHS)
async def test_rows_stay_out_of_checkpoints(name, model):
    rows = Part(
        "sql",
        "List the sales.",
        "find-sales",
        {"limit": 5000, "from_month": "all"},
        r'"total_rows":(\d+)',
        "There are {} sales.",
    )
    model.brain = Playbook(Errand("Every sale, please.", (rows,)))
    chat = Conversation(name)
    await chat.ask("Every sale, please.")
    (table,) = [item for item in chat.graph.store.search(("huddle",)) if item.namespace[-1] == "tables"]
    assert len(json.loads(table.value["rows"])) == 5000
    assert chat.checkpoint_bytes() < len(table.value["rows"]) / 10
    assert len(str((await chat.graph.aget_state(chat.config)).values)) < 3000


@pytest.mark.parametrize("name", TEAM_GRAPHS)
async def test_runs_at_once_share_no_model_variable_or_table(name, model):
    def errand(question, code, finds):
        return Errand(
            question,
            (
                Part(
                    "python",
                    f"Run for: {question[:-1]}!",
                    "run_python",
                    {"code": code},
                    finds,
                    "It gave {} there.",
                ),
            ),
        )

    words = ["quince", "berry", "cherry", "damson"]
    keep = {word: errand(f"Keep {word}.", f"fruit = '{word}'\n'kept'.upper()", "(KEPT)") for word in words}
    recall = errand("What is it?", "fruit.upper()", r"'([A-Z]+)'")
    first = Conversation(name)
    chats = {word: first.on_new_thread(model=word) for word in words}
    model.brain = Playbook(*keep.values(), recall)
    await asyncio.gather(*(chat.ask(keep[word].question) for word, chat in chats.items()))
    turns = await asyncio.gather(*(chat.ask(recall.question) for chat in chats.values()))
    assert [turn.answer for turn in turns] == [f"It gave {word.upper()} there." for word in words]
    for request in model.requests:
        assert not any(word in request.text.lower() for word in words if word != request.body["model"])


async def test_another_threads_table_cannot_be_read(model):
    chat = Conversation("react")
    model.script(call("price-stats"), "Here.")
    (handle,) = (await chat.ask("Go")).output["messages"][-1].response_metadata["tables"]
    for reader, allowed in ((chat, True), (chat.on_new_thread(), False)):
        model.script(call("run_python", code=f"len(table('{handle}'))"), "Here.")
        assert (await reader.ask("Go")).tools == [("run_python", allowed)]
