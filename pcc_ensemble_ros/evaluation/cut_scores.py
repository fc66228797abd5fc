"""Judges valid cuts against the true peduncles and main stems."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pcc_ensemble_ros.evaluation.truth import COUNTED_FROM, LabelledFrame, TrueTruss
from pcc_ensemble_ros.results import Result

RIGHT = 0.005  # metres from the peduncle's centre line
_ON_STEM = 0.003  # metres from a stem's surface
# A truss is cuttable with so much of its peduncle, and half its fruits, in sight within reach.
_LEAST_PEDUNCLE = 0.02
_REACH = 0.6


def _cuttable(truss: TrueTruss) -> bool:
    in_sight = (truss.visible >= COUNTED_FROM) & (truss.centres[:, 2] < _REACH)
    return truss.peduncle_seen >= _LEAST_PEDUNCLE and in_sight.mean() >= 0.5


def judge_cut(frame: LabelledFrame, place: np.ndarray, owner: int | None) -> tuple[float, bool]:
    """Metres from the peduncle of the true truss `owner`, and whether that is a cut on a stem."""
    assert frame.stems is not None
    peduncle = None if owner is None else frame.trusses[owner].peduncle
    miss = np.inf if peduncle is None else np.linalg.norm(peduncle - place, axis=1).min()
    centres, radii = np.hsplit(frame.stems, [3])
    to_stems = np.linalg.norm(centres - place, axis=1) - radii[:, 0]
    return float(miss), bool(miss >= RIGHT and to_stems.min(initial=np.inf) < _ON_STEM)


def cut_samples(
    frame: LabelledFrame, result: Result, owners: Mapping[int, int]
) -> dict[str, list[float]]:
    """A sample of each score for each valid cut or cuttable truss, or none if the truth has no
    peduncles. `owners` gives, for a reported truss, the true one that holds most of its fruit.
    """
    if frame.stems is None:
        return {}
    valid = {i: t.cut for i, t in enumerate(result.trusses) if t.cut.valid}
    judged = {
        index: judge_cut(frame, cut.pose.position, owners.get(index))
        for index, cut in valid.items()
        if cut.pose
    }
    misses = [miss for miss, _ in judged.values()]
    right = {index: miss for index, (miss, _) in judged.items() if miss < RIGHT}
    served = {owners[index] for index in right}
    cuttable = [index for index, truss in enumerate(frame.trusses) if _cuttable(truss)]
    return {
        "cuts": [len(misses)],
        "cuts_on_stem": [sum(on_stem for _, on_stem in judged.values())],
        "cuts_right": [miss < RIGHT for miss in misses],
        "cut_confidence": [cut.confidence for cut in valid.values()],
        "cuts_in_bound": [miss <= valid[index].uncertainty for index, miss in right.items()],
        "cut_mm": [1e3 * miss for miss in misses if miss < np.inf],
        "cuttable": [len(cuttable)],
        "offered": [index in served for index in cuttable],
    }
