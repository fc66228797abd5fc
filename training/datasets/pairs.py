"""A split of a data set, in memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pcc_ensemble_ros.ops.farthest import take

POINTS = 2048  # of a partial cloud
VIEWPOINTS = (1, 0, 0), (0, 0, 1), (1, 0, 1), (-1, 0, 0), (-1, 1, 0)  # CP-Net's
CROPPED_SHARE = 0.25


@dataclass(frozen=True)
class Pairs:
    """S shapes, each with V partial views."""

    categories: np.ndarray  # (S,) names
    complete: np.ndarray  # (S, M, 3) float32
    partial: np.ndarray | None  # (S, V, N, 3); with none, views are cropped from the shapes

    def __len__(self) -> int:
        return len(self.complete)

    @property
    def views(self) -> int:
        return len(VIEWPOINTS) if self.partial is None else self.partial.shape[1]

    def take(self, shapes: np.ndarray, views: np.ndarray) -> tuple[Tensor, Tensor]:
        """The partial and the complete clouds."""
        complete = torch.from_numpy(self.complete[shapes])
        if self.partial is not None:
            return torch.from_numpy(self.partial[shapes, views]), complete
        distances = (complete - torch.tensor(VIEWPOINTS)[views, None]).norm(dim=-1)
        kept = distances.topk(round(complete.shape[1] * (1 - CROPPED_SHARE))).indices
        return take(complete, kept.sort().values), complete

    def batches(
        self, size: int, device: torch.device, most: int | None = None
    ) -> Iterator[tuple[np.ndarray, Tensor, Tensor]]:
        """Categories, partial and complete clouds of every view, or of `most` spread over all."""
        total = len(self) * self.views
        chosen = np.linspace(0, total - 1, min(most or total, total)).round().astype(int)
        for start in range(0, len(chosen), size):
            shapes, views = np.divmod(chosen[start : start + size], self.views)
            partial, complete = self.take(shapes, views)
            yield self.categories[shapes], partial.to(device), complete.to(device)


def resized(points: np.ndarray, count: int) -> np.ndarray:
    """`count` of the points in a fixed random order, repeated if there are too few."""
    return np.resize(np.random.default_rng(0).permutation(points), (count, 3)).astype(np.float32)


def in_unit_sphere(points: np.ndarray) -> np.ndarray:
    points = points - points.mean(-2, keepdims=True)
    return points / np.linalg.norm(points, axis=-1, keepdims=True).max(-2, keepdims=True)
