"""From a figure on the page to its cell; tables, charts, and a turn as a case."""

import asyncio
import csv
import json
import re
from datetime import UTC, datetime, timedelta

from playwright.async_api import expect
from typer.testing import CliRunner

from huddle.cli import app
from huddle.compare.cases import load_suite
from huddle.tools.charts.store import publish
from huddle.tools.charts.tool import render
from tests.support.browser import HOSTILE, PHONE
from tests.support.chat import call
from tests.support.errands import BISHAN, GREETING, HOUSE, PUNGGOL_CHART

MEDIANS = (
    "SELECT * FROM (SELECT town, percentile_disc(0.5) WITHIN GROUP (ORDER BY resale_price) AS median_price, "
    "count(*) AS sales FROM hdb_combined_resale_flat_prices GROUP BY town) AS towns ORDER BY town"
)
TWO_TOWNS = "FROM hdb_combined_resale_flat_prices WHERE town IN ('BEDOK', 'BISHAN')"
# A picture has two dots for each pixel that it was laid out in.
SCALE_AND_PAPER = """async image => {
    await image.decode();
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    pen.drawImage(image, 0, 0);
    return [2 * image.clientWidth / image.naturalWidth, pen.getImageData(0, 0, 1, 1).data[0]];
}"""


def rows_of(request):
    return json.loads(request.results[0])["rows"]


def result_of(request):
    return json.loads(request.results[-1])


def mark(result, table, column, row=None):
    """As a model reads it from the result."""
    name = re.search(rf"(\w+) {column}(,|$)", result["marks"][table])[1]
    return name if row is None else f"{name}{result[table][row]['#']}"


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


async def test_a_figure_opens_its_cell_and_a_doubted_one_its_reason(visitor, model):
    page, source, medians = visitor.page, visitor.source, {}

    def answer(request):
        found = result_of(request)
        medians.update({row["town"]: f"{row['median_price']:,.0f}" for row in rows_of(request)})
        return (
            f"🏠 Bedok's median is **${medians['BEDOK']}**, and Tampines's is ${medians['TAMPINES']}.\n\n"
            f"Bishan's median is ${medians['WOODLANDS']}[{mark(found, 'rows', 'median_price', 2)}]. "
            f"Rents there are $3,217. Offer $512,345[?]. "
            f"A fee is ${{{{{mark(found, 'rows', 'sales', 0)}*7.31}}}}."
        )

    model.script(call("execute-sql-tool", sql=MEDIANS), answer, lambda _: f"Bedok's is ${medians['BEDOK']}.")
    await visitor.ask("Medians by town?", "react")
    figure = visitor.answers.get_by_role("button", name=medians["TAMPINES"])
    await figure.focus()
    await page.keyboard.press("Enter")
    await expect(source.locator("tr.lit")).to_contain_text("TAMPINES")
    await expect(source.locator("mark")).to_have_text(medians["TAMPINES"])
    await expect(source.locator("pre")).to_have_text(MEDIANS)
    ran = datetime.fromisoformat(await source.locator("time").get_attribute("datetime"))
    assert timedelta(0) <= datetime.now(UTC) - ran < timedelta(minutes=5)
    await page.keyboard.press("Escape")
    await expect(figure).to_be_focused()

    await expect(page.locator(".wrong")).to_have_text([f"${medians['WOODLANDS']}"])
    await page.locator(".wrong").click()
    await expect(source).to_contain_text(f"is not the median price for BISHAN, which is {medians['BISHAN']}")
    rents, fee = await page.locator(".doubted:not(.wrong)").all()
    await rents.click()
    await expect(source).to_contain_text("Not traced. No source was found for $3,217.")
    await fee.click()
    await expect(source).to_contain_text("worked out from 7.31, which has no source")
    await visitor.button("$512,345").click()
    await expect(source).to_contain_text("the model's own suggestion or assumption")
    await visitor.button("Close").click()
    await visitor.look("doubted")

    await visitor.ask("Bedok again?")  # from the earlier turn's table
    await page.set_viewport_size(PHONE)
    await visitor.answers.last.get_by_role("button").click()
    await expect(source.locator("tr.lit")).to_contain_text("BEDOK")
    await expect(source.locator("mark")).to_be_in_viewport()
    await visitor.look("cell")


