"""Run a team in this process. The terminal and `huddle compare` use this too."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace
from functools import partial
from itertools import filterfalse
from typing import TYPE_CHECKING, Any, Self, TypeVar
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from huddle.background import BackgroundLoop
from huddle.context import Context
from huddle.domains import datasets_read_by
from huddle.domains.domain import Dataset
from huddle.environment import load_dotenv
from huddle.graphs import graph_module, load_graph
from huddle.models.hosted import chat_model
from huddle.models.local.fetch import announce_downloads
from huddle.models.local.process import release_local_models
from huddle.reply import OnEvent, OutputError, Reply, Table, tables_in
from huddle.settings import Settings, choose_model, get_settings, is_local
from huddle.sql.access import listed_viewer
from huddle.stack import Stack, running_stack
from huddle.stack.first_load import wait_for_data
from huddle.team import Graph, Specialist, Team, load_team
from huddle.team.turns import ASKER, Asker
from huddle.team.typed_output import OUTPUT, TABLES
from huddle.tools.traits import traits
from huddle.turn.card import CHANGED
from huddle.turn.store import ThreadStore

if TYPE_CHECKING:
    from huddle.threads.saver import ThreadSaver

__all__ = ["Huddle", "Reply", "Thread"]

T = TypeVar("T")
Decisions = bool | Sequence[dict[str, Any]]
Output = type[BaseModel] | None


def _unheard(event: dict[str, Any]) -> None:
    pass


class Huddle:
    """A team and the services that it needs, which start at the first question that needs them.

    Use it with `async with` or `with`, which stop them again. It reads `.env` in the current folder.
    `context` gives fields of a run's context, such as `model`, for all its threads. Threads are kept in
    memory unless a `checkpointer` and a `store` are given, or `keep_threads` is called.
    """

    def __init__(
        self,
        team: Team | Sequence[Specialist] | None = None,
        *,
        checkpointer: BaseCheckpointSaver[Any] | None = None,
        store: BaseStore | None = None,
        **context: Any,
    ) -> None:
        load_dotenv(Settings.model_config.get("env_file"))
        for name in filter(None, [context.get("model"), context.get("lead_model")]):
            choose_model(name)
        if team is not None and not all(isinstance(member, Specialist) for member in team):
            raise TypeError("A team is made of Specialists. To choose some by name, give `team` to `thread`.")
        self._own_team = None if team is None else Team(team).checked()
        self._context = _checked(context)
        self._memory = {"checkpointer": checkpointer, "store": store}
        self._graphs: dict[str, Graph] = {}
        self._threads: dict[str, dict[str, Any]] = {}  # the memory of those that were given an id
        self._outputs: dict[str, Output] = {}  # what each thread that waits for approval was asked for
        self._streams: dict[str, asyncio.Task[Reply]] = {}  # the runs of `Thread.stream`, by thread
        self._held, self._starting = AsyncExitStack(), asyncio.Lock()
        self._stack: Stack | None = None
        self._filled: set[Dataset] = set()
        self._background: BackgroundLoop | None = None

    @property
    def team(self) -> Team:
        return self._own_team or load_team()

    def thread(
        self, graph: str = "router", *, id: str | None = None, user: str | None = None, **context: Any
    ) -> "Thread":
        """Open a conversation on the named graph. Passing an earlier `id` continues that conversation.

        With `user`, it runs under that user's rules in `users.yaml`.
        """
        viewer = None if user is None else listed_viewer(user)
        if graph not in self._graphs:
            self._graphs[graph] = load_graph(graph, self._own_team)
        fresh = {"checkpointer": InMemorySaver(), "store": InMemoryStore()}
        memory = self._threads.setdefault(id, fresh) if id else fresh
        given = {name: value for name, value in self._memory.items() if value is not None}
        compiled, chosen = self._graphs[graph].copy(memory | given), _checked(self._context | context)
        members: list[Specialist] = []
        if compiled.context_schema is Context:
            reach = getattr(graph_module(graph), "reach", lambda team: team.names)(self.team)
            members = [member for member in self.team.chosen(chosen.get("team")) if member.name in reach]
        thread = Thread(self, compiled, id or str(uuid4()), chosen, Team(members).open_to(viewer))
        thread.config["configurable"][ASKER] = Asker(user or "")
        thread.config["metadata"] = {"graph_id": graph}
        return thread

    async def start(
        self, tools: Sequence[BaseTool | str], on_event: OnEvent = _unheard, *, anyway: bool = False
    ) -> None:
        """Start Postgres and Toolbox if these tools need them, and wait for any data that they read."""
        if not (anyway or any(traits(tool).needs_stack for tool in tools)):
            return
        async with self._starting:
            datasets = [dataset for dataset in datasets_read_by(tools) if dataset not in self._filled]
            if datasets or not self._stack:
                on_event({"event": "stack", "step": "Starting the database"})
                self._stack = await self._held.enter_async_context(running_stack(fill=datasets))
            for dataset in datasets:
                step = f"Loading the {dataset.title}"
                loading = {"event": "stack", "step": step, "from": get_settings().data}
                await wait_for_data(self._stack.database_url, dataset, partial(on_event, loading))
                self._filled.add(dataset)

    async def keep_threads(self) -> "ThreadSaver":
        """Keep threads from now on in Huddle's Postgres, with those of the current folder's project."""
        from huddle.database.projects import project_folder
        from huddle.threads.database import ThreadDatabase

        self._stack = self._stack or await self._held.enter_async_context(running_stack(fill=()))
        database = ThreadDatabase(self._stack.database_url, project_folder())
        await self._held.enter_async_context(database)
        await database.prepare()
        if days := get_settings().keep_threads_days:
            await database.saver.expire(days)
        self._memory = {"checkpointer": database.saver, "store": database.store}
        return database.saver

    async def aclose(self) -> None:
        for run in list(self._streams.values()):
            await _stop(run)
        for server in (server for member in self._own_team or self._loaded_team() for server in member.mcp):
            await server.close()
        await self._held.aclose()
        release_local_models()
        self._stack, self._filled = None, set()

    def close(self) -> None:
        self._wait_for(self.aclose())
        if self._background:
            self._background.close()
        self._background, self._starting = None, asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
        if self._background:
            await asyncio.to_thread(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _loaded_team(self) -> Sequence[Specialist]:
        """The project's team if it is already loaded. Closing should not read the project's files."""
        return list(load_team()) if load_team.cache_info().currsize else []

    def _wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        self._background = self._background or BackgroundLoop()
        return self._background.run(work)


class Thread:
    """One conversation. Get it from `Huddle.thread`.

    `on_event` is called with each progress event, as in the `custom` stream.
    """

    def __init__(self, huddle: Huddle, graph: Graph, id: str, context: dict[str, Any], team: Team) -> None:
        self.id = id
        self.team = team  # those who can take part in it
        # Callers may add callbacks, tags or metadata.
        self.config = RunnableConfig(configurable={"thread_id": id})
        self._huddle, self._graph = huddle, graph
        self._context = context if graph.context_schema is Context else None
        self._is_ready = False

    @property
    def user(self) -> str:
        """Whose rules it runs under. Empty for the owner's own."""
        return str(self.config["configurable"].get(ASKER, Asker("")).name)

    @property
    def models(self) -> list[str]:
        """The names of the models that this thread may call."""
        if self._context is None:
            return []
        names = [Context(**self._context).model_name(lead=lead) for lead in (False, True)]
        return list(dict.fromkeys([*names, *(member.model for member in self.team if member.model)]))

    async def prepare(self, on_event: OnEvent = _unheard) -> None:
        """Check the API keys and start the services now, instead of at the first question."""
        if not self._is_ready:
            for name in filterfalse(is_local, self.models):
                await chat_model(name)
            await asyncio.to_thread(announce_downloads, self.models)
        await self._huddle.start(self.team.tools(), on_event, anyway=bool(self.user))  # to keep their usage
        self._is_ready = True

    async def ask(
        self, question: str, *, instructions: str = "", output: Output = None, on_event: OnEvent = _unheard
    ) -> Reply:
        """Ask a question and return the reply.

        `instructions` hold for this turn, as a client's system message does.

        With a pydantic model as `output`, `reply.output["result"]` is one of those, or it raises OutputError.
        """
        await self._stop_streaming()
        return await self._run(_input(question, instructions), output, on_event)

    async def stream(
        self, question: str, *, instructions: str = "", output: Output = None
    ) -> AsyncGenerator[str | dict[str, Any] | Reply, None]:
        """Like `ask`, but it yields the answer's tokens and the progress events, and then the Reply.

        After the event `false_start`, the text begins again. Leaving the loop cancels the run.
        """
        await self._stop_streaming()
        items: asyncio.Queue[str | dict[str, Any] | None] = asyncio.Queue()
        tokens, streams = _Tokens(items.put_nowait), self._huddle._streams
        work = self._run(_input(question, instructions), output, items.put_nowait, tokens)
        run = streams[self.id] = asyncio.create_task(work)
        run.add_done_callback(lambda _: streams.pop(self.id, None))
        run.add_done_callback(lambda _: items.put_nowait(None))
        try:
            while (item := await items.get()) is not None:
                yield item
        finally:
            await _stop(run)
        if run.cancelled():
            raise RuntimeError(
                "This run was cancelled: its thread was asked again, or its Huddle was closed."
            )
        yield run.result()

    async def resume(
        self,
        decisions: Decisions,
        *,
        card: str | None = None,
        output: Output = None,
        on_event: OnEvent = _unheard,
    ) -> Reply:
        """Approve or reject the `pending` actions: all at once with True or False, or with one decision each.

        Pass the reply's `card` to raise ValueError if a different request is now waiting, and to have an
        edited action shown for approval again. `output` is needed only if the question was asked through
        another Huddle.
        """
        if not (pauses := (await self._graph.aget_state(self.config)).interrupts):
            raise ValueError("Nothing on this thread waits for approval.")
        if card not in (None, pauses[0].value.get("card")):
            raise ValueError(CHANGED)
        if isinstance(decisions, bool):
            decisions = [
                {"type": "approve" if decisions else "reject"} for _ in pauses[0].value["action_requests"]
            ]
        answer = {"decisions": list(decisions), **({"card": card} if card else {})}
        return await self._run(Command(resume=answer), output or self._huddle._outputs.get(self.id), on_event)

    async def state(self) -> tuple[list[dict[str, Any]], Reply | None]:
        """The messages so far, and the reply whose actions wait for approval if there is one."""
        state = await self._graph.aget_state(self.config)
        pauses = [pause.value for pause in state.interrupts]
        messages = to_jsonable_python(state.values.get("messages", []), serialize_unknown=True)
        return messages, Reply.of({}, pauses) if pauses else None

    async def contents(self) -> tuple[ThreadStore, list[BaseMessage]]:
        """The thread's part of the Store, and its messages, from which a document is made."""
        messages = (await self._graph.aget_state(self.config)).values.get("messages", [])
        return ThreadStore(self._graph.store or InMemoryStore(), self.user, self.id), messages

    def ask_sync(
        self, question: str, *, instructions: str = "", output: Output = None, on_event: OnEvent = _unheard
    ) -> Reply:
        asking = self.ask(question, instructions=instructions, output=output, on_event=on_event)
        return self._huddle._wait_for(asking)

    def resume_sync(
        self,
        decisions: Decisions,
        *,
        card: str | None = None,
        output: Output = None,
        on_event: OnEvent = _unheard,
    ) -> Reply:
        return self._huddle._wait_for(self.resume(decisions, card=card, output=output, on_event=on_event))

    async def _stop_streaming(self) -> None:
        """Cancel this thread's abandoned stream, whose run would otherwise overwrite the next one."""
        if run := self._huddle._streams.get(self.id):
            await _stop(run)

    async def _run(
        self, given: Any, output: Output, on_event: OnEvent, tokens: "_Tokens | None" = None
    ) -> Reply:
        if output is not None:
            self._check_output(output)
        await self.prepare(on_event)
        config = self.config.copy()
        config["configurable"] = {**config["configurable"], OUTPUT: output}
        config["metadata"] = {**config.get("metadata", {}), TABLES: True}
        context: Any = self._context or None
        modes: Any = ["custom", "messages"] if tokens else ["custom"]
        parts: Any = self._graph.astream(given, config, context=context, stream_mode=modes, durability="exit")
        tables: list[Table] = []
        async with aclosing(parts):
            async for mode, part in parts:
                if tokens and mode == "messages" and isinstance(part[0], AIMessage):
                    tokens.add(part[0])
                elif not (isinstance(part, dict) and "event" in part):  # a project's graph may write anything
                    continue
                elif part["event"] == TABLES:
                    tables = tables_in(part)
                else:
                    on_event(part)
        reply = replace(await self._reply(), tables=tables)
        if tokens:
            tokens.show(reply.text)
        self._huddle._outputs.pop(self.id, None)
        if output and reply.pending:
            self._huddle._outputs[self.id] = output
        return _with_result(reply, output) if output and not reply.pending else reply

    async def _reply(self) -> Reply:
        state = await self._graph.aget_state(self.config)
        values = {key: state.values.get(key) for key in self._graph.output_channels}
        values["messages"] = (values.get("messages") or [])[-1:]
        plain = to_jsonable_python(values, serialize_unknown=True)
        return Reply.of(plain, [pause.value for pause in state.interrupts])

    def _check_output(self, output: object) -> None:
        """Refuse an unusable `output` before any model call is paid for."""
        if not (isinstance(output, type) and issubclass(output, BaseModel)):
            raise TypeError("output must be a subclass of pydantic's BaseModel.")
        if output.__pydantic_root_model__ or not output.model_fields:
            raise TypeError("output must have named fields. Put a list in a field of its own.")
        output.model_json_schema()  # raises for a field that JSON cannot hold
        if self._context is None:
            raise ValueError("This graph gives no typed result, because it is not built on Huddle's turns.")


