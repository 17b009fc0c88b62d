"""`huddle ask`, `huddle chat` and `huddle tool`, and the options that they share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from huddle.cli.terminal.console import (
    DEFAULT_GRAPH,
    Exit,
    Loop,
    Refusal,
    as_json,
    complain,
    has_terminal,
    known_errors,
    read_line,
)

if TYPE_CHECKING:
    from huddle.cli.terminal.conversation import Conversation

Model = Annotated[str | None, typer.Option(metavar="NAME", help="The specialists' model, else HUDDLE_MODEL.")]
LeadModel = Annotated[
    str | None, typer.Option(metavar="NAME", help="The model that routes, plans or supervises.")
]
Team = Annotated[
    list[str] | None,
    typer.Option(metavar="NAMES", help="The specialists that take part; comma-separated or repeated."),
]
Grounding = Annotated[
    Literal["flag", "repair", "off"] | None,
    typer.Option(help="What to do about figures that no tool result bears out."),
]
MaxModelCalls = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="For the whole team, in one turn.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Output = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write to this .html, .xlsx, .md or .json file.")
]
Url = Annotated[
    str | None, typer.Option("--url", metavar="URL", help="Use this server instead of running in process.")
]
ApiKey = Annotated[
    str | None, typer.Option(metavar="KEY", envvar="HUDDLE_API_KEY", help="For --url, else HUDDLE_API_KEY.")
]
User = Annotated[str | None, typer.Option(metavar="NAME", help="Under the rules of this user of users.yaml.")]
Shortcut = Annotated[
    bool | None,
    typer.Option(
        "--shortcut/--no-shortcut", help="Whether a checked question or an example is answered with no model."
    ),
]
_LEAVE = {"/exit", "/quit", "exit", "quit"}


def ask(
    words: Annotated[list[str], typer.Argument(metavar="QUESTION", help="Best in single quotes.")],
    graph: Annotated[str, typer.Option(metavar="ID", help="One of `huddle graphs`.")] = DEFAULT_GRAPH,
    model: Model = None,
    lead_model: LeadModel = None,
    team: Team = None,
    grounding: Grounding = None,
    max_model_calls: MaxModelCalls = None,
    json: Json = False,
    output: Output = None,
    url: Url = None,
    api_key: ApiKey = None,
    user: User = None,
    shortcut: Shortcut = None,
) -> None:
    """Ask one question."""
    from huddle.cli.terminal.conversation import conversation
    from huddle.cli.terminal.display import Transcript

    if not (question := " ".join(words).strip()):
        raise Refusal("The question is empty.")
    if url is None:
        from langchain_core.messages import HumanMessage

        from huddle.team.history import read_ask

        read_ask([HumanMessage(question)])  # refuses one that is too long before the database starts
    context = _run_context(
        team,
        model=model,
        lead_model=lead_model,
        grounding=grounding,
        max_model_calls=max_model_calls,
        shortcut=shortcut,
    )
    transcript = Transcript(output, json=json, many=False)
    with conversation(graph, context, url, api_key, transcript, user=user, only_question=question) as talk:
        code = talk.turn(question)
    raise typer.Exit(code)


def chat(
    graph: Annotated[
        str | None,
        typer.Option(
            metavar="ID", help="One of `huddle graphs`. By default `router`, or a resumed one's own."
        ),
    ] = None,
    model: Model = None,
    lead_model: LeadModel = None,
    team: Team = None,
    grounding: Grounding = None,
    max_model_calls: MaxModelCalls = None,
    json: Json = False,
    output: Output = None,
    url: Url = None,
    api_key: ApiKey = None,
    user: User = None,
    shortcut: Shortcut = None,
    resume: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Carry on a conversation: `last`, or the start of its id."),
    ] = None,
    listing: Annotated[
        bool, typer.Option("--list", help="List earlier conversations, the latest first.")
    ] = False,
) -> None:
    """Hold a conversation. Ctrl-C stops a turn, and Ctrl-D leaves."""
    from huddle.cli.terminal.conversation import conversation, earlier_conversations
    from huddle.cli.terminal.display import Transcript
    from huddle.cli.terminal.history import show

    if listing:
        return show(earlier_conversations(url, api_key), json=json)
    context = _run_context(
        team,
        model=model,
        lead_model=lead_model,
        grounding=grounding,
        max_model_calls=max_model_calls,
        shortcut=shortcut,
    )
    transcript = Transcript(output, json=json, many=True)
    with conversation(graph, context, url, api_key, transcript, user=user, keep=True, resume=resume) as talk:
        code = _with_a_person(talk, resumed=resume is not None) if has_terminal() else _from_a_script(talk)
    raise typer.Exit(code)


def tool(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="With none, lists the tools.")] = None,
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Lists and objects are JSON.")
    ] = None,
    json: Json = False,
    user: User = None,
) -> None:
    """Call one tool, with no model."""
    given = split_pairs(arguments or [])

    from huddle.cli.terminal.display import Display
    from huddle.cli.terminal.tool_call import call_tool, list_tools, show_result, show_tools
    from huddle.sql.access import listed_viewer
    from huddle.users import acting_for

    display = Display()
    if user is not None:
        listed_viewer(user)
    with acting_for(user or ""), Loop() as loop:
        if name is None:
            tools = list_tools(loop, display)
            print(as_json(tools)) if json else show_tools(tools, display.out)
        else:
            result = call_tool(loop, name, given, display)
            print(as_json(result)) if json else show_result(result, display)


def _run_context(team: list[str] | None, **chosen: Any) -> dict[str, Any]:
    """The run's context, holding only the options that the user gave, so a server's defaults apply."""
    if team:
        chosen["team"] = [name for given in team for name in given.replace(",", " ").split()]
        if not chosen["team"]:
            raise Refusal("--team names nobody. Leave it out to use every specialist.")
    return {name: value for name, value in chosen.items() if value is not None}


def _with_a_person(talk: "Conversation", *, resumed: bool) -> Exit:
    talk.display.remark(f"Huddle, on the {talk.graph} graph. Ctrl-C stops a turn; Ctrl-D or /exit leaves.")
    while True:
        try:
            if resumed:
                resumed = False
                talk.pick_up()
            typer.echo(err=True)
            question = read_line("you> ")
            if question is None or question.lower() in _LEAVE:
                return Exit.OK
            if question:
                _turn(talk, question)
        except KeyboardInterrupt:
            typer.echo(err=True)
            talk.display.remark("Stopped. Ask something else, or leave with Ctrl-D.")


def _from_a_script(talk: "Conversation") -> Exit:
    """Answer each line of standard input as a question, and return the first failure's exit code."""
    code = Exit.OK
    while (question := read_line("")) is not None and question.lower() not in _LEAVE:
        if question:
            outcome = _turn(talk, question)
            code = code or outcome
    return code


def _turn(talk: "Conversation", question: str) -> Exit:
    try:
        return talk.turn(question)
    except BrokenPipeError:
        raise
    except known_errors() as error:  # the thread stays usable
        return complain(error)


def split_pairs(arguments: list[str]) -> dict[str, str]:
    given: dict[str, str] = {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not (key and equals):
            raise Refusal(f"{argument!r} is not KEY=VALUE. Quote a value with spaces: place='Ang Mo Kio'.")
        if key in given:
            raise Refusal(f"{key} is given twice.")
        given[key] = value
    return given
