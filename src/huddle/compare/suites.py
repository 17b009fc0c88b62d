"""Which cases a run takes: those of a suite, the entries of `checked.yaml`, or both."""

import hashlib
from pathlib import Path

from pydantic import ValidationError

from huddle.compare.cases import SHIPPED, Call, Case, CompareError, Suite, load_suite
from huddle.team.checked import FILE_NAME, key_of, read_checked


def chosen_suite(given: Path | None) -> Suite:
    """The cases of the given file. With none, those of this folder's files, or else the shipped ones."""
    own = [path for path in (Path("suite.yaml"), Path(FILE_NAME)) if path.is_file()]
    paths = [given] if given else own or [SHIPPED]
    suites = [_checked_suite(path) if path.name == FILE_NAME else load_suite(path) for path in paths]
    return Suite(
        " and ".join(suite.name for suite in suites),
        [case for suite in suites for case in suite.cases],
        {name: places for suite in suites for name, places in suite.places.items()},
        [problem for suite in suites for problem in suite.skipped],
    )


def _checked_suite(path: Path) -> Suite:
    if not path.is_file():
        raise CompareError(f"There is no {path}. Write one, or save an answer from the page's Reviews.")
    file = read_checked(path)
    cases, places, skipped, asked = {}, {}, list(file.problems), list[str]()
    for entry in file.entries:
        *earlier, _ = asked = [*(asked if entry.follow_up else []), entry.asked]
        name, call = _id_of(asked), Call(**entry.model_dump(include=set(Call.model_fields)))
        try:
            # Of two entries for one question the last holds, as it does when the question is asked.
            cases[name] = Case(
                id=name,
                question=entry.asked,
                earlier=earlier,
                shape="follow-up" if earlier else "single",
                expect_call=[call],
            )
            places[name] = {"": f"{path}:{entry.line}"}
        except ValidationError as error:
            skipped.append(f"{path}:{entry.line}: {error.errors()[0]['msg']}.")
    return Suite(path.name, list(cases.values()), places, skipped)


def _id_of(questions: list[str]) -> str:
    """An id made from a case's words alone, so that it stays when other entries come, go or move."""
    words = ["-".join(key_of(question)) for question in questions]
    return f"{words[-1][:60].rstrip('-')}-{hashlib.sha256(' '.join(words).encode()).hexdigest()[:8]}"
