"""What the segmenter and the linker saw of the plants, as arrays in the input's frame."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from pcc_ensemble_ros.cropping.linking import NO_TRUSS
from pcc_ensemble_ros.cropping.viewpoint import Viewpoint
from pcc_ensemble_ros.networks.segmenter import MAIN_STEM, PEDUNCLE

_SAME_FRUIT = 0.02  # metres between its centres here and as the trussnets read it


class Survey(NamedTuple):
    """(N, ...) organs, in metres."""

    centres: np.ndarray
    radii: np.ndarray
    directions: np.ndarray  # unit; of a stalk, towards its root
    is_fruit: np.ndarray
    main_stem: np.ndarray  # the chance that it is one, or a side shoot
    peduncle: np.ndarray  # likewise
    trusses: np.ndarray
    attachment: np.ndarray  # how surely it hangs together with the rest of its truss

    @classmethod
    def of(cls, plants: Any, viewpoint: Viewpoint) -> Survey:
        """From `Plants` whose fields are arrays."""
        lengths = np.linalg.norm(plants.vectors, axis=1, keepdims=True)
        return cls(
            centres=plants.centres @ viewpoint.axes + viewpoint.origin,
            radii=plants.radii,
            directions=plants.vectors / (lengths + 1e-9) @ viewpoint.axes,
            is_fruit=plants.is_fruit,
            main_stem=plants.kinds[:, MAIN_STEM],
            peduncle=plants.kinds[:, PEDUNCLE],
            trusses=plants.trusses,
            attachment=plants.attachment,
        )

    @property
    def on_main_stem(self) -> np.ndarray:
        return self.main_stem > 0.5

    def take(self, chosen: np.ndarray) -> Survey:
        return Survey(*(column[chosen] for column in self))

    def share_of(self, fruit_centres: np.ndarray) -> np.ndarray:
        """(N,) for each organ, the share of these (F, 3) fruits that lie in its truss."""
        fruits = self.take(self.is_fruit & (self.trusses != NO_TRUSS))
        if not len(fruits.centres) or not len(fruit_centres):
            return np.zeros(len(self.centres))
        gaps = cdist(fruit_centres, fruits.centres)
        theirs = fruits.trusses[gaps.argmin(1)][gaps.min(1) < _SAME_FRUIT]
        return (self.trusses[:, None] == theirs).sum(1) / len(fruit_centres)
