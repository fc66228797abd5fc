"""Each member's output on the scored pairs, predicted once and kept beside its weights."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.networks.members import load_combiner, load_member, training_chamfer
from pcc_ensemble_ros.networks.runner import Runner, TorchRuntime
from pcc_ensemble_ros.ops.device import fastest_dtype
from pcc_ensemble_ros.settings import PoolCriterion
from pcc_ensemble_ros.surface.criteria import combine
from pcc_ensemble_ros.surface.pool import Pool
from pcc_ensemble_ros.surface.sources import PointSource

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
        self._runtime = TorchRuntime(device, fastest_dtype(device))
        self._chamfers: dict[Path, float] = {}
        self._combiner: Runner | None = None
        if dataset.holds_trusses():
            self._combiner = self._runtime.load([load_combiner("combiner")])

    @torch.inference_mode()
    def of(self, run: Path) -> np.ndarray:
        path = run / f"outputs_{self.tag}.npy"
        if not path.exists():
            member = PointSource([load_member(run / WEIGHTS)], self._runtime)
            points = torch.cat([member.complete(batch)[0] for batch in self.partial.split(_BATCH)])
            with replacing(path) as scratch:
                np.save(scratch, points.cpu().numpy())
        return np.load(path, mmap_mode="r")

    def _chamfer(self, run: Path) -> float:
        if run not in self._chamfers:
            self._chamfers[run] = training_chamfer(load_member(run / WEIGHTS))
        return self._chamfers[run]

    @torch.inference_mode()
    def combined(
        self, runs: Sequence[Path], criterion: PoolCriterion, count: int, most: int | None = None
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
