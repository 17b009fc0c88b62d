"""Answer a turn without its architecture: from an example with no model, or by a small model's own route.

A question in an example's own words gets that example's call. A small model only names the specialists, who
then work in that order.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from langgraph.runtime import get_runtime
from langgraph.types import Command

from huddle.domains import gathered
from huddle.grounding.marks import without_marks
from huddle.middleware.blanks import Names, Template, choices, words_of
from huddle.middleware.brief import Brief
from huddle.middleware.examples import Checked, Example
from huddle.middleware.prompt import Prompt
from huddle.small.wire import choices_of
from huddle.sql.access import catalog_of, catalog_to_query, current_viewer, may_call
from huddle.sql.config import toolbox_config
from huddle.sql.own_values import sample_own_values
from huddle.state import Ask, Finding, State
from huddle.team.checked import key_of, load_checked
from huddle.team.checked_calls import fitting
from huddle.team.consult import consult
from huddle.team.decide import Decision, decide
from huddle.team.examples import current_examples, only_reads, stands_alone
from huddle.team.roster import Team, why_off_duty
from huddle.team.scaffold import Builder
from huddle.team.specialist import Same, Specialist
from huddle.team.turns import step
from huddle.tools.schemas import declared_choices, tool_schema
from huddle.tools.traits import traits
from huddle.turn.readable import escaped
from huddle.turn.turn import current_turn

_LONGEST_QUESTION = 500
_MOST_TRIED = 30  # checked questions that might fit
_EQUALS = re.compile(r"(\w+)[\"`]?\s*=\s*'((?:[^']|'')+)'")

_NODE = "shortcut"
BY_EXAMPLE = "No model was used: this question is in the words of an example, whose lookup was run."


class Match(NamedTuple):
    specialist: Specialist
    example: Example  # with the question's values


def match(team: Team, question: str) -> Match | None:
    """The example whose wording the question follows. None if no example does, or their calls differ.

    A checked question comes before a specialist's own examples.
    """
    if len(question) > _LONGEST_QUESTION:
        return None
    words, entries = words_of(question), load_checked().in_the_words_of(question)[:_MOST_TRIED]
    for examples_of in (partial(fitting, entries=entries, to_show=False), _own_examples):
        filled = (
            (member, each.filled_from(question, words)) for member, each in templates(team, examples_of)
        )
        if found := [Match(member, example) for member, example in filled if example]:
            calls = {repr((each.example.tool, each.example.arguments)) for each in found}
            return found[0] if len(calls) == 1 else None
    return None


def _own_examples(member: Specialist) -> list[Example]:
    return current_examples(member.examples, to_show=False)


def templates(
    team: Team, examples_of: Callable[[Specialist], Sequence[Example]]
) -> Iterator[tuple[Specialist, Template]]:
    """The examples that the current user can have answered with no model, each with its blanks."""
    can_draw, viewer = chart_maker(team) is not None, current_viewer()
    for member in (each for each in team if not why_off_duty(each)):
        catalogs: dict[str, Any] = {}
        for example in examples_of(member):
            # A checked question's figures are worth having without its chart.
            has_its_tools = can_draw or not example.chart or isinstance(example, Checked)
            if stands_alone(example) and only_reads(member, example) and has_its_tools:
                tool = member.named_tools[example.tool]
                if not viewer or may_call(viewer, tool):
                    if isinstance(tool, str) and tool not in catalogs:
                        catalogs[tool] = catalog_of(tool), catalog_to_query(tool)
                    yield (
                        member,
                        _template(Same(example), Same(tool), *catalogs.get(example.tool, (None, None))),
                    )


def chart_maker(team: Team) -> tuple[Specialist, str] | None:
    """The first specialist that has a chart tool, and that tool's name. None if there is none."""
    tools = ((member, name, tool) for member in team for name, tool in member.named_tools.items())
    return next(((member, name) for member, name, tool in tools if traits(tool).columns), None)


def start_at(
    builder: Builder,
    team: Team,
    first: str | Callable[[Any], Awaitable[str]],
    *,
    reach: Sequence[str] = (),
    has_a_lead: bool = True,
) -> None:
    """Connect `begin` to the node `first`, with a shortcut for example questions and small models.

    `first` may be a function that chooses a specialist's node. `reach` limits the shortcut to these
    specialists.
    """

    def present() -> Team:
        return team.on_duty().only(*reach) if reach else team.on_duty()

    nodes = [first] if isinstance(first, str) else team.names

    @step
    async def way_of_the_turn(state: State) -> str:
        if current_turn.get().on_small_model(lead=has_a_lead) or await _example_for(present(), state["ask"]):
            return _NODE
        return first if isinstance(first, str) else await first(state)

    async def choose_way(state: State) -> str:
        # A client's edit of the state follows this edge too, outside any run.
        return await way_of_the_turn(state) if get_runtime() else nodes[0]

    @step
    async def shortcut(state: State) -> Command[str]:
        if found := await _example_for(present(), state["ask"]):
            findings = await _by_example(present(), state["ask"], found)
            return Command(goto="finish", update={"findings": findings})
        return await _next_in_order(present(), state)

    builder.add_node(_NODE, shortcut, destinations=("finish",))
    builder.add_conditional_edges("begin", choose_way, [*nodes, _NODE])


