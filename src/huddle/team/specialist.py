"""A specialist as plain data, and the LangChain agent that it runs as."""

import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache, cached_property, lru_cache
from itertools import groupby
from pkgutil import resolve_name
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.tools import BaseTool
from langgraph.graph.state import CompiledStateGraph

from huddle.domains import DOMAINS
from huddle.domains.notices import data_notice
from huddle.middleware.approval import Approval
from huddle.middleware.brief import NO_MODEL, Briefing, Job
from huddle.middleware.examples import Cue, Example
from huddle.middleware.model_step import ModelStep
from huddle.middleware.tool_step import ToolStep
from huddle.settings import choose_model
from huddle.sql.config import toolbox_config
from huddle.sql.tool import ToolboxTools
from huddle.tools.catalog import LOCAL_TOOLS
from huddle.tools.mcp import McpServer
from huddle.tools.toolset import PythonTools, Toolset, as_tool, by_name
from huddle.tools.traits import traits

Agent = CompiledStateGraph[Any, Job, Any, Any]
Middleware = AgentMiddleware[Any, Any, Any]
Tool = BaseTool | Callable[..., Any] | str

NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")
NAME_RULE = "use up to 40 lower-case letters, digits, _ or -, starting with a letter"


@dataclass(frozen=True)
class Specialist:
    """One member of a team.

    A tool is a function with a docstring, a LangChain tool, or the name of a built-in or `tools.yaml` tool.
    """

    name: str
    description: str  # what it is for, which is how it gets chosen
    prompt: str
    tools: Sequence[Tool] = ()
    approve: Sequence[str] = ()  # the tools that wait for a person, besides any whose trait is `writes`
    _: KW_ONLY
    model: str | None = None  # its own, in place of the run's
    mcp: Sequence[McpServer] = ()
    subjects: str = ""  # more of what it is for, from its sources, for whoever chooses it
    examples: Sequence[Example] = ()
    cues: Sequence[Cue] = ()
    middleware: Sequence[Middleware] = ()  # LangChain's, outside Huddle's own
    inner_middleware: Sequence[Middleware] = ()  # between Huddle's own and the model or tool
    lead: bool = False  # it directs others, on the lead model
    merged_from: Sequence[str] = ()  # the specialists whose prompts and tools it was given

    def __post_init__(self) -> None:
        if not NAME.fullmatch(self.name):
            raise ValueError(f"A specialist cannot be named {self.name!r}: {NAME_RULE}.")
        object.__setattr__(self, "tools", tuple(by_name(map(_resolved, self.tools)).values()))
        if not self.mcp and (unknown := [name for name in self.approve if name not in self.named_tools]):
            raise ValueError(
                f"{unknown[0]!r} is not one of this specialist's tools, so it cannot be approved"
            )
        if self.model:
            choose_model(self.model)

    @cached_property
    def named_tools(self) -> dict[str, BaseTool | str]:
        """Its tools by name, except those of MCP servers. A string stands for a Toolbox tool."""
        return by_name(self.tools)  # type: ignore[arg-type]

    @property
    def summary(self) -> str:
        """All that whoever chooses a specialist is told of it."""
        return f"{self.description.rstrip('.')}. {self.subjects}" if self.subjects else self.description

    @property
    def tool_names(self) -> list[str]:
        return list(self.named_tools)

    @cached_property
    def may_ask_approval(self) -> bool:
        return bool(self.approve or self.mcp) or any(
            traits(tool).needs_approval for tool in self.named_tools.values()
        )

    def toolsets(self) -> list[Toolset]:
        """The specialist's toolsets. Tools that lack an API key are left out, unless all of them lack one."""
        every = list(self.named_tools.values())
        usable: list[Any] = [tool for tool in every if not traits(tool).missing_keys()] or every
        own: list[Toolset] = [
            PythonTools(list(run)) if source is None else ToolboxTools(list(run), data_notice)
            for source, run in groupby(usable, key=_source_of)
        ]
        return [*own, *self.mcp]

    @property
    def agent(self) -> Agent:
        """The compiled agent with checkpoints, which it needs in order to pause for approval."""
        return self._agents[0]

    @property
    def unsaved_agent(self) -> Agent:
        """The same agent without checkpoints, which is quicker."""
        return self._agents[1]

    @cached_property
    def _agents(self) -> tuple[Agent, Agent]:
        outer, inner = tuple(map(Same, self.middleware)), tuple(map(Same, self.inner_middleware))
        return _compiled(self.name, self.may_ask_approval, outer, inner)


specialist = Specialist  # the same class, under the name that earlier releases gave it


class Same:
    """Wraps a value that cannot be hashed, so that a cache can find it by identity."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other.value is self.value


@cache
def built_in_tools() -> dict[str, BaseTool]:
    """The Python tools that a specialist can name without saying where they are."""
    of_domains = (resolve_name(place) for domain in DOMAINS for place in domain.tools)
    return {name: as_tool(tool) for name, tool in by_name([*LOCAL_TOOLS.values(), *of_domains]).items()}


def _resolved(tool: Tool) -> BaseTool | str:
    if not isinstance(tool, str):
        return as_tool(tool)
    if tool not in built_in_tools() and tool not in toolbox_config().tools:
        raise ValueError(f"{tool!r} is not one of {', '.join([*built_in_tools(), *toolbox_config().tools])}")
    return built_in_tools().get(tool, tool)


@lru_cache(maxsize=512)
def _compiled(
    name: str, asks_approval: bool, outer: tuple[Same, ...], inner: tuple[Same, ...]
) -> tuple[Agent, Agent]:
    """Compile an agent with and without checkpoints. Prompts and tools are not compiled in."""
    layers: list[Middleware] = [Briefing(), *(each.value for each in outer)] if outer else []
    if asks_approval:
        layers.append(Approval())
    layers += [ModelStep(is_briefed=bool(outer)), ToolStep(), *(each.value for each in inner)]
    agent = create_agent(
        NO_MODEL,
        middleware=layers,
        context_schema=Job,
        name=f"{name}_agent",  # an agent named like its node leaks its messages into the parent's stream
    )
    return agent, agent.copy({"checkpointer": False})


def _source_of(tool: object) -> str | None:
    """A Toolbox tool's source, or None for a Python tool. Sources load apart, so that one can be down."""
    if not isinstance(tool, str):
        return None
    entry = toolbox_config().tools.get(tool)
    return entry.source if entry else ""
