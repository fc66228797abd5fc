"""Judges valid cuts against the true peduncles and main stems."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pcc_ensemble_ros.evaluation.truth import COUNTED_FROM, LabelledFrame, TrueTruss
from pcc_ensemble_ros.results import Result

_RIGHT = 0.005  # metres from the peduncle's centre line
_ON_STEM = 0.003  # metres from a stem's surface
# A truss is cuttable with so much of its peduncle, and half its fruits, in sight within reach.
_LEAST_PEDUNCLE = 0.02
_REACH = 0.6


def _cuttable(truss: TrueTruss) -> bool:
    in_sight = (truss.visible >= COUNTED_FROM) & (truss.centres[:, 2] < _REACH)
    return truss.peduncle_seen >= _LEAST_PEDUNCLE and in_sight.mean() >= 0.5


def cut_samples(
    frame: LabelledFrame, result: Result, owners: Mapping[int, int]
) -> dict[str, list[float]]:
    """A sample of each score for each valid cut or cuttable truss, or none if the truth has no
    peduncles. `owners` gives, for a reported truss, the true one that holds most of its fruit.
    """
    if frame.stems is None:
        return {}
    stem_centres, stem_radii = np.hsplit(frame.stems, [3])
    misses = []
    on_stem = []
    served = set()
    for index, truss in enumerate(result.trusses):
        if not (truss.cut.valid and truss.cut.pose):
            continue
        place = truss.cut.pose.position
        peduncle = frame.trusses[owners[index]].peduncle if index in owners else None
        miss = np.inf if peduncle is None else np.linalg.norm(peduncle - place, axis=1).min()
        to_stems = np.linalg.norm(stem_centres - place, axis=1) - stem_radii[:, 0]
        misses.append(miss)
        on_stem.append(miss >= _RIGHT and to_stems.min(initial=np.inf) < _ON_STEM)
        if miss < _RIGHT:
            served.add(owners[index])
    cuttable = [index for index, truss in enumerate(frame.trusses) if _cuttable(truss)]
    return {
        "cuts": [len(misses)],
        "cuts_on_stem": [sum(on_stem)],
        "cuts_right": [miss < _RIGHT for miss in misses],
        "cut_mm": [1e3 * miss for miss in misses if miss < np.inf],
        "cuttable": [len(cuttable)],
        "offered": [index in served for index in cuttable],
    }
