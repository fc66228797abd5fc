"""Summaries of an endless stream, in bounded memory."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

import numpy as np

T = TypeVar("T")
_KEPT = 20000


class Tally:
    """Its count and total are exact. Past 20,000 values, quantiles are of a random sample."""

    def __init__(self) -> None:
        self.count, self.total = 0, 0.0
        self._kept: list[float] = []
        self._random = random.Random(0)

    def extend(self, values: Iterable[float]) -> None:
        for value in map(float, values):
            self.count, self.total = self.count + 1, self.total + value
            if self.count <= _KEPT:
                self._kept.append(value)
            elif (place := self._random.randrange(self.count)) < _KEPT:
                self._kept[place] = value

    def quantile(self, share: float) -> float:
        return float(np.quantile(self._kept, share))


class Thinned(Generic[T]):
    """Every n-th item, with n doubled whenever there would be more than `most`."""

    def __init__(self, most: int) -> None:
        self.items: list[T] = []
        self._most, self._stride, self._offered = most, 1, 0

    def offer(self, make: Callable[[], T]) -> None:
        if self._offered % self._stride == 0:
            self.items.append(make())
            if len(self.items) > self._most:
                self.items, self._stride = self.items[::2], 2 * self._stride
        self._offered += 1
