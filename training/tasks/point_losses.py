"""Each point network's loss, in its normalised frame."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.networks.point_network import Prediction
from pcc_ensemble_ros.networks.scan import Scan
from pcc_ensemble_ros.ops.chamfer import gaps
from pcc_ensemble_ros.ops.farthest import take
from pcc_ensemble_ros.ops.gridding import gridding, gridding_distance
from pcc_ensemble_ros.ops.nearest import squared_gaps

from ..recipe import Loss

_GRIDDING_SCALE, _GRIDDING_ALPHA = 128, 0.1
_OCCUPIED = 0.35  # of a vertex's trilinear weights
_CPNET_ALPHAS = (80, 0.1), (30, 0.05), (0, 0.01)  # from that epoch on


class Lesson(NamedTuple):
    given: Scan
    truth: Scan
    loss: Loss
    sizes: Any  # the network's
    epoch: int

    def one_way(self, points: Tensor, among: Tensor) -> Tensor:
        lengths, tolerance = (
            gaps(points, among, self.loss.chamfer == "squared"),
            self.loss.tolerance,
        )
        return (tolerance * (lengths / tolerance).log1p() if tolerance else lengths).mean()

    def distance(self, points: Tensor, truth: Tensor) -> Tensor:
        total = self.one_way(points, truth) + self.loss.coverage * self.one_way(truth, points)
        return total if self.loss.chamfer == "squared" else total / 2


Terms = dict[str, Tensor]


def _one_stage(prediction: Prediction, lesson: Lesson) -> Terms:
    """The thesis's code gives the one output as both coarse and fine, so it counts twice."""
    return {"fine": 2 * lesson.distance(prediction.points, lesson.truth.given)}


def _coarse_and_fine(prediction: Prediction, lesson: Lesson) -> Terms:
    return {
        "coarse": lesson.distance(prediction.stages[0], lesson.truth.given),
        "fine": lesson.distance(prediction.points, lesson.truth.given),
    }


def _grnet(prediction: Prediction, lesson: Lesson) -> Terms:
    terms, truth = _coarse_and_fine(prediction, lesson), lesson.truth.given
    if weight := lesson.loss.gridding:
        distance = gridding_distance(prediction.stages[0], truth, _GRIDDING_SCALE)
        terms["gridding"] = weight * _GRIDDING_ALPHA * distance
    if weight := lesson.loss.occupancy:
        assert prediction.grid is not None
        occupied = (gridding(truth / lesson.sizes.reach, lesson.sizes.side) > _OCCUPIED).float()
        logits = prediction.grid.float()
        terms["occupancy"] = weight * F.binary_cross_entropy_with_logits(logits, occupied)
    return terms


def _snowflakenet(prediction: Prediction, lesson: Lesson) -> Terms:
    terms = {"fine": lesson.distance(prediction.points, lesson.truth.given)}
    for index, stage in reversed(list(enumerate(prediction.stages))):
        terms[f"stage_{index}"] = lesson.distance(stage, lesson.truth.points(stage.shape[1]))
    given = lesson.given.points(lesson.sizes.points_read)
    terms["partial"] = lesson.one_way(given, prediction.points)
    return terms


def missing_part(given: Tensor, truth: Tensor, count: int) -> Tensor:
    """The `count` true points farthest from the input: for a cropped shape, those cropped."""
    return take(truth, squared_gaps(truth, given).topk(min(count, truth.shape[1])).indices)


def _cpnet(prediction: Prediction, lesson: Lesson) -> Terms:
    """Its truth is the missing part."""
    (root, middle, fine), truth = prediction.stages, lesson.truth
    alpha = next(alpha for first, alpha in _CPNET_ALPHAS if lesson.epoch >= first)
    return {
        "fine": lesson.distance(fine, truth.given),
        "middle": 2 * alpha * lesson.distance(middle, truth.points(middle.shape[1])),
        "root": alpha * lesson.distance(root, truth.points(root.shape[1])),
    }


LOSSES: dict[str, Callable[[Prediction, Lesson], Terms]] = {
    "foldingnet": _one_stage,
    "pcn": _coarse_and_fine,
    "topnet": _one_stage,
    "grnet": _grnet,
    "snowflakenet": _snowflakenet,
    "pointr": _coarse_and_fine,
    "cpnet": _cpnet,
    "cascade": _coarse_and_fine,
}