@lru_cache(maxsize=4096)
def _template(example: Same, tool: Same, whole: Any, own: Any) -> Template:
    known: dict[tuple[str, str], Names] = {}
    for parameter, given in example.value.arguments.items():
        if parameter == "sql" or whole:
            found = _values_in(str(given), whole, own) if whole else {}
            known |= {(parameter, text): names for text, names in found.items()}
        elif names := _names_for(tool.value, parameter):
            texts = given if isinstance(given, list) else given.split(", ") if isinstance(given, str) else []
            known |= {(parameter, text): names for text in texts if isinstance(text, str)}
    return Template(example.value, known)


def _names_for(tool: Any, parameter: str) -> Names | None:
    if isinstance(tool, str):
        listed = declared_choices(toolbox_config().tools[tool].parameters.get(parameter, {}))
    else:
        properties = tool_schema(tool)["function"]["parameters"].get("properties", {})
        listed = choices_of(properties.get(parameter, {}))
    if listed:
        return choices([each for each in listed if isinstance(each, str)])
    load = gathered("names").get((getattr(tool, "name", tool), parameter))
    return load() if load else None


def _values_in(sql: str, whole: Any, own: Any) -> dict[str, Names]:
    """For each `column = 'text'` in a query, the values in the user's `own` catalog that could replace it."""
    known = {}
    for column, quoted in _EQUALS.findall(sql):
        text = quoted.replace("''", "'")
        seen = [own.seen(table, column) for table in own.tables if text in whole.seen(table, column).known]
        if len(seen) == 1 and sql.lower().count(quoted.lower()) == 1:
            usable = [each for each in seen[0].known if "\\" not in each]  # MySQL would read it as an escape
            known[text] = Names([each for each in seen[0].categories if each in usable], [*usable, text])
    return known


async def _example_for(team: Team, ask: Ask) -> Match | None:
    """The example that matches the question, if any. Turns with instructions or attachments never match."""
    turn = current_turn.get()
    if not turn.context.shortcut or turn.instructions or turn.attached or turn.stopped:
        return None
    if turn.viewer:
        await sample_own_values(team.tools())
    found: Match | None = turn.example or await asyncio.to_thread(match, team, ask["question"])
    turn.example = found
    return found


async def _by_example(team: Team, ask: Ask, found: Match) -> list[Finding]:
    turn, example = current_turn.get(), found.example
    findings = [await consult(found.specialist, Brief(ask["question"], example=example))]
    if example.chart and findings[0]["tables"] and (drawer := chart_maker(team)):
        maker, tool = drawer
        arguments = {"title": ask["question"], **example.chart, "table": findings[0]["tables"][-1]}
        drawing = Example(question=ask["question"], tool=tool, arguments=arguments)
        findings.append(await consult(maker, Brief(ask["question"], example=drawing)))
    if not turn.model_calls:
        turn.method = (
            await asyncio.to_thread(_how_it_was_checked, example)
            if isinstance(example, Checked)
            else BY_EXAMPLE
        )
    return findings


def _how_it_was_checked(filled: Checked) -> str:
    is_as_written = key_of(filled.question) in (key_of(each.question) for each in load_checked().entries)
    how = "this question's lookup was" if is_as_written else "with other values, this lookup was"
    return f"No model was used: {how} checked{escaped(filled.credit) and ' ' + escaped(filled.credit)}."


async def _next_in_order(team: Team, state: State) -> Command[str]:
    """Choose the specialists, or run the next in line.

    Each has its own step, so that a resume repeats nothing.
    """
    turn, ask, findings = current_turn.get(), state["ask"], state["findings"]
    if not turn.order:
        decision = await decide(Decision, team, Prompt("", ask["earlier"], ask["question"]))
        turn.order = list(dict.fromkeys(each.specialist for each in decision.assignments))
        return Command(goto=_NODE if turn.order else "finish", update={"answer": decision.reply})
    name, *rest = turn.order
    # The first paragraph has the answer, and a small model is slow to read a table.
    found = "\n".join(
        without_marks(each["answer"]).partition("\n\n")[0].replace("**", "") for each in findings
    )
    tables, is_alone = ask["tables"] | turn.tables, not (findings or rest)
    finding = await consult(
        team[name], Brief(ask["question"], ask["earlier"], tables, found, speaks=is_alone)
    )
    turn.order = rest if finding["ok"] else []  # the others would have to guess
    return Command(goto=_NODE if turn.order else "finish", update={"findings": [finding]})
