"""The stem as a line."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pcc_ensemble_ros.ops.spanning_tree import longest_branch

_LONGEST_GAP = 0.06  # metres that the line may jump between nodes
_LIKELY = 0.5


class StemNodes(NamedTuple):
    """Nodes or pieces of stem, in metres in the input's frame. The fields are those of `Stem`."""

    centres: np.ndarray
    directions: np.ndarray
    radii: np.ndarray
    main: np.ndarray
    peduncle: np.ndarray
    visible: np.ndarray
    error: np.ndarray
    confidence: np.ndarray

    @classmethod
    def of(cls, stem: Any, normalisation: Any) -> StemNodes:
        """From one row of a `Stem` and of its `Normalisation`, as arrays."""
        centre, axes, scale = normalisation
        return cls(*stem)._replace(
            centres=stem.centres @ (axes * scale) + centre,
            directions=stem.directions @ axes,
            radii=stem.radii * scale,
            error=stem.error * scale,
        )

    def take(self, chosen: np.ndarray) -> StemNodes:
        return StemNodes(*(column[chosen] for column in self))


def trace_stem(nodes: StemNodes) -> np.ndarray:
    """(M, 3) from the base to the farthest tip; of a fork, that is the longer arm."""
    nodes = nodes.take(nodes.main > _LIKELY)
    if len(nodes.centres) < 2:
        return np.zeros((0, 3))
    at_base = nodes.peduncle > _LIKELY
    if not at_base.any():
        at_base = ~at_base
    heights = nodes.centres @ nodes.directions[at_base].sum(0)
    base = int(np.where(at_base, heights, -np.inf).argmax())
    gaps = np.linalg.norm(nodes.centres[:, None] - nodes.centres, axis=-1)
    path = longest_branch(gaps.astype(float), base, _LONGEST_GAP)
    return nodes.centres[path] if len(path) > 1 else np.zeros((0, 3))


def warm_up_stem() -> None:
    """The practice scene has no stem."""
    longest_branch(np.zeros((1, 1)), 0, _LONGEST_GAP)
