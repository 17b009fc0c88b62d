"""The report, in a real browser."""

import os
from datetime import date, datetime

import pytest

from huddle.compare.report import write_results
from huddle.compare.summary import read_prices
from huddle.compare.trials import Event, Usage
from tests.compare.records import trial
from tests.compare.test_tally import run
from tests.support.browser import chromium, look

HOSTILE = '"><img src="picture.png"><script>document.title = "run"</script></pre>{{ 7 * 7 }}'
TIMELINE = [
    Event(at=0, event="question", text=HOSTILE),
    Event(at=0.2, event="consult", specialist="sql", text="Find the median"),
    Event(at=0.4, event="tool_call", specialist="sql", tool="price-stats", text='{"place":"Bishan"}'),
    Event(at=0.7, event="tool_result", specialist="sql", tool="price-stats", text=HOSTILE, ok=True),
    Event(at=1, event="answer"),
]


def written_report(folder, models=("gpt-6-luna",)):
    trials = [
        trial(
            f"It is {788000 if (number + repeat) % (rank + 2) else 1}. " + HOSTILE.replace("7", "x"),
            [788000],
            case={"id": f"case-{number}", "question": HOSTILE if not number else "What do flats cost?"},
            graph=graph,
            model=model,
            repeat=repeat,
            timeline=TIMELINE,
            usage=Usage(model_calls=2 + rank, input_tokens=2000 + 900 * rank, output_tokens=100),
            error="HTTP 503" if (number, rank, repeat) == (5, 1, 2) else "",
        )
        for number in range(6)
        for rank, graph in enumerate(["react", "router", "planner"])
        for model in models
        for repeat in (1, 2)
    ]
    return report_of(folder, trials)


def report_of(folder, trials):
    (folder / "trials.jsonl").write_bytes(b"".join(each.model_dump_line() for each in trials))
    os.utime(folder / "trials.jsonl", (datetime(2026, 3, 4, 12).timestamp(),) * 2)
    write_results(folder, read_prices([]))
    return folder / "report.html"


@pytest.mark.system
async def test_it_opens_with_no_error_and_no_request_and_text_stays_text(tmp_path):
    url = written_report(tmp_path).as_uri()
    complaints, requests = [], []
    async with chromium() as browser:
        page = await browser.new_page(viewport={"width": 1200, "height": 900})
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: requests.append(request.url))
        await page.goto(url)
        await look(page, "report")
        assert await page.locator("svg circle").count() == 3
        assert (
            await page.locator(".grid .mark").count() == 36
            and await page.locator(".grid .error").count() == 1
        )
        assert await page.locator("img, script").count() == 0
        assert HOSTILE in await page.locator(".grid tbody th").first.inner_text()

        await page.locator(".grid .mark").first.click()
        await look(page, "report-trial")
        shown = await page.locator(".trial:visible").inner_text()
        assert "sql price-stats" in shown and f"→ {HOSTILE}" in shown
        await page.get_by_text("Close").first.click()
        assert await page.locator(".trial:visible").count() == 0
    assert (complaints, requests) == ([], [url])


def test_with_an_unpriced_model_cost_is_in_tokens_and_each_model_has_its_points(tmp_path):
    page = written_report(tmp_path, models=("gpt-6-luna", "<local>")).read_text()
    assert "Tokens for one question" in page and page.count("<circle") == 6
    assert "planner on &lt;local&gt;" in page and "<local>" not in page


@pytest.mark.parametrize(
    ("runs", "words"),
    [
        (
            [run("react", 8), run("planner", 18)],
            ["Take planner on gpt-6-luna: it is more accurate", "too wide to be chance"],
        ),
        (
            [run("react", 18), run("router", 8)],
            ["Take react on gpt-6-luna: it is the most accurate", "50 points behind"],
        ),
        (
            [run("react", 15), run("router", 14, tokens=10)],
            ["Take router", "under $0.01", "which could be chance"],
        ),
        ([run("react", 0, 5), run("router", 5, 5)], ["too few questions", "at least 6"]),
        ([run("react", 0), run("router", 0)], ["No answer was right"]),
        ([run("react", 9)], ["react on gpt-6-luna got 9 of 20 right"]),
        ([run("react", 9, error="HTTP 500")], ["no answer could be scored"]),
    ],
)
def test_it_opens_with_the_finding_in_plain_words(runs, words, tmp_path):
    page = report_of(tmp_path, [each for one in runs for each in one]).read_text()
    assert [each for each in words if each not in page] == []
    assert not any(jargon in page for jargon in ("pass^k", "p=", "shape"))


def test_it_has_the_date_and_cost_names_what_all_got_wrong_and_hides_empty_columns(tmp_path):
    trials = [*run("react", 17, day=date(2026, 3, 1)), *run("router", 18)]
    page = report_of(tmp_path, trials).read_text()
    assert "1 March 2026 to 4 March 2026" in page and "One agent holds every tool" in page
    assert "Cost of 1,000 questions" in page and "$0.10" in page
    assert page.partition("missed")[2].partition("</ul>")[0].count("<li>") == 2
    assert not any(column in page for column in ("Unsupported", "Cut short", "cached", "Right every time"))
