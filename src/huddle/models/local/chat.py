"""A chat model over llama.cpp's server, and getting that server ready for one call.

Reading a prompt is most of a small model's work on a CPU. So each fixed opening is read once, saved to disk
as llama.cpp's own state, and restored before a call that begins with it, unless the last call did too.
"""

import asyncio
import hashlib
import json
import logging
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

import aiohttp
from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import agenerate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessage, HumanMessage, convert_to_openai_messages
from langchain_core.messages.ai import UsageMetadata
from langchain_core.messages.tool import ToolCallChunk, tool_call_chunk
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from pydantic import SecretStr

from huddle.loop_local import loop_local
from huddle.models.local.fetch import refuse_if_unfetchable
from huddle.models.local.names import LocalModel, LocalModelError, OnProgress, local_model
from huddle.models.local.process import ModelFolder, Status, hold
from huddle.settings import get_settings, is_own_choice, is_small

logger = logging.getLogger(__name__)

MAX_REPLY_TOKENS = 400
MAX_SAVED_BYTES = 2_000_000_000
_LONG_REPLY_TOKENS = 4000
_POLL_SECONDS = 0.05
_REPORT_SECONDS = 2


class LlamaError(RuntimeError):
    def __init__(self, error: dict[str, Any]) -> None:
        super().__init__(error.get("message"))
        self.status_code = error.get("code")


class LocalChat(BaseChatModel):
    """A text-only chat model on a local llama.cpp server.

    The option `json_schema` forces a reply of that shape.
    """

    model: str
    url: str
    key: SecretStr
    timeout: float  # for the next token, or the next batch of the prompt
    max_tokens: int = MAX_REPLY_TOKENS

    @property
    def _llm_type(self) -> str:
        return "llama.cpp"

    def bind_tools(self, tools: Sequence[Any], *, tool_choice: str | None = None, **options: Any) -> Any:
        return self.bind(tools=list(tools), **({"tool_choice": "required"} if tool_choice else {}), **options)

    async def post(self, path: str, body: dict[str, Any]) -> aiohttp.ClientResponse:
        async def connect() -> aiohttp.ClientSession:
            return aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True))

        response = await (await loop_local("llama.cpp", connect)).post(
            self.url + path,
            json=body,
            headers={"Authorization": f"Bearer {self.key.get_secret_value()}"},
            timeout=aiohttp.ClientTimeout(sock_connect=5, sock_read=self.timeout),
        )
        if not response.ok:
            raise LlamaError((await response.json())["error"])
        return response

    async def events(self, messages: Sequence[BaseMessage], **options: Any) -> AsyncIterator[dict[str, Any]]:
        """What the server streams: its progress through the prompt, then the reply."""
        body = {
            # llama.cpp would read a `<|im_end|>` in a question or a page as the end of the message.
            "messages": [
                {**sent, "content": message.text.replace("<|", "< |")}
                for message, sent in zip(messages, convert_to_openai_messages(messages), strict=True)
            ],
            "temperature": 0,
            "max_tokens": self.max_tokens,
            "chat_template_kwargs": {"enable_thinking": False},
            "stream": True,
            "stream_options": {"include_usage": True},
            "return_progress": True,
        }
        async with await self.post("/v1/chat/completions", body | options) as response:
            async for line in response.content:
                if line.startswith(b"data: {"):
                    event = json.loads(line.removeprefix(b"data: "))
                    if "error" in event:
                        raise LlamaError(event["error"])
                    yield event

    async def _astream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        async with aclosing(self.events(messages, **options)) as events:  # type: ignore[type-var]
            async for event in events:
                choice = (event.get("choices") or [{}])[0]
                ending = {"finish_reason": choice["finish_reason"]} if choice.get("finish_reason") else {}
                delta = choice.get("delta", {})
                message = AIMessageChunk(
                    content=delta.get("content") or "",
                    tool_call_chunks=list(map(_call_chunk, delta.get("tool_calls") or [])),
                    response_metadata=ending,
                    usage_metadata=_usage(event.get("usage")),
                )
                yield ChatGenerationChunk(message=message)

    async def _agenerate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        return await agenerate_from_stream(self._astream(messages, **options))

    def _generate(self, *arguments: Any, **options: Any) -> NoReturn:
        raise TypeError("The local model is async only.")


def usable_model(name: str) -> LocalModel:
    """The model of this name, if it is on disk or may be fetched."""
    model = local_model(name)
    if not model.file.is_file():
        refuse_if_unfetchable(model)
        if not is_own_choice(name):
            raise LocalModelError(
                f"This server has not fetched {model.title}, and a client cannot start a download. Whoever "
                "runs it can, with `huddle pull`."
            )
    return model