async def test_a_valuation_lights_its_fields_and_its_comparables(visitor, model):
    source, found = visitor.source, {}

    def answer(request):
        found.update(result_of(request))
        sale, gap = found["comparables"][2], found["asking_vs_estimate_pct"]
        return (
            f"It is worth ${found['estimate'] // 1000}k[{mark(found, 'fields', 'estimate')}], and you pay "
            f"{-gap}%[{mark(found, 'fields', 'asking_vs_estimate_pct')}] less. One on storeys "
            f"{sale['storey_range']}[{mark(found, 'comparables', 'storey_range', 2)}] fetched "
            f"${sale['resale_price']:,}[{mark(found, 'comparables', 'resale_price', 2)}]."
        )

    flat = {"street": "Bedok Nth Rd", "block": "108", "flat_type": "4 ROOM", "asking": 400_000}
    model.script(call("check-price", **flat), answer)
    await visitor.page.set_viewport_size(PHONE)
    await visitor.ask("Is 400k fair?", "react")
    sale, gap = found["comparables"][2], found["asking_vs_estimate_pct"]
    lit = [
        ("Estimate is", f"{found['estimate']:,}"),
        (f"Asking vs estimate % is {gap}", str(gap)),
        ("From storey range in row 3 of comparables", sale["storey_range"]),
        ("Resale price in row 3 of comparables", f"{sale['resale_price']:,}"),
    ]
    assert gap < 0
    for figure, (where, value) in zip(await visitor.answers.get_by_role("button").all(), lit, strict=True):
        await figure.click()
        await expect(source.locator(".where")).to_contain_text(where)
        await expect(source.locator("mark")).to_have_text(value)
        await expect(source.locator("mark")).to_be_in_viewport()
        await source.locator("dd").last.scroll_into_view_if_needed()
        await expect(visitor.button("Close")).to_be_in_viewport(ratio=1)
        await visitor.button("Close").click()


async def test_a_working_links_its_inputs_and_an_unmarked_figure_its_other_cells(visitor, model):
    source, means = visitor.source, []
    sql = f"SELECT town, avg(resale_price) AS mean_price, count(*) AS sales {TWO_TOWNS} GROUP BY 1 ORDER BY 1"

    def answer(request):
        found = result_of(request)
        means.extend(row["mean_price"] for row in found["rows"])
        first, last = (mark(found, "rows", "mean_price", row) for row in (0, 1))
        return f"The gap is ${means[1] - means[0]:,.0f}[{last}-{first}]. I saw {found['rows'][0]['sales']:,}."

    model.script(call("execute-sql-tool", sql=sql), answer)
    await visitor.ask("Compare them.", "react")
    gap, sales = await visitor.answers.get_by_role("button").all()
    bedok, bishan = (f"{int(each):,}" for each in means)
    await gap.click()
    await expect(source.locator("pre")).to_have_text(re.compile(rf"^{bishan}\S* - {bedok}\S* = \d"))
    inputs = [f"Mean price for BISHAN{bishan}", f"Mean price for BEDOK{bedok}"]
    await expect(source.get_by_role("listitem")).to_contain_text(inputs)
    await visitor.button("Mean price for BEDOK").click()
    await expect(source.locator(".where")).to_contain_text(f"Mean price in row 1 (BEDOK) is {bedok}")
    await expect(source.locator("th")).to_have_text(["town", "mean price", "sales"])
    await expect(source.locator("td:nth-child(2)")).to_have_text([f"{each:,.0f}" for each in means])
    await expect(source.locator("mark")).to_have_text(f"{means[0]:,.0f}")
    await visitor.look("working")

    await sales.click()
    await expect(source).to_contain_text("The same value is in 1 other cell")
    await expect(source.locator("tr.lit td").first).to_have_text("BEDOK")
    await visitor.button("Sales in row 2 (BISHAN)").click()
    await expect(source.locator("tr.lit td").first).to_have_text("BISHAN")
    await visitor.look("also")


async def test_a_limit_of_a_lookup_opens_its_call(visitor, model):
    sql = f"SELECT count(*) AS sales {TWO_TOWNS} AND floor_area_sqm > 87"
    model.script(call("execute-sql-tool", sql=sql), "I counted those over 87 sqm.")
    await visitor.ask("How many large flats?", "react")
    await visitor.button("87").click()
    await expect(visitor.source).to_contain_text("It is a limit that this lookup was given")
    await expect(visitor.source.locator("pre")).to_have_text(sql)
    await expect(visitor.source.locator("mark")).to_have_count(0)


async def test_a_rounded_figure_is_lit_in_what_code_printed(visitor, model):
    code = "print('mean', 3919895 / 7, 'least', 1700000 / 3)"
    model.script(call("run_python", code=code), "The mean is $560k.")
    await visitor.ask("Share 3919895 among 7, and 1700000 among 3.", "react")
    await visitor.button("$560k").click()
    await expect(visitor.source.locator("mark")).to_have_text("559985.0")


