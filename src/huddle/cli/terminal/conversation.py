"""A turn in the terminal: progress, approvals, then the answer and its receipt."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from huddle.cli.commands.setup import check_graph
from huddle.cli.terminal.console import DEFAULT_GRAPH, Exit, Loop, Refusal, has_terminal, one_line
from huddle.cli.terminal.display import Display, Transcript, decide
from huddle.cli.terminal.history import Earlier, chosen, saved_here, text_of
from huddle.reply import Reply

if TYPE_CHECKING:
    from huddle.cli.terminal.remote import Remote
    from huddle.session import Thread

_OUTPUTS = ("receipt", "report", "numbers")


@dataclass(frozen=True)
class Conversation:
    graph: str
    thread: "Thread | Remote"
    loop: Loop
    display: Display
    transcript: Transcript

    def turn(self, question: str) -> Exit:
        with self.display.working("Thinking"):
            reply = self.loop.run(self.thread.ask(question, on_event=self.display.event))
        return self._settle(question, reply)

    def pick_up(self) -> None:
        """Show an earlier conversation's last question and answer, or ask for its pending approval."""
        messages, paused = self.loop.run(self.thread.state())
        question = next((text_of(each) for each in reversed(messages) if each["type"] == "human"), "")
        self.display.remark(f"You last asked: {one_line(question)}")
        if paused:
            self._settle(question, paused)
        elif messages and messages[-1]["type"] == "ai":
            self.display.answer(text_of(messages[-1]))

    def _document(self, kind: str) -> bytes:
        from huddle.cli.terminal.remote import Remote
        from huddle.documents.document import conversation_of
        from huddle.documents.formats import as_file

        if isinstance(self.thread, Remote):
            return self.loop.run(self.thread.document(kind))
        contents = self.loop.run(self.thread.contents())
        return as_file(self.loop.run(conversation_of(*contents, only_the_last=False)), kind)

    def _settle(self, question: str, reply: Reply) -> Exit:
        """Ask for any approvals, then show and record the answer."""
        while reply.pending and has_terminal():
            decisions = [decide(action, self.display) for action in reply.pending]
            with self.display.working("Carrying on"):
                resuming = self.thread.resume(decisions, card=reply.card, on_event=self.display.event)
                reply = self.loop.run(resuming)
        record: dict[str, Any] = {"question": question, "graph": self.graph, "thread_id": self.thread.id}
        if reply.pending:
            record |= {"outcome": "not_approved", "answer": None, "pending": reply.pending}
            self.transcript.add(record, self.display, self._document)
            waiting = "".join(f"\n  {one_line(action['description'])}" for action in reply.pending)
            raise Refusal(
                f"Not done, because there is no terminal to approve it in:{waiting}", Exit.NOT_APPROVED
            )
        receipt = reply.receipt
        record |= {"outcome": receipt["outcome"] if receipt else "answered", "answer": reply.text}
        record |= {key: reply.output[key] for key in _OUTPUTS if key in reply.output}
        self.transcript.add(record, self.display, self._document)
        if receipt:
            self.display.receipt(dict(receipt))
        return {"budget": Exit.BUDGET, "failed": Exit.FAILURE}.get(record["outcome"], Exit.OK)


@contextmanager
def conversation(
    graph: str | None,
    context: dict[str, Any],
    url: str | None,
    api_key: str | None,
    transcript: Transcript,
    *,
    user: str | None = None,
    keep: bool = False,
    resume: str | None = None,
    only_question: str = "",
) -> Iterator[Conversation]:
    """Open a conversation, on the server at `url` or else in this process, where `keep` saves it."""
    if url is not None and user is not None:
        raise Refusal("On a server, the key says who asks. Give --api-key in place of --user.")
    display = Display()
    thread: Thread | Remote
    with Loop() as loop:
        with display.working("Starting"):
            if url is None:
                graph, thread = _in_process(loop, graph, context, display, user, keep, resume, only_question)
            else:
                from huddle.cli.terminal.remote import open_remote, saved_on_server

                earlier = None if resume is None else chosen(loop.run(saved_on_server(url, api_key)), resume)
                graph = graph or (earlier.graph if earlier else DEFAULT_GRAPH)
                thread_id = earlier.thread_id if earlier else None
                thread = loop.hold(open_remote(url, api_key, graph, context, thread_id))
        yield Conversation(graph, thread, loop, display, transcript)


def earlier_conversations(url: str | None, api_key: str | None) -> list[Earlier]:
    with Loop() as loop:
        if url is not None:
            from huddle.cli.terminal.remote import saved_on_server

            return loop.run(saved_on_server(url, api_key))
        from huddle.session import Huddle

        return loop.run(saved_here(loop.run(loop.hold(Huddle()).keep_threads())))


def _in_process(
    loop: Loop,
    graph: str | None,
    context: dict[str, Any],
    display: Display,
    user: str | None,
    keep: bool,
    resume: str | None,
    only_question: str,
) -> tuple[str, "Thread"]:
    """Open a thread in this process. The quick checks come before any download or database."""
    check_graph(graph or DEFAULT_GRAPH)
    from huddle.cli.terminal.models import fetch_local_models
    from huddle.graphs import TEAM_GRAPHS
    from huddle.session import Huddle
    from huddle.team.shortcut import match
    from huddle.users import acting_for

    huddle = loop.hold(Huddle(**{name: value for name, value in context.items() if name != "team"}))
    if unknown := [name for name in context.get("team", []) if name not in huddle.team.names]:
        raise Refusal(
            f"--team names {unknown[0]!r}, but the specialists are: {', '.join(huddle.team.names)}."
        )
    earlier = (
        None if resume is None else chosen(loop.run(saved_here(loop.run(huddle.keep_threads()))), resume)
    )
    graph = graph or (earlier and earlier.graph) or DEFAULT_GRAPH
    thread = huddle.thread(
        graph, id=earlier.thread_id if earlier else None, user=user, team=context.get("team")
    )
    with acting_for(user or ""):
        may_be_one = only_question and graph in TEAM_GRAPHS and context.get("shortcut", True)
        is_an_example = may_be_one and match(thread.team, only_question)
    if not is_an_example:
        fetch_local_models(thread.models, display)
    loop.run(thread.prepare(display.event))
    if keep and not earlier:  # only now, so that a missing key is named before Postgres starts
        loop.run(huddle.keep_threads())
        thread = huddle.thread(graph, user=user, team=context.get("team"))
    return graph, thread