@asynccontextmanager
async def ready_model(
    name: str, opening: Sequence[BaseMessage], on_progress: OnProgress
) -> AsyncIterator[LocalChat]:
    report = _now_and_then(on_progress)
    try:
        model = await asyncio.to_thread(usable_model, name)
        folder = await asyncio.to_thread(ModelFolder.of, model)
        status = await _running(model, folder, report)
    except OSError as error:
        raise LocalModelError(
            f"{name!r} cannot start: {error}. Check HUDDLE_HOME and HUDDLE_CACHE."
        ) from None
    while not (slot := await asyncio.to_thread(folder.try_lock, "slot")):
        report(f"Waiting for {model.title} to finish other work", 0, 0)
        await asyncio.sleep(_POLL_SECONDS)
    with slot:
        timeout = get_settings().timeout_for(name)
        chat = LocalChat(model=model.title, url=status.url, key=SecretStr(status.key), timeout=timeout)
        if not is_small(name):
            chat.max_tokens = _LONG_REPLY_TOKENS
        # If the server still has this opening, it also has what came next, such as a source's tables.
        digest = hashlib.sha256(repr([message.text for message in opening]).encode()).hexdigest()
        held = f"{status.pid} {digest}"
        if await asyncio.to_thread(folder.take_opening) != held and opening:
            await _read_opening(chat, opening, Path(status.prompts) / f"{digest[:32]}.bin", report)
        yield chat
        await asyncio.to_thread(folder.note_opening, held)


def _call_chunk(call: dict[str, Any]) -> ToolCallChunk:
    function = call.get("function", {})
    return tool_call_chunk(
        name=function.get("name"), args=function.get("arguments"), id=call.get("id"), index=call.get("index")
    )


def _usage(counts: dict[str, Any] | None) -> UsageMetadata | None:
    if not counts:
        return None
    return UsageMetadata(
        input_tokens=counts["prompt_tokens"],
        output_tokens=counts["completion_tokens"],
        total_tokens=counts["total_tokens"],
        input_token_details={"cache_read": counts.get("prompt_tokens_details", {}).get("cached_tokens", 0)},
    )


async def _running(model: LocalModel, folder: ModelFolder, report: OnProgress) -> Status:
    status = await asyncio.to_thread(hold, model, folder, start=True)
    while status.state != "ready":
        if status.state == "starting":
            report(status.step, status.done, status.total)
        await asyncio.sleep(2 * _POLL_SECONDS)
        status = await asyncio.to_thread(hold, model, folder, start=False)
    return status


async def _read_opening(
    chat: LocalChat, opening: Sequence[BaseMessage], saved: Path, report: OnProgress
) -> None:
    if await asyncio.to_thread(_mark_used, saved) and await _slot(chat, "restore", saved):
        return
    async for event in chat.events([*opening, HumanMessage("?")], max_tokens=1):
        if progress := event.get("prompt_progress"):
            step = f"{chat.model} is reading its instructions, which it does only once"
            report(step, progress["processed"], progress["total"])
    draft = saved.with_suffix(".part")
    if await _slot(chat, "save", draft):
        await asyncio.to_thread(_keep, draft, saved)


async def _slot(chat: LocalChat, action: str, file: Path) -> bool:
    """Save or restore a prompt's state, and say whether it worked. A failure costs only time."""
    try:
        (await chat.post(f"/slots/0?action={action}", {"filename": file.name})).release()
    except LlamaError as error:
        logger.warning("llama.cpp could not %s %s: %s", action, file, error)
        return False
    return True


def _mark_used(saved: Path) -> bool:
    if exists := saved.exists():
        saved.touch()
    return exists


def _keep(draft: Path, saved: Path) -> None:
    """Put a saved prompt in place, and delete the least recently used ones beyond MAX_SAVED_BYTES."""
    with suppress(FileNotFoundError):  # a process on another HUDDLE_HOME got there first
        draft.replace(saved)
        room = MAX_SAVED_BYTES
        for file in sorted(saved.parents[1].glob("*/*"), key=lambda file: -file.stat().st_mtime):
            room -= file.stat().st_size
            if room < 0 and file != saved:
                file.unlink()


def _now_and_then(on_progress: OnProgress) -> OnProgress:
    """Throttle a progress callback to the start of each step, and then once every two seconds."""
    last_step, last_time = "", 0.0

    def report(step: str, done: int, total: int) -> None:
        nonlocal last_step, last_time
        if step != last_step or time.monotonic() - last_time > _REPORT_SECONDS:
            last_step, last_time = step, time.monotonic()
            on_progress(step, done, total)

    return report
