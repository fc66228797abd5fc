"""Everything that decides a training run, apart from its data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.networks.registry import NETWORKS, POINT_NETWORKS, UNETS
from pcc_ensemble_ros.resources import find_preset
from pcc_ensemble_ros.schema import build, read_yaml, setting

Strategy = Literal["random_initialisation", "bagging"]


@dataclass(frozen=True)
class Schedule:
    kind: Literal["linear", "step", "exponential"] = setting(
        "linear", "The rate falls to zero, or by `factor` in steps, or by it smoothly."
    )
    warm_up: int = setting(150, "Steps over which the rate first rises.", low=0)
    factor: float = setting(0.5, "The fall over `epochs`.", 0, 1)
    epochs: float = setting(100.0, "The period of the fall.", low=1e-3)
    floor: float = setting(0.0, "The least share of the peak rate.", 0, 1)
    norm_epochs: float = setting(
        0.0, "Above 0, batch-norm momentum starts at 0.9 and halves in this many epochs.", low=0
    )

    def share(self, step: int, steps: int, epoch: int) -> float:
        """Of the peak learning rate."""
        periods = epoch / self.epochs
        fallen = {
            "linear": 1 - step / steps,
            "step": self.factor ** int(periods),
            "exponential": self.factor**periods,
        }[self.kind]
        return min((step + 1) / max(self.warm_up, 1), max(fallen, self.floor))


@dataclass(frozen=True)
class Loss:
    """For the point networks."""

    chamfer: Literal["squared", "unsquared"] = setting("unsquared", "Its form.")
    scale: float = setting(1.0, "Multiplies the completion loss.", low=0)
    coverage: float = setting(1.0, "Weight of truth-to-output against output-to-truth.", low=0)
    tolerance: float = setting(
        0.0, "Above 0, longer gaps count by their logarithm, so that guessing pays less.", low=0
    )
    gridding: float = setting(0.0, "Weight of GRNet's gridding loss.", low=0)
    occupancy: float = setting(0.0, "Weight of a direct loss on GRNet's grid.", low=0)
    adversarial: float = setting(0.0, "Share of CP-Net's loss from its discriminator.", 0, 1)


@dataclass(frozen=True)
class Reading:
    """How the point networks read a data set."""

    normalisation: Literal["auto", "camera", "sphere", "none"] = setting(
        "auto", "The networks' frame; auto takes the data set's own."
    )
    crop_shapes: bool = setting(False, "Make the inputs by CP-Net's cropping of the whole shapes.")
    novel: bool = setting(False, "ShapeNet-Part: hold out CP-Net's eight novel categories.")
    stretch: float = setting(0.0, "Scale each axis of a training pair by up to this share.", 0, 0.9)


@dataclass(frozen=True)
class Recipe:
    network: str = setting("trussnet", f"One of: {', '.join(NETWORKS)}.")
    widths: tuple[int, ...] = setting((32, 64, 96, 128), "A U-Net's channels by stride.", low=1)
    sizes: dict[str, Any] = setting({}, "Any other's sizes, as '{inputs: 512, norm: false}'.")
    steps: int = setting(1000, "Optimiser steps.", low=1)
    epochs: int = setting(0, "Above 0, passes over the data, in place of `steps`.", low=0)
    batch: int = setting(16, "Samples a step.", low=1)
    optimiser: Literal["muon", "adam", "adamw"] = setting("muon", "Muon learns in fewest steps.")
    learning_rate: float = setting(2e-3, "The peak rate.", low=0)
    weight_decay: float = setting(0.03, "With Muon and AdamW, on matrices only.", low=0)
    epsilon: float = setting(1e-8, "Adam's.", low=0)
    clip: float = setting(5.0, "The greatest norm of the gradient.", low=0)
    precision: Literal["auto", "float32", "bfloat16"] = setting(
        "auto", "Of the products; auto takes bfloat16 where the hardware has it."
    )
    strategy: Strategy = setting(
        "random_initialisation", "Bagging also gives the run its own bootstrap sample of the data."
    )
    seed: int = setting(0, "Decides the first weights and the order of the data.", low=0)
    start_from: str = setting("", "Fine-tune this checkpoint, a shipped name or a path.")
    combines: str = setting("heterogeneous", "A combiner learns from this ensemble's members.")
    save_every: int = setting(500, "Steps between validations and saves.", low=1)
    half_weights: bool = setting(True, "Round the checkpoint's matrices to float16.")
    schedule: Schedule = field(default_factory=Schedule)
    loss: Loss = field(default_factory=Loss)
    data: Reading = field(default_factory=Reading)

    def __post_init__(self) -> None:
        if self.network not in NETWORKS:
            raise InputError(
                f"'network' must be one of {', '.join(NETWORKS)}, not {self.network!r}"
            )

    @property
    def takes_pairs(self) -> bool:
        return self.network in (*POINT_NETWORKS, "combiner")

    @property
    def network_sizes(self) -> dict[str, Any]:
        return {"widths": list(self.widths)} if self.network in UNETS else self.sizes

    @property
    def bag(self) -> int | None:
        return self.seed if self.strategy == "bagging" else None


def load_recipe(preset: str, changes: Mapping[str, Any]) -> Recipe:
    """A name in config/training or a YAML file, with some settings changed."""
    values = read_yaml(find_preset("training", preset))
    if "steps" in changes:
        values.pop("epochs", None)
    sizes = values.get("sizes", {}), changes.get("sizes", {})
    merged = {"sizes": sizes[0] | sizes[1]} if all(isinstance(s, dict) for s in sizes) else {}
    return build(Recipe, {**values, **changes, **merged})
