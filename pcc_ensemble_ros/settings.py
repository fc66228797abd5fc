"""The one configuration behind ROS parameters, YAML files and command-line options."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.schema import setting

Corner = tuple[float, float, float]


@dataclass(frozen=True)
class CropSettings:
    method: Literal["learned", "box", "none"] = setting(
        "learned", "Find trusses with the segmenter, keep a fixed box, or take the whole cloud."
    )
    weights: str = setting("segmenter", "The segmenter: a shipped name or a checkpoint's path.")
    max_range: float = setting(1.3, "The segmenter ignores greater depths, in metres.", 0.1, 3)
    box_min: Corner = setting((-0.15, -0.15, 0.2), "The box's low corner, in the input's frame.")
    box_max: Corner = setting((0.15, 0.15, 0.7), "The box's high corner, in the input's frame.")

    def __post_init__(self) -> None:
        if any(low >= high for low, high in zip(self.box_min, self.box_max, strict=True)):
            raise InputError("'crop.box_min' must be below 'crop.box_max' on every axis")


@dataclass(frozen=True)
class Settings:
    ensemble: str = setting("default", "A name in config/ensembles, or an ensemble file's path.")
    criterion: Literal["auto", "aggregation", "uniform", "performance"] = setting(
        "auto", "How the members' clouds become one; auto takes the ensemble's own."
    )
    points: int = setting(8192, "The most points a truss from a sampling criterion.", low=1)
    device: str = setting("auto", "cpu, cuda or cuda:N; auto takes a GPU if there is one.")
    precision: Literal["auto", "float32", "bfloat16"] = setting(
        "auto", "Of the networks; auto takes bfloat16 where the hardware has it."
    )
    crop: CropSettings = field(default_factory=CropSettings)


@dataclass(frozen=True)
class NodeSettings(Settings):
    input_topic: str = setting("/camera/camera/depth/color/points", "The camera's PointCloud2.")
