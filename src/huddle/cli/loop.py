"""An event loop that a command steps in and out of.

Prompts block between the steps, and Ctrl-C cancels only the step in hand.
"""

import asyncio
from collections.abc import Coroutine, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Loop:
    _runner: asyncio.Runner
    _held: AsyncExitStack

    def run(self, step: Coroutine[Any, Any, T]) -> T:
        return self._runner.run(step)

    def hold(self, resource: AbstractAsyncContextManager[T]) -> T:
        """Enter it, until the loop closes."""
        return self.run(self._held.enter_async_context(resource))


@contextmanager
def open_loop() -> Iterator[Loop]:
    held = AsyncExitStack()
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        try:
            yield Loop(runner, held)
        finally:
            runner.run(held.aclose())
