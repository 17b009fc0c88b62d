import json
import re

import pytest

from tests.support.chat import call
from tests.support.conversation import TEAM_GRAPHS, Conversation
from tests.support.errands import PUNGGOL_CHART

GDP = {"2023": 27.72, "2024": 29.18, "2025": 30.51}
CHART = re.compile(r"^!\[.+\]\(\S+\.png\)$", re.M)


def gdp_chart(**values):
    points = [{"label": year, "value": value} for year, value in (GDP | values).items()]
    return call("draw_chart", kind="bar", title="US GDP", points=points)


@pytest.fixture
def pages(hosted):
    for year, value in GDP.items():
        hosted.search.pages[year] = [
            (f"https://gdp.example/{year}", f"FINAL ANSWER: US GDP was ${value} trillion in {year}.")
        ]


async def test_the_chart_maker_sends_the_researcher_back_and_cannot_invent(model, pages):
    model.script(
        call("web_search", query="US GDP 2025"),
        "FINAL ANSWER: it was 30.51 trillion in 2025.",
        gdp_chart(),
        "I only have 2025. Please find 2023 and 2024.",
        call("web_search", query="US GDP 2023 2024"),
        "Found both.",
        gdp_chart(),
        call("finish", answer="US GDP rose from $27.72 trillion to $30.51 trillion."),
    )
    turn = await Conversation("collaboration").ask(
        "Generate a bar chart of the US GDP over the past 3 years."
    )
    assert turn.tools == [
        ("web_search", True),
        ("draw_chart", False),
        ("web_search", True),
        ("draw_chart", True),
    ]
    refusal = model.requests[3].results[0]
    assert "27.72" in refusal and "29.18" in refusal and "30.51" not in refusal
    assert "Please find 2023" in model.requests[4].text and "gdp.example/2025" in model.requests[4].text
    assert "draw_chart" not in model.requests[0].tools and set(model.requests[2].tools) == {
        "draw_chart",
        "finish",
    }
    assert len(CHART.findall(turn.answer)) == 1 and turn.receipt["unsupported"] == []


@pytest.mark.parametrize("name", ["collaboration", *(name for name in TEAM_GRAPHS if name != "router")])
async def test_rows_go_to_the_chart_by_handle(name, model):
    chat = Conversation(name)
    turn = await chat.ask(PUNGGOL_CHART.question)
    assert turn.tools == [("price-stats", True), ("draw_chart", True)]
    assert "points" not in json.dumps(turn.receipt["tool_calls"])
    assert len(CHART.findall(turn.answer)) == 1 and "made-up prices" in turn.answer

    model.requests.clear()
    await chat.ask(PUNGGOL_CHART.question)
    assert not any(".png" in request.text for request in model.requests)


async def test_the_researcher_can_finish_alone(model):
    model.script(call("finish", answer="That needs no chart."))
    turn = await Conversation("collaboration").ask("Hello")
    assert (turn.answer, turn.receipt["specialists"]) == ("That needs no chart.", ["researcher"])


async def test_two_who_only_talk_are_stopped(model):
    model.script("After you.", "No, after you.", "I insist.")
    assert "I insist." in (await Conversation("collaboration").ask("Chart it")).answer
