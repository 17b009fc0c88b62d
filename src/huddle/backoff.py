"""How long to wait before trying again at something that failed."""

import time
from collections.abc import Sequence


class Backoff:
    """Spaces out tries by each of `delays` in turn. If the caller never gives up, the last one repeats."""

    def __init__(self, delays: Sequence[float] = (0.25, 0.5, 1, 2, 4, 8, 10)) -> None:
        self.failures = 0
        self._delays, self._next = delays, 0.0

    def failed(self) -> float:
        """Count a failure, and return the seconds until the next try is due."""
        delay = self._delays[min(self.failures, len(self._delays) - 1)]
        self.failures += 1
        self._next = time.monotonic() + delay
        return delay

    def due(self) -> bool:
        return time.monotonic() >= self._next

    def is_spent(self) -> bool:
        """Whether every delay has been used."""
        return self.failures >= len(self._delays)
