"""The workload's team under five other libraries or patterns, each as its documentation builds it."""

from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langgraph_supervisor import create_supervisor
from langgraph_swarm import create_handoff_tool, create_swarm

from benchmarks.workload import MEMBERS

LEAD_PROMPT = "You supervise specialists. Give each the work that suits it, then answer the user."


def _agent(model, member, more_tools=()):
    return create_agent(model, [member.tool, *more_tools], system_prompt=member.prompt, name=member.name)


def one_agent(model):
    prompt = "\n".join(member.prompt for member in MEMBERS)
    return create_agent(model, [member.tool for member in MEMBERS], system_prompt=prompt)


def agents_as_tools(model):
    def as_tool(member):
        agent = _agent(model, member)

        async def ask(task: str) -> str:
            return (await agent.ainvoke({"messages": [("user", task)]}))["messages"][-1].text

        return StructuredTool.from_function(
            coroutine=ask, name=f"ask_{member.name}", description=member.description
        )

    return create_agent(model, [as_tool(member) for member in MEMBERS], system_prompt=LEAD_PROMPT)


def supervisor(model):
    return create_supervisor(
        [_agent(model, member) for member in MEMBERS], model=model, prompt=LEAD_PROMPT
    ).compile()


def swarm(model):
    def handoffs(member):
        peers = [peer for peer in MEMBERS if peer is not member]
        return [create_handoff_tool(agent_name=peer.name, description=peer.description) for peer in peers]

    agents = [_agent(model, member, handoffs(member)) for member in MEMBERS]
    return create_swarm(agents, default_active_agent=MEMBERS[0].name).compile()


def deep_agent(model):
    subagents = [
        {
            "name": member.name,
            "description": member.description,
            "system_prompt": member.prompt,
            "tools": [member.tool],
        }
        for member in MEMBERS
    ]
    return create_deep_agent(model, system_prompt=LEAD_PROMPT, subagents=subagents)


PEERS = {
    "one create_agent": one_agent,
    "create_agent, agents as tools": agents_as_tools,
    "langgraph-supervisor": supervisor,
    "langgraph-swarm": swarm,
    "deepagents": deep_agent,
}
