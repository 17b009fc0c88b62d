"""Models that loop, garble their calls, or say too little."""

from itertools import count

import pytest
from markdown_it import MarkdownIt

from tests.faults.misbehaving import answers_with, first_call_is, is_lead, sound, worker_does
from tests.support.chat import Call, Reply, call
from tests.support.conversation import MODEL_GRAPHS, TEAM_GRAPHS, Conversation
from tests.support.errands import HOUSE, PRICE_PLUS_TWO, THREE_THINGS, errand_for

every_graph = pytest.mark.parametrize("name", MODEL_GRAPHS)
DECIDING = {"router": "assign", "supervisor": "assign", "planner": "plan"}


@every_graph
@pytest.mark.parametrize("works", [True, False])
async def test_a_repeated_call_is_not_run_and_the_turn_ends(name, works, model):
    model.brain = worker_does(lambda request, right: Reply(calls=[right if works else Call(right.name, {})]))
    turn = await Conversation(name).ask(errand_for(name).question)
    assert [ok for _, ok in turn.tools] == [works]
    assert max(request.text.count("already made this exact call") for request in model.requests) <= 1
    assert turn.receipt["model_calls"] <= 6
    assert not works or errand_for(name).parts[0].fact_in(turn.answer)


@every_graph
async def test_ever_new_failing_calls_are_bounded(name, model):
    numbers = count()
    model.brain = worker_does(lambda request, right: call(right.name, nonsense=next(numbers)))
    turn = await Conversation(name).ask(errand_for(name).question)
    assert [ok for _, ok in turn.tools] == [False] * 4
    assert turn.receipt["outcome"] == "budget"


async def test_python_may_repeat_a_call_once_its_variables_have_changed(model):
    steps = [call("run_python", code=code) for code in ("x = 'a'", "x", "x = 'b'", "x")]
    model.script(*steps, "It changed as it should have.")
    await Conversation("react").ask("Go")
    assert "'b'" in model.requests[-1].results[-1]


@pytest.mark.parametrize("name", ["network", "supervisor", "supervisor_tools", "planner"])
async def test_endless_delegation_ends_with_the_findings_so_far(name, model):
    rounds = count()

    def never_finishes(request):
        move, task = sound(request), f"{HOUSE.parts[0].task} Try {next(rounds)}."
        if "hand_over" in request.tools and not move.calls:
            return call(
                "hand_over", to=request.tools["hand_over"]["parameters"]["properties"]["to"]["enum"][0]
            )
        if "ask_web" in request.tools:
            return call("ask_web", task=task)
        if is_lead(request):
            return call(DECIDING[name], assignments=[{"specialist": "web", "task": task}])
        return move

    model.brain = never_finishes
    turn = await Conversation(name).ask(HOUSE.question)
    assert (turn.receipt["outcome"], turn.receipt["model_calls"], len(model.requests)) == ("budget", 24, 24)
    assert "412,300" in turn.answer and "limit of 24 model calls" in turn.answer


@every_graph
@pytest.mark.parametrize(
    ("spoil", "told"),
    [
        (lambda right: Call(right.name, '{"url": "https://homes.exa'), "not a valid JSON object"),
        (lambda right: Call(right.name, "[1]"), "not a valid JSON object"),
        (lambda right: Call(right.name, '{"x": NaN}'), "not a valid JSON object"),
        (
            lambda right: Call("multi_tool use.parallel", {"n": 10**30, "s": "\ud83d"}),
            "You have no tool named",
        ),
        (lambda right: Call(right.name, {"x": "y" * 30_000}), "limited to 24,000"),
    ],
    ids=["cut", "list", "nan", "unknown", "huge"],
)
async def test_a_garbled_call_is_explained_and_can_be_mended(name, spoil, told, model):
    model.brain = first_call_is(spoil)
    turn = await Conversation(name).ask(errand_for(name).question)
    assert any(told in result for request in model.requests for result in request.results)
    assert [ok for _, ok in turn.tools] == [True]


@pytest.mark.parametrize("name", [name for name in MODEL_GRAPHS if name != "react"])
async def test_another_specialists_tool_is_never_run(name, model):
    model.brain = first_call_is(lambda right: Call("run_python", {"code": "1"}))
    turn = await Conversation(name).ask(errand_for(name).question)
    assert turn.tools == [(errand_for(name).parts[0].tool, True)]


@pytest.mark.parametrize("name", DECIDING)
@pytest.mark.parametrize(
    "choice",
    [
        "**WEB**",
        "I think the web specialist should take this one.",
        '```json\n{"specialist": "web"}\n```',
        call("web"),
        '<function <web>>>\n<tool_call><nil><[{"specialist": "web", "task": "prices"}}></tool_call>',
    ],
)
async def test_an_unambiguous_choice_is_read_however_it_is_written(name, choice, model):
    model.brain = lambda request: choice if len(model.requests) == 1 else sound(request)
    turn = await Conversation(name).ask(HOUSE.question)
    assert turn.receipt["specialists"] == ["web"] and "412,300" in turn.answer


