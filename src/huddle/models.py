"""Chat models by name, each built once."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from typing import Any, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_openai import ChatOpenAI
from pydantic import SecretStr, ValidationError

from huddle.settings import get_settings

OPENROUTER = "openrouter:"


class ModelFailure(RuntimeError):
    """The model service cannot answer. A RuntimeError, so that the Agent Server shows the message."""


class _KeepsSecrets(BaseChatModel):
    """Providers echo keys in their errors, which tracers record before any caller sees them."""

    async def _agenerate(
        self, messages: Any, stop: Any = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        with _scrubbing_errors():
            return await super()._agenerate(messages, stop=stop, run_manager=run_manager, **options)

    async def _astream(self, *arguments: Any, **options: Any) -> AsyncIterator[ChatGenerationChunk]:
        with _scrubbing_errors():
            async for chunk in super()._astream(*arguments, **options):
                yield chunk


@contextmanager
def _scrubbing_errors() -> Iterator[None]:
    """Edits the exception in place, so that its type, status and headers still tell what went wrong."""
    try:
        yield
    except Exception as error:
        _scrub(error)
        raise


def _scrub(error: BaseException) -> None:
    cause, redact = error.__cause__ or error.__context__, get_settings().redact
    if isinstance(cause, ValidationError):
        # Its text shortens the reply that it quotes, which leaves a piece of a key that nothing can match.
        shortened, whole = str(cause), f"unexpected reply {cause.errors()[0]['input']}"
        error.__cause__ = error.__context__ = None
        _rewrite(error, lambda text: redact(text.replace(shortened, whole)))
        return
    _rewrite(error, redact)
    if cause:
        _scrub(cause)


def _rewrite(error: BaseException, redact: Callable[[str], str]) -> None:
    def clean(value: Any) -> Any:
        if hasattr(value, "iter_bytes"):  # a response, from httpx or httpx2
            with suppress(RuntimeError):  # raised for a body that was never read, nor will be by a tracer
                headers = {name: item for name, item in value.headers.items() if name != "content-encoding"}
                if (body := redact(value.text)) != value.text:
                    return type(value)(value.status_code, headers=headers, text=body)
        text = redact(str(value))
        return value if text == str(value) else text

    error.args = tuple(map(clean, error.args))
    vars(error).update({name: clean(value) for name, value in vars(error).items()})


class ChatCompletions(_KeepsSecrets, ChatOpenAI):
    def _get_request_payload(self, *arguments: Any, **options: Any) -> dict[str, Any]:
        """The SDK walks typed arguments value by value, to no effect; `extra_body` is sent as it is."""
        payload = super()._get_request_payload(*arguments, **options)
        bulk = {key: payload.pop(key) for key in ("messages", "tools") if key in payload}
        return {**payload, "messages": [], "extra_body": bulk}


def key_variable(name: str) -> str:
    return "OPENROUTER_API_KEY" if name.startswith(OPENROUTER) else "OPENAI_API_KEY"


async def chat_model(name: str) -> BaseChatModel:
    settings = get_settings()
    if name.startswith(OPENROUTER):
        key, url = settings.openrouter_api_key, f"{settings.openrouter_url.rstrip('/')}/api/v1"
    else:
        key, url = settings.openai_api_key, settings.openai_base_url or "https://api.openai.com/v1"
    if key is None:
        raise ModelFailure(
            f"No key for the model {name!r}. Set {key_variable(name)} in .env or the environment. "
            "(For a local server, set OPENAI_BASE_URL and any value as the key.)"
        )
    slot = _slot(name, key, url, settings.model_timeout)
    if not slot:
        # Building reads certificate files and takes half a second the first time.
        slot.append(await asyncio.to_thread(_build, name, key, url, settings.model_timeout))
    return slot[0]


@lru_cache(maxsize=32)  # bounded, because clients choose the names
def _slot(*_recipe: object) -> list[BaseChatModel]:
    return []


@cache
def _openrouter_class() -> Any:
    from langchain_openrouter import ChatOpenRouter  # slow to import, and often not needed

    class OpenRouter(_KeepsSecrets, ChatOpenRouter):
        pass

    return OpenRouter


def _build(name: str, key: SecretStr, url: str, timeout: float) -> BaseChatModel:
    """Clients do not retry: Huddle does, within the turn's time."""
    if name.startswith(OPENROUTER):
        model = _openrouter_class()(
            model=name.removeprefix(OPENROUTER), api_key=key, base_url=url, timeout=int(timeout * 1000)
        )
        model.client.sdk_configuration.retry_config = None
        _ = model.client.chat  # the SDK would import it lazily, on the event loop
        return cast(BaseChatModel, model)
    name = name.removeprefix("openai:")
    return ChatCompletions(
        model=name,
        api_key=key,
        base_url=url,
        timeout=timeout,
        stream_chunk_timeout=timeout,
        max_retries=0,
        stream_usage=True,
        use_responses_api=False,
        # Over Chat Completions this model takes tools only without reasoning; others reject the argument.
        reasoning_effort="none" if name.startswith("gpt-6-luna") else None,
    )
