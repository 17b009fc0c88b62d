"""Chat models by name, each built once."""

import asyncio
from functools import lru_cache
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from huddle.settings import get_settings

OPENROUTER = "openrouter:"


class ModelFailure(RuntimeError):
    """The model service cannot answer. A RuntimeError, so that the Agent Server shows the message."""


class ChatCompletions(ChatOpenAI):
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


def _build(name: str, key: SecretStr, url: str, timeout: float) -> BaseChatModel:
    """Clients do not retry: Huddle does, within the turn's time."""
    if name.startswith(OPENROUTER):
        from langchain_openrouter import ChatOpenRouter  # slow to import, and often not needed

        model = ChatOpenRouter(  # type: ignore[call-arg]
            model=name.removeprefix(OPENROUTER), api_key=key, base_url=url, timeout=int(timeout * 1000)
        )
        model.client.sdk_configuration.retry_config = None
        _ = model.client.chat  # the SDK would import it lazily, on the event loop
        return model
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
