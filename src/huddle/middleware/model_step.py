"""An agent's model node: decide whether another call is needed, and make it with the run's model."""

from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest
from langchain_core.messages import AIMessage, BaseMessage
from langgraph.types import TracePolicy, omit_payload

from huddle.evidence.turn import current_turn
from huddle.middleware.brief import Job, tool_schema
from huddle.middleware.budget import BudgetSpent
from huddle.middleware.loops import Round, dead_end, rounds
from huddle.middleware.model_call import call_model
from huddle.middleware.prompt import Prompt
from huddle.middleware.replies import refusal, was_cut_off

_SAY_SOMETHING = "Your reply was empty. Call a tool, or give your answer."


class ModelStep(AgentMiddleware[AgentState[Any], Job]):
    trace_policy = TracePolicy(process_inputs=omit_payload)

    async def awrap_model_call(self, request: ModelRequest[Job], handler: object) -> AIMessage:
        """An empty message ends the agent's loop."""
        job = request.runtime.context
        history = rounds(request.messages)
        if history and _has_handed_on(job, history[-1]):
            return AIMessage("")
        if reason := dead_end(history):
            current_turn.get().ledger.cut_short = True
            job.problem = f"`{job.name}` was stopped because {reason}."
            return AIMessage("")
        try:
            return await _next_reply(job, _prompt(job, request.messages))
        except BudgetSpent:
            return AIMessage("")


def _has_handed_on(job: Job, last: Round) -> bool:
    good = [call["name"] for call, result in last.outcomes() if result.status != "error"]
    return any(map(job.is_signal, good)) or (job.brief.results_only and len(good) == len(last.results))


def _prompt(job: Job, messages: list[Any]) -> Prompt:
    brief = job.brief
    system = [job.prompt, brief.instructions]
    if brief.tables:
        system.append(
            "Earlier tables: " + "; ".join(f"{handle} = {call}" for handle, call in brief.tables.items())
        )
    work: list[BaseMessage] = messages[1:]  # the first is the task, kept there for Studio and traces
    task = f"{brief.background}\n\nYour task: {brief.task}" if brief.background else brief.task
    return Prompt("\n".join(filter(None, system)), brief.earlier, task, tuple(work))


async def _next_reply(job: Job, prompt: Prompt) -> AIMessage:
    tools = [tool_schema(tool) for tool in job.tools.values()]
    for _ in range(2):
        reply = await call_model(prompt, tools, lead=job.lead, speaks=job.brief.speaks)
        if declined := refusal(reply):
            job.problem = declined
            return AIMessage("")
        # A lead's silence needs no second try: its specialists' answers are forwarded instead.
        if reply.text or reply.tool_calls or was_cut_off(reply) or (job.brief.delegates and prompt.work):
            return reply
        prompt = prompt.corrected(reply, _SAY_SOMETHING)
    job.problem = "The model returned an empty reply twice. Try again, or choose another model."
    return AIMessage("")