class _Tokens:
    """Forwards an answer's text as it grows, and sends `false_start` if what was sent must be discarded."""

    def __init__(self, send: Callable[[str | dict[str, Any]], None]) -> None:
        self._send, self._shown = send, ""
        self._texts: dict[str | None, str] = {}  # by the id of their message

    def add(self, chunk: AIMessage) -> None:
        if chunk.text:
            self._texts[chunk.id] = self._texts.get(chunk.id, "") + chunk.text
            self.show(self._texts[chunk.id])

    def show(self, text: str) -> None:
        if not text.startswith(self._shown):
            self._send({"event": "false_start"})
            self._shown = ""
        if new := text[len(self._shown) :]:
            self._send(new)
        self._shown = text


def _input(question: str, instructions: str) -> dict[str, Any]:
    return {"messages": [*([("system", instructions)] if instructions else []), ("user", question)]}


def _with_result(reply: Reply, output: type[BaseModel]) -> Reply:
    if "result" not in reply.metadata:
        reason = reply.metadata.get("no_result", "The graph did not end with Huddle's `finish`.")
        raise OutputError(f"There is no {output.__name__}. {reason}", reply)
    result = output.model_validate_json(reply.metadata["result"])
    return replace(reply, output={**reply.output, "result": result})


async def _stop(run: "asyncio.Task[Reply]") -> None:
    """Cancel a run, and wait until it has saved its thread. A second cancellation would cut that short."""
    if run.get_loop() is not asyncio.get_running_loop():
        raise RuntimeError("A stream is still open in another event loop. Close it there with `aclose()`.")
    if not run.cancelling():
        run.cancel()
    await asyncio.gather(asyncio.shield(run), return_exceptions=True)


def _checked(context: dict[str, Any]) -> dict[str, Any]:
    """Validate context fields, and return only those that were given."""
    if unknown := [name for name in context if name not in Context.model_fields]:
        raise TypeError(
            f"{unknown[0]!r} is not a field of the context. It has: {', '.join(Context.model_fields)}."
        )
    return Context(**context).model_dump(include=set(context))
