from tests.support.chat import Call, Reply, call
from tests.support.conversation import Conversation
from tests.support.errands import HOUSE


async def test_the_next_turn_starts_with_the_last_speaker(model):
    chat = Conversation("network")
    assert (await chat.ask(HOUSE.question)).receipt["specialists"] == ["sql", "web"]
    assert (await chat.ask(HOUSE.question)).receipt["specialists"] == ["web"]
    model.script("I only know about flats.")
    assert (await chat.ask("And now?", team=["sql"])).receipt["specialists"] == ["sql"]
    assert "hand_over" not in model.requests[-1].tools


async def test_a_call_beside_a_handover_runs_and_its_result_is_passed_on(model):
    model.script(
        Reply("So far so good.", [Call("price-stats", {}), Call("hand_over", {"to": "web"})]), "Here you are."
    )
    turn = await Conversation("network").ask("Go")
    assert turn.tools == [("price-stats", True)]
    assert "median_price" in model.requests[-1].text and "So far so good." in model.requests[-1].text


async def test_of_two_handovers_the_first_wins_and_hears_of_the_second(model):
    both = [
        Call("hand_over", {"to": "web", "note": "Find it."}),
        Call("hand_over", {"to": "python", "note": "Sum it."}),
    ]
    model.script(Reply(calls=both), "Here you are.")
    turn = await Conversation("network").ask("Go")
    assert turn.receipt["specialists"] == ["sql", "web"]
    assert "also wanted python to act: Sum it." in model.requests[-1].text


async def test_a_handover_to_nobody_is_an_error_that_lists_the_peers(model):
    model.script(call("hand_over", to="sql"), "I will do it myself.")
    await Conversation("network").ask("Go")
    assert model.requests[-1].results[0].startswith("Error: ") and "'web'" in model.requests[-1].results[0]
