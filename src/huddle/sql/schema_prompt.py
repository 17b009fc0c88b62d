"""A connected source's schema for a prompt, in few words, and the tool by which a model looks more up."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from langchain_core.tools import BaseTool, StructuredTool

from huddle.sql.catalog import CACHED_CATALOGS, Catalog, is_date
from huddle.sql.guard import UnsafeSql
from huddle.sql.lookup.definitions import glossary, likely_words
from huddle.sql.table_ranking import FILLER_WORDS, likely_tables, matches, table_scores

MAX_CHARACTERS = 8000
_IN_FULL = 5  # of the likely tables; the rest go without comments and values
_VALUES_CHARACTERS = 200
_COMMENT_CHARACTERS = 300
_MOST_NAMED = 20  # columns
_LEGEND = "(-> is a join, and ? marks a guess)"
_OF_A_COPY = "Here 7 / 2 is 3.5, and NULLs sort last."
_OF_POSTGRES = "7 / 2 is 3, so cast before you divide. After DESC, write NULLS LAST."
_WORDS_CHARACTERS = 4000
_HOW_TO_ASK = (
    "If the question could mean two things that give different figures, and nothing here settles it, ask "
    "which, and end with each choice on its own line as `- [ ] choice`."
)
_DIALECTS = {"postgres": "PostgreSQL", "mysql": "MySQL"}

# For a small model.
_SMALL_CHARACTERS = 1600
_WHOLE_CHARACTERS = 1600
_SMALL_VALUES_CHARACTERS = 100
_CANDIDATES = 10
_LEAST_GAIN = 0.02  # in how well the question's words are matched

# For the tool that looks tables up.
_FOUND_IN_FULL = 6
_NAMES_CHARACTERS = 2500


@dataclass(frozen=True)
class Description:
    fixed: str  # the same for every question, so it goes where a cache can serve it
    for_question: str = ""
    tables: tuple[str, ...] = ()
    is_whole: bool = False  # `fixed` has every table


def describe(catalog: Catalog, question: str) -> Description:
    if len(whole := _whole(catalog)) <= MAX_CHARACTERS:
        return Description(whole, named_values(catalog, question), tuple(catalog.tables), is_whole=True)
    heading = f"The likely tables, of {len(catalog.tables):,} in {catalog.name} {_LEGEND}:"
    room = MAX_CHARACTERS - len(_HOW_TO_ASK) - len(opening(catalog)) - len(heading)
    lines: dict[str, str] = {}
    for group in likely_tables(catalog, question):
        new = [table for table in group if table not in lines]
        for in_full in (len(lines) < _IN_FULL, False):
            added = {each: _line(catalog, each, question, in_full=in_full) for each in new}
            if (size := sum(len(line) + 1 for line in added.values())) <= room:
                lines, room = lines | added, room - size
                break
        if not lines:  # even the best table is too wide
            lines, room = {group[0]: added[group[0]][: max(room, 200) - 2] + "…"}, 0
        if room < 40:
            break
    return Description(opening(catalog), "\n".join([heading, *lines.values()]), tuple(lines))


def in_full(catalog: Catalog, table: str) -> str:
    return _line(catalog, table, "", in_full=True)


def opening(catalog: Catalog) -> str:
    allowed = ", ".join(catalog.file.functions)
    lines = [
        f"The database {catalog.name} is {_DIALECTS[catalog.dialect]}.",
        "" if catalog.dialect == "mysql" else _OF_A_COPY if catalog.file.is_a_copy else _OF_POSTGRES,
        f"These further functions are allowed: {allowed}." if allowed else "",
        f"The fiscal year starts in {catalog.file.fiscal_year_starts}." if catalog.fiscal_start else "",
        catalog.file.notes.strip(),
    ]
    return "\n".join(filter(None, lines))


def remark(comment: str, note: str) -> str:
    text = " ".join(f"{comment[:_COMMENT_CHARACTERS]} {note}".replace("*/", "").split())
    return f" /* {text} */" if text else ""


def contents_of(catalog: Catalog, table: str, column: str, question: str, room: int) -> str:
    """A column's date range or values for a prompt, as `room` allows, and any value the question names."""
    seen = catalog.seen(table, column)
    if seen.period and room:
        is_all = catalog.file.is_a_copy and not seen.partial  # a live source may have had new rows since
        return f" [{seen.period}]" if is_all else f" [at least {seen.period}]"
    named = _named(seen.known, question)
    if sum(len(value) + 3 for value in seen.categories) <= room:
        shown = list(dict.fromkeys([*seen.categories, *named]))
    else:
        shown = named or (seen.categories[:2] if room >= _VALUES_CHARACTERS else [])
    more = ["…"] if seen.partial or len(shown) < len(seen.known) else []
    return f" [{','.join([*map(_quoted, shown), *more])}]" if shown else ""


