"""Questions that a manager might ask of a source, each with its lookup, made from the schema."""

from collections.abc import Iterator
from datetime import date
from typing import Any, NamedTuple

from huddle.sql.catalog import Catalog, is_number, is_text, words_of
from huddle.sql.guard import UnsafeSql
from huddle.sql.lookup.compiler import by_nearest_ways, compile_lookup
from huddle.sql.lookup.paths import hops_from
from huddle.sql.lookup.query import dates_of
from huddle.sql.lookup.request import Lookup
from huddle.sql.lookup.wording import spoken

# These only choose what to suggest. A question is worded from its lookup, so it is true whatever is chosen.
_AMOUNTS = ("revenue", "sale", "total", "amount", "fee", "value", "cost", "quantity")
_MOST = 5


class Suggestion(NamedTuple):
    question: str
    arguments: dict[str, Any]


def first_examples(catalog: Catalog) -> list[Suggestion]:
    """Questions that serve as examples and starters until the user has written some."""
    found = []
    for question, arguments in _candidates(catalog) if catalog.tables else ():
        given = by_nearest_ways({name: value for name, value in arguments.items() if value}, catalog)
        try:
            compile_lookup(Lookup(**given), catalog)
        except UnsafeSql:
            continue
        found.append(Suggestion(question, given))
    return found[:_MOST]


def _candidates(catalog: Catalog) -> Iterator[Suggestion]:
    metric = next(iter(catalog.metrics), "")
    home = _home_of(catalog, metric) or max(catalog.tables, key=lambda table: _interest(catalog, table))
    things, amount, count = _plural(catalog, home), _amount(catalog, home), f"count({catalog.written(home)})"
    if metric:
        measure, figure = (
            catalog.quoted(metric),
            f"the figure for {spoken([metric])}" if metric.endswith("s") else spoken([metric]),
        )
    elif amount:
        measure = f"sum({_named(catalog, home, amount)})"
        figure = f"the total {spoken([amount]).removeprefix('total ')} of {things}".replace(
            "total total", "total"
        )
    else:
        measure, figure = count, f"the number of {things}"
    period, year = _latest_year(catalog, home, names_the_date=not metric)
    when, verb = (f" in {year}", "was") if period else ("", "is")
    tables = [home, *(hop.end for hop in hops_from(catalog)[home] if hop.is_up and hop.end != home)]
    tables += [hop.end for table in tables[1:] for hop in hops_from(catalog)[table] if hop.is_up]
    kinds = [
        (table, name)
        for table in tables
        for name in _free(catalog, table)
        if _is_a_kind(catalog, table, name)
    ]
    named = [(table, names[0]) for table in tables[1:] if len(names := names_of(catalog, table)) == 1]
    if period:
        by_month = {"measures": measure, "by": "month", "period": period}
        yield Suggestion(f"What was {figure} in each month of {year}?", by_month)
    for table, label in named[:1]:
        top = {"measures": measure, "by": _named(catalog, table, label), "period": period, "limit": 5}
        yield Suggestion(f"Which five {_plural(catalog, table)} rank highest by {figure}{when}?", top)
    for table, name in kinds[1:2] or kinds:
        column, kind = _named(catalog, table, name), _kind_in_words(catalog, table, name, home)
        yield Suggestion(
            f"What {verb} {figure} for each {kind}{when}?",
            {"measures": measure, "by": column, "period": period},
        )
    for table, name in kinds[:1]:
        value, column = catalog.seen(table, name).categories[0], _named(catalog, table, name)
        if "\\" not in value:  # MySQL would read it as an escape
            where = "{} = '{}'".format(column, value.replace("'", "''"))
            kind, are = _kind_in_words(catalog, table, name, home), "were" if period else "are"
            question = f"How many {things} with {kind} {value} {are} there{when}?"
            yield Suggestion(question, {"measures": count, "where": where, "period": period})
    if period:
        compared = {"measures": f"{measure}, previous({measure}), growth({measure})", "period": period}
        yield Suggestion(f"How does {figure}{when} compare with the year before?", compared)
    yield Suggestion(f"What {verb} {figure}{when}?", {"measures": measure, "period": period})


def _home_of(catalog: Catalog, metric: str) -> str:
    return compile_lookup(Lookup(measures=catalog.quoted(metric)), catalog).tables[0] if metric else ""


def _interest(catalog: Catalog, table: str) -> tuple[bool, bool, bool, int]:
    """A table of events with an amount, which links to many others, is what managers ask about."""
    about = catalog.tables[table]
    return not about.view, bool(_amount(catalog, table)), bool(dates_of(catalog, table)), len(about.links)


def _latest_year(catalog: Catalog, home: str, *, names_the_date: bool) -> tuple[str, str]:
    """The `period` for the latest year that has data and is over, and that year. Empty with no date."""
    if not (dates := dates_of(catalog, home)):
        return "", ""
    table, column = dates[0].place.start, dates[0].column
    first, _, last = catalog.seen(table, column).period.partition(" to ")
    year = str(date.today().year - 1)
    year = max(first[:4], min(last[:4], year)) if last else year
    return f"{year} of {_named(catalog, table, column)}" if names_the_date and dates[1:] else year, year


def _named(catalog: Catalog, table: str, column: str) -> str:
    return f"{catalog.written(table)}.{catalog.quoted(column)}"


def _plural(catalog: Catalog, table: str) -> str:
    name = spoken([catalog.place(table)[1]])
    if name.endswith("y") and name[-2:-1] not in "aeiou":
        return f"{name[:-1]}ies"
    return f"{name}es" if name.endswith(("ss", "ch", "sh", "x")) else f"{name.removesuffix('s')}s"


def _kind_in_words(catalog: Catalog, table: str, column: str, home: str) -> str:
    return spoken([column] if table == home else [" ".join(words_of(catalog.place(table)[1])), column])


def _free(catalog: Catalog, name: str) -> dict[str, str]:
    """The types of a table's columns that are neither keys nor links."""
    table = catalog.tables[name]
    keyed = {column for each in table.keys[:1] for column in each.columns}
    keyed |= {column for each in table.links for column in each.columns}
    return {column: about.type for column, about in table.columns.items() if column not in keyed}


def _is_a_kind(catalog: Catalog, table: str, column: str) -> bool:
    return len(catalog.seen(table, column).categories) > 1


def _amount(catalog: Catalog, table: str) -> str:
    numbers = [column for column, kind in _free(catalog, table).items() if is_number(kind)]
    return next((column for word in _AMOUNTS for column in numbers if word in words_of(column)), "")


def names_of(catalog: Catalog, table: str) -> list[str]:
    """The columns that name a table's rows, such as a title, or a first and a last name."""
    texts = (column for column, kind in _free(catalog, table).items() if is_text(kind))
    return [each for each in texts if each.lower().endswith(("name", "title", "_nm"))][:2]