@pytest.mark.parametrize("name", DECIDING)
@pytest.mark.parametrize(
    "choice", ["", "<nil>", "Either sql or web.", "Not web.", "wizard", {"assignments": ["wizard"]}, {}]
)
async def test_an_unusable_choice_is_asked_for_once_more_then_reported(name, choice, model):
    reply = call(DECIDING[name], **choice) if isinstance(choice, dict) else choice
    model.script(reply, reply)
    turn = await Conversation(name).ask(HOUSE.question)
    assert "could not decide" in turn.answer and turn.receipt["specialists"] == []

    model.brain = lambda request: (
        reply if len(request.messages) == 2 and len(model.requests) == 3 else sound(request)
    )
    assert "412,300" in (await Conversation(name).ask(HOUSE.question)).answer


@pytest.mark.parametrize("name", ["router", "supervisor", "supervisor_tools", "planner"])
@pytest.mark.parametrize("last_word", ["", "Done", "**FINISH**"])
async def test_a_lead_that_says_nothing_does_not_hide_the_findings(name, last_word, model):
    def brain(request):
        move = sound(request)
        return last_word if (is_lead(request) or not request.tools) and not move.calls else move

    model.brain = brain
    turn = await Conversation(name).ask(THREE_THINGS.question)
    assert "412,300" in turn.answer and "350 m" in turn.answer
    assert "".join(chunk.text for chunk in turn.chunks) == turn.answer


@pytest.mark.parametrize("name", DECIDING)
async def test_two_deciding_calls_in_one_reply_are_both_carried_out(name, model):
    def brain(request):
        move = sound(request)
        if len(model.requests) > 1:
            return move
        return Reply(
            calls=[
                Call(DECIDING[name], {"assignments": [one]}) for one in move.calls[0].arguments["assignments"]
            ]
        )

    model.brain = brain
    assert len((await Conversation(name).ask(THREE_THINGS.question)).tools) == 3


async def test_a_dependent_step_called_too_early_asks_rather_than_guesses(model):
    search, uplift = PRICE_PLUS_TWO.parts

    def brain(request):
        if len(model.requests) == 1:
            return Reply(
                calls=[Call("ask_web", {"task": search.task}), Call("ask_python", {"task": uplift.task})]
            )
        if "run_python" in request.tools and not search.fact_in(request.text):
            assert "never guess" in request.system
            return call("need_context", question="Which price?")
        return sound(request)

    model.brain = brain
    turn = await Conversation("supervisor_tools").ask(PRICE_PLUS_TWO.question)
    assert turn.tools == [("web_search", True), ("run_python", True)] and "$420546" in turn.answer


@pytest.mark.parametrize("name", ["router", "supervisor", "planner"])
async def test_and_if_it_does_guess_the_result_is_flagged(name, model):
    assignments = [{"specialist": "python", "task": "Add 2%"}]
    steps = [call(DECIDING[name], assignments=assignments), call("run_python", code="round(515151 * 1.02)")]
    model.brain = lambda request: steps.pop(0) if steps else "With 2% more it is $525,454."
    assert (await Conversation(name).ask(PRICE_PLUS_TWO.question)).receipt["unsupported"] == ["$525,454"]


@every_graph
async def test_a_reply_cut_off_at_the_token_limit_says_so(name, model):
    model.brain = answers_with(lambda text: Reply("It would appear from all this that the", finish="length"))
    turn = await Conversation(name).ask(errand_for(name).question)
    assert "cut off at its token limit" in turn.answer and turn.receipt["outcome"] == "budget"


@every_graph
@pytest.mark.parametrize("reply", [Reply(extra={"refusal": "I won't."}), Reply(finish="content_filter")])
async def test_a_refusal_says_so(name, reply, model):
    model.brain = lambda request: reply
    turn = await Conversation(name).ask(errand_for(name).question)
    assert "The model refused" in turn.answer and len(model.requests) == 1


@pytest.mark.parametrize("name", TEAM_GRAPHS)
async def test_a_model_that_only_ever_says_nothing_is_reported(name, model):
    model.brain = lambda request: ""
    turn = await Conversation(name).ask(HOUSE.question)
    assert "model" in turn.answer and len(model.requests) == 2


async def test_code_fences_in_a_result_or_a_cut_reply_never_swallow_the_notes(model, hosted):
    hosted.search.pages["fence"] = [("https://fence.example/", "An open ``` fence")]
    model.script(call("web_search", query="fence"), Reply("Like so:\n```python\nprint(", finish="length"))
    stopped = await Conversation("react", max_model_calls=1).ask("Go")
    cut_off = await Conversation("react").ask("Go")
    for turn in (stopped, cut_off):
        assert MarkdownIt().parse(turn.answer)[-1].type == "blockquote_close"
