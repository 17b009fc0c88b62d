"""The grammar that holds a small model's lookup to a source's real columns and the question's own values."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import date

from huddle.grounding.figures import asked_with_digits, read_figures
from huddle.small.mentions import literal, set_apart, values_named
from huddle.sql.catalog import Catalog, is_a_key, is_date, is_number, is_text, words_of
from huddle.sql.lookup.names import Word
from huddle.sql.lookup.periods import LENGTHS
from huddle.sql.source_files import MONTHS

YEAR = re.compile(r"(?<![\d$£€,.])(?:19|20)\d\d(?!\d)")
_LONGEST_VALUE = 5  # in words
_MOST_WORDS = 60
_MONTH = re.compile(rf"\b(?:{'|'.join(f'{each[:3]}(?:{each[3:]})?' for each in MONTHS)})\b|\d[-/]\d", re.I)
_RULES = r"""
root ::= "SELECT " "DISTINCT "? item (", " item){0,6} from where? group? having? order? limit? ";" | known
from ::= " FROM " table alias? (" LEFT"? " JOIN " table alias? " ON " column " = " column){0,5}
alias ::= " " [a-z] [a-z]? [a-z0-9]?
of ::= [a-z] [a-z]? [a-z0-9]? "." | table "."
name ::= [a-z] [a-z0-9_]{0,30}
where ::= " WHERE " test (" AND " test){0,4}
group ::= " GROUP BY " (column | grain | name | [1-5]) (", " (column | grain | name | [1-5])){0,4}
having ::= " HAVING " measure sign number
order ::= " ORDER BY " key (", " key){0,2}
key ::= (column | grain | measure | name | [1-5]) (" DESC" | " ASC")? " NULLS LAST"?
limit ::= " LIMIT " count
item ::= (column | grain | measure) (" AS " name)?
grain ::= "DATE_TRUNC('" (unit | fiscal) "', " date ")" | "EXTRACT(" part " FROM " date ")"
part ::= "YEAR" | "QUARTER" | "MONTH" | "DOW" | "HOUR"
measure ::= total ((" - " | " + " | over) total)? | ("100.0 * " total | total " * 100.0") " / " total
total ::= call (" FILTER (WHERE " test ")")? | metric
call ::= "COUNT(" ("*" | "DISTINCT "? column | case) ")" | ("SUM(" | "AVG(") (value | case) ")" | end
end ::= ("MIN(" | "MAX(") (value | date) ")"
case ::= "CASE WHEN " test " THEN 1" " ELSE 0"? " END"
value ::= amount ((" * " | " - " | " + " | " / ") amount){0,2} | days date ", " date ")"
test ::= plain | "(" plain " OR " plain ")" | related
related ::= column " NOT"? " IN (SELECT " "DISTINCT "? column from where? ")"
plain ::= choice | text | when | numbers | column " IS " "NOT "? "NULL" | flag " = " truth | filter
numbers ::= (numeric | value) sign (number | amount | scalar) | numeric " BETWEEN " number " AND " number
scalar ::= "(SELECT " call from ")"
text ::= free ((" = " | " <> ") said | " IN (" said (", " said)+ ")" | like pattern)
like ::= " NOT"? (" LIKE " | " ILIKE ")
pattern ::= "'" "%"? word "%"? "'"
truth ::= [01] | "true" | "false" | "TRUE" | "FALSE"
when ::= "DURING(" date ", '" period "')" | date sign (date | day | "CURRENT_DATE") | between | extract
between ::= date " BETWEEN " day " AND " day
extract ::= "EXTRACT(YEAR FROM " date ") = " year
day ::= "'" year monthly "-" [0-3] [0-9] "'"
sign ::= " = " | " <> " | " != " | " > " | " >= " | " < " | " <= "
period ::= open? stretch | stretch " to " stretch | relative
stretch ::= year (quarter [1-4] | monthly ("-" [0-3] [0-9])?)? | fy year ("-Q" [1-4])?
relative ::= recent | ("this " | "last " | "past ") span | ("last " | "past ") count " " span "s"
unit ::= "day" | "week" | "month" | "quarter" | "year"
"""
_TYPED = ("column", "numeric", "amount", "date", "flag", "free")  # these may follow a table or its alias


def grammar_for(
    catalog: Catalog, tables: Sequence[str], words: Sequence[Word], said: str, known: Iterable[str] = ()
) -> str:
    """GBNF for a lookup on these tables. `said` has the values that it may use, and `known` whole replies."""
    columns = [
        (catalog.quoted(name), table, name, about.type)
        for table in tables
        for name, about in catalog.tables[table].columns.items()
    ]
    own = {
        kind: [_written(catalog, e.name) for e in words if e.kind == kind] for kind in ("metrics", "filters")
    }
    dimensions = [_written(catalog, each.name) for each in words if each.kind == "dimensions"]
    numbers = [f"{each.value:.15g}" for each in read_figures(asked_with_digits(said))]
    numbers += re.findall(r"\d+(?:\.\d+)?", said)
    asked = set(words_of(said))
    has_a_month = bool(_MONTH.search(said))
    is_fiscal = bool(catalog.fiscal_start)
    typed = [literal(each, catalog) for each in set_apart(said)]
    named = values_named(catalog, tables, said)
    years = YEAR.findall(said) or [str(date.today().year - back) for back in (0, 1) if has_a_month]
    choices, free = [], list(dimensions)
    for written, table, name, kind in columns:
        seen = catalog.seen(table, name)
        if seen.known and not seen.partial:  # what it lacks can still be asked for, and is then refused
            own_values = [value for column, value in named if column == f"{catalog.written(table)}.{written}"]
            one = f"({_any_of([*(literal(each, catalog) for each in seen.categories), *own_values, *typed])})"
            tests = f'(" = " | " <> " | " != ") {one} | " NOT"? " IN (" {one} (", " {one})* ")" | '
            choices.append(f"of? {_any_of([written])} ({tests if one != '()' else ''}like pattern)")
        elif is_text(kind):
            free.append(written)
    runs = [literal(each, catalog) for each in _runs(said)]
    lists = {
        "table": map(catalog.written, tables),
        "column": [*(written for written, *_ in columns), *dimensions],
        "numeric": (written for written, *_, kind in columns if is_number(kind)),
        "amount": (
            w for w, table, name, kind in columns if is_number(kind) and not is_a_key(catalog, table, name)
        ),
        "date": (written for written, *_, kind in columns if is_date(kind)),
        "flag": (written for written, *_, kind in columns if kind.startswith("bool")),
        "free": free,
        "said": [*runs, *typed, *(value for _, value in named)],
        "word": (each[1:-1] for each in runs),
        "metric": own["metrics"],
        "filter": own["filters"],
        "number": ["0", "1", *numbers],
        "count": ["1", *(each for each in numbers if each.isdigit() and 0 < int(each) < 1000)],
        "year": years,
        "fiscal": ["fiscal_year", "fiscal_quarter"] if is_fiscal else [],
        "fy": ["FY"] if is_fiscal else [],
        "known": known,
        # It adds conditions that nobody asked for, so each of these forms needs its own word in the question.
        "span": [each for each in LENGTHS if each.split("_")[-1] in asked and (is_fiscal or "_" not in each)],
        "quarter": ["-Q"] if asked & {"quarter", "q"} else [],
        "recent": [each for each in ("today", "yesterday") if each in asked],
        "open": [
            f"{each} "
            for each in ("since", "before", "after")
            if re.search(rf"(?i)\b{each} [\w ]{{0,20}}\d", said)
        ],
        "days": ["DAYS_BETWEEN("] if not asked & {"minute", "hour", "second"} else [],
        "over": [] if "%" in said or asked & {"percent", "percentage"} else [" / "],
    }
    rules = dict(line.split(" ::= ") for line in _RULES.strip().splitlines())
    rules |= {name: _any_of(listed) for name, listed in lists.items()} | {
        "choice": " | ".join(choices),
        "monthly": '"-" [01] [0-9]' if has_a_month else "",
    }
    rules |= {name: rules[name] and f"of? ({rules[name]})" for name in _TYPED}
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


def _written(catalog: Catalog, name: str) -> str:
    return ".".join(map(catalog.quoted, name.split(".")))


def _runs(said: str) -> list[str]:
    """Each run of a few words of a text."""
    words = list(re.finditer(r"[\w@#&+](?:\S*[\w+])?", said))[:_MOST_WORDS]
    runs = (
        said[first.start() : last.end()].removesuffix("'s")
        for place, first in enumerate(words)
        for last in words[place : place + _LONGEST_VALUE]
    )
    return [each for each in runs if "\n" not in each]
