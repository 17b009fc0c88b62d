"""A question in an example's own words is answered with no model."""

import pytest

from huddle import Specialist, load_team
from huddle.middleware.examples import Example
from huddle.team import Team
from huddle.team.shortcut import BY_EXAMPLE, match, templates
from tests.support.chat import call
from tests.support.conversation import TEAM_GRAPHS, Conversation, graph_module

FAIR = "Is 650k fair for a 4-room at 308A Punggol Walk?"


@pytest.mark.parametrize(
    ("question", "arguments"),
    [
        (
            "what is the median price of an executive flat in ang mo kio",
            {"figure": "median", "place": "Ang Mo Kio", "flat_type": ["EXECUTIVE"]},
        ),
        (
            "Is S$1.05m fair for a 5 room at 8 Boon Keng Road?",
            {"street": "Boon Keng Rd", "block": "8", "flat_type": "5 ROOM", "asking": 1050000},
        ),
        (
            "Number of million-dollar resales each year from 2020 to 2024",
            {"period": "2020 to 2024", "min_price": 1000000},
        ),
        ("Which is cheaper for a 4-room, Bukit Batok or Serangoon?", {"place": "Bukit Batok, Serangoon"}),
        ("We earn $9,500 a month, and are 31 and 29. How much can we borrow?", {"age": 31, "other_age": 29}),
    ],
)
def test_blanks_take_other_values(question, arguments):
    assert match(load_team(), question).example.arguments.items() >= arguments.items()


@pytest.mark.parametrize(
    "question",
    [
        "What is the median price of a 4-room flat in Bishan in 2019?",
        "What is the median price of a 4-room flat in Bishan 2019?",
        "What is the median price of a 4-room flat in Bishan or Bedok?",
        "What is the median price of a new 4-room flat in Bishan?",
        "What is the median rent of a 4-room flat in Bishan?",
        "What is the median price of a 7-room flat in Bishan?",
        "What is the median price of a 4-room flat in Atlantis?",
        "What is the median price of a 4-room flat in Bishan? And Bedok?",
        "Is 650 fair for a 4-room at 308A Punggol Walk?",
        "Is €650k fair for a 4-room at 308A Punggol Walk?",
        "Monthly sales volume in Punggol in the last 6 years",
        "Chart the mean price of 4-room flats in Tampines since 2020",
        "Get the median for executive flats in Sembawang, then take off 12%.",
        "Who won the last World Cup?",
        "And in 2020?",
    ],
)
def test_any_other_word_leaves_it_to_the_model(question):
    assert match(load_team(), question) is None


@pytest.mark.parametrize("name", TEAM_GRAPHS)
async def test_it_is_answered_and_cited_on_every_graph_and_says_how(name, model):
    turn = await Conversation(name).ask(FAIR)
    assert model.requests == [] and turn.tools == [("check-price", True)]
    assert "the likely range** for a 4-room flat at 308A Punggol Walk" in turn.words
    assert "| Sold for |" in turn.words and "Only" not in turn.answer and BY_EXAMPLE in turn.answer
    assert "estimate" in [each.get("field") for each in turn.receipt["citations"]]
    assert turn.receipt["outcome"] == "answered" and turn.receipt["unsupported"] == []


async def test_code_words_every_shipped_example_with_no_figure_in_doubt(model):
    team = load_team().only("sql", "amenities", "chart")
    answered = 0
    for _, template in templates(team, lambda member: member.examples):
        turn = await Conversation("router").ask(template.example.question)
        assert turn.receipt["unsupported"] == [] and model.requests == [], turn.answer
        assert turn.receipt["outcome"] == "answered" or not template.example.starter, turn.answer
        answered += bool(turn.receipt["citations"])
    assert answered > 25  # the sample has only some towns


async def test_a_chart_is_drawn_under_the_questions_own_values(model):
    turn = await Conversation("router").ask("Chart the median price of 5-room flats in Bishan since 2022")
    assert turn.tools == [("price-stats", True), ("draw_chart", True)]
    assert "![Median price of 5-room flats in Bishan](" in turn.answer


async def test_a_model_follows_it_up_and_can_be_asked_in_its_place(model):
    conversation = Conversation("react")
    await conversation.ask(FAIR)
    model.script("That is all I know.", "Ask an agent.")
    await conversation.ask("And on a high floor?")
    assert '"asking":650000' in model.requests[0].text
    assert (await Conversation("react", shortcut=False).ask(FAIR)).answer == "Ask an agent."


async def test_an_example_or_a_tool_may_give_the_sentence(model):
    def takings(year: int) -> list[dict]:
        """Of one year."""
        return [{"total": year * 10 + 0.5}]

    examples = [
        Example(
            question="Takings in 2020?", tool="takings", arguments={"year": 2020}, sentence="2020: £{total}."
        ),
        Example(question="And the books for 2020", tool="takings", arguments={"year": 2020}),
    ]
    graph = graph_module("react").build(
        Team([Specialist("shop", "Books", "Help.", [takings], examples=examples)])
    )
    assert (await Conversation(graph).ask("Takings in 2023?")).words == "2023: £20,230.5."
    assert (await Conversation(graph).ask("and the books for 2021")).words == "Total: 20,210.5"
    model.script(call("takings", year=2023), "A fair year.")
    assert (await Conversation(graph).ask("Takings in early 2023?")).words == "A fair year."
