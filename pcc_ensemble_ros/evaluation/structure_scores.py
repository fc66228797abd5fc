"""Judges the reported main stems, and whether crops keep clear of the true ones."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from pcc_ensemble_ros.evaluation.truth import LabelledFrame
from pcc_ensemble_ros.results import Result

_ON_LINE = 0.005  # metres from a true centre line
_ON_SKIN = 0.002  # metres from a stem's surface
_SEARCHED = 0.02  # metres; no stem is thicker
_STEM_SHARE = 0.05  # of a crop's points, from which it holds a stem
_CROP_SAMPLES = 400


def structure_samples(frame: LabelledFrame, result: Result) -> dict[str, list[float]]:
    """A sample for each point of a stem's line and for each crop, if the truth has stems."""
    if frame.stems is None or not len(frame.stems):
        return {}
    centres, radii = np.hsplit(frame.stems, [3])
    tree = KDTree(centres, compact_nodes=False, balanced_tree=False)
    samples: dict[str, list[float]] = {
        "stems_right": [],
        "stem_radius_mm": [],
        "crops_with_stem": [],
    }
    for stem in result.stems:
        misses, nearest = tree.query(stem.points)
        right = misses < _ON_LINE
        samples["stems_right"] += right.tolist()
        samples["stem_radius_mm"] += (1e3 * np.abs(stem.radii - radii[nearest, 0]))[right].tolist()
    for crop in (truss.crop.points for truss in result.trusses if len(truss.crop)):
        points = crop[:: len(crop) // _CROP_SAMPLES + 1]
        gaps, nearest = tree.query(points, distance_upper_bound=_SEARCHED)
        on_stem = gaps < np.append(radii, 0)[nearest] + _ON_SKIN
        samples["crops_with_stem"].append(on_stem.mean() > _STEM_SHARE)
    return samples
