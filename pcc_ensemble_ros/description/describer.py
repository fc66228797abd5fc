"""The last step: turns the batched tensors into trusses, in metres in the input's frame."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np
from torch import Tensor

from pcc_ensemble_ros.cropping.crops import Crops
from pcc_ensemble_ros.cropping.intake import why_empty
from pcc_ensemble_ros.cropping.linking import Plants
from pcc_ensemble_ros.description.cut import Bearer
from pcc_ensemble_ros.description.cutter import Base, Cutter
from pcc_ensemble_ros.description.main_stems import trace_main_stems
from pcc_ensemble_ros.description.omissions import omissions
from pcc_ensemble_ros.description.points import off_skin, paint
from pcc_ensemble_ros.description.poses import axes_along, bounding_box, pose_of
from pcc_ensemble_ros.description.reading import Reading
from pcc_ensemble_ros.description.stem import StemNodes, trace_stem
from pcc_ensemble_ros.description.survey import Survey
from pcc_ensemble_ros.fruit.reader import Parts
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.ops.nests import map_leaves
from pcc_ensemble_ros.ops.transfer import download
from pcc_ensemble_ros.results import ON_STEM, Cut, Rejection, Result, Truss
from pcc_ensemble_ros.settings import Settings
from pcc_ensemble_ros.surface.surface import Surface

_NO_FRUIT = "no fruit of its own, or too little in sight"
_ABOUT_FACE = np.array([-1, -1, 1])  # a box's x runs to the tip, and a cut's to the plant


def _with_cut(truss: Truss, cut: Cut) -> Truss:
    return replace(truss, cut=replace(cut, pose=cut.pose or truss.cut.pose))


@dataclass
class Describer:
    settings: Settings
    cutter: Cutter
    find_plants: (
        Callable[[Tensor, Tensor], Plants] | None
    )  # for crops that the segmenter did not make
    uncertainty_scale: float  # from an expected error to its 90% bound; NaN if that is unknown

    def __call__(self, crops: Crops, parts: Parts | None, surface: Surface | None) -> Result:
        batched = None
        if crops.batch and parts:
            normalisation = crops.viewpoint.in_input_frame(crops.batch.normalisation)
            batched = Reading(normalisation, parts.findings, surface)
        plants = crops.plants
        if plants is None and self.find_plants and crops.scene and crops.batch:
            plants = self.find_plants(crops.scene.optical, crops.scene.colours)
        batched, usable, poor, plants = download((batched, crops.indices, crops.poor, plants))
        survey = plants and Survey.of(plants, crops.viewpoint)

        trusses: list[Truss] = []
        bases: list[Base] = []
        rejected = [Rejection(crops.cloud.take(indices), flaw) for indices, flaw in poor]
        for row, indices in enumerate(usable):
            reading = map_leaves(itemgetter(row), batched)
            crop = crops.cloud.take(indices)
            omitted = list(omissions(reading, crop))
            if reading.findings.rejected or not reading.surface.kept.any():
                rejected += omitted or [Rejection(crop, _NO_FRUIT)]
                continue
            rejected += omitted
            nodes = reading.stem_nodes()
            trusses.append(self._truss(len(trusses), reading, nodes, crop))
            seen = [fruit for fruit in trusses[-1].fruits if not fruit.inferred]
            bases.append(Base(row, Bearer(seen, nodes, survey)))

        cuts = self.cutter(crops, bases)
        trusses = [_with_cut(truss, cut) for truss, cut in zip(trusses, cuts, strict=True)]
        warning = "" if trusses else why_empty(crops.cloud, self.settings)
        stems = trace_main_stems(survey, crops.up) if survey else []
        return Result(trusses, rejected, warning=warning, stems=stems)

    def _truss(self, number: int, reading: Reading, nodes: StemNodes, crop: Cloud) -> Truss:
        """Its cut is only a guess, at the base of its stem or box."""
        cloud, observed, uncertainty = self._points(reading)
        line = trace_stem(nodes)
        long_side, _, ray = reading.normalisation.axes
        towards_tip = line[-1] - line[0] if len(line) else long_side
        box = axes_along(towards_tip.astype(float), ray)
        middle, size = bounding_box(cloud.points, box)

        found = reading.findings.fruits
        slots = np.flatnonzero(reading.findings.accepted[: len(found.radii)])
        from_base = reading.to_metres(found.centres[slots]) @ box[:, 0]
        slots = slots[from_base.argsort()]
        fruits = reading.fruits(slots, self.uncertainty_scale)
        # The last entry serves NO_PART.
        fruit_of_part = np.full(len(reading.findings.accepted) + 1, ON_STEM)
        fruit_of_part[slots] = np.arange(len(slots))
        base = line[0] if len(line) else middle - box[:, 0] * size[0] / 2
        guess = pose_of(base, box * _ABOUT_FACE) if fruits else None
        return Truss(
            cloud=cloud,
            observed=observed,
            uncertainty=uncertainty,
            crop=crop,
            fruits=fruits,
            pose=pose_of(middle, box),
            size=size,
            confidence=float(found.confidence[slots].sum() / max(len(slots), 1)),
            stem=line,
            cut=Cut(guess, valid=False),
            id=number,
            on_fruit=fruit_of_part[reading.surface.parts[reading.surface.kept]],
        )

    def _points(self, reading: Reading) -> tuple[Cloud, np.ndarray, np.ndarray]:
        """The completed cloud, and whether each point was observed, and its uncertainty."""
        kept = np.flatnonzero(reading.surface.kept)
        surface = map_leaves(lambda column: column.take(kept, axis=0), reading.surface)
        fruits = reading.findings.fruits
        shapes = fruits.centres, fruits.radii, np.linalg.inv(reading.findings.stretches)
        strays = off_skin(surface.points, surface.parts, *map(np.ascontiguousarray, shapes))
        bounds = surface.errors * np.float32(self.uncertainty_scale)
        colours = paint(surface.colours, surface.observed, surface.parts, len(fruits.radii))
        cloud = Cloud(reading.to_metres(surface.points), colours)
        return cloud, surface.observed, np.hypot(bounds, strays) * reading.scale
