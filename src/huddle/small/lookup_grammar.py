"""The grammar that holds a small model's lookup to a source's real columns and the question's own values."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import date

from huddle.grounding.figures import asked_with_digits, read_figures
from huddle.sql.catalog import Catalog, is_date, is_number, is_text
from huddle.sql.guard import UnsafeSql
from huddle.sql.lookup.names import Names, Word
from huddle.sql.schema_prompt import ways_between

_LONGEST_VALUE = 5  # in words
_MOST_WORDS = 60
_RULES = r"""
root ::= "SELECT " "DISTINCT "? item (", " item){0,5} where? having? order? limit? ";" | known
where ::= " WHERE " test (" AND " test){0,4}
having ::= " HAVING " measure sign number
order ::= " ORDER BY " (column | grain | measure) (" DESC" | " ASC")?
limit ::= " LIMIT " count
item ::= column | grain | measure
grain ::= ("DAY" | "WEEK" | "MONTH" | "QUARTER" | "YEAR" | "WEEKDAY" | "HOUR" | fiscal) "(" date ")"
measure ::= total ((" / " | " - ") total)? | "SHARE(" total (", " test)? ")" | "GROWTH(" total ")" | nested
nested ::= "AVG(PER(" table ", " total "))"
total ::= "COUNT(" table ")" | "COUNT(DISTINCT " column ")" | ("SUM(" | "AVG(") value ")" | extreme | metric
extreme ::= ("MIN(" | "MAX(") (value | date) ")"
value ::= amount ((" * " | " - " | " + " | " / ") amount){0,2} | "DAYS_BETWEEN(" date ", " date ")"
test ::= plain | "(" plain " OR " plain ")" | "NOT "? "HAS(" table (", " plain (" AND " plain)?)? ")"
plain ::= choice | text | during | value sign number | numeric " BETWEEN " number " AND " number | other
other ::= column " IS " "NOT "? "NULL" | date sign date | numeric sign (number | numeric) | truth | filter
text ::= free ((" = '" | " <> '") said "'" | " LIKE '" "%"? said "%"? "'")
truth ::= flag " = " ("true" | "false")
during ::= "DURING(" date ", '" period "')"
sign ::= " = " | " <> " | " > " | " >= " | " < " | " <= "
period ::= ("since " | "before " | "after ")? stretch | stretch " to " stretch | relative
stretch ::= year ("-Q" [1-4] | "-H" [1-2] | "-" [01] [0-9] ("-" [0-3] [0-9])?)? | fy year ("-Q" [1-4])?
relative ::= "today" | "yesterday" | ("this " | "last ") unit | "last " count " " unit "s"
unit ::= "day" | "week" | "month" | "quarter" | "year" | fiscalunit
"""


def grammar_for(
    catalog: Catalog, tables: Sequence[str], words: Sequence[Word], said: str, known: Iterable[str] = ()
) -> str:
    """GBNF for a lookup on these tables. `said` has the values that it may use, and `known` whole replies."""
    ways = {catalog.written(table): table for table in tables} | ways_between(catalog, tables)
    ways |= {way: table for way in re.findall(r"(\S+)\.COLUMN", said) if (table := _end_of(catalog, way))}
    columns = [
        (f"{way}.{catalog.quoted(name)}", table, name, about.type)
        for way, table in ways.items()
        for name, about in catalog.tables[table].columns.items()
    ]
    own = {
        kind: [_written(catalog, e.name) for e in words if e.kind == kind] for kind in ("metrics", "filters")
    }
    dimensions = [_written(catalog, each.name) for each in words if each.kind == "dimensions"]
    numbers = [f"{each.value:.15g}" for each in read_figures(asked_with_digits(said))]
    numbers += re.findall(r"\d+(?:\.\d+)?", said)
    years = re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", said) or [str(date.today().year - n) for n in (0, 1)]
    is_fiscal = bool(catalog.fiscal_start)
    choices, free = [], list(dimensions)
    for written, table, name, kind in columns:
        if values := [_literal(each, catalog) for each in catalog.seen(table, name).categories]:
            one = f"({_any_of(values)})"
            choices.append(f'{_any_of([written])} ((" = " | " <> ") {one} | " IN (" {one} (", " {one})+ ")")')
        seen = catalog.seen(table, name)
        free += [written] if is_text(kind) and (seen.values or seen.partial or not values) else []
    lists = {
        "table": map(catalog.written, tables),
        "column": [*(written for written, *_ in columns), *dimensions],
        "numeric": (written for written, *_, kind in columns if is_number(kind)),
        "amount": (
            w for w, table, name, kind in columns if is_number(kind) and not _is_a_key(catalog, table, name)
        ),
        "date": (written for written, *_, kind in columns if is_date(kind)),
        "flag": (written for written, *_, kind in columns if kind.startswith("bool")),
        "free": free,
        "said": (_literal(each, catalog)[1:-1] for each in _values_in(said, catalog, tables)),
        "metric": own["metrics"],
        "filter": own["filters"],
        "number": ["0", "1", *numbers],
        "count": ["1", *(each for each in numbers if each.isdigit() and 0 < int(each) < 1000)],
        "year": years,
        "fiscal": ["FISCAL_YEAR", "FISCAL_QUARTER"] if is_fiscal else [],
        "fy": ["FY"] if is_fiscal else [],
        "fiscalunit": ["fiscal year", "fiscal quarter"] if is_fiscal else [],
        "known": known,
    }
    rules = dict(line.split(" ::= ") for line in _RULES.strip().splitlines())
    rules |= {name: _any_of(listed) for name, listed in lists.items()} | {"choice": " | ".join(choices)}
    return "\n".join(f"{name} ::= {rule}" for name, rule in _without_empty(rules).items())


def _without_empty(rules: dict[str, str]) -> dict[str, str]:
    """Drop the rules that have no alternatives, and each alternative that needs one of those."""
    while empty := {name for name, rule in rules.items() if not rule}:
        rules = {name: _pruned(_TOKEN.findall(rule), empty) for name, rule in rules.items() if rule}
    return rules


_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\[[^]]*]|\{[\d,]+}|\w+|\S')


def _pruned(tokens: list[str], empty: set[str]) -> str:
    """Consume a rule's tokens up to a closing bracket, and return the alternatives that can still match."""
    alternatives: list[list[str]] = [[]]
    while tokens and (token := tokens.pop(0)) != ")":
        if token == "|":
            alternatives.append([])
            continue
        inner = _pruned(tokens, empty) if token == "(" else ""
        written = inner and f"({inner})" if token == "(" else "" if token in empty else token
        times = tokens.pop(0) if tokens and tokens[0][0] in "?+*{" else ""
        if written or not times.startswith(("?", "*", "{0")):
            alternatives[-1].append(written and written + times)
    return " | ".join(" ".join(each) for each in alternatives if each and all(each))


