"""A thread that always works on the newest item and lets older ones go."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


class NewestOnly:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "worker")
        self._last: Future[Any] | None = None

    def call(self, work: Callable[[], T]) -> T:
        """Do `work` on the thread and wait for it."""
        return self._thread.submit(work).result()

    def offer(self, work: Callable[[T], None], item: T) -> None:
        """Work on `item` next, in place of any item that is still waiting."""
        if self._last is not None:
            self._last.cancel()
        self._last = self._thread.submit(work, item)

    def stop(self) -> None:
        """Finish the item in hand. Exiting while a thread is inside torch aborts the process."""
        self._thread.shutdown(cancel_futures=True)
