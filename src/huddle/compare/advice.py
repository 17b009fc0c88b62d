"""Which graph and model to take, and what that costs, in words that need no statistics."""

from collections.abc import Sequence
from typing import NamedTuple

from huddle.compare.statistics import fewest_cases
from huddle.compare.summary import Comparison, Recommendation, Stats
from huddle.settings import is_local


class Choice(NamedTuple):
    graph: str
    model: str
    stats: Stats
    versus: Comparison | None  # the baseline

    def __str__(self) -> str:
        return f"{self.graph} on {self.model}"

    @property
    def right(self) -> str:
        return f"{self.stats.passed} of {self.stats.trials} right"

    @property
    def lead(self) -> float:
        """Its gap from the baseline if that is too wide to be chance, or else 0."""
        return self.versus.difference if self.versus and self.versus.measurable else 0

    @property
    def dollars(self) -> float | None:
        return 0 if self.stats.cost is None and is_local(self.model) else self.stats.cost

    @property
    def cost(self) -> str:
        if self.stats.cost is not None:
            dollars = 1000 * self.stats.cost
            amount = "under $0.01" if 0 < dollars < 0.01 else f"about ${dollars:,.2f}"
            return f"It costs {amount} for 1,000 questions."
        price = (
            "a local model charges nothing" if is_local(self.model) else "give --price to see that in dollars"
        )
        return f"It takes about {self.stats.tokens:,.0f} tokens a question; {price}."


def recommend(choices: Sequence[Choice]) -> Recommendation:
    """Advise the one that is clearly more accurate than the first, or else the cheapest that is not worse."""
    baseline, paired = choices[0], [each for each in choices if each.versus]
    if not any(each.stats.passed for each in choices):
        return Recommendation(headline="No answer was right.", reason="Read some in the report to see why.")
    best = max(choices, key=lambda each: each.stats.accuracy or 0)
    if not paired:
        return Recommendation(
            headline=f"{best} got {best.right}.", reason=f"{best.cost} No other ran the same questions."
        )
    if better := [each for each in paired if each.lead > 0]:
        best = max(better, key=lambda each: (each.lead, -(each.stats.tokens or 0)))
        reason = f"It got {best.right}, against {baseline.right}. That gap is too wide to be chance."
        return _take(
            best, f"it is more accurate than {baseline}", reason, _named("Also clearly better", better, best)
        )
    cases, needed = min(each.versus.cases for each in paired if each.versus), fewest_cases(len(paired))
    if cases < needed:
        return Recommendation(
            headline="There are too few questions to choose.",
            reason=f"It takes at least {needed} to tell these apart, and this has {cases}. "
            f"None did better than {best}, with {best.right}. {best.cost}",
        )
    worse = [each for each in paired if each.lead < 0]
    if len(worse) == len(paired):
        return _take(
            baseline, "it is the most accurate", f"It got {baseline.right}, a lead too wide to be chance."
        )
    level = [each for each in (baseline, *paired) if not each.lead and each.stats.passed] or [best]
    priced = all(each.dollars is not None for each in level)
    cheapest = min(
        level, key=lambda each: (each.dollars if priced else 0, each.stats.tokens, each.stats.model_calls)
    )
    is_behind = best.stats.accuracy != cheapest.stats.accuracy
    return _take(
        cheapest,
        f"none is clearly more accurate, and it {'costs least' if priced else 'takes the fewest tokens'}",
        f"It got {cheapest.right}.",
        f"{best} got {best.right}, so try more questions before you rule that out." if is_behind else "",
        _named(f"Clearly less accurate than {baseline}", worse, cheapest),
    )


def _take(choice: Choice, why: str, score: str, *more: str) -> Recommendation:
    reason = " ".join(filter(None, [score, choice.cost, *more]))
    return Recommendation(
        graph=choice.graph, model=choice.model, headline=f"Take {choice}: {why}.", reason=reason
    )


def _named(title: str, choices: Sequence[Choice], but: Choice) -> str:
    names = ", ".join(str(each) for each in choices if each is not but)
    return f"{title}: {names}." if names else ""
