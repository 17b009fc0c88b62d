"""A specialist's first step on a small model: choose its call, taught by examples."""

import json
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, ToolCall
from langchain_core.tools import BaseTool

from huddle.middleware.brief import Job
from huddle.middleware.examples import Example
from huddle.middleware.model_call import Channel, call_model
from huddle.middleware.prompt import Prompt
from huddle.result import clipped
from huddle.small.habits import (
    add_named_values,
    as_in_examples,
    correct_choices,
    correct_names,
    drop_unasked_choices,
)
from huddle.small.nearness import FIXED, MARGIN, Ranking, cued, examples_for, fill_in, nearest
from huddle.small.numbers import Choice, choices_for, left_out, with_years_as_asked, without_unstated
from huddle.small.wire import (
    EARLIER_CHARACTERS,
    Schema,
    brief_turn,
    one_of_these,
    reply_schema,
    written_call,
    written_words,
)
from huddle.tools.schemas import tool_schema
from huddle.tools.traits import reads_tables, traits
from huddle.turn.store import UnknownTable
from huddle.turn.turn import current_turn, load_table

_TRY_AGAIN = "A first query had this mistake, so avoid it: {}"
_CHARACTERS = 400

NO_LOOKUP = "I have no lookup that answers that."
_LEFT_OUT = "That call leaves out {}. Write only what to add for it."
_NEAR_REFUSALS = 2
# Where one question ends and another begins. Grammar allows few forms for that.
_NEXT_QUESTION = re.compile(
    r"(?i)(?:\?\s+|[,;]?\s+and\s+)(?:(?:and|also),?\s+)*(?=(?:what|how|which|when|where)\b)"
)
_OWN_VALUE = re.compile(r"\d(?!\d| (?:month|year))|\s[A-Z][a-z]")


async def choose_calls(job: Job, channel: Channel, work: Sequence[BaseMessage]) -> AIMessage:
    """Have a small model choose a tool call. A message with two questions can get a call for each."""
    # It gets a source's lookup, and no free SQL.
    offered = {
        name: tool for name, tool in job.tools.items() if (tool.extras or {}).get("simpler") not in job.tools
    }
    job = replace(
        job,
        tools=offered,
        examples=[e for e in job.examples if len(offered) == 1 or e.tool in ("", *offered)],
    )
    if len(job.tools) == 1 and all("catalog" in (tool.extras or {}) for tool in job.tools.values()):
        from huddle.small.lookup import write_lookup  # sqlglot is slow to import

        return await write_lookup(job, channel, work)
    questions = _NEXT_QUESTION.split(job.brief.task)
    are_two = len(questions) == 2 and all(map(_OWN_VALUE.search, questions))
    if work or job.approve or not (are_two and job.brief.speaks):
        return await _choose_call(job, channel, work, _last_turns(job))
    earlier, calls = _last_turns(job), list[ToolCall]()
    for question in questions:
        part = replace(job, brief=replace(job.brief, task=question))
        reply = await _choose_call(part, channel, (), earlier)
        for call in reply.tool_calls:
            earlier = [brief_turn(question, written_call(call["name"], call["args"]))]
            if all((call["name"], call["args"]) != (each["name"], each["args"]) for each in calls):
                calls.append(ToolCall(name=call["name"], args=call["args"], id=uuid4().hex))
    return AIMessage("", tool_calls=calls) if calls else reply


def _with_complaint(prompt: Prompt, work: Sequence[BaseMessage]) -> Prompt:
    """The prompt for a retry: it gives the last tool error, but hides the call that caused it."""
    complaint = clipped(work[-1].text.removeprefix("Error: "), _CHARACTERS)
    return replace(prompt, work=()).ending_with(_TRY_AGAIN.format(complaint))


