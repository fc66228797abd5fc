"""Clouds as PointCloud2 messages."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.pointcloud2 import encode
from pcc_ensemble_ros.messages.geometry import Make
from pcc_ensemble_ros.results import Result


def cloud_message(make: Make, header: Any, cloud: Cloud, extra: Mapping[str, np.ndarray]) -> Any:
    records, layout = encode(cloud.points, cloud.painted(), extra)
    return make(
        "sensor_msgs/PointCloud2",
        header=header,
        height=1,
        width=len(records),
        fields=[
            make("sensor_msgs/PointField", name=name, offset=at, datatype=kind, count=1)
            for name, at, kind in layout
        ],
        point_step=records.itemsize,
        row_step=records.nbytes,
        data=records.view(np.uint8),
        is_dense=True,
    )


def _joined(arrays: Sequence[np.ndarray], dtype: type, *shape: int) -> np.ndarray:
    return np.concatenate([np.zeros((0, *shape), dtype), *arrays], dtype=dtype)


def numbered_message(
    make: Make, header: Any, clouds: Mapping[int, Cloud], **extra: np.ndarray
) -> Any:
    """Several clouds as one, with each point's `truss_id`."""
    points = _joined([cloud.points for cloud in clouds.values()], np.float32, 3)
    colours = _joined([cloud.painted() for cloud in clouds.values()], np.uint8, 3)
    ids = _joined([np.full(len(c), number, np.uint32) for number, c in clouds.items()], np.uint32)
    return cloud_message(make, header, Cloud(points, colours), {"truss_id": ids, **extra})


def crops_message(make: Make, header: Any, result: Result) -> Any:
    return numbered_message(make, header, {truss.id: truss.crop for truss in result.trusses})


def completed_message(make: Make, header: Any, result: Result) -> Any:
    return numbered_message(
        make,
        header,
        {truss.id: truss.cloud for truss in result.trusses},
        uncertainty=_joined([truss.uncertainty for truss in result.trusses], np.float32),
        observed=_joined([truss.observed for truss in result.trusses], np.uint32),
        fruit_id=_joined([truss.fruit_ids for truss in result.trusses], np.int32),
    )
