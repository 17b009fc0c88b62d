"""`--against`: what broke and what was mended since an earlier run, and whether that is more than chance."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean

from huddle.compare.score import score
from huddle.compare.statistics import ALPHA, holm, sign_flip_p
from huddle.compare.summary import Change
from huddle.compare.trials import FILE_NAME, read_trials

Pair = tuple[str, str]  # a graph and a model
Shares = dict[str, float]  # how often each question passed


def changes_since(earlier: Path, folder: Path) -> list[Change]:
    """One Change for each graph and model that has questions in common with the earlier run."""
    before, now = _shares(earlier), _shares(folder)
    paired = {}
    for pair, shares in now.items():
        if (old := _counterpart(pair, list(before))) and (common := [q for q in shares if q in before[old]]):
            paired[" on ".join(pair)] = pair, old, {q: shares[q] - before[old][q] for q in common}
    corrected = holm({name: sign_flip_p(list(steps.values())) for name, (_, _, steps) in paired.items()})
    changes = []
    for name, (pair, old, steps) in paired.items():
        broke = [question for question, step in steps.items() if step < 0]
        mended = [question for question, step in steps.items() if step > 0]
        measurable = corrected[name] < ALPHA
        other = "" if old == pair else f"{' on '.join(old)} in "
        text = f"{name}, against {other}{earlier}: "
        text += f"{len(broke)} broke and {len(mended)} mended, of {len(steps)} in both runs."
        if measurable:
            text += f" It is {'better' if sum(steps.values()) > 0 else 'worse'}, by more than chance."
        elif broke or mended:
            text += " That could be chance."
        changes.append(
            Change(
                graph=pair[0],
                model=pair[1],
                cases=len(steps),
                broke=broke,
                mended=mended,
                p=corrected[name],
                measurable=measurable,
                text=text,
            )
        )
    return changes


def _shares(folder: Path) -> dict[Pair, Shares]:
    """Cases go by their questions, since an id such as `case-3` moves when another is added."""
    passes: dict[Pair, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for trial, verdict, _ in map(score, read_trials(folder / FILE_NAME)):
        if verdict != "error":
            question = " > ".join([*trial.case.earlier, trial.case.question])
            passes[trial.graph, trial.model][question].append(verdict == "passed")
    return {pair: {question: fmean(each) for question, each in own.items()} for pair, own in passes.items()}


def _counterpart(pair: Pair, earlier: list[Pair]) -> Pair | None:
    """The same graph and model, or else the only one with that graph, or else the only one."""
    same_graph = [each for each in earlier if each[0] == pair[0]]
    return (
        pair if pair in earlier else next((each[0] for each in (same_graph, earlier) if len(each) == 1), None)
    )
