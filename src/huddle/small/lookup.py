"""Have a small model write a lookup on a connected source.

It knows SQL better than any new form, so it writes a SELECT with no FROM, JOIN or GROUP BY. Code reads that
as the lookup's arguments.
"""

import asyncio
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall
from sqlglot import exp

from huddle.middleware.brief import Job
from huddle.middleware.examples import FirstExample
from huddle.middleware.model_call import Channel, call_model
from huddle.middleware.prompt import Prompt
from huddle.models.replies import tidy, was_cut_off
from huddle.result import clipped
from huddle.small.lookup_grammar import grammar_for
from huddle.small.nearness import nearest
from huddle.small.wire import brief_turn
from huddle.sql.catalog import Catalog
from huddle.sql.guard import UnsafeSql
from huddle.sql.lookup.compiler import by_nearest_ways
from huddle.sql.lookup.definitions import glossary, likely_words
from huddle.sql.lookup.names import Names
from huddle.sql.lookup.reader import Reader
from huddle.sql.lookup.syntax import as_sql, call_of, conjuncts, parse_list, parse_one
from huddle.sql.schema_prompt import describe_briefly
from huddle.turn.readable import escaped
from huddle.turn.turn import current_turn

# The same for every source, so that it is read once on a machine and then comes from the cache.
_RULE = """\
Answer each question with one SELECT. Tables are joined and grouped for you, so write no FROM, JOIN or \
GROUP BY. Name each column as table.column. Use every condition that the question states, and no other.
Tables:
branch(id, name, city)
reader(id, name, kind ['adult','child'], joined date, branch_id)
book(id, title, genre ['crime','poetry','travel'], pages, price)
loan(id, reader_id, book_id, taken date, returned date, status ['back','lost','out'], fine)"""
_EXAMPLES = (
    ("How many loans were there in March 2021?", "COUNT(loan) WHERE DURING(loan.taken, '2021-03')"),
    ("Total fines by genre?", "book.genre, SUM(loan.fine)"),
    (
        "Which branch had the most lost books last year?",
        "branch.name, COUNT(loan) WHERE loan.status = 'lost' AND DURING(loan.taken, 'last year') "
        "ORDER BY COUNT(loan) DESC LIMIT 1",
    ),
    (
        "How many children are signed up at Hill Road?",
        "COUNT(reader) WHERE reader.kind = 'child' AND branch.name = 'Hill Road'",
    ),
    (
        "List the books with over 500 pages, longest first.",
        "book.title, book.pages WHERE book.pages > 500 ORDER BY book.pages DESC",
    ),
    (
        "Show what we took in fines each month of 2020.",
        "MONTH(loan.taken), SUM(loan.fine) WHERE DURING(loan.taken, '2020')",
    ),
    ("What percentage of loans were lost?", "SHARE(COUNT(loan), loan.status = 'lost')"),
    ("Which readers have never borrowed anything?", "reader.name WHERE NOT HAS(loan)"),
    (
        "Who were the top 3 readers by fines in the second quarter of 2022?",
        "reader.name, SUM(loan.fine) WHERE DURING(loan.taken, '2022-Q2') "
        "ORDER BY SUM(loan.fine) DESC LIMIT 3",
    ),
    (
        "How many different people borrowed poetry?",
        "COUNT(DISTINCT loan.reader_id) WHERE book.genre = 'poetry'",
    ),
    ("What is our dearest book?", "book.title, book.price ORDER BY book.price DESC LIMIT 1"),
    ("How long do people keep a book, on average?", "AVG(DAYS_BETWEEN(loan.taken, loan.returned))"),
    ("Which cities have more than 40 readers?", "branch.city, COUNT(reader) HAVING COUNT(reader) > 40"),
    ("How many loans have not been returned?", "COUNT(loan) WHERE loan.returned IS NULL"),
    (
        "On which day of the week do we lend least?",
        "WEEKDAY(loan.taken), COUNT(loan) ORDER BY COUNT(loan) ASC LIMIT 1",
    ),
    ("What is the average price of a crime book?", "AVG(book.price) WHERE book.genre = 'crime'"),
)
_CLAUSES = {"SELECT": "items", "WHERE": "where", "HAVING": "having", "ORDER BY": "order", "LIMIT": "limit"}
_TEXT = r"'(?:[^']|'')*'"
_KEYWORD = re.compile(rf"{_TEXT}|\([^()']*\)|\b({'|'.join([*_CLAUSES, 'FROM', 'GROUP BY'])})\b", re.I)
_TRY_AGAIN = "A first try had this mistake, so avoid it: {}"
_CHARACTERS = 400
_WORDS_CHARACTERS = 900
_SHOWN = 3