def named_values(catalog: Catalog, question: str) -> str:
    """A sentence saying which columns hold values that the question names, apart from listed categories."""
    found = [
        f"{catalog.written(name)}.{catalog.quoted(column)} has {', '.join(map(_quoted, named))}"
        for name, table in catalog.tables.items()
        for column in table.columns
        if (named := _named(catalog.seen(name, column).values, question))
    ]
    return f"Among other values, {'; '.join(found[:_MOST_NAMED])}." if found else ""


def describe_briefly(catalog: Catalog, question: str) -> Description:
    """The schema for a small model: all of it if it is short, or else the tables that the question needs."""
    fixed = catalog.file.notes.strip()
    if (
        len(catalog.tables) < 20
        and len(whole := _written(catalog, list(catalog.tables), "")) <= _WHOLE_CHARACTERS
    ):
        return Description(
            f"{fixed}\n{whole}".strip(), named_values(catalog, question), tuple(catalog.tables), is_whole=True
        )
    pointers, chosen = list(matches(catalog, question)), list[str]()

    def explained(tables: list[str]) -> float:
        return sum(max((each.get(table, 0) for table in tables), default=0) for each in pointers)

    for group in islice(likely_tables(catalog, question), _CANDIDATES):
        if chosen and explained([*chosen, group[0]]) <= (1 + _LEAST_GAIN) * explained(chosen):
            continue
        if chosen and len(_written(catalog, [*chosen, *group], question)) > _SMALL_CHARACTERS:
            break
        chosen += group
    return Description(fixed, _written(catalog, chosen, question)[: 3 * _SMALL_CHARACTERS], tuple(chosen))


@dataclass(frozen=True)
class Guide:
    fixed: str  # goes with the instructions
    for_question: str  # goes with the task
    tools: tuple[BaseTool, ...]
    notes: str = ""  # what the user wrote of it, whose numbers a figure may rest on


def guide_to(catalog: Catalog, question: str, *, small: bool) -> Guide:
    """What a model is told of a source. A small one gets fewer tables, and no tool to look up more."""
    found = (describe_briefly if small else describe)(catalog, question)
    tools = () if found.is_whole or small else (describing_tool(catalog),)
    tables = catalog.tables.values()
    of_columns = (column.note for table in tables for column in table.columns.values())
    notes = "\n".join(filter(None, [catalog.file.notes, *(table.note for table in tables), *of_columns]))
    words = likely_words(catalog, question, _WORDS_CHARACTERS)
    fixed, for_question = (
        [found.fixed, "" if small else _HOW_TO_ASK],
        [found.for_question],
    )
    (fixed if len(words) == len(catalog.definitions) else for_question).append(glossary(words))
    fixed_text, own_text = ("\n".join(filter(None, each)) for each in (fixed, for_question))
    return Guide(fixed_text, own_text, tools, f"{notes}\n{glossary(words)}".strip())


