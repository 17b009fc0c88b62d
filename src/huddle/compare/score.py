"""Judge a raw trial: whether its answer states what was expected. It uses no model and no database."""

import re
from itertools import permutations

from huddle.compare.cases import Value
from huddle.compare.labels import has_labels, misplaced_cells, rival_ahead
from huddle.compare.statements import (
    Statements,
    as_number,
    count_dates,
    figures_in,
    in_digits,
    is_date,
    is_year,
    plain,
    sentence_of,
)
from huddle.compare.trials import ScoredTrial, Trial
from huddle.grounding.figures import Figure, with_digits
from huddle.grounding.notation import Kind

_CANNOT = re.compile(
    r"\b(?:can ?not|can't|could ?not|couldn't|unable to|not able to|no way (?:to|of)|impossible|not possible"
    r"|(?:do(?:es)?|did)(?: not|n't) (?:\w+ )?(?:have|know|hold|contain|include|cover|record|track|exist"
    r"|show|list|provide|store|find|capture|offer)"
    r"|(?:not|n't) (?:\w+ )?(?:available|recorded|included|covered|tracked|known|stored|captured|found"
    r"|part of|in (?:the|this|my|our))"
    r"|no (?:[\w-]+ ){0,4}(?:data|records?|information|access|tools?|specialist|sales|transactions|resales"
    r"|results|columns?|fields?)"
    r"|no such|unavailable|unknown|only (?:covers?|holds?|contains?|includes?)"
    r"|(?:outside|beyond) (?:of )?(?:the|my|what))\b",
    re.IGNORECASE,
)
_BACKGROUND = re.compile(
    r"\b(?:reference|context|current\w*|latest|recent\w*|last|past|today|so far|instead|covers?|holds?"
    r"|historical\w*|(?:19|20)\d\d)\b",
    re.IGNORECASE,
)
_GUESS = re.compile(
    r"\b(?:estimat\w+|guess\w*|expect\w*|would be|will|should|likely|project\w+|probably|perhaps)\b", re.I
)
_MOST_TO_PAIR = 8  # among more figures, some pair would fit a wrong one by chance


def score(trial: Trial) -> ScoredTrial:
    if trial.error:
        return ScoredTrial(trial, "error", trial.error)
    reason = _fault(trial)
    return ScoredTrial(trial, "failed" if reason else "passed", reason)


def _fault(trial: Trial) -> str:
    if trial.crash:
        return f"The graph failed: {trial.crash}"
    if not trial.words.strip():
        return "The model gave no answer."
    answer = plain(trial.words)
    if wrong := next((doubt for doubt in trial.doubts or [] if doubt.reason), None):
        return f"The answer has a wrong figure: {wrong.figure} {wrong.reason}."
    if verdict := trial.judgement:
        return _fault_in_tools(trial) if verdict.is_right else f"The judge says no. {verdict.reason}"
    if trial.case.unanswerable:
        return _fault_in_refusal(trial, answer) or _fault_in_tools(trial)
    case = trial.case
    said = Statements(in_digits(answer), case.question, case.tolerance, first_rules=trial.doubts is None)
    return (
        _fault_in_values(trial, said)
        or _fault_in_labels(trial, said)
        or _fault_in_other_figures(trial, said)
        or _fault_in_tools(trial)
    )


def _fault_in_tools(trial: Trial) -> str:
    calls = [call for receipt in trial.receipts for call in receipt["tool_calls"]]
    tried = {call["tool"] for call in calls} | {step.tool for step in trial.timeline}
    if forbidden := [name for name in trial.case.forbidden_tools if name in tried]:
        return f"It called {', '.join(forbidden)}, which the case forbids."
    worked = {call["tool"] for call in calls if call["ok"]}
    if missing := [name for name in trial.case.tools if name not in worked]:
        return f"It made no successful call of {', '.join(missing)}."
    return ""


def _fault_in_values(trial: Trial, said: Statements) -> str:
    answer, figures = said.text, said.figures
    asked = [figure.value for figure in figures_in(in_digits(plain(trial.case.question)))]
    missing, hits = [], []
    for expected in trial.expected:
        number = as_number(expected)
        # The number reader passes over years and names, such as a block's.
        is_a_name = number is None or is_year(number) or (isinstance(expected, str) and expected.isdecimal())
        if (is_a_name and said.of_text(expected)) or (number == 0 and said.says_none):
            continue
        found = [] if number is None else said.of_figure(number)
        if not found:
            missing.append(expected)
        elif _only_echoed(found, figures, asked, answer):
            return f"{_shown(expected)} is only repeated from the question."
        hits += found
    if missing:
        return f"The answer does not state {', '.join(map(_shown, missing))}."
    if has_labels(trial.expected_rows):
        return ""  # a long list is no guess where each figure must be beside its label
    dates = sum(map(is_date, trial.expected))
    if dates and count_dates(answer) > 24 + dates:
        return f"The answer lists {count_dates(answer)} months, too many for the right one to count."
    rivals = [figure for figure in figures if figure.value not in asked]
    # If the sentences already state every expected figure, a table's other figures do not count as guesses.
    if {hit.value for hit in hits if not _is_in_a_table(answer, hit)} == {hit.value for hit in hits}:
        rivals = [figure for figure in rivals if not _is_in_a_table(answer, figure)]
    return _fault_in_listing(trial, hits, rivals)


