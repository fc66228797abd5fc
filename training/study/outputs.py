"""Each member's output on the scored pairs, predicted once and kept beside its weights."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.ops.device import fastest_dtype
from pcc_ensemble_ros.resources import find_weights
from pcc_ensemble_ros.settings import Criterion
from pcc_ensemble_ros.surface.criteria import combine
from pcc_ensemble_ros.surface.members import load_combiner, load_member
from pcc_ensemble_ros.surface.point_members import PointMembers
from pcc_ensemble_ros.surface.pool import Pool

from ..datasets.layouts import Dataset
from ..fitting.run_folder import WEIGHTS
from .plans import Plan

_BATCH = 16


class Outputs:
    def __init__(self, dataset: Dataset, plan: Plan, device: torch.device) -> None:
        names, partial, truth = zip(
            *dataset.read(plan.split).batches(_BATCH, device, plan.most), strict=True
        )
        self.categories, self.partial, self.truth = (
            np.concatenate(names),
            torch.cat(partial),
            torch.cat(truth),
        )
        self.tag = hashlib.sha256(self.partial.cpu().numpy().tobytes()).hexdigest()[:12]
        self._device, self._chamfers = device, dict[Path, float]()
        self._combiner: nn.Module | None = None
        if dataset.holds_trusses():
            self._combiner = load_combiner(find_weights("combiner"), device, fastest_dtype(device))

    @torch.inference_mode()
    def of(self, run: Path) -> np.ndarray:
        path = run / f"outputs_{self.tag}.npy"
        if not path.exists():
            member = PointMembers(
                [load_member(run / WEIGHTS)], self._device, fastest_dtype(self._device)
            )
            points = torch.cat([member(batch)[0] for batch in self.partial.split(_BATCH)])
            with replacing(path) as scratch:
                np.save(scratch, points.cpu().numpy())
        return np.load(path, mmap_mode="r")

    def _chamfer(self, run: Path) -> float:
        if run not in self._chamfers:
            self._chamfers[run] = load_member(run / WEIGHTS).description.training_chamfer or 1.0
        return self._chamfers[run]

    @torch.inference_mode()
    def combined(
        self, runs: Sequence[Path], criterion: Criterion, count: int, most: int | None = None
    ) -> list[Tensor]:
        """A cloud for each pair, or for the first `most`."""
        outputs, clouds = [self.of(run) for run in runs], []
        chamfers = self.partial.new_tensor([self._chamfer(run) for run in runs])
        for index, partial in enumerate(self.partial[:most].split(_BATCH)):
            rows = slice(index * _BATCH, index * _BATCH + len(partial))
            pool = Pool.of(
                [partial.new_tensor(output[rows]) for output in outputs], chamfers, partial
            )
            clouds += combine(criterion, pool, count, self._combiner).kept()
        return clouds
