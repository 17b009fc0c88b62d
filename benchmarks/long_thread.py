"""Prompt and checkpoint sizes as one thread grows, in process. Part of the soak's report."""

import json

from tests.support.conversation import TEAM_GRAPHS, Conversation
from tests.support.errands import BISHAN

TURNS = (5, 50)


def saved_bytes(value):
    """All that a checkpointer's nested dictionaries hold in serialised form."""
    if isinstance(value, dict | tuple):
        return sum(map(saved_bytes, value.values() if isinstance(value, dict) else value))
    return len(value) if isinstance(value, bytes) else 0


async def sizes(graph, model):
    """For each of TURNS: prompt characters, bytes in the latest checkpoint, and bytes that the turn added."""
    conversation, found, before = Conversation(graph), [], 0
    saver = conversation.graph.checkpointer
    for turn in range(1, max(TURNS) + 1):
        model.requests.clear()
        assert BISHAN.parts[0].fact_in((await conversation.ask(BISHAN.question)).answer)
        total = saved_bytes((saver.storage, saver.writes, saver.blobs))
        if turn in TURNS:
            prompt = sum(
                len(sent.text) + len(json.dumps(sent.body.get("tools", []))) for sent in model.requests
            )
            latest = saved_bytes(saver.serde.dumps_typed(await saver.aget(conversation.config)))
            found.append((prompt, latest, total - before))
        before = total
    return found


async def report_sizes(model):
    print(f"\nAt turns {' / '.join(map(str, TURNS))} of one thread:\n")
    print("| | Prompt characters | Latest checkpoint, bytes | Bytes added by the turn |\n|---|--:|--:|--:|")
    for graph in TEAM_GRAPHS:
        columns = zip(*await sizes(graph, model), strict=True)
        cells = (" / ".join(f"{size:,}" for size in column) for column in columns)
        print(f"| `{graph}` | {' | '.join(cells)} |")
