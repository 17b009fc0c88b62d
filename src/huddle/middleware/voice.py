"""What a streaming client hears: the answer's tokens, once, and progress events.

LangGraph alone streams either nothing from a subgraph or all of it, tool results included. So a
node's work runs muted, and the one reply that is meant for the user is relayed from the top level.
"""

import contextvars
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.language_models._compat_bridge import message_to_events
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.config import get_config, get_stream_writer
from langgraph.pregel._messages import StreamMessagesHandler, StreamMessagesHandlerV2, graph_namespace


@dataclass
class Utterance:
    """One reply on its way to the user. Its start is held back, in case it proves not to be the answer."""

    hold: int
    id: str = field(default_factory=lambda: str(uuid4()))
    text: str = ""
    held: list[str] = field(default_factory=list)
    begun: bool = False


class Voice:
    """The streams of one top-level node."""

    def __init__(self, said: list[Utterance]) -> None:
        config = get_config()
        callbacks = config.get("callbacks")
        handlers = callbacks.handlers if isinstance(callbacks, BaseCallbackManager) else []
        self.listeners = [handler for handler in handlers if isinstance(handler, StreamMessagesHandler)]
        self._said = said
        self._metadata = dict(config["metadata"])
        self._write = get_stream_writer()
        self._node_context = contextvars.copy_context()

    def report(self, event: str, **details: Any) -> None:
        """Send a progress event to clients that stream in `custom` mode."""
        self._node_context.run(self._write, {"event": event, **details})

    def start(self, hold: int) -> Utterance:
        self._said.append(Utterance(hold))
        return self._said[-1]

    def say(self, utterance: Utterance, token: str) -> None:
        utterance.text += token
        utterance.held.append(token)
        if len(utterance.text) <= utterance.hold:
            return
        for piece in utterance.held:
            self._send(utterance, piece)
        utterance.held.clear()

    def conclude(self, answer: str) -> str:
        """Stream whatever part of the answer has not been heard. Returns the id that it went under."""
        begun = [said for said in self._said if said.text and answer.startswith(said.text)]
        utterance = begun[-1] if begun else self.start(0)
        utterance.hold = 0
        self.say(utterance, answer[len(utterance.text) :])
        for listener in self.listeners:
            if isinstance(listener, StreamMessagesHandlerV2):
                for event in _protocol_events(utterance, answer)[-2:]:
                    self._emit(listener, utterance, event)
            else:
                self._emit(
                    listener, utterance, AIMessageChunk(content="", id=utterance.id, chunk_position="last")
                )
        return utterance.id

    @contextmanager
    def muting_the_rest(self) -> Iterator[None]:
        config = get_config()
        callbacks = config.get("callbacks")
        if isinstance(callbacks, BaseCallbackManager) and self.listeners:
            callbacks = callbacks.copy()
            for listener in self.listeners:
                callbacks.remove_handler(listener)
        token = var_child_runnable_config.set({**config, "callbacks": callbacks})
        try:
            yield
        finally:
            var_child_runnable_config.reset(token)

    def _send(self, utterance: Utterance, piece: str) -> None:
        if not piece:
            return
        for listener in self.listeners:
            if isinstance(listener, StreamMessagesHandlerV2):
                for event in _protocol_events(utterance, piece)[2 if utterance.begun else 0 : 3]:
                    self._emit(listener, utterance, event)
            else:
                self._emit(listener, utterance, AIMessageChunk(content=piece, id=utterance.id))
        utterance.begun = True

    def _emit(self, listener: StreamMessagesHandler, utterance: Utterance, payload: object) -> None:
        listener.seen.add(utterance.id)  # or the finished message would stream again
        metadata = self._metadata
        if isinstance(listener, StreamMessagesHandlerV2):
            metadata = {**metadata, "run_id": utterance.id}
        listener.stream((graph_namespace(self._metadata), "messages", (payload, metadata)))


def _protocol_events(utterance: Utterance, text: str) -> list[Any]:
    """Message start, block start, text, block finish, message finish."""
    return list(message_to_events(AIMessage(text, id=utterance.id), message_id=utterance.id))


current_voice: contextvars.ContextVar[Voice] = contextvars.ContextVar("current_voice")