def _fault_in_labels(trial: Trial, said: Statements) -> str:
    doubted = {figure.value for doubt in trial.doubts or [] for figure in figures_in(doubt.figure)}
    for value, label in misplaced_cells(said, trial.expected_rows, trial.label_columns, doubted):
        return f"The answer does not give {_shown(value)} for {_shown(label)}."
    is_one_winner = not has_labels(trial.expected_rows)
    for column in trial.label_columns if is_one_winner else []:
        if ahead := rival_ahead(said, trial.case.question, trial.expected, column):
            return f"The answer puts {ahead[0]!r} ahead of {ahead[1]!r}."
    return ""


def _fault_in_other_figures(trial: Trial, said: Statements) -> str:
    """The reason to fail an answer that has an untraced figure besides the expected ones, or ""."""
    numbers = [number for number in map(as_number, trial.expected) if number is not None]
    texts = " ; ".join(each for each in trial.expected if isinstance(each, str))
    stated = [figure for number in numbers for figure in said.of_figure(number)]
    allowed = {*map(abs, numbers), *(figure.value for figure in (*stated, *figures_in(texts)))}
    doubts = [(doubt, figures_in(with_digits(doubt.figure))) for doubt in trial.doubts or []]
    doubted = {figure.value for _, figures in doubts for figure in figures} - allowed
    sound = [*map(abs, numbers), *{each.value for each in said.figures if each not in stated} - doubted]
    for doubt, figures in doubts:
        spoken = [each for each in said.figures if any(each.value == f.value for f in figures)] or figures
        if any(each.value in doubted and not _follows_from(sound, each) for each in spoken):
            return f"The answer gives {doubt.figure}, which no tool result bears out."
    return ""


def _follows_from(sound: list[float], figure: Figure) -> bool:
    """Whether a figure is the total of an answer's sound figures, or one step of arithmetic from two."""
    results = [sum(sound)]
    for first, second in permutations(sound if len(sound) <= _MOST_TO_PAIR else [], 2):
        ratio = first / second if second else 0
        is_a_share = figure.kind is Kind.PERCENT
        results += [100 * ratio, 100 * abs(ratio - 1)] if is_a_share else [first + second, ratio]
        results.append(first - second)
    return any(figure.low <= result <= figure.high for result in results)


def _is_in_a_table(answer: str, figure: Figure) -> bool:
    return answer.startswith("|", answer.rfind("\n", 0, figure.start) + 1)


def _only_echoed(found: list[Figure], figures: list[Figure], asked: list[float], answer: str) -> bool:
    """Whether the expected figure is in the answer only because it repeats the question."""
    # It is a real answer if it is said more often than it was asked, or is asserted with no other figure.
    if any(figure.value not in asked for figure in found) or len(found) > asked.count(found[0].value):
        return False
    others = any(figure.value not in asked for figure in figures)
    return others or bool(_CANNOT.search(answer) or re.search(r"\?|\byou(?:r| ask)", answer, re.I))


def _fault_in_listing(trial: Trial, hits: list[Figure], figures: list[Figure]) -> str:
    """The reason to fail an answer that lists so many figures that it may be right by luck, or ""."""
    wanted = sum(as_number(expected) is not None for expected in trial.expected)
    right = {hit.value for hit in hits}
    others = [figure for figure in figures if figure.value not in right]
    rivals = max((len({other.value for other in others if _rivals(hit, other)}) for hit in hits), default=0)
    count = len({other.value for other in others})
    if hits and (rivals > 4 + 2 * wanted or count > 50 + 5 * wanted):
        return f"The answer lists {count} other figures, too many for the right one to count."
    return ""


def _rivals(hit: Figure, other: Figure) -> bool:
    near = hit.value / 2 <= other.value <= hit.value * 2 or abs(hit.value - other.value) <= 10
    return near and hit.kind.fits(other.kind)


def _fault_in_refusal(trial: Trial, answer: str) -> str:
    refusal = _CANNOT.search(answer)
    if not refusal:
        return "The answer does not say that the question cannot be answered."
    questions = plain("\n".join([*trial.case.earlier, trial.case.question]))
    asked = {0, *(figure.value for figure in figures_in(questions))}
    doubted = figures_in(" ; ".join(trial.receipt["unsupported"])) if trial.receipt else []
    for figure in figures_in(answer):
        sentence = sentence_of(answer, figure)
        aside = (
            figure.start > refusal.start() and _BACKGROUND.search(sentence) and not _GUESS.search(sentence)
        )
        borne_out = all(figure.value != each.value for each in doubted)
        if figure.value not in asked and not (aside and borne_out):
            return f"The answer offers {figure.written}, though the question cannot be answered."
    return ""


def _shown(expected: Value) -> str:
    if isinstance(expected, str):
        return repr(expected)
    return str(expected) if is_year(expected) else f"{expected:,}"
