from tests.support.chat import call
from tests.support.conversation import Conversation


def assign(task, **more):
    return call("assign", assignments=[{"specialist": "web", "task": task}], **more)


async def test_the_last_assignments_answer_is_forwarded_word_for_word(model):
    model.script(assign("Find it", last=True), "Exactly these words.")
    assert (await Conversation("supervisor").ask("Go")).answer == "Exactly these words."


async def test_control_returns_if_the_last_assignment_gives_nothing(model):
    model.script(assign("Find it", last=True), "", "", "The search did not work out.")
    assert (await Conversation("supervisor").ask("Go")).answer == "The search did not work out."


async def test_the_supervisor_supplies_what_a_specialist_asks_for(model):
    model.script(
        call("ask_web", task="Find the price there"),
        call("need_context", question="Which city?"),
        call("ask_web", task="Find the price in Oslo"),
        "Oslo is dear.",
        "It is dear in Oslo.",
    )
    turn = await Conversation("supervisor_tools").ask("I live in Oslo. What do houses cost there?")
    assert "Oslo" not in model.requests[1].text
    assert model.requests[2].results == ["I cannot go on without this: Which city?"]
    assert (turn.answer, turn.tools) == ("It is dear in Oslo.", [])


async def test_or_asks_the_user(model):
    model.script(
        call("ask_web", task="Find the price"),
        call("need_context", question="Which city?"),
        "Which city do you mean?",
    )
    assert (
        await Conversation("supervisor_tools").ask("What do houses cost?")
    ).answer == "Which city do you mean?"
