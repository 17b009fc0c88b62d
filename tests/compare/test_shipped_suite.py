from collections import Counter

import pytest

from huddle.compare.cases import SHIPPED, load_suite
from huddle.compare.expected import expected_of
from huddle.compare.score import score
from huddle.sql.toolbox import use_toolbox
from tests.compare.records import receipt, trial

SUITE = load_suite(SHIPPED)


def test_it_has_every_shape_and_questions_with_no_answer():
    shapes = Counter(case.shape for case in SUITE.cases)
    assert len(SUITE.cases) >= 40 and len(shapes) == 4 and min(shapes.values()) >= 8
    assert sum(case.unanswerable for case in SUITE.cases) >= 4
    assert SHIPPED.read_text().startswith("# Model-written")


@pytest.mark.parametrize("stack", ["sample_stack", pytest.param("real_stack", marks=pytest.mark.system)])
async def test_every_case_passes_its_right_answer_and_fails_a_shrug(stack, request):
    use_toolbox(request.getfixturevalue(stack).toolbox_url)
    try:
        expected = [(await expected_of(SUITE, case)).values for case in SUITE.cases]
    finally:
        use_toolbox(None)
    for case, values in zip(SUITE.cases, expected, strict=True):
        answers = [f"It is {' and '.join(map(str, values or [654321]))}.", "I cannot find that in the data."]
        verdicts = [
            score(trial(words, values, case=case.model_dump(), receipt=receipt(*case.tools))).verdict
            for words in answers
        ]
        assert verdicts == (["failed", "passed"] if case.unanswerable else ["passed", "failed"]), (
            case.id,
            values,
        )
