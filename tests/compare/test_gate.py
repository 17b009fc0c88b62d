"""`huddle compare` as a gate: checked questions, `--fail-under`, `--against`, and trials that went stale."""

import json
import shlex
import shutil
import subprocess

import pytest
import yaml
from typer.testing import CliRunner

from huddle.cli import app
from huddle.compare.suites import chosen_suite
from tests.connect import shop
from tests.connect.assistant import queries, script
from tests.support.chat import Failure
from tests.support.comparisons import summary
from tests.support.offline import REPOSITORY
from tests.support.server import HUDDLE

SUITE = "".join(f"- question: Case {name}?\n  expect: 7\n" for name in "abcdefgh")
SUM = """\
- question: What is 3 + 4?
  specialist: symbolic
  tool: calculator
  arguments: {expression: 3 + 4}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, hosted):
    monkeypatch.chdir(tmp_path)
    hosted.model.brain = lambda _: "It is 7."


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "suite.yaml").write_text(SUITE)
    return tmp_path / "suite.yaml"


def compare(*more):
    return CliRunner().invoke(app, ["compare", "--graphs", "react", "--team", "symbolic", *more])


def wrong_on(*names):
    return lambda request: (
        "It is 9." if any(f"Case {name}?" in request.text for name in names) else "It is 7."
    )


def test_a_judge_marks_by_meaning_and_its_verdicts_are_kept(hosted, suite):
    verdicts = {"a": "It says hours.\nWRONG", "b": "Hard to say."}

    def brain(request):
        if request.body["model"] != "marker":
            return "It is half of fourteen."
        sent = json.loads(request.body["messages"][-1]["content"])
        assert (sent["expected"], sent["answer"]) == ([7], "It is half of fourteen.")
        return verdicts.get(sent["question"][5], "That is 7.\n**RIGHT**")

    hosted.model.brain = brain
    said = compare("--judge", "marker", "--fail-under", "1").stdout
    assert "got 6 of 8 right" in said and "The judge says no. It says hours." in said
    assert "neither RIGHT nor WRONG" in said
    assert "--judge was 'marker'" in compare().stderr
    assert "takes a hosted model" in compare("--judge", "local", "--out", "other").stderr
    hosted.model.brain = None
    assert CliRunner().invoke(app, ["compare", "--rescore"]).exit_code == 0
    assert summary("comparison")["graphs"]["react"]["passed"] == 6


def test_every_model_must_reach_the_share(hosted, suite):
    hosted.model.brain = lambda request: wrong_on("a", "b")(request) if request.body["model"] == "y" else "7"
    assert compare("--models", "x,y", "--fail-under", "0.75").exit_code == 0
    failed = compare("--models", "x,y", "--fail-under", "0.8")
    assert failed.exit_code == 1 and "The gate of 80% failed: react on y got 6 of 8 right." in failed.stdout
    assert "case-1: The answer does not state 7." in failed.stdout
    assert not summary("comparison")["gate"]["passed"]
    assert "pass^k" not in failed.stdout and "p=" not in failed.stdout
    assert compare("--models", "x", "--fail-under", "1").exit_code == 0


def test_errors_and_trials_not_run_count_against_it(hosted, suite):
    stopped = compare("--fail-under", "0.5", "--max-tokens", "1", "--concurrency", "1")
    assert stopped.exit_code == 1 and "got 1 of 8 right" in stopped.stdout
    hosted.model.brain = lambda request: Failure(400) if "Case h?" in request.text else "It is 7."
    assert compare("--fail-under", "1").exit_code == 1


def test_a_run_is_paired_with_an_earlier_one_by_its_questions(hosted, suite, tmp_path):
    hosted.model.brain = wrong_on("a")
    compare("--out", "old")
    suite.write_text("- question: New?\n  expect: 7\n" + SUITE)
    hosted.model.brain = wrong_on("b")
    result = compare("--against", "old")
    (change,) = summary("comparison")["against"]
    assert (change["broke"], change["mended"]) == (["Case b?"], ["Case a?"])
    for text in (result.stdout, (tmp_path / "comparison" / "report.html").read_text()):
        assert "1 broke and 1 mended, of 8 in both runs. That could be chance." in text
    assert "Broke: Case b?" in result.stdout and result.exit_code == 0


def test_a_wide_change_is_more_than_chance_even_with_another_model(hosted, suite):
    compare("--out", "old", "--models", "x")
    hosted.model.brain = wrong_on(*"abcdef")
    said = compare("--against", "old", "--models", "y").stdout
    assert "react on y, against react on x in old" in said and "It is worse, by more than chance." in said


@pytest.mark.parametrize(
    ("folder_name", "message"), [("none", "no trials in none"), ("comparison", "own folder")]
)
def test_a_useless_earlier_folder_is_refused_before_any_trial(hosted, suite, folder_name, message):
    assert message in compare("--against", folder_name).stderr and not hosted.model.requests


def test_checked_entries_are_cases_whose_ids_stay(suite, tmp_path):
    file = tmp_path / "checked.yaml"
    file.write_text(SUM)
    (case,) = chosen_suite(file).cases
    file.write_text(SUM.replace("3 + 4", "2 + 5") + SUM + SUM.replace("What is", "And") + "  follow_up: true")
    _, same, later = chosen_suite(file).cases
    assert (same, later.earlier) == (case, [case.question])
    assert len(chosen_suite(None).cases) == 8 + 3


def test_a_broken_entry_is_skipped_and_fails_only_the_gate(tmp_path):
    unknown = SUM.replace("What is", "Add").replace("calculator", "abacus")
    (tmp_path / "checked.yaml").write_text(f"{SUM}{unknown}- question: Empty?\n")
    result = compare("checked.yaml")
    assert result.exit_code == 0 and summary("comparison")["graphs"]["react"]["passed"] == 1
    assert "checked.yaml:5" in result.stdout and "checked.yaml: line 9" in result.stdout
    gated = compare("checked.yaml", "--fail-under", "0.1")
    assert gated.exit_code == 1 and "2 cases were skipped" in gated.stdout


@pytest.mark.parametrize(
    ("file", "named"),
    [
        ("sources/shop.yaml", "a file in sources/"),
        ("sources/shop.values.yaml", "a file in sources/"),
        ("mcp.json", "mcp.json"),
        ("checked.yaml", "checked.yaml"),
        ("lib/rates.py", "the project's Python code"),
    ],
)
def test_trials_made_with_other_files_are_not_reused(suite, tmp_path, file, named):
    (tmp_path / "langgraph.json").write_text('{"graphs": {}}')
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("{}\n" if file != "checked.yaml" else "[]\n")
    assert [compare("suite.yaml", "--limit", "1").exit_code for _ in range(2)] == [0, 0]
    (tmp_path / file).write_text((tmp_path / file).read_text() + "\n")
    result = compare("suite.yaml", "--limit", "1")
    assert result.exit_code == 1 and f"{named} has changed" in result.stderr


def test_trials_of_an_earlier_release_resume_with_a_warning(hosted, suite, tmp_path):
    compare("--limit", "1")
    file = tmp_path / "comparison" / "trials.jsonl"
    stored = json.loads(file.read_text())
    del stored["setup"]["inputs"], stored["doubts"], stored["expected_rows"], stored["label_columns"]
    stored["setup"]["team_digest"] = "of that release's prompts"
    file.write_text(json.dumps(stored) + "\n")
    result = compare("--limit", "2")
    assert (result.exit_code, len(hosted.model.requests)) == (0, 2) and "cannot be checked" in result.stderr
    assert "cannot be checked" in summary("comparison")["warnings"][0]


def test_a_released_run_is_resumed_in_its_own_project(hosted, configure, sample_home, tmp_path):
    frozen = REPOSITORY / "tests" / "released" / "1df67d3"
    shutil.unpack_archive(frozen / "project.tar.gz", tmp_path, filter="data")
    project = next(tmp_path.rglob("suite.yaml")).parent
    shutil.copy(frozen / "trials.jsonl", tmp_path)
    configure(HUDDLE_HOME=sample_home)
    command = [HUDDLE, "compare", "--graphs", "react", "--repeats", "2", "--out", tmp_path]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True)
    assert done.returncode == 0 and "3 of 6 trials to run" in done.stderr, done.stderr
    assert "cannot be checked" in done.stdout


@pytest.mark.system
def test_the_job_in_the_docs_fails_when_a_prompt_breaks_a_checked_question(
    hosted, configure, sample_home, cluster_url, tmp_path
):
    section = (REPOSITORY / "docs" / "compare.md").read_text().partition("## A gate for CI")[2]
    (job,) = yaml.safe_load(section.partition("```yaml")[2].partition("```")[0])["jobs"].values()
    commands = [step["run"] for step in job["steps"] if step.get("run", "").startswith("huddle ")]

    def run(command):
        return subprocess.run([HUDDLE, *shlex.split(command)[1:]], capture_output=True, text=True)

    configure(HUDDLE_HOME=sample_home)
    assert run(f"huddle connect {shop.as_sqlite(tmp_path)[0]}").returncode == 0
    entry = {"question": shop.QUESTION, "specialist": "shop", "sql": shop.BEST_PRODUCT}
    (tmp_path / "checked.yaml").write_text(yaml.safe_dump([entry]))
    script(hosted, queries(shop.BEST_PRODUCT), "Kettle took $273.50.")
    usual = hosted.model.brain
    hosted.model.brain = lambda request: (
        "Kettle took $300." if "Round up" in request.system else usual(request)
    )
    done = list(map(run, commands))
    assert [each.returncode for each in done] == [0, 0], done
    assert hosted.model.requests[1].text.count(shop.QUESTION) <= 1  # its own entry is not shown to it

    prompt = tmp_path / "specialists" / "shop.md"
    prompt.write_text(prompt.read_text() + "\nRound up to the next hundred.\n")
    assert "prompt or tools have changed" in run(commands[1]).stderr
    shutil.rmtree(tmp_path / "comparison")  # as in a fresh checkout
    checked, compared = map(run, commands)
    assert (checked.returncode, compared.returncode) == (0, 1) and "does not state 273.5" in compared.stdout
