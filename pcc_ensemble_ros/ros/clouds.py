"""Clouds as PointCloud2 messages."""

from __future__ import annotations

import array
from collections.abc import Mapping, Sequence

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.pointcloud2 import encode
from pcc_ensemble_ros.perception.results import Result


def cloud_message(header: Header, cloud: Cloud, extra: Mapping[str, np.ndarray]) -> PointCloud2:
    records, layout = encode(cloud.points, cloud.painted(), extra)
    return PointCloud2(
        header=header,
        height=1,
        width=len(records),
        fields=[PointField(name=n, offset=at, datatype=kind, count=1) for n, at, kind in layout],
        point_step=records.itemsize,
        row_step=records.nbytes,
        data=array.array("B", records.tobytes()),  # any other type is checked byte by byte
        is_dense=True,
    )


def _joined(arrays: Sequence[np.ndarray], dtype: type, *shape: int) -> np.ndarray:
    return np.concatenate([np.zeros((0, *shape), dtype), *arrays], dtype=dtype)


def _numbered(header: Header, clouds: Sequence[Cloud], **extra: np.ndarray) -> PointCloud2:
    points = _joined([cloud.points for cloud in clouds], np.float32, 3)
    colours = _joined([cloud.painted() for cloud in clouds], np.uint8, 3)
    ids = _joined([np.full(len(c), index, np.uint32) for index, c in enumerate(clouds)], np.uint32)
    return cloud_message(header, Cloud(points, colours), {"truss_id": ids, **extra})


def crops_message(header: Header, result: Result) -> PointCloud2:
    return _numbered(header, [truss.crop for truss in result.trusses])


def completed_message(header: Header, result: Result) -> PointCloud2:
    return _numbered(
        header,
        [truss.cloud for truss in result.trusses],
        uncertainty=_joined([truss.uncertainty for truss in result.trusses], np.float32),
        observed=_joined([truss.observed for truss in result.trusses], np.uint32),
    )
