"""The papers' distances between a completed cloud and its truth, with their formulas."""

from __future__ import annotations

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from pcc_ensemble_ros.ops.chamfer import gaps
from pcc_ensemble_ros.ops.farthest import spread
from pcc_ensemble_ros.ops.nearest import squared_table


def formulas(unit: str, threshold: float, emd_points: int) -> dict[str, str]:
    """What each score of `compare` is. `d` is the distance to the other cloud's nearest point."""
    meanings = {
        "out_to_truth": f"mean d over the output, in {unit}",
        "truth_to_out": f"mean d over the truth, in {unit}",
        "chamfer": f"(out_to_truth + truth_to_out) / 2, in {unit}",
        "out_to_truth_squared": f"mean d² over the output, in {unit} squared",
        "truth_to_out_squared": f"mean d² over the truth, in {unit} squared",
        "chamfer_squared": f"out_to_truth_squared + truth_to_out_squared, in {unit} squared",
        "f_score": f"harmonic mean of the two clouds' shares with d < {threshold:g} {unit}",
        "emd": (
            f"mean distance in the best one-to-one pairing of at most {emd_points} evenly spread "
            f"points of each cloud, in {unit}"
        ),
    }
    return {name: text for name, text in meanings.items() if emd_points or name != "emd"}


def earth_movers(first: Tensor, second: Tensor, most: int) -> float:
    """Exact, between as many points of each (N, 3) cloud as both have, and at most `most`."""
    count = min(len(first), len(second), most)
    costs = squared_table(spread(first[None], count), spread(second[None], count))[0].sqrt().cpu()
    return float(costs.numpy()[linear_sum_assignment(costs)].mean())


def compare(points: Tensor, truth: Tensor, threshold: float, emd_points: int) -> dict[str, float]:
    """The scores of one (N, 3) cloud. With `emd_points` 0, the slow one is left out."""
    out, back = gaps(points[None], truth[None])[0], gaps(truth[None], points[None])[0]
    precision, recall = ((lengths < threshold).float().mean() for lengths in (out, back))
    scores = {
        "out_to_truth": out.mean(),
        "truth_to_out": back.mean(),
        "chamfer": (out.mean() + back.mean()) / 2,
        "out_to_truth_squared": out.square().mean(),
        "truth_to_out_squared": back.square().mean(),
        "chamfer_squared": out.square().mean() + back.square().mean(),
        "f_score": 2 * precision * recall / (precision + recall).clamp_min(1e-12),
    }
    values = dict(zip(scores, torch.stack(list(scores.values())).tolist(), strict=True))
    return values | ({"emd": earth_movers(points, truth, emd_points)} if emd_points else {})
