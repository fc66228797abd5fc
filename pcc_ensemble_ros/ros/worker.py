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

    def submit(self, work: Callable[[], T]) -> Future[T]:
        """Do `work` on the thread, whatever comes after it."""
        return self._thread.submit(work)

    def offer(self, work: Callable[[T], None], item: T) -> bool:
        """Work on `item` next. Returns whether it took the place of one that was waiting."""
        displaced = self._last is not None and self._last.cancel()
        self._last = self._thread.submit(work, item)
        return displaced

    def drain(self) -> None:
        """Drop the waiting item, and wait for the one in hand."""
        if self._last is not None:
            self._last.cancel()
        self._last = None
        self.submit(lambda: None).result()

    def stop(self) -> None:
        """Finish the item in hand. Exiting while a thread is inside torch aborts the process."""
        self._thread.shutdown(cancel_futures=True)
