"""Runs CP-Net's study: each variant's whole and missing-part scores, and its encoder's cost."""

from __future__ import annotations

from pathlib import Path
from statistics import median
from typing import Any

import torch
from torch import Tensor, nn

from pcc_ensemble_ros.evaluation.tables import markdown
from pcc_ensemble_ros.networks.cpnet import CPNetSizes, MultiEdgeEncoder
from pcc_ensemble_ros.networks.pfnet import MultiResolutionEncoder
from pcc_ensemble_ros.networks.point_encoder import EncoderSizes, PointEncoder
from pcc_ensemble_ros.networks.scan import Scan
from pcc_ensemble_ros.ops.device import choose_device
from pcc_ensemble_ros.stopwatch import Stopwatch

from ..datasets.layouts import open_dataset
from ..fitting.jobs import Cluster, train_all
from ..fitting.run_folder import WEIGHTS
from ..scoring.shape_scores import Scoring, legend, score_shapes
from .plans import AblationPlan

_COST_BATCH, _COST_RUNS = 2, 5


def _cost(encoder: nn.Module, device: torch.device) -> dict[str, object]:
    points, saved, times = torch.rand(_COST_BATCH, 2048, 3, device=device), {}, []

    def keep(tensor: Tensor) -> Tensor:
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        encoder.to(device)(Scan(points))
    with torch.inference_mode():
        for _ in range(_COST_RUNS):
            watch = Stopwatch(device)
            with watch.stage("forward"):
                encoder.eval()(Scan(points))
            times.append(watch.stop()["total"] / _COST_BATCH)
    return {
        "weights, millions": sum(weight.numel() for weight in encoder.parameters()) / 1e6,
        "forward, ms a cloud": median(times),
        "kept for backward, MB a cloud": sum(saved.values()) / 1e6 / _COST_BATCH,
    }


def encoder_costs(device: torch.device) -> list[dict[str, object]]:
    """At the published sizes, on 2,048 points in float32."""
    encoders = {
        "PCN's PointNet": PointEncoder(EncoderSizes()),
        "PF-Net's": MultiResolutionEncoder(2048, 1024, norm=True),
        "Multi-Edge, one graph": MultiEdgeEncoder(CPNetSizes()),
        "Multi-Edge, a graph a layer as in DGCNN": MultiEdgeEncoder(CPNetSizes(dynamic=True)),
    }
    return [{"encoder": name} | _cost(encoder, device) for name, encoder in encoders.items()]


def ablation_study(plan: AblationPlan, data: Path, folder: Path, cluster: Cluster) -> str:
    recipes, device = plan.recipes(), "auto" if cluster.cluster == "slurm" else cluster.device
    reading = next(iter(recipes.values())).data
    dataset = open_dataset(data, reading)
    dataset.read(plan.split)  # a damaged file is named before training, not after
    train_all(
        {folder / "runs" / name: recipe for name, recipe in recipes.items()},
        data,
        folder / "logs",
        cluster,
    )
    shared = {name: getattr(plan, name) for name in ("split", "most", "threshold", "emd_points")}
    tables: dict[str, list[dict[str, Any]]] = {}
    for name in recipes:
        scoring = Scoring(
            str(folder / "runs" / name / WEIGHTS),
            "aggregation",
            device=device,
            data=reading,
            **shared,
        )
        for title, rows in score_shapes(scoring, data).items():
            if title == "The input alone":
                tables[title] = rows
            else:
                tables.setdefault(f"{title}: the ablation", []).append({"learner": name} | rows[-1])
                tables.setdefault(f"{title}: by category", []).extend(
                    {"learner": name} | row for row in rows
                )
    tables[f"Encoders at their published sizes, on {choose_device(device)}"] = encoder_costs(
        choose_device(device)
    )
    sections = [f"## {title}\n\n{markdown(rows)}" for title, rows in tables.items()]
    return "\n\n".join(
        [
            f"The {plan.split} split.",
            *sections,
            legend(dataset.unit, plan.threshold, plan.emd_points),
        ]
    )
