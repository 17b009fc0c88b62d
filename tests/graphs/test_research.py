import json

import pytest

from huddle.graphs.research.report import ResearchReport
from tests.support.chat import call
from tests.support.conversation import Conversation

FIRST, SECOND = "https://one.example/solar", "https://two.example/solar"
DRAFT = {
    "topic": "Solar power",
    "summary": "Capacity is growing.",
    "key_findings": [
        {"finding": "Capacity is 1,400 GW.", "source": FIRST},
        {"finding": "It grew 32%.", "source": SECOND},
    ],
    "confidence": 0.85,
}
SEARCHING = [call("web_search", query="solar"), "Notes on both pages."]


@pytest.fixture(autouse=True)
def pages(hosted):
    hosted.search.pages["solar"] = [
        (FIRST, "Capacity is 1,400 GW. See https://mentioned.example/"),
        (SECOND, "It grew 32%."),
    ]


async def test_a_report_from_two_sources_and_a_follow_up_that_builds_on_it(model):
    model.script(
        call("web_search", query="solar"),
        call("extract_info", url=FIRST, aspect="capacity"),
        call("calculator", expression="1400 * 1.32"),
        "Notes.",
        call("report", **DRAFT),
    )
    chat = Conversation("research", model="worker", lead_model="writer")
    turn = await chat.ask("How is solar power doing?")
    report = turn.output["report"]
    assert report == ResearchReport(
        topic="Solar power",
        summary="Capacity is growing.",
        key_findings=[f"Capacity is 1,400 GW. (<{FIRST}>)", f"It grew 32%. (<{SECOND}>)"],
        sources=[FIRST, SECOND],
        confidence=0.85,
    )
    assert turn.answer == f"{report.body()}\n\n{report.footer()}" and turn.receipt["unsupported"] == []
    assert [request.body["model"] for request in model.requests] == ["worker"] * 4 + ["writer"]
    assert [event["tool"] for event in turn.events if event["event"] == "tool_call"] == [
        tool for tool, _ in turn.tools
    ]
    assert (await chat.graph.aget_state(chat.config)).values["report"] == report

    model.script(
        "I have that already.", call("report", **{**DRAFT, "key_findings": DRAFT["key_findings"][1:]})
    )
    follow_up = await chat.ask("And the growth alone?")
    assert "It grew 32%" in model.requests[-2].text and follow_up.output["report"].sources == [SECOND]


async def test_an_empty_search_is_rephrased_and_nothing_found_means_low_confidence(model):
    model.script(
        call("web_search", query="zzz"),
        "Nothing.",
        call("web_search", query="yyy"),
        "Still nothing.",
        call("report", **DRAFT),
    )
    turn = await Conversation("research").ask("What is zzz?")
    report = turn.output["report"]
    assert "in other words" in model.requests[2].text
    assert (report.sources, report.confidence) == ([], 0.2) and report.summary.startswith(
        "No source was found"
    )
    assert FIRST not in turn.answer and turn.receipt["unsupported"] == ["1,400", "32%"]
    assert "Unsupported: 1,400" in report.summary


async def test_sources_are_only_pages_that_were_retrieved(model):
    findings = [
        {"finding": "So they say.", "source": "https://mentioned.example/"},
        *DRAFT["key_findings"] * 4,
    ]
    model.script(
        *SEARCHING,
        call("report", **{**DRAFT, "key_findings": findings, "sources": ["https://invented.example/"]}),
    )
    report = (await Conversation("research").ask("Solar?")).output["report"]
    assert report.sources == [FIRST, SECOND]
    assert report.key_findings[0] == "So they say. (no source retrieved)" and len(report.key_findings) == 7


@pytest.mark.parametrize(
    "replies",
    [
        [f"Here it is:\n```json\n{json.dumps(DRAFT)}\n```"],
        [call("report", **{**DRAFT, "confidence": 85})],
        [call("report", **{**DRAFT, "confidence": "85%"})],
        [
            call(
                "report",
                **{**DRAFT, "key_findings": [f"Capacity is 1,400 GW ({FIRST}).", f"It grew 32%. {SECOND}"]},
            )
        ],
        ["Solar power is growing.", call("report", **DRAFT)],
        [call("report", **{**DRAFT, "confidence": 7}), call("report", **DRAFT)],
    ],
    ids=["fenced", "85", "85%", "sentences", "prose", "7"],
)
async def test_a_loosely_written_report_is_read_or_asked_for_once_more(model, replies):
    model.script(*SEARCHING, *replies)
    report = (await Conversation("research").ask("Solar?")).output["report"]
    assert (report.confidence, report.sources) == (0.85, [FIRST, SECOND])


async def test_if_no_report_can_be_read_the_text_is_returned_and_the_old_report_is_not(model):
    chat = Conversation("research")
    model.script(
        *SEARCHING, call("report", **DRAFT), "Notes.", "Solar is growing.", "Solar really is growing."
    )
    await chat.ask("Solar?")
    turn = await chat.ask("Again?")
    assert turn.output["report"] is None
    assert turn.answer.startswith("Solar really is growing.") and "structured report failed" in turn.answer


async def test_repair_mends_the_report_and_the_message_together(model):
    model.script(
        *SEARCHING, call("report", **{**DRAFT, "summary": "It is worth $987,654."}), call("report", **DRAFT)
    )
    turn = await Conversation("research", grounding="repair").ask("Solar?")
    assert "bears out: $987,654" in model.requests[-1].text
    assert turn.output["report"].summary == DRAFT["summary"] and "987,654" not in turn.answer


async def test_an_agent_that_never_stops_still_leaves_a_call_for_the_report(model):
    model.script(*(call("web_search", query=f"solar {word}") for word in "abc"), call("report", **DRAFT))
    turn = await Conversation("research", max_model_calls=4).ask("Solar?")
    assert turn.output["report"].sources == [FIRST, SECOND] and turn.receipt["outcome"] == "budget"
