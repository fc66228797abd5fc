"""Completes crops with the members' own clouds, made one by a criterion."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from pcc_ensemble_ros.cropping.crops import Batch, Samples
from pcc_ensemble_ros.fruit.parts import NO_PART
from pcc_ensemble_ros.fruit.reader import Findings, Parts
from pcc_ensemble_ros.fruit.sight import look_at
from pcc_ensemble_ros.fruit.solids import Drawing
from pcc_ensemble_ros.networks.observation import Observation
from pcc_ensemble_ros.networks.runner import Runner
from pcc_ensemble_ros.ops.farthest import take
from pcc_ensemble_ros.ops.nearest import nearest
from pcc_ensemble_ros.ops.nearest_skin import nearest_skin
from pcc_ensemble_ros.settings import PoolCriterion
from pcc_ensemble_ros.surface.criteria import combine
from pcc_ensemble_ros.surface.pool import Pool
from pcc_ensemble_ros.surface.sources import Source
from pcc_ensemble_ros.surface.surface import Surface, truss_surface

_OBSERVED = 0.02  # of a plain shape's longest side, within which a measured point must lie


@dataclass(frozen=True)
class _Pooling:
    sources: Sequence[Source]
    chamfers: Tensor  # the training Chamfer distance of each of the sources' members
    criterion: PoolCriterion
    count: int
    combiner: Runner | None

    def _pool(self, batch: Batch, parts: Parts) -> Pool:
        clouds = [cloud for source in self.sources for cloud in source(batch, parts)]
        measured = batch.normalisation.from_metres(batch.measured)
        pool = Pool.of([cloud.points for cloud in clouds], self.chamfers, measured)
        return pool.without(~torch.cat([cloud.usable for cloud in clouds], dim=1))

    def _choose(self, pool: Pool) -> tuple[Tensor, Tensor, Tensor]:
        """The chosen (B, T) places in the pool, their points as moved, and which of them count."""
        chosen = combine(self.criterion, pool, self.count, self.combiner)
        most = None if self.criterion == "aggregation" else self.count
        places = chosen.usable.argsort(dim=1, descending=True, stable=True)[:, :most]
        return places, take(chosen.points, places), chosen.usable.gather(1, places)


class TrussCompleter(_Pooling):
    """No point is taken from, or moved to, where the camera saw empty space."""

    def __call__(self, batch: Batch, parts: Parts) -> Surface:
        observation = batch.evidence
        assert isinstance(observation, Observation)
        pool = self._pool(batch, parts)
        pool = pool.without(look_at(pool.points, observation).in_free_space)
        places, moved, kept = self._choose(pool)
        moved_too_far = look_at(moved, observation).in_free_space[..., None]
        points = torch.where(moved_too_far, take(pool.points, places), moved)
        drawing = Drawing(points, _nearest_parts(points, parts.findings))
        sight = look_at(points, observation)
        return truss_surface(drawing, kept, sight, parts.findings, observation)


def _nearest_parts(points: Tensor, findings: Findings) -> Tensor:
    """They only colour a point and set its uncertainty."""
    centres = torch.cat([findings.fruits.centres, findings.stem.centres], dim=1)
    radii = torch.cat([findings.fruits.radii, findings.stem.radii], dim=1)
    return nearest_skin(points, centres, radii, findings.accepted)


class ShapeCompleter(_Pooling):
    """A plain shape has no view and no parts, so a point is as uncertain as its member."""

    def __call__(self, batch: Batch, parts: Parts) -> Surface:
        samples = batch.evidence
        assert isinstance(samples, Samples)
        pool = self._pool(batch, parts)
        places, points, kept = self._choose(pool)
        nearest_sample = nearest(points, samples.points)
        gaps = (points - take(samples.points, nearest_sample)).norm(dim=-1)
        longest_side = (samples.points.amax(1) - samples.points.amin(1)).amax(1, keepdim=True)
        return Surface(
            points=points,
            kept=kept,
            parts=torch.full_like(places, NO_PART),
            errors=pool.per_point(pool.chamfers)[places],
            observed=gaps < _OBSERVED * longest_side,
            colours=take(samples.colours, nearest_sample),
        )
