"""`--fail-under`: whether every graph and model passed enough of the trials that were asked for."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from huddle.compare.score import score
from huddle.compare.summary import Gate
from huddle.compare.trials import FILE_NAME, Key, read_trials

_NAMED = 10


def gate_of(folder: Path, keys: Sequence[Key], skipped: int, share: float) -> Gate:
    """Errors and trials that were not run count as failures. Any skipped case fails the gate."""
    faults = dict.fromkeys(keys, "It was not run.")
    for trial, verdict, reason in map(score, read_trials(folder / FILE_NAME)):
        if verdict == "passed":
            faults.pop(trial.key, None)
        elif trial.key in faults:
            faults[trial.key] = reason
    asked, missed = (Counter((key.graph, key.model) for key in each) for each in (keys, faults))
    short = [pair for pair, total in asked.items() if not (total - missed[pair]) / total >= share]
    causes = [
        f"{' on '.join(pair)} got {asked[pair] - missed[pair]} of {asked[pair]} right" for pair in short
    ]
    causes += [f"{skipped} {'case was' if skipped == 1 else 'cases were'} skipped"] if skipped else []
    needed = f"{100 * share:g}%"
    if not causes:
        return Gate(
            share=share, passed=True, text=f"The gate passed: every graph and model reached {needed}."
        )
    failures = {key.case: reason for key, reason in faults.items() if (key.graph, key.model) in short}
    return Gate(
        share=share,
        passed=False,
        text=f"The gate of {needed} failed: {'; '.join(causes)}.",
        failures=[f"{case}: {reason}" for case, reason in list(failures.items())[:_NAMED]],
    )
