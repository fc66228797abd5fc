"""A few of a cloud's points, for the checks that must cost a frame next to nothing."""

from __future__ import annotations

from functools import cache

import numpy as np

from pcc_ensemble_ros.io.cloud import Cloud


@cache
def _jitter(count: int) -> np.ndarray:
    return np.random.default_rng(0).random(count)


def sample_of(cloud: Cloud, count: int) -> Cloud:
    """At most `count` points, the same on every call. A fixed stride would pick whole columns of
    an image, and never two neighbours.
    """
    if len(cloud) <= count:
        return cloud
    borders = np.arange(count + 1) * len(cloud) // count
    return cloud.take(borders[:-1] + (_jitter(count) * np.diff(borders)).astype(int))
