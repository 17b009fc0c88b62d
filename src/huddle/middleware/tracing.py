"""Labels on a turn's LangSmith trace."""

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.tracers import LangChainTracer
from langchain_core.tracers.schemas import Run
from langgraph.config import get_config

_NODE = "langgraph_checkpoint_ns"


def label_trace(**metadata: object) -> str:
    """From a top-level node, put `metadata` and `graph_id` on the graph's traced run, and return its id."""
    callbacks = get_config().get("callbacks")
    if not isinstance(callbacks, BaseCallbackManager):
        return ""
    for tracer in callbacks.handlers:
        if isinstance(tracer, LangChainTracer) and (run := _graph_run(tracer, str(callbacks.parent_run_id))):
            run.add_metadata({"graph_id": run.metadata.get("graph_id", run.name), **metadata})
            return str(run.id)
    return ""


def _graph_run(tracer: LangChainTracer, run_id: str) -> Run | None:
    """The traced run of the graph that contains this node. Not the trace's root, which turns may share."""
    run = node = tracer.run_map.get(run_id)
    while run and node and run.metadata.get(_NODE) == node.metadata.get(_NODE):
        run = tracer.run_map.get(str(run.parent_run_id))
    return run
