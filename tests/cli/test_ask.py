import json
import re
from pathlib import Path

import pytest

from huddle import session
from tests.support.bookings import booked, booking_errand
from tests.support.chat import Failure, call
from tests.support.errands import BISHAN, GREETING, HOUSE, PUNGGOL_CHART
from tests.support.playbook import Playbook


def test_a_pipe_gets_the_answer_alone(huddle):
    result = huddle("ask", BISHAN.question)
    assert result.exit_code == 0
    assert re.fullmatch(
        r"The median price .* is \$\d+\.\n\n> Looked up: .*\n\n> These are made-up.*\n", result.stdout
    )
    consult, called, returned, receipt = result.stderr.splitlines()
    assert consult == f"sql {BISHAN.question}"
    assert called == '  → price-stats place="Bishan" flat_type="4-room"'
    assert returned.startswith("  ✓ price-stats {")
    assert re.fullmatch(r"sql · gpt-6-luna · 1 tool call · 3 model calls · [\d,]+ tokens · [\d.]+ s", receipt)


def test_options_reach_the_run_and_json_reaches_the_file(huddle, model, tmp_path):
    chosen = ["--model", "small", "--lead-model", "large", "--team", "web, python", "--team", "weather"]
    result = huddle("ask", HOUSE.question, *chosen, "--json", "--output", tmp_path / "a.JSON")
    turn = json.loads(result.stdout)
    assert turn == json.loads((tmp_path / "a.JSON").read_text())
    assert (turn["outcome"], turn["receipt"]["specialists"]) == ("answered", ["web"])
    assert [request.body["model"] for request in model.requests] == ["large", "small", "small"]
    assert re.findall(r"^- (\w+):", model.requests[0].system, re.M) == ["python", "weather", "web"]


def test_a_report_is_in_the_json_and_the_markdown_file(huddle, tmp_path):
    result = huddle("ask", HOUSE.question, "--graph", "research", "--json", "--output", tmp_path / "r.md")
    turn = json.loads(result.stdout)
    assert turn["report"]["sources"] == ["https://homes.example/prices"]
    assert (tmp_path / "r.md").read_text() == turn["answer"] + "\n"


def test_a_chart_is_shown_as_its_path(huddle):
    result = huddle("ask", PUNGGOL_CHART.question, "--graph", "collaboration")
    assert Path(re.search(r"^Chart: (.+)$", result.stderr, re.M)[1]).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([" "], "The question is empty"),
        (["Hi", "--graph", "ruter"], "The graphs are: "),
        (["Hi", "--team", "sql,wbe"], "--team names 'wbe'"),
        (["Hi", "--team", ","], "--team names nobody"),
        (["Hi", "--max-model-calls", "0"], "--max-model-calls"),
        (["Hi", "--grounding", "on"], "--grounding"),
        (["Hi", "--output", "a.txt"], "must end in .md, .json, .html or .xlsx"),
        (["Hi", "--output", "no/such/folder.md"], "cannot be written: No such file"),
        (["Hi", "--url", "localhost"], "--url must look like"),
    ],
)
def test_bad_usage_costs_no_model_call(huddle, model, arguments, cause):
    result = huddle("ask", *arguments)
    assert (result.exit_code, result.stdout, model.requests) == (2, "", [])
    assert cause in result.stderr


def test_a_failure_leaves_the_output_file_as_it_was(huddle, model, tmp_path):
    (tmp_path / "old.md").write_text("kept")
    model.brain = lambda request: Failure(402)
    for name in ("old.md", "new.md"):
        result = huddle("ask", "Hi", "--team", "web", "--output", tmp_path / name)
        assert (result.exit_code, result.stdout) == (1, "")
        assert "the account has no credit" in result.stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"old.md": "kept"}


def test_a_budget_stop_has_its_own_code(huddle):
    result = huddle("ask", HOUSE.question, "--team", "web,python", "--max-model-calls", "1")
    assert result.exit_code == 3
    assert result.stdout.strip() and "cut short by a limit" in result.stderr


def test_the_stack_starts_only_when_it_is_of_use(huddle, configure, monkeypatch):
    monkeypatch.setattr(session, "running_stack", lambda *_, **__: pytest.fail("the stack was started"))
    assert huddle("ask", GREETING.question, "--team", "web,python").stdout == GREETING.closing + "\n"
    assert "the limit is 20,000" in huddle("ask", "x" * 20_001).stderr
    configure(OPENAI_API_KEY=None)
    keyless = huddle("ask", BISHAN.question)
    assert keyless.exit_code == 1 and "Set OPENAI_API_KEY" in keyless.stderr
    assert len(json.loads(huddle("ask", "Go", "--graph", "toto", "--json").stdout)["numbers"]) == 6


def test_with_no_terminal_nothing_is_approved(huddle, model, sample_stack):
    errand = booking_errand("Piped Yes")
    model.brain = Playbook(errand)
    result = huddle("ask", errand.question, "--json", typed="approve\n")
    assert result.exit_code == 4
    assert json.loads(result.stdout)["pending"][0]["args"]["guest"] == "Piped Yes"
    assert booked(sample_stack.database_url, "Piped Yes") == []


@pytest.mark.parametrize(
    ("guest", "typed", "stays"),
    [
        ("Ann Asked", "\nmaybe\na\n", [(2, "confirmed")]),
        ("Eddie Edit", "e\n\n\n1\n\na\n", [(1, "confirmed")]),
        ("Rita Reject", "r\nToo dear\n", []),
        ("Eve Ended", "e\n", []),
    ],
)
def test_a_person_decides(huddle, person, model, sample_stack, guest, typed, stays):
    errand = booking_errand(guest)
    model.brain = Playbook(errand)
    result = huddle("ask", errand.question, typed=typed)
    assert "Approval needed" in result.stderr and "[a]pprove" not in result.stdout
    assert booked(sample_stack.database_url, guest) == stays
    assert ("Too dear" in model.requests[-1].text) == ("Too dear" in typed)


def test_nothing_from_a_model_or_tool_steers_the_terminal(huddle, model, tmp_path):
    hostile = "[/red]\x1b[2J\x9b1m\u202e\r"
    for form in ([], ["--json"]):
        model.script(call("run_python", code=f"print({hostile!r}) #\x1b"), f"Say {hostile} now")
        only_python = ["--graph", "react", "--team", "python"]
        result = huddle("ask", "Hi", *only_python, "--output", tmp_path / "a.md", *form)
        shown = result.stdout_bytes.decode() + result.stderr + (tmp_path / "a.md").read_text()
        assert "[/red]" in result.stdout and "[/red]" in result.stderr
        assert not set("\x1b\x9b\u202e\r") & set(shown)
    assert hostile in json.loads(result.stdout)["answer"]