async def test_instructions_are_quoted_and_an_earlier_releases_citations_still_open(visitor, model, server):
    model.script(
        call("price-stats", place="Bishan", flat_type="4-room"), "It is $785,000, plus $45, or 9, or 12."
    )
    await visitor.ask("Bishan?", "react")
    client, thread = server.client(), visitor.page.url.rpartition("/")[2]
    answer = (await client.threads.get_state(thread))["values"]["messages"][-1]
    receipt, text = answer["response_metadata"]["receipt"], answer["content"]
    old = ("figure", "start", "source", "tool", "call", "table", "row", "column")
    receipt["citations"] = [
        {name: receipt["citations"][0][name] for name in old},
        {"figure": "$45", "start": text.index("45"), "source": "instructions", "quote": "Delivery is $45."},
        {"figure": "9", "start": text.index("9"), "source": "working", "working": "4 + 5"},
    ]
    receipt["unsupported"] = ["12"]
    answer["response_metadata"].pop("doubts", None)
    await client.threads.update_state(thread, {"messages": [answer]}, as_node="finish")
    await visitor.page.reload()
    for figure, part, shown in [
        ("$785,000", "mark", "785,000"),
        ("$45", "blockquote", "Delivery is $45."),
        ("9", "pre", "4 + 5"),
        ("12 (not traced)", "strong", "Not traced."),
    ]:
        await visitor.button(figure).click()
        await expect(visitor.source.locator(part)).to_have_text(shown)


async def test_a_figure_from_the_web_is_lit_in_its_text(visitor):
    await visitor.ask(HOUSE.question)
    await visitor.answers.get_by_role("button").click()
    await expect(visitor.source.locator("mark").first).to_have_text("412,300")
    await expect(visitor.source).to_contain_text("https://homes.example/prices")


async def test_a_long_table_sorts_and_downloads_whole_with_formulas_as_text(visitor, model):
    page, source = visitor.page, visitor.source
    sql = (
        "SELECT n, -n AS below, CASE n WHEN 1 THEN '=1+1' WHEN 2 THEN E'a,\"é\"\\nb' WHEN 3 THEN NULL "
        f"WHEN 4 THEN $${HOSTILE}$$ ELSE '@' || n END AS \"+note\" FROM generate_series(1, 6000) AS n"
    )
    model.script(call("execute-sql-tool", sql=sql), "Here they are.")
    await visitor.ask("Count.", "react")
    await page.locator("summary").click()
    await page.get_by_role("button", name="execute-sql-tool").click()
    await expect(source.get_by_role("status")).to_have_text("1 to 50 of 5,000 rows, the first of 6,000")
    await expect(source.get_by_role("cell", name=HOSTILE)).to_be_attached()
    await source.get_by_role("button", name="below").click()
    await source.get_by_role("button", name="Next").click()
    await expect(source.locator("td").first).to_have_text("4,950")

    heading, *rows = read_csv(await visitor.download(source.get_by_role("button", name="Download CSV")))
    assert (heading, len(rows), rows[0]) == (["n", "below", "'+note"], 5000, ["5000", "-5000", "'@5000"])
    assert [row[2] for row in rows[-4:]] == [HOSTILE, "", 'a,"é"\nb', "'=1+1"]


async def test_a_table_in_an_answer_sorts_by_size_and_keeps_its_marks(visitor, model):
    cells = {"Ash": "$1.2m", "Birch": "$950k", "Cedar": "no sales", "=Deal": "-$5", "Elm": "$88,000"}
    months = ["Jan 2025", "Dec 2024", "Apr 2025", "Feb 2025", "Aug 2024"]
    table = "| | Price | Month | Block |\n|---|--:|---|---|\n" + "\n".join(
        f"| {name} | {price} | {month} | 108B |"
        for (name, price), month in zip(cells.items(), months, strict=True)
    )
    model.script(f"Some **prices**:\n\n{table}\n\n1. One\n2. Two")
    await visitor.ask("Prices?", "react")
    names = visitor.answers.locator("td:first-child")
    await visitor.button("Sort by column 1").click()
    await expect(names).to_have_text(["=Deal", "Ash", "Birch", "Cedar", "Elm"])
    await visitor.button("Month").click()
    await expect(names).to_have_text(["Elm", "Birch", "Ash", "=Deal", "Cedar"])
    await visitor.button("Price").click()
    await expect(names).to_have_text(["=Deal", "Elm", "Birch", "Ash", "Cedar"])
    await visitor.button("Price").click()
    await expect(names).to_have_text(["Ash", "Birch", "Elm", "=Deal", "Cedar"])
    await expect(visitor.answers.locator("td .doubted").first).to_have_text("$1.2m")
    await visitor.look("table")
    saved = read_csv(await visitor.download(visitor.button("Download CSV")))
    assert [row[:2] for row in saved[3:]] == [["Elm", "88000"], ["'=Deal", "-5"], ["Cedar", "no sales"]]
    assert saved[1][2:] == ["Jan 2025", "108B"]


