"""What every architecture starts from: the shared schemas, and a `begin` and a `finish` node."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, NotRequired

from langgraph.channels import EphemeralValue
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Overwrite, Send
from typing_extensions import TypedDict

from huddle.context import Context
from huddle.middleware.brief import Brief
from huddle.middleware.tracing import label_trace
from huddle.state import Ask, Facts, Input, Output, State, later_facts, waiting_removed
from huddle.team.answer import finish
from huddle.team.consult import consult
from huddle.team.history import oversized_removed, read_ask
from huddle.team.specialist import Specialist
from huddle.team.turns import RUNNING, RunningTurns, open_turn, step, thread_messages, with_the_turn
from huddle.turn.checkpoints import DISMISSAL, update_messages
from huddle.turn.turn import current_turn

Builder = StateGraph[Any, Context, Any, Any]
Graph = CompiledStateGraph[Any, Context, Any, Any]


class _TurnGraph(StateGraph[Any, Context, Any, Any]):
    """A builder whose graph keeps the running turn out of what clients are streamed."""

    def compile(self, *arguments: Any, **options: Any) -> Graph:
        graph = super().compile(*arguments, **options)
        graph.stream_channels = [name for name in graph.stream_channels_list if name != RUNNING]
        return graph


def turn_graph(state: type[State] = State, output: type[Output] = Output, **fresh: Any) -> Builder:
    """A graph builder with the nodes `begin` and `finish`.

    `fresh` gives state values to reset at each turn.
    """

    async def begin(state: Input) -> dict[str, Any]:
        messages = thread_messages()
        stale = [*waiting_removed(state["messages"]), *oversized_removed(messages)]
        try:
            ask = read_ask(messages)
            turn = await open_turn(ask, messages)
        except ValueError:
            await update_messages(stale)
            raise
        label_trace()
        if not ask["question"]:
            turn.stopped = "That message has no text. What would you like to know?"
        start = {"ask": ask, "findings": Overwrite([]), "answer": "", "receipt": None, **fresh}
        return with_the_turn(turn, {"messages": stale, **start} if stale else start)

    builder = _TurnGraph(state, context_schema=Context, input_schema=Input, output_schema=output)
    builder.channels[DISMISSAL] = EphemeralValue(Any)
    builder.channels[RUNNING] = RunningTurns(dict)
    builder.add_node("begin", begin)
    builder.add_node("finish", finish, input_schema=state)
    builder.add_edge(START, "begin")
    builder.add_edge("finish", END)
    return builder


class _Work(TypedDict):
    """A specialist node's input: the turn, and the fields of its brief."""

    ask: Ask
    brief: dict[str, Any]
    facts: NotRequired[Annotated[Facts | None, later_facts]]


def assign(name: str, ask: Ask, task: str, *, sees_earlier: bool, **brief: Any) -> Send:
    """Send work to a `specialist_node`. With no task, it gets the user's question."""
    task = task or ask["question"]
    if not sees_earlier:
        ask = Ask(turn_id=ask["turn_id"], question="", earlier=[], tables=ask["tables"])
    turn = current_turn.get(None)
    return Send(name, _Work(ask=ask, brief={"task": task, **brief}, facts=turn.saved() if turn else None))


def specialist_node(member: Specialist) -> Callable[..., Awaitable[dict[str, Any]]]:
    """A node that does what `assign` sends it, and adds to `findings`."""

    @step
    async def work(order: _Work) -> dict[str, Any]:
        _ = member.agent  # named in the closure, which is how Studio finds a subgraph
        ask = order["ask"]
        tables = ask["tables"] | current_turn.get().tables
        brief = Brief(earlier=ask["earlier"], tables=tables, **order["brief"])
        return {"findings": [await consult(member, brief)]}

    return work
