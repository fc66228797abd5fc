"""A result on disk: trusses.json and one PLY for each truss."""

from __future__ import annotations

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.io.cloud_files import write_ply
from pcc_ensemble_ros.results import Fruit, Pose, Result, Truss

FORMAT_VERSION = 1


def _rounded(values: np.ndarray | float) -> Any:
    return np.round(np.asarray(values, float), 6).tolist()


def _pose(pose: Pose) -> dict[str, Any]:
    return {"position": _rounded(pose.position), "orientation": _rounded(pose.orientation)}


def _fruit(fruit: Fruit) -> dict[str, Any]:
    measures = "center", "diameter", "ripeness", "visible", "uncertainty", "confidence"
    return {
        "id": fruit.id,
        **{name: _rounded(getattr(fruit, name)) for name in measures},
        "volume": round(fruit.volume, 10),
        "inferred": fruit.inferred,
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
        "cut": {"valid": truss.cut.valid, **_pose(truss.cut.pose)},
    }


def as_json(result: Result, cloud_files: bool = True) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "trusses": [_truss(truss, cloud_files) for truss in result.trusses],
        "rejected": [
            {"center": _rounded(crop.center), "points": len(crop.crop), "reason": crop.reason}
            for crop in result.rejected
        ],
        "timing_ms": {stage: round(time, 2) for stage, time in result.timing_ms.items()},
    }


def write_result(result: Result, folder: Path) -> None:
    """Write `folder`/trusses.json and the clouds that it names, in place of an earlier result."""
    document = as_json(result)
    # Nothing takes its final name until everything is written; the JSON goes last.
    with ExitStack() as pending:
        pending.enter_context(replacing(folder / "trusses.json")).write_text(
            json.dumps(document, indent=1)
        )
        for entry, truss in zip(document["trusses"], result.trusses, strict=True):
            extra = {"observed": truss.observed.astype(np.uint8), "uncertainty": truss.uncertainty}
            write_ply(pending.enter_context(replacing(folder / entry["cloud"])), truss.cloud, extra)
    stale = len(result.trusses)
    while (path := folder / f"truss_{stale}.ply").exists():
        path.unlink()
        stale += 1