async def test_an_answers_table_downloads_all_the_rows_that_it_is_the_start_of(visitor, model):
    sql = "SELECT 'shop ' || n AS shop, n * 1000.125 AS sales FROM generate_series(1, 120) AS n"
    model.script(
        call("execute-sql-tool", sql=sql),
        lambda request: "{{table T}}\n\n{{table T shop}}".replace("T", result_of(request)["table"]),
    )
    await visitor.ask("List the shops.", "react")
    await expect(visitor.answers.locator("tbody tr")).to_have_count(80)
    for control in await visitor.button("Download CSV").all():  # the second has no figure to cite
        heading, *rows = read_csv(await visitor.download(control))
        assert (heading, len(rows), rows[-2]) == (["shop", "sales"], 120, ["shop 119", "119014.875"])
    await expect(visitor.answers.get_by_role("status")).to_have_text(["Saved 120 rows"] * 2)


async def test_a_figure_in_a_pivots_heading_opens_its_cell(visitor, model):
    sql = (
        f"SELECT town, floor_area_sqm, max(resale_price) AS price {TWO_TOWNS} "
        "AND floor_area_sqm BETWEEN 91 AND 93 GROUP BY 1, 2 ORDER BY 1 DESC, 2"
    )
    pivot = "{{table T rows=town columns=floor_area_sqm values=price}}"
    model.script(
        call("execute-sql-tool", sql=sql), lambda asked: pivot.replace("T", result_of(asked)["table"])
    )
    await visitor.ask("Prices by town, from 91 to 93 sqm.", "react")
    await visitor.button("92").click()
    await expect(visitor.source.locator("mark")).to_have_text("92")
    await visitor.button("Close").click()
    await visitor.button("Sort by 92").click()
    await expect(visitor.answers.locator("td:first-child")).to_have_text(["BEDOK", "BISHAN"])
    await visitor.look("pivot")


async def test_a_chart_suits_the_screen_opens_larger_and_lists_its_values(visitor):
    page = visitor.page
    await visitor.ask(PUNGGOL_CHART.question)
    chart = page.get_by_role("img", name="Chart: Punggol 4-room")
    await visitor.button("Values").click()
    await expect(visitor.answers.locator("th")).to_have_text(["Year", "Median price"])
    await expect(visitor.answers.locator("td").first).to_have_text("2021")
    await expect(visitor.answers.locator("td").nth(1)).to_have_text(re.compile(r"^\d{3},\d{3}$"))
    scale, paper = await chart.evaluate(SCALE_AND_PAPER)
    assert scale > 0.9 and paper == 255
    await visitor.look("chart")

    await page.set_viewport_size(PHONE)
    await page.emulate_media(color_scheme="dark")
    await expect(chart).to_have_js_property(
        "currentSrc", f"{await chart.evaluate('each => each.src')}?narrow=1&dark=1"
    )
    scale, paper = await chart.evaluate(SCALE_AND_PAPER)
    assert scale > 0.9 and paper < 50
    await visitor.button("Enlarge").click()
    assert (await visitor.source.get_by_role("img").bounding_box())["width"] > 700
    await expect(visitor.button("Close")).to_be_in_viewport(ratio=1)
    await visitor.look("enlarged")


async def test_a_chart_of_an_earlier_release_still_shows(visitor, model, server, configure):
    configure(HUDDLE_PUBLIC_URL=server.url)
    link = await publish(await render({"mark": "point", "width": 300, "data": {"values": [{}]}}), "thread")
    model.script(f"![Old]({link})")
    await visitor.page.set_viewport_size(PHONE)
    await visitor.ask(f"Show {link} again.", "react")
    assert (await visitor.page.get_by_role("img", name="Chart: Old").evaluate(SCALE_AND_PAPER))[0] > 0.9
    await visitor.button("Values").click()
    await expect(visitor.answers).to_contain_text("kept only its picture")


async def test_a_turn_downloads_as_a_case_that_compare_passes(visitor, configure, sample_home, tmp_path):
    await visitor.ask(GREETING.question)
    await visitor.ask(BISHAN.question)
    await visitor.answers.last.get_by_role("button").click()
    await expect(visitor.source.locator("mark")).to_have_text("785,000")
    await visitor.look("source")
    await visitor.button("Close").click()
    await visitor.page.locator("summary").last.click()
    file = await visitor.download(visitor.button("Download as a test case"))
    (case,) = load_suite(file).cases
    assert (case.earlier, case.question, case.expect) == ([GREETING.question], BISHAN.question, [])
    assert [each.tool for each in case.expect_call] == ["price-stats"]

    configure(HUDDLE_HOME=sample_home)
    command = ["compare", str(file), "--graphs", "react,router", "--out", str(tmp_path)]
    output = (await asyncio.to_thread(CliRunner().invoke, app, command)).output
    assert re.search(r"(?s)Too few cases.*at least 6.*react +1/1.*router +1/1", output), output
