"""Writes the thesis's data set of partial and complete trusses."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from tqdm import trange

from pcc_ensemble_ros.simulation.thesis import thesis_pair

from .arrays import write_arrays


def write_thesis_data(folder: Path, samples: dict[str, int]) -> None:
    """`<split>.npz` with `partial` and `complete`, each (samples, 2048, 3) in metres."""
    for stream, (split, count) in enumerate(samples.items()):
        pairs = [thesis_pair(np.random.default_rng([stream, i])) for i in trange(count, desc=split)]
        write_arrays(folder / f"{split}.npz", pairs)