@lru_cache(CACHED_CATALOGS)
def describing_tool(catalog: Catalog) -> BaseTool:
    def look_up(about: str = "") -> str:
        named = []
        for name in filter(None, map(str.strip, about.replace('"', "").replace("`", "").split(","))):
            try:
                named.append(catalog.resolve(*name.rpartition(".")[::2]))
            except UnsafeSql:
                scores = table_scores(catalog, name)
                named += sorted(scores, key=lambda table: -scores[table])
        named = list(dict.fromkeys(named))
        lines = [in_full(catalog, table) for table in named[:_FOUND_IN_FULL]]
        rest = named[_FOUND_IN_FULL:] if named else list(catalog.tables)
        listed = ", ".join(map(catalog.written, rest))
        if len(listed) > _NAMES_CHARACTERS:
            first = listed[:_NAMES_CHARACTERS].rpartition(",")[0]
            listed = f"{first}, … ({len(rest):,} in all; search by words)"
        if rest:
            lines.append(f"{'Also' if named else 'The tables'}: {listed}")
        return "\n".join(lines).strip()

    return StructuredTool.from_function(
        look_up,
        name=f"describe-{catalog.name}",
        description=f"Look up more tables of {catalog.name}, by their names with commas or by words. "
        "With nothing, it lists them.",
        metadata={"describes": True},
        extras={"fenced": True},
    )


@lru_cache(CACHED_CATALOGS)
def _whole(catalog: Catalog) -> str:
    return "\n".join(
        [opening(catalog), f"Its tables {_LEGEND}:", *(in_full(catalog, each) for each in catalog.tables)]
    )


def _line(catalog: Catalog, name: str, question: str, *, in_full: bool) -> str:
    table = catalog.tables[name]
    marks = dict.fromkeys(table.columns, "")
    after = []
    for key in table.keys[:1]:
        label = "key?" if key.inferred else "key"
        if len(key.columns) == 1:
            marks[key.columns[0]] += f" {label}"
        elif in_full:
            after.append(f"{label} ({', '.join(map(catalog.quoted, key.columns))})")
    for link in table.links:
        arrow = "->?" if link.inferred else "->"
        for column, other in zip(link.columns, link.key, strict=False):
            marks[column] += f" {arrow} {catalog.written(link.to)}.{catalog.quoted(other)}"
    columns = [
        f"{catalog.quoted(column)} {about.type}{marks[column]}"
        + contents_of(catalog, name, column, question, _VALUES_CHARACTERS if in_full else 0)
        + remark(about.comment if in_full else "", about.note)
        for column, about in table.columns.items()
    ]
    title = f"view {catalog.written(name)}" if table.view else catalog.written(name)
    return f"{title}({', '.join([*columns, *after])}){remark(table.comment, table.note)}"


def _named(values: list[str], question: str) -> list[str]:
    asked = question.casefold()
    return [
        value
        for value in values
        if len(value) > 1
        and value.casefold() in asked
        and re.search(rf"(?<!\w){re.escape(value.casefold())}s?(?!\w)", asked)
        and (value in question or value.casefold() not in FILLER_WORDS)  # "does" does not name Doe
    ]


def _quoted(value: str) -> str:
    return "'" + " ".join(value.replace("'", "''").splitlines()) + "'"


def _written(catalog: Catalog, tables: list[str], question: str) -> str:
    """Tables in few words, for a small model."""
    lines = ["Tables:"]
    for name in tables:
        table = catalog.tables[name]
        columns = [
            catalog.quoted(column) + _kind(catalog, name, column, question) + remark(own.comment, own.note)
            for column, own in table.columns.items()
        ]
        lines.append(f"{catalog.written(name)}({', '.join(columns)}){remark(table.comment, table.note)}")
    return "\n".join(lines)


def _kind(catalog: Catalog, table: str, column: str, question: str) -> str:
    """What a small model is told that a column holds."""
    kind, seen = catalog.tables[table].columns[column].type, catalog.seen(table, column)
    gaps = " or null" if seen.has_gaps else ""
    if is_date(kind):
        return f" date{gaps}"
    if kind == "boolean" or seen.is_a_flag:
        return f" 0/1{gaps}"
    return contents_of(catalog, table, column, question, _SMALL_VALUES_CHARACTERS) + gaps
