"""The one configuration behind ROS parameters, YAML files and command-line options."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.schema import setting

PoolCriterion = Literal["aggregation", "uniform", "performance", "voting", "fusion", "consensus"]
Criterion = Literal[PoolCriterion, "parts"]
ImageKind = Literal["auto", "raw", "rectified"]
METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
Corner = tuple[float, float, float]


@dataclass(frozen=True)
class CropSettings:
    method: Literal["learned", "box", "none"] = setting(
        "learned", "Find trusses with the segmenter, keep a fixed box, or take the whole cloud."
    )
    weights: str = setting("segmenter", "The segmenter: a shipped name or a checkpoint's path.")
    linker: str = setting("linker", "What groups its fruit into trusses, named likewise.")
    min_range: float = setting(0.2, "Nearer fruit is not reported, in metres of depth.", 0, 3)
    max_range: float = setting(1.3, "The segmenter ignores greater depths, in metres.", 0.1, 3)
    box_min: Corner = setting((-0.15, -0.15, 0.2), "The box's low corner, in the input's frame.")
    box_max: Corner = setting((0.15, 0.15, 0.7), "The box's high corner, in the input's frame.")
    ignore_min: Corner = setting(
        (0.0, 0.0, 0.0), "The low corner of a box that is never cropped, in the optical frame."
    )
    ignore_max: Corner = setting((0.0, 0.0, 0.0), "Its high corner; the same for no box.")

    def __post_init__(self) -> None:
        boxes = {"box": (self.box_min, self.box_max)}
        if self.ignore_min != self.ignore_max:
            boxes["ignore"] = self.ignore_min, self.ignore_max
        for name, corners in boxes.items():
            if any(low >= high for low, high in zip(*corners, strict=True)):
                raise InputError(f"'crop.{name}_min' must be below 'crop.{name}_max' on every axis")
        if self.min_range >= self.max_range:
            raise InputError("'crop.min_range' must be below 'crop.max_range'")


@dataclass(frozen=True)
class EnsembleSettings:
    ensemble: str = setting(
        "default", "A name in config/ensembles, or an ensemble file or checkpoint."
    )
    criterion: Literal["auto", Criterion] = setting(
        "auto", "How the members' clouds become one; auto takes the ensemble's own."
    )
    points: int = setting(
        8192, "The most points a truss from any criterion but aggregation.", 1, 1_000_000
    )
    device: str = setting("auto", "cpu, cuda or cuda:N; auto takes a GPU if there is one.")
    precision: Literal["auto", "float32", "bfloat16"] = setting(
        "auto", "Of the networks; auto takes bfloat16 where the hardware has it."
    )


@dataclass(frozen=True)
class Settings(EnsembleSettings):
    crop: CropSettings = field(default_factory=CropSettings)
    cut_weights: str = setting("stalknet", "What finds the cut: a shipped name or a checkpoint.")
    cut_confidence: float = setting(0.92, "The least confidence of a valid cut.", 0.5, 1)
    camera_at_origin: bool = setting(
        False, "You vouch that a filtered cloud is one view, in its camera's own frame."
    )
    units: Literal["m", "cm", "mm"] = setting("m", "Of the input. Results are always in metres.")
    depth_scale: float = setting(0.001, "Metres for each step of a 16-bit depth image.", 1e-6, 1)
    image_kind: ImageKind = setting(
        "auto", "Whether images still have their lens's distortion; auto goes by their names."
    )
    linear_colour: bool = setting(False, "The input's colour is linear, as Zivid's is, not sRGB.")


@dataclass(frozen=True)
class StreamSettings(Settings):
    """What the node and a replay have in common."""

    target_frame: str = setting("", "A frame that stands still, in which to report and track.")
    camera_frame: str = setting("", "The camera's TF frame, for a cloud that comes in another.")
    depth_topic: str = setting("", "A depth image, to use in place of a cloud.")
    colour_topic: str = setting("", "The colour image to which that depth is aligned.")
    camera_info_topic: str = setting("", "The camera info of the images.")
    depth_info_topic: str = setting("", "The camera info of depth that is not aligned to colour.")
    mask_topic: str = setting("", "Your own detector's mask, in which 0 is not a truss.")
    max_skew: float = setting(0.02, "Seconds by which the stamps of one frame may differ.", 0, 10)

    def __post_init__(self) -> None:
        if self.depth_topic and not self.camera_info_topic:
            raise InputError("'depth_topic' needs 'camera_info_topic'")
        if self.depth_info_topic and not self.depth_topic:
            raise InputError("'depth_info_topic' needs 'depth_topic'")
        if self.colour_topic and not self.depth_topic:
            raise InputError("'colour_topic' needs 'depth_topic'; a cloud carries its own colour")


@dataclass(frozen=True)
class NodeSettings(StreamSettings):
    input_topic: str = setting("/camera/camera/depth/color/points", "The camera's PointCloud2.")
    autostart: bool = setting(True, "Configure and activate without a lifecycle manager.")