async def _choose_call(
    job: Job, channel: Channel, work: Sequence[BaseMessage], earlier: list[list[str]]
) -> AIMessage:
    tables, task = await _newest_tables(job), job.brief.task
    schemas = {name: tool_schema(tool) for name, tool in job.tools.items()}
    held = [f"Table {handle} has: {', '.join(columns)}." for handle, columns in tables.items()]
    # One whose tools all take a table has no use for a colleague's words about that table.
    takes_only_tables = tables and all(map(reads_tables, job.tools.values()))
    asked = "\n\n".join(filter(None, ["" if takes_only_tables else job.brief.background, task]))
    said = "\n".join([*(text for turn in earlier for text in turn), asked])
    allowed = [
        as_in_examples(_within_tables(tool, tables), job.examples, task) for tool in job.tools.values()
    ]
    ranked = nearest(task, job.examples, job.cues)
    allowed = _near_tools(cued(allowed, job.cues, said), ranked, job, said)
    offered = {"", *(tool["function"]["name"] for tool in allowed)}
    usable = [each for place, each in enumerate(job.examples) if place < FIXED or each.tool in offered]
    fixed, near = examples_for(usable, ranked)
    prompt = Prompt(
        "\n".join(filter(None, [job.prompt, job.guide, job.brief.instructions])),
        [*([each.asked, _written(each, schemas, job.examples)] for each in near), *earlier],
        asked,
        tuple(work),
        tables="\n".join(filter(None, [job.guide_to_task, *held])),
        examples=tuple((each.asked, _written(each, schemas, job.examples)) for each in fixed),
        dated="YYYY-MM-DD" in json.dumps(list(schemas.values())),
    )
    is_mending = bool(job.guide and work)  # it would rather explain a query than mend it
    replies = _replies(job, ranked)
    prompt = _with_complaint(prompt, work) if is_mending else prompt
    if not any(map(job.is_leaf, job.tools)):  # with nothing to look up, it must write its own words
        shape = reply_schema(allowed, must_call=False)
    else:
        shape = reply_schema(allowed, must_call=is_mending or not replies, replies=replies)
    ask = partial(call_model, tools=list(schemas.values()), channel=channel)
    reply = await ask(prompt, shape=shape)
    for call in reply.tool_calls[:1]:
        if not (tool := next((each for each in allowed if each["function"]["name"] == call["name"]), None)):
            break
        schema, closest = schemas[call["name"]], [each for _, each in ranked if each.tool == call["name"]]
        correct_choices(call, schema, job.examples, task, said)
        drop_unasked_choices(call, schema, ranked, job.cues, said)
        add_named_values(call, tool, job.examples, job.cues, task)
        correct_names(call, job.examples, job.names, task)
        if not job.traits_of(call["name"]).computes:
            call["args"] = without_unstated(call["args"], job.examples, said)
        fill_in(call, schema, job.cues, task, said, closest[0] if closest else None)
        # Where a colleague has a part of the question, a number may be meant for that one.
        if job.brief.speaks and not job.brief.background and job.is_leaf(call["name"]):
            await _place_numbers(
                call, tool, job, lambda words, shape: ask(prompt.corrected(reply, words), shape=shape)
            )
        call["args"] = with_years_as_asked(call["args"], job.examples, task)
        if lacking := _lacking(call, schema):
            return AIMessage(f"To look that up, I need to know: {'; '.join(lacking)}.")
    return reply


async def _place_numbers(
    call: ToolCall, tool: Schema, job: Job, ask: Callable[[str, Schema], Awaitable[AIMessage]]
) -> None:
    """Add the question's numbers that a call omits, asking the model if several parameters could fit."""
    arguments, task, unused = call["args"], job.brief.task, []
    for number in left_out(arguments, task):
        if number not in left_out(arguments, task):  # it came in with an earlier one
            continue
        offered = tool["function"]["parameters"].get("properties", {})
        free = {name: schema for name, schema in offered.items() if name not in arguments}
        choices = choices_for(number, free, job.examples, job.cues, task)
        if len(choices) > 1:
            shape = one_of_these(call["name"], [{name: value} for name, value in choices])
            added = (await ask(_LEFT_OUT.format(number.written), shape)).tool_calls
            choices = [Choice(*each) for part in added for each in part["args"].items() if each in choices]
        arguments.update(choices[:1])
        if not choices and (number.is_a_year or number.is_an_amount):
            unused.append(number.written)
    if unused and not job.traits_of(call["name"]).computes:
        current_turn.get().note(f"This lookup does not use {' or '.join(unused)} from your question.")


