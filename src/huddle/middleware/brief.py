"""What one agent is asked to do and with what, and the middleware that puts that into its requests."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ToolCallRequest
from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.tools import BaseTool
from langgraph.types import TracePolicy, omit_payload

from huddle.middleware.blanks import Names
from huddle.middleware.examples import Cue, Example
from huddle.middleware.model_call import ending_if_it_has_acted
from huddle.tools.traits import Traits, traits
from huddle.turn.budget import BudgetSpent
from huddle.turn.sentences import Wording
from huddle.users import Viewer

# Agents are compiled once, and each run brings its own model.
NO_MODEL = cast(BaseChatModel, init_chat_model())


@dataclass(frozen=True)
class Brief:
    """What a specialist is asked to do and may see. It knows nothing else of the architecture."""

    task: str
    earlier: list[list[str]] = field(default_factory=list)  # questions and answers that it may see
    tables: dict[str, str] = field(default_factory=dict)
    background: str = ""  # shown before the task: the user's question, colleagues' findings
    instructions: str = ""  # added to its prompt
    signals: Sequence[BaseTool] = ()  # calling one ends its work
    delegates: Sequence[BaseTool] = ()  # tools that consult colleagues; their results are not evidence
    speaks: bool = False  # its answer is the user's, so it streams
    results_only: bool = False  # it stops at its first good tool results, with no call to restate them
    calls_to_leave: int = 0  # of the turn's budget, for whoever comes after
    label: str = ""  # comes back on the finding
    example: Example | None = None  # its call is made and worded by code, with no model


@dataclass(frozen=True)
class Job:
    """The run-time context of an agent's graph: a specialist and its brief, with the tools loaded."""

    name: str
    prompt: str
    model: str
    brief: Brief
    tools: dict[str, BaseTool]  # its own, then the brief's signals and delegates
    approve: Sequence[str]
    examples: Sequence[Example] = ()
    cues: Sequence[Cue] = ()
    client: BaseChatModel | None = None  # for `model`, unless that is local or has no key
    guide: str = ""  # what it must know to call its tools, such as a database's schema
    guide_to_task: str = ""  # the part of that which changes with the task
    wordings: Mapping[str, Wording] = field(default_factory=dict)  # by tool
    # The values that a parameter can take, by tool and parameter.
    names: Mapping[tuple[str, str], Callable[[], Names]] = field(default_factory=dict)
    stands_for: Sequence[str] = ()  # the specialists whose tools it has

    def is_open_to(self, viewer: Viewer) -> bool:
        return all(map(viewer.may_consult, self.stands_for))

    def is_leaf(self, tool: str) -> bool:
        """Whether this is an ordinary tool, with results that can be cited: not a handover or delegation."""
        return all(tool != other.name for other in (*self.brief.signals, *self.brief.delegates))

    def is_signal(self, tool: str) -> bool:
        return any(tool == signal.name for signal in self.brief.signals)

    def traits_of(self, tool: str) -> Traits:
        return traits(self.tools[tool]) if tool in self.tools else Traits()


class Briefing(AgentMiddleware[AgentState[Any], Job]):
    """Puts the job's model, prompt and tools into each request, before a user's middleware sees it."""

    trace_policy = TracePolicy(process_inputs=omit_payload)

    async def awrap_model_call(
        self, request: ModelRequest[Job], handler: Callable[[ModelRequest[Job]], Awaitable[Any]]
    ) -> Any:
        # Out here, so that the middleware inside has had its chance to answer for a model that fails.
        with suppress(BudgetSpent), ending_if_it_has_acted():
            return await handler(briefed(request))
        return AIMessage("")

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        return await handler(with_its_tool(request))


def briefed(request: ModelRequest[Job]) -> ModelRequest[Job]:
    job = request.runtime.context
    return request.override(
        model=job.client or NO_MODEL,
        system_message=SystemMessage(job.prompt),
        tools=[*job.tools.values(), *request.tools],
    )


def with_its_tool(request: ToolCallRequest) -> ToolCallRequest:
    """Add the job's tool to a request, unless other middleware has already supplied one."""
    job = cast(Job, request.runtime.context)
    return request if request.tool else replace(request, tool=job.tools.get(request.tool_call["name"]))
