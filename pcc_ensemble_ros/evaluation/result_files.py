"""A result on disk: trusses.json and one PLY for each truss."""

from __future__ import annotations

from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image

from pcc_ensemble_ros.evaluation.result_folder import PICTURE, replace_result
from pcc_ensemble_ros.io.ply import ply_bytes
from pcc_ensemble_ros.results import Cut, Fruit, Pose, Result, Truss

FORMAT_VERSION = 1


def _rounded(values: np.ndarray | float, decimals: int = 6) -> Any:
    """JSON has no NaN, so an unknown value is null."""
    rounded = np.round(np.asarray(values, float), decimals)
    return np.where(np.isfinite(rounded), rounded, np.array(None)).tolist()


def _pose(pose: Pose) -> dict[str, Any]:
    return {"position": _rounded(pose.position), "orientation": _rounded(pose.orientation)}


def _fruit(fruit: Fruit) -> dict[str, Any]:
    measures = "center", "diameter", "ripeness", "visible", "uncertainty", "confidence", "stretch"
    return {
        "id": fruit.id,
        **{name: _rounded(getattr(fruit, name)) for name in measures},
        "volume": _rounded(fruit.volume, 10),
        "inferred": fruit.inferred,
    }


def _cut(cut: Cut) -> dict[str, Any]:
    measures = "confidence", "uncertainty", "diameter", "clearance"
    return {
        "valid": cut.valid,
        "reason": cut.reason,
        **(_pose(cut.pose) if cut.pose else {}),
        **{name: _rounded(getattr(cut, name)) for name in measures},
    }


def _truss(truss: Truss, cloud_file: bool) -> dict[str, Any]:
    return {
        "id": truss.id,
        **({"cloud": f"truss_{truss.id}.ply"} if cloud_file else {}),
        "fruits": [_fruit(fruit) for fruit in truss.fruits],
        "confidence": _rounded(truss.confidence),
        "pose": _pose(truss.pose),
        "size": _rounded(truss.size),
        "stem": _rounded(truss.stem),
        "cut": _cut(truss.cut),
    }


def as_json(result: Result, cloud_files: bool = True) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "trusses": [_truss(truss, cloud_files) for truss in result.trusses],
        "stems": [
            {"points": _rounded(stem.points), "radii": _rounded(stem.radii)}
            for stem in result.stems
        ],
        "rejected": [
            {"center": _rounded(crop.center), "points": len(crop.crop), "reason": crop.reason}
            for crop in result.rejected
        ],
        "timing_ms": {stage: round(time, 2) for stage, time in result.timing_ms.items()},
    }


def write_result(result: Result, folder: Path, picture: Image | None = None) -> None:
    """Write `folder`/trusses.json and the files that it names, in place of an earlier result."""
    document = as_json(result)
    files = {}
    for entry, truss in zip(document["trusses"], result.trusses, strict=True):
        extra = {
            "observed": truss.observed.astype(np.uint8),
            "uncertainty": truss.uncertainty,
            "fruit_id": truss.fruit_ids,
        }
        files[entry["cloud"]] = ply_bytes(truss.cloud, extra)
    if picture is not None:
        png = BytesIO()
        picture.save(png, "PNG")
        files[PICTURE] = png.getvalue()
    replace_result(folder, document, files)
