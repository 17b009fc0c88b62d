"""Have a small model write a lookup on a connected source, as a SELECT, since SQL is what it knows."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall

from huddle.middleware.brief import Job
from huddle.middleware.examples import FirstExample
from huddle.middleware.model_call import Channel, call_model
from huddle.middleware.prompt import Prompt
from huddle.models.replies import tidy, was_cut_off
from huddle.result import clipped
from huddle.small.lookup_grammar import YEAR, grammar_for
from huddle.small.mentions import set_apart, values_named
from huddle.small.nearness import nearest
from huddle.small.select import as_arguments, as_select
from huddle.small.wire import brief_turn
from huddle.sql.catalog import Catalog, words_of
from huddle.sql.lookup.definitions import glossary, likely_words
from huddle.sql.raw import misfit_of
from huddle.sql.schema_prompt import describe_briefly
from huddle.turn.readable import escaped
from huddle.turn.turn import current_turn

# The same for every source, so that it is read once on a machine and then comes from the cache.
# Joins are half of what it would write, and it loses its way in them.
_RULE = """\
Answer each question with one PostgreSQL query on one line. Use every condition that the question states, \
and no other. Tables are joined for you, so write no JOIN. DURING(date, 'period') tests a date.
Tables:
branches(id, name, city)
readers(id, full_name, kind ['adult','child'], joined_on date, left_on date or null, is_banned 0/1, branch_id)
books(id, title, genre ['crime','poetry','travel'], pages, price)
loans(id, reader_id, book_id, taken_at date, due_at date, back_at date or null, lost 0/1, fine)"""
_EXAMPLES = (
    ("How many loans were there in March 2021?", "COUNT(*) FROM loans WHERE DURING(taken_at, '2021-03')"),
    (
        "Which reader lost the most books last year?",
        "full_name, COUNT(*) AS n FROM loans WHERE lost = 1 AND DURING(taken_at, 'last year') GROUP BY 1 "
        "ORDER BY n DESC LIMIT 1",  # shown ORDER BY 2, it would write that whatever came second
    ),
    (
        "What did we fine people, month by month, in 2020?",
        "DATE_TRUNC('month', taken_at), SUM(fine) FROM loans WHERE DURING(taken_at, '2020') GROUP BY 1",
    ),
    (
        "What percentage of the children are banned?",
        "100.0 * COUNT(*) FILTER (WHERE is_banned = 1) / COUNT(*) FROM readers WHERE kind = 'child'",
    ),
    (
        "Who has never borrowed anything?",
        "full_name FROM readers WHERE id NOT IN (SELECT reader_id FROM loans)",
    ),
    (
        "How many different people borrowed poetry from April to June 2022?",
        "COUNT(DISTINCT reader_id) FROM loans WHERE genre = 'poetry' AND "
        "DURING(taken_at, '2022-04 to 2022-06')",
    ),
    ("How long do people keep a book, on average?", "AVG(DAYS_BETWEEN(taken_at, back_at)) FROM loans"),
    ("How many books are overdue?", "COUNT(*) FROM loans WHERE back_at IS NULL AND due_at < CURRENT_DATE"),
    ("Who has had ten books or more?", "full_name, COUNT(*) FROM loans GROUP BY 1 HAVING COUNT(*) >= 10"),
    ("What do we charge for Dune?", "price FROM books WHERE title = 'Dune'"),
    ("New readers per year", "DATE_TRUNC('year', joined_on), COUNT(*) FROM readers GROUP BY 1"),
    (
        "Total fines for each branch in the past 60 days",
        "branches.name, SUM(fine) FROM loans WHERE DURING(taken_at, 'past 60 days') GROUP BY 1",
    ),
)
_ANY_SELECT = r"""root ::= "SELECT " ([^;'\n] | "'" [^'\n]* "'")+ [;]"""
_TEXT = r"'(?:[^']|'')*'"
_TRY_AGAIN = "A first try had this mistake, so avoid it: {}"
_LEFT_OUT = "That leaves out {}. Write the whole query again."
_GAVE_UP = "I could not look that up."
_MOST_NEW_WORDS = 3
_GRAMMAR_WORDS = {"of", "and", "is", "not", "desc", "distinct", "during"}
_CHARACTERS = 400
_WORDS_CHARACTERS = 900
_SHOWN = 3
_MOST_HINTS = 8


async def write_lookup(job: Job, channel: Channel, work: Sequence[BaseMessage]) -> AIMessage:
    ((name, tool),) = job.tools.items()
    catalog: Catalog = await asyncio.to_thread((tool.extras or {})["catalog"])
    task, last = job.brief.task, _last_lookup(job, name, catalog)
    said = "\n".join([task, *(text for turn in last for text in turn)])
    described = await asyncio.to_thread(describe_briefly, catalog, said)
    words = likely_words(catalog, said, _WORDS_CHARACTERS)
    its_own = {name, (tool.extras or {})["through"]}
    # It copies the shape of an example on the same tables, so it is shown only those that a person wrote.
    own = [each for each in job.examples if each.tool in its_own and not isinstance(each, FirstExample)]
    shown = {
        as_select(e.arguments, catalog): e for score, e in nearest(task, own, job.cues)[:_SHOWN] if score
    }
    near = [[example.asked, select] for select, example in shown.items()]
    about = [
        job.prompt,
        job.brief.instructions,
        described.fixed,
        glossary(words),
        *([] if described.is_whole else [described.for_question]),
    ]
    named = values_named(catalog, described.tables, task)
    hint = " ".join(f"{column} has {value}." for column, value in named[:_MOST_HINTS])
    turns = [*reversed(near), *last, ["\n\n".join(filter(None, [job.brief.background, hint, task])), ""]]
    turns[0] = ["\n".join(filter(None, ["Now another database.", *about, "", turns[0][0]])), turns[0][1]]
    examples = tuple((asked, f"SELECT {rest};") for asked, rest in _EXAMPLES)
    prompt = Prompt(_RULE, turns[:-1], turns[-1][0], examples=examples, dated=False)
    complaint = clipped(work[-1].text.removeprefix("Error: "), _CHARACTERS) if work else ""
    if complaint:  # shown its last try, it would write that again
        prompt = prompt.ending_with(_TRY_AGAIN.format(complaint))

    async def written(prompt: Prompt, *, is_held: bool) -> tuple[AIMessage, dict[str, Any]]:
        grammar = ""
        if channel.is_local:  # only Huddle's own server is known to take a grammar
            given = (catalog, described.tables, words, f"{said}\n{complaint}", shown)
            grammar = await asyncio.to_thread(grammar_for, *given) if is_held else _ANY_SELECT
        reply = await call_model(prompt, channel=channel, grammar=grammar)
        return reply, await asyncio.to_thread(as_arguments, reply.text, catalog)

    # A grammar that blocks its first thought derails it, so that is used only once it has gone astray.
    reply, arguments = await written(prompt, is_held=bool(complaint))
    is_invented = not set(YEAR.findall(reply.text)) <= set(YEAR.findall(" ".join([said, *shown])))
    is_free = not complaint and reply.text.strip() not in shown
    misfit = await asyncio.to_thread(misfit_of, catalog, arguments) if is_free else ""
    tries = [call["args"] for each in work if isinstance(each, AIMessage) for call in each.tool_calls]
    if is_free and (is_invented or misfit):
        tries.append(arguments)
        reply, arguments = await written(prompt, is_held=True)
    if tries and reply.text.strip() not in shown and _has_strayed(tries[0], arguments, catalog):
        current_turn.get().note(escaped(complaint or misfit or "It used a year that you did not name."))
        return AIMessage(_GAVE_UP)
    if left_out := _left_out(arguments, task, named):
        again, mended = await written(
            prompt.corrected(reply, _LEFT_OUT.format(" and ".join(left_out))), is_held=False
        )
        if len(_left_out(mended, task, named)) < len(left_out) and not misfit_of(catalog, mended):
            reply, arguments = again, mended
        if (unused := _unused(arguments, task, named)) and not misfit_of(catalog, arguments):
            listed = escaped(" or ".join(unused))
            current_turn.get().note(f"This lookup does not use {listed} from your question.")
    if work and tries and _count_texts(arguments) < _count_texts(tries[0]):
        current_turn.get().note(escaped(complaint))  # with a filter dropped, it would answer another question
        return AIMessage(_GAVE_UP)
    if same := shown.get(reply.text.strip()):  # a person's own call, which may be more than a lookup can say
        name, arguments = same.tool, same.arguments
    calls = [] if was_cut_off(reply) else [ToolCall(name=name, args=arguments, id=None)]
    return tidy(reply.model_copy(update={"content": "", "tool_calls": calls}), work)


def _has_strayed(first: Mapping[str, Any], second: Mapping[str, Any], catalog: Catalog) -> bool:
    """Whether a second try is a new lookup, and not the first one mended. Those are nearly always wrong."""
    before, after = (set(re.findall(r"\w+", _text_of(e).lower())) for e in (first, second))
    new = [each for each in after - before - _GRAMMAR_WORDS if not catalog.tables_named(each)]
    return len(new) > _MOST_NEW_WORDS


def _unused(arguments: Mapping[str, Any], task: str, named: list[tuple[str, str]]) -> list[str]:
    """The question's years, and its names of things in the data, that a lookup lacks."""
    call = _text_of(arguments).lower()
    names = [
        name
        for name in set_apart(task)
        if (values := [value for _, value in named if set(words_of(name)) & set(words_of(value))])
        and not any(each.strip("'").lower() in call for each in [name, *values])
    ]
    return list(dict.fromkeys([*(each for each in YEAR.findall(task) if each not in call), *names]))


def _left_out(arguments: Mapping[str, Any], task: str, named: list[tuple[str, str]]) -> list[str]:
    """What to tell the model that it has left out: years, or else conditions on values that were named."""
    call = _text_of(arguments)
    years, unused = _unused(arguments, task, []), set(words_of(" ".join(_unused(arguments, task, named))))
    is_unused = len(named) == 1 and not _count_texts(arguments) and named[0][0].rpartition(".")[2] not in call
    # It copies an example's value, where the question has another.
    mentioned = {value for _, value in named}
    is_replaced = [
        column
        for column, _ in named
        if (used := re.search(rf"\b{re.escape(column.rpartition('.')[2])} = ({_TEXT})", call))
        and used[1] not in mentioned
    ]
    return years or [
        f"{column} = {value}"
        for column, value in named
        if is_unused or column in is_replaced or unused & set(words_of(value))
    ]


def _text_of(arguments: Mapping[str, Any]) -> str:
    return " ".join(map(str, arguments.values()))


def _count_texts(arguments: Mapping[str, Any]) -> int:
    return len(re.findall(_TEXT, _text_of(arguments)))


def _last_lookup(job: Job, tool: str, catalog: Catalog) -> list[list[str]]:
    """The previous question and its lookup, as chat history, since a follow-up usually varies that."""
    earlier, last = job.brief.earlier, current_turn.get().last_receipt
    calls = [call for call in last["tool_calls"] if call["tool"] == tool and call["ok"]] if last else []
    return (
        [brief_turn(earlier[-1][0], as_select(calls[-1]["arguments"], catalog))] if earlier and calls else []
    )
