"""A lookup in plain words: the line under an answer, its notes, and the names of its columns."""

import re
from collections.abc import Sequence
from datetime import date

from sqlglot import exp

from huddle.sql.lookup.periods import GRAINS
from huddle.sql.lookup.query import Facts, Scope
from huddle.sql.lookup.syntax import call_of, name_parts
from huddle.sql.lookup.terms import Cell, Term

_LONGEST_NAME = 55
_CALLS = {
    "sum": "sum of {}",
    "sum_each": "sum of {}",
    "avg": "average {}",
    "min": "lowest {}",
    "max": "highest {}",
    "median": "median {}",
    "count": "count of {}",
    "overall": "overall {}",
    "share": "share of {} in %",
    "previous": "previous {}",
    "change": "change in {}",
    "growth": "growth of {} in %",
    "has": "it has any {}",
    "has_no": "it has no {}",
    "round": "{}",
    **{grain: f"{grain.replace('_', ' ')} of {{}}" for grain in GRAINS},
}
_OF_TWO = {
    "has": "it has any {} where {}",
    "has_no": "it has no {} where {}",
    "share": "share of {} where {} in %",
    "during": "{} is in {}",
    "per": "{1} per {0}",
    "round": "{}",
    "days_between": "days from {} to {}",
    "previous": "{}, {} earlier",
    "moved": "{}, {} earlier",
    "change": "change in {} over {}",
    "growth": "growth of {} over {} in %",
}
_SIGNS: dict[type[exp.Expr], str] = {
    exp.EQ: "is",
    exp.Is: "is",
    exp.NEQ: "is not",
    exp.GT: "is over",
    exp.GTE: "is at least",
    exp.LT: "is under",
    exp.LTE: "is at most",
    exp.Like: "is like",
    exp.ILike: "is like",
    exp.And: "and",
    exp.Or: "or",
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "×",  # noqa: RUF001
    exp.Div: "/",
}


def in_words(node: exp.Expr) -> str:
    """An expression as a person would say it. What has no such words stays as SQL."""
    function, given = call_of(node)
    if parts := name_parts(node):
        return spoken(parts)
    if form := (_CALLS if len(given) == 1 else _OF_TWO if len(given) == 2 else {}).get(function):
        return form.format(*map(in_words, given))
    if sign := _SIGNS.get(type(node)):
        sign = sign.replace("is", "is not") if node.args.get("negate") else sign
        return f"{in_words(node.this)} {sign} {in_words(node.expression)}"
    match node:
        case exp.Alias():
            return in_words(node.this)
        case exp.Paren():
            return f"({in_words(node.this)})"
        case exp.Null():
            return "empty"
        case exp.Star():
            return "rows"
        case exp.Distinct():
            return f"different {', '.join(map(in_words, node.expressions))}"
        case exp.Filter():
            return f"{in_words(node.this)} (where {in_words(node.expression.this)})"
        case exp.In() if node.expressions:
            return f"{in_words(node.this)} is one of {', '.join(map(in_words, node.expressions))}"
        case exp.Between():
            return (
                f"{in_words(node.this)} is from {in_words(node.args['low'])} to {in_words(node.args['high'])}"
            )
        case exp.Not() if call_of(node.this)[0] == "has":
            return in_words(node.this).replace("has any", "has no", 1)
        case exp.Not():
            return f"not ({in_words(node.this.unnest())})"
    return node.sql(comments=False, normalize_functions="lower").replace('"', "")


def spoken(parts: Sequence[str]) -> str:
    """A name in words. The table is left out where the column's name already starts with it."""
    *way, name = (" ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", each).lower().split()) for each in parts)
    return " ".join([*way[: -1 if way and name.startswith(way[-1].removesuffix("s")) else None], name])


def column_names(nodes: Sequence[exp.Expr]) -> list[str]:
    """A different name for each column of the result: the one given, or else a short form of its words."""
    short = [_name(node, in_full=False) for node in nodes]
    names: list[str] = []
    for node, name in zip(nodes, short, strict=True):
        name = _name(node, in_full=True) if short.count(name) > 1 else name
        names.append(f"{name}_{len(names) + 1}" if name.lower() in map(str.lower, names) else name)
    return names


def sentence(
    measures: Sequence[exp.Expr],
    by: Sequence[exp.Expr],
    where: exp.Expr | None,
    having: exp.Expr | None,
    order: Sequence[exp.Ordered],
    limit: int | None,
    scope: Scope,
    facts: Facts,
) -> str:
    dates = " and ".join(map(_date_in_words, facts.dates))
    period = " or ".join(each.in_words() for each in scope.period)
    sorting = (f"{in_words(e.this)}{', highest first' if e.args.get('desc') else ''}" for e in order)
    parts = [
        _listed(measures),
        by and f"{'by ' if measures else ''}{_listed(by)}",
        where and f"where {in_words(where)}",
        f"with {dates} {period}" if period else dates and f"going by {dates}",
        having and f"keeping those where {in_words(having)}",
        order and f"in order of {', then '.join(sorting)}",
        limit and f"the first {limit:,}",
    ]
    return ", ".join(str(part) for part in parts if part)


def notes(scope: Scope, facts: Facts, terms: Sequence[Term], today: date) -> list[str]:
    found = [
        f"A row of {spoken([table])} can be in more than one group, so the groups do not add up to the total."
        for table in facts.overlapping
    ]
    is_running = any(each.end and each.end > today for each in scope.period)
    if is_running and any(each.back for term in terms for each in term.aggregates):
        found.append("The period is not over, and is compared with the whole of the earlier one.")
    return found


def _listed(nodes: Sequence[exp.Expr]) -> str:
    *first, last = [*map(in_words, nodes)] or [""]
    return f"{', '.join(first)} and {last}" if first else last


def _date_in_words(date: Term) -> str:
    cells = (each for each in date.pieces if isinstance(each, Cell))
    return " or ".join(spoken([each.place.table, each.column]) for each in cells)


def _name(node: exp.Expr, *, in_full: bool) -> str:
    if isinstance(node, exp.Alias):
        return node.alias[:_LONGEST_NAME]
    if (function := call_of(node)[0]) in GRAINS and not in_full:
        return function
    if (parts := name_parts(node)) and not in_full and parts[-1].lower() not in ("name", "id", "title"):
        return parts[-1]
    factors = {side.name for each in node.find_all(exp.Mul) for side in (each.left, each.right)}
    if (
        factors & {"100", "100.0"}
        and node.find(exp.Div)
        and not isinstance(node, exp.AggFunc)
        and not in_full
    ):
        return "percentage"  # in words it would be cut short, and read as a count
    node = node.copy()
    for column in [] if in_full or parts else list(node.find_all(exp.Column)):
        for part in ("table", "db", "catalog") if column.name.lower() != "id" else ():
            column.set(part, None)
    words = (
        in_words(node)
        .replace("sum of", "total")
        .replace("total total", "total")
        .replace(" in %", " pct")
        .replace("/", "per")
        .replace(" - ", " less ")
    )
    return re.sub(r"\W+", "_", words).encode()[:_LONGEST_NAME].decode(errors="ignore").strip("_") or "value"
