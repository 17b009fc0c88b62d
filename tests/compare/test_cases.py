import pytest

from huddle.compare.cases import SHIPPED, CompareError, load_suite
from huddle.compare.suites import chosen_suite
from tests.support.offline import SHARED

SUITE = """\
- question: Café prices?
  expect: [[PUNGGOL, 685747], [2026-08-01, no, -0.9, "100", 007]]
- id: later
  earlier: First this
  question: And then?
  expect: 788,000
  tools: calculator
  tolerance:
"""
GOOD = "- question: a\n  expect: 1\n"


@pytest.fixture
def load(tmp_path):
    def read(content):
        path = tmp_path / "suite.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_suite(path)

    return read


def test_values_stay_as_they_were_meant(load):
    first, second = load(SUITE).cases
    assert (first.id, first.shape) == ("case-1", "single")
    assert first.expect == [["PUNGGOL", 685747], ["2026-08-01", "no", -0.9, "100", "007"]]
    assert (second.shape, second.earlier, second.tools) == ("follow-up", ["First this"], ["calculator"])
    assert (second.expect, second.tolerance) == (["788,000"], None)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same_suite(load, encoding):
    saved = load(f"# Mine\n---\n{SUITE}".replace("\n", "\r\n").encode(encoding))
    assert (saved.cases, saved.digest) == (load(SUITE).cases, load(SUITE).digest)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GOOD + "- question: b\n  expct: 1", ":4: case 'case-2': expct: no such field"),
        (GOOD + "  expect: 2\n  id: x", ":3: case 'x': expect: already given on line 2"),
        (f"{GOOD}  id: x\n{GOOD}  id: x", ":6: case 'x': id: the case on line 1 has the same id"),
        (GOOD + "  shape: round", ":3: case 'case-1': shape: Input should be 'single'"),
        (GOOD + "  tolerance: 5", ":3: case 'case-1': tolerance: Input should be less than 1"),
        (GOOD + "  unanswerable: true", ":3: case 'case-1': unanswerable: such a case expects no value"),
        (GOOD + "  tools: a\n  forbidden_tools: [a]", ":4: case 'case-1': forbidden_tools: a is also"),
        (GOOD + "  source: hdb", ":3: case 'case-1': source: this says where"),
        (GOOD + "  earlier:\n  - Note: this", ":3: case 'case-1': earlier: write text"),
        ("- question: a", ":1: case 'case-1': expect: give expect"),
        (GOOD + "  expect_call: {tol: a}", ":3: case 'case-1': expect_call: tol: Extra inputs"),
        (GOOD + "  expect_call: {columns: [a]}", "expect_call: give the `tool`"),
        (GOOD + "  expect_call: &a [*a]", "expect_call: the call is too large"),
        ("- expect: 1", ":1: case 'case-1': question: Field required"),
        ("- question: a\n  expect: [788,000]", ":2: case 'case-1': expect: is 788,000 one value or two"),
        ("- question: a\n  expect: [1, '']", "expect: one of the values is empty"),
        ("- question: a\n  expect: &a [*a]", "expect: a case may expect 100 values"),
        ("- Just a question", ":1: case 'case-1': question: write the case as"),
        (GOOD + "- question: a: b", ":3: not valid YAML"),
        ("question: a", ":1: a suite is a list"),
        ("", ":1: a suite is a list"),
        pytest.param("[" * 1000, "nested too deeply", id="deep"),
        pytest.param("#" * 1_000_001, "may have 1,000,000 bytes", id="large"),
        (SUITE.encode("cp1252"), "Save it as UTF-8"),
    ],
)
def test_a_mistake_names_its_place(load, content, message):
    with pytest.raises(CompareError, match=r"suite\.yaml") as error:
        load(content)
    assert message in str(error.value)


def test_a_limit_takes_from_every_shape(load):
    suite = load(GOOD * 3 + GOOD + "  shape: parallel")
    assert [case.id for case in suite.limited(3)] == ["case-1", "case-4", "case-2"]
    assert len(suite.limited(None)) == 4


def test_the_default_is_the_folders_own_suite_if_it_has_one(load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert chosen_suite(None).cases == load_suite(SHIPPED).cases
    assert load(GOOD).cases == chosen_suite(None).cases


@pytest.mark.skipif(not SHARED.is_dir(), reason="the real questions are not here")
def test_questions_on_the_real_data_load_as_they_are():
    assert load_suite(SHARED / "cases" / "hdb-questions.yaml").cases[0].expect == [788000, 185]


def test_a_question_needs_no_quotes_in_a_list(tmp_path):
    (tmp_path / "suite.yaml").write_text("- earlier: [How many sold?]\n  question: And now?\n  expect: 1")
    assert list(load_suite(tmp_path / "suite.yaml").cases[0].earlier) == ["How many sold?"]