def _any_of(texts: Iterable[str]) -> str:
    return " | ".join(json.dumps(each, ensure_ascii=False) for each in dict.fromkeys(texts))


def _literal(text: str, catalog: Catalog) -> str:
    text = text.replace("\\", "\\\\") if catalog.dialect == "mysql" else text
    return "'{}'".format(text.replace("'", "''"))


def _written(catalog: Catalog, name: str) -> str:
    return ".".join(map(catalog.quoted, name.split(".")))


def _is_a_key(catalog: Catalog, table: str, column: str) -> bool:
    about = catalog.tables[table]
    return [column] in [*(each.columns for each in about.keys[:1]), *(each.columns for each in about.links)]


def _end_of(catalog: Catalog, way: str) -> str:
    """The table at the end of a way that a refusal offered. Empty if it is none."""
    try:
        return Names(catalog, []).place(way.replace('"', "").replace("`", "").split(".")).table
    except UnsafeSql:
        return ""


def _values_in(said: str, catalog: Catalog, tables: Sequence[str]) -> list[str]:
    """Each run of a few words of the question, and the data's own spelling of any that it has."""
    words = list(re.finditer(r"[\w@#&+](?:\S*[\w+])?", said))[:_MOST_WORDS]
    runs = [
        said[first.start() : last.end()].removesuffix("'s")
        for place, first in enumerate(words)
        for last in words[place : place + _LONGEST_VALUE]
    ]
    runs = [each for each in runs if "\n" not in each] + re.findall(r"'([^'\n]+)'", said)
    seen = (catalog.seen(table, name).known for table in tables for name in catalog.tables[table].columns)
    folded = set(map(str.casefold, runs))
    return [*runs, *(value for values in seen for value in values if value.casefold() in folded)]
