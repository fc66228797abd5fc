"""The criterion `parts`: even points on the fruit and stem on which the trussnets agree."""

from __future__ import annotations

from dataclasses import dataclass

import torch

from pcc_ensemble_ros.cropping.crops import Batch
from pcc_ensemble_ros.fruit.parts import NO_PART
from pcc_ensemble_ros.fruit.reader import Parts
from pcc_ensemble_ros.fruit.sight import look_at
from pcc_ensemble_ros.fruit.solids import Drawing
from pcc_ensemble_ros.networks.observation import Observation
from pcc_ensemble_ros.surface.pool import shuffled
from pcc_ensemble_ros.surface.surface import Surface, truss_surface

# Spare points make up for those that the camera saw past.
_SPARE_SHARE = 0.25
_FEWEST_SPARE = 7


@dataclass(frozen=True)
class PartsCompleter:
    count: int

    def __call__(self, batch: Batch, parts: Parts) -> Surface:
        assert parts.solids and isinstance(batch.evidence, Observation)
        spare_count = int(_SPARE_SHARE * self.count) + _FEWEST_SPARE
        main = parts.solids.draw(self.count)
        spare = parts.solids.draw(spare_count)
        order = shuffled(spare_count, main.points.device)  # so that the first few lie all over
        drawing = Drawing(
            torch.cat([main.points, spare.points[:, order]], dim=1),
            torch.cat([main.parts, spare.parts[:, order]], dim=1),
        )
        sight = look_at(drawing.points, batch.evidence)
        usable = (drawing.parts != NO_PART) & ~sight.in_free_space
        kept = usable & (usable.cumsum(1) <= self.count)
        return truss_surface(drawing, kept, sight, parts.findings, batch.evidence)
