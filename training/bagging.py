"""Which samples a run draws from."""

from __future__ import annotations

import numpy as np


def sample_pool(count: int, bag: int | None, stream: int = 0) -> np.ndarray:
    """All `count` samples or, with the seed `bag`, as many drawn with replacement."""
    if bag is None:
        return np.arange(count)
    return np.random.default_rng([bag, stream, count]).integers(count, size=count)