async def write_lookup(job: Job, channel: Channel, work: Sequence[BaseMessage]) -> AIMessage:
    ((name, tool),) = job.tools.items()
    catalog: Catalog = await asyncio.to_thread((tool.extras or {})["catalog"])
    task, last = job.brief.task, _last_lookup(job, name)
    said = "\n".join([task, *(text for turn in last for text in turn)])
    described = await asyncio.to_thread(describe_briefly, catalog, said)
    words = likely_words(catalog, said, _WORDS_CHARACTERS)
    # It copies the shape of an example on the same tables, so it is shown only those that a person wrote.
    own = [each for each in job.examples if each.tool == name and not isinstance(each, FirstExample)]
    near = [[e.asked, as_select(e.arguments)] for score, e in nearest(task, own, job.cues)[:_SHOWN] if score]
    about = [job.prompt, job.brief.instructions, described.fixed, glossary(words), described.for_question]
    turns = [*reversed(near), *last, ["\n\n".join(filter(None, [job.brief.background, task])), ""]]
    turns[0] = ["\n".join(filter(None, ["Now another database.", *about, "", turns[0][0]])), turns[0][1]]
    examples = tuple((asked, f"SELECT {rest};") for asked, rest in _EXAMPLES)
    prompt = Prompt(_RULE, turns[:-1], turns[-1][0], examples=examples, dated=False)
    complaint = clipped(work[-1].text.removeprefix("Error: "), _CHARACTERS) if work else ""
    if complaint:  # shown its last try, it would write that again
        prompt = prompt.ending_with(_TRY_AGAIN.format(complaint))
    grammar, known = "", [select for _, select in near]
    if channel.is_local:  # only Huddle's own server is known to take a grammar
        grammar = await asyncio.to_thread(
            grammar_for, catalog, described.tables, words, f"{said}\n{complaint}", known
        )
    reply = await call_model(prompt, channel=channel, grammar=grammar)
    arguments = await asyncio.to_thread(as_arguments, reply.text, catalog)
    first = [call["args"] for each in work if isinstance(each, AIMessage) for call in each.tool_calls]
    if first and _count_texts(arguments) < _count_texts(first[0]):
        return AIMessage(escaped(complaint))  # with a filter dropped, it would answer some other question
    calls = [] if was_cut_off(reply) else [ToolCall(name=name, args=arguments, id=None)]
    return tidy(reply.model_copy(update={"content": "", "tool_calls": calls}), work)


def as_select(arguments: Mapping[str, Any]) -> str:
    """A lookup as a small model writes it."""
    period, _, date = str(arguments.get("period", "")).partition(" of ")
    during = period and f"DURING({', '.join(filter(None, [date, repr(period)]))})"
    parts = {
        **arguments,
        "items": ", ".join(filter(None, [arguments.get("by"), arguments.get("measures")])),
        "where": " AND ".join(filter(None, [arguments.get("where"), during])),
    }
    return " ".join(f"{word} {parts[name]}" for word, name in _CLAUSES.items() if parts.get(name)) + ";"


def as_arguments(select: str, catalog: Catalog) -> dict[str, Any]:
    """The lookup that a SELECT stands for. What cannot be read is passed on, for the lookup to refuse."""
    text = re.sub(r"^.*?(?=\bSELECT\b)|[;`\s]*$", "", select, flags=re.S | re.I)
    starts = [each for each in _KEYWORD.finditer(text) if each[1]]
    ends = [*(each.start() for each in starts[1:]), len(text)]
    parts: dict[str, Any] = {
        _CLAUSES.get(each[1].upper(), ""): text[each.end() : end].strip()
        for each, end in zip(starts, ends, strict=False)
    }
    items, is_distinct = re.subn(r"(?i)^DISTINCT\s+", "", parts.pop("items", text))
    parts = {"measures": items, "by": "", **parts, "": ""}
    with suppress(UnsafeSql):
        reader, nodes = Reader(catalog, Names(catalog, [text])), parse_list(items, catalog)
        for name, wanted in (("measures", True), ("by", False)):
            parts[name] = ", ".join(
                _plain(each, catalog) for each in nodes if reader.is_a_measure(each) == wanted
            )
        parts["by"] = f"DISTINCT {parts['by']}" if is_distinct and not parts["measures"] else parts["by"]
        tests = list(conjuncts(parse_one(parts["where"], catalog))) if "where" in parts else []
        during = [each for each in tests if call_of(each)[0] == "during" and each.expressions]
        if len(during) == 1:
            *date, period = during[0].expressions
            parts["period"] = " of ".join([period.name, *(_plain(each, catalog) for each in date)])
            rest = (each for each in tests if each is not during[0])
            parts["where"] = " AND ".join(_plain(each, catalog, bracketed=True) for each in rest)
    if str(parts.get("limit")).isdigit():
        parts["limit"] = int(parts["limit"])
    return by_nearest_ways({name: value for name, value in parts.items() if value}, catalog)


def _plain(node: exp.Expr, catalog: Catalog, *, bracketed: bool = False) -> str:
    """An expression's text, with quotes only around the names that need them."""
    node = node.copy()
    for name in node.find_all(exp.Identifier):
        name.set("quoted", catalog.quoted(name.name) != name.name)
    return as_sql(exp.paren(node) if bracketed and isinstance(node, exp.Or) else node, catalog)


def _count_texts(arguments: Mapping[str, Any]) -> int:
    return len(re.findall(_TEXT, " ".join(map(str, arguments.values()))))


def _last_lookup(job: Job, tool: str) -> list[list[str]]:
    """The previous question and its lookup, as chat history, since a follow-up usually varies that."""
    earlier, last = job.brief.earlier, current_turn.get().last_receipt
    calls = [call for call in last["tool_calls"] if call["tool"] == tool and call["ok"]] if last else []
    return [brief_turn(earlier[-1][0], as_select(calls[-1]["arguments"]))] if earlier and calls else []