def _lacking(call: ToolCall, tool: Schema) -> list[str]:
    """Describe each required numeric parameter that the call lacks, using the tool's own descriptions."""
    parameters = tool["function"]["parameters"]
    about = (parameters["properties"][name] | {"name": name} for name in parameters.get("required", []))
    return [
        f"{each['name'].replace('_', ' ')} ({each['description'].rstrip('.')})"
        for each in about
        if each["name"] not in call["args"]
        and each.get("type") in ("number", "integer")
        and "description" in each
    ]


def _near_tools(tools: list[Schema], ranked: Ranking, job: Job, said: str) -> list[Schema]:
    """Narrow the tools offered to a small model to those likely to suit the question.

    A tool stays if it has a similar example, a cue (trigger words) or no examples, or was called last. If a
    tool with a cue has clearly the most similar example, the other tools' examples and cues do not count.
    """
    names = {tool["function"]["name"] for tool in tools}
    taught = [each for each in job.examples if each.tool in names]
    ranked = [(score, each) for score, each in ranked if each.tool in names]
    has_a_cue = {cue.tool for cue in job.cues if not cue.parameter}
    near = {each.tool for score, each in ranked if score >= ranked[0][0] - MARGIN}
    if not (len(near) == 1 and near <= has_a_cue):
        near = {each.tool for score, each in ranked if score >= ranked[0][0] - 2 * MARGIN}
        near |= {each.tool for each in taught[:1]} | has_a_cue
    far = {each.tool for each in taught if f'"{each.tool}"' not in said} - near
    return [tool for tool in tools if tool["function"]["name"] not in far]


def _replies(job: Job, ranked: Ranking) -> list[str]:
    """The texts a small model may give instead of a call: a similar example's answer, or "no lookup fits"."""
    refusals = [each for _, each in (ranked if job.approve else ranked[:_NEAR_REFUSALS]) if not each.tool]
    is_unlike_any = not ranked or ranked[0][0] < 2 * MARGIN
    return [*(each.answer for each in refusals), *([NO_LOOKUP] if is_unlike_any else [])]


def _written(example: Example, schemas: dict[str, Schema], examples: Sequence[Example]) -> str:
    """An example's reply as the model should write it, with parameters in the schema's order."""
    tool, arguments = example.tool, example.arguments
    if not tool:
        return written_words(example.answer)
    parameters = as_in_examples(schemas[tool], examples)["function"]["parameters"]
    names = sorted(
        parameters.get("properties", {}), key=lambda name: name not in parameters.get("required", [])
    )
    return written_call(tool, {name: arguments[name] for name in names if name in arguments})


def _last_turns(job: Job) -> list[list[str]]:
    """The chat history for a small model: the last turn's call of the job's tools, or else two turns."""
    earlier, last = job.brief.earlier, current_turn.get().last_receipt
    own = [call for call in last["tool_calls"] if call["tool"] in job.tools] if last else []
    if earlier and own:
        return [brief_turn(earlier[-1][0], written_call(own[-1]["tool"], own[-1]["arguments"]))]
    return [
        brief_turn(asked, written_words(clipped(said, EARLIER_CHARACTERS))) for asked, said in earlier[-2:]
    ]


async def _newest_tables(job: Job) -> dict[str, list[str]]:
    """The newest stored table's column names, by its handle.

    Empty unless one of the job's tools reads tables.
    """
    if any(map(reads_tables, job.tools.values())):
        for handle in reversed(job.brief.tables):
            with suppress(UnknownTable):
                rows, _ = await load_table(current_turn.get(), handle)
                return {handle: list(rows[0])}
    return {}


def _within_tables(tool: BaseTool, tables: dict[str, list[str]]) -> Schema:
    """The tool's schema, in which a table or a column can only be one that exists."""
    marks, schema = traits(tool), tool_schema(tool)
    if not marks.table:
        return schema
    schema = deepcopy(schema)
    properties = schema["function"]["parameters"]["properties"]
    columns = [column for listed in tables.values() for column in listed]
    for name in (marks.table, *marks.columns):
        if tables:
            properties[name] = {"enum": list(tables) if name == marks.table else columns}
        else:
            del properties[name]
    return schema
