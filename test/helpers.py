"""Builders that several test files share."""

import struct
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.resources import find_weights
from pcc_ensemble_ros.simulation.frames import field_frame
from pcc_ensemble_ros.simulation.scenes import Layout

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
needs_shared_data = pytest.mark.skipif(not SHARED.is_dir(), reason=f"no test data in {SHARED}")


def easy_frame(seed=3, trusses=2):
    """Trusses in plain sight of a good camera."""
    layout = Layout(hanging=False, trusses=trusses, occluders=0, fault_severity=0.15)
    return field_frame(np.random.default_rng([4000, seed]), Camera.centred(640, 480, 430), layout)


def centres(result):
    """All fruit centres, in an order that does not depend on the result's."""
    found = np.array([f.center for t in result.trusses for f in t.fruits]).reshape(-1, 3)
    return found[np.argsort(found @ [1, 0.7, 0])]


def assert_same_fruits(found, expected, tolerance=1e-3):
    assert len(found) == len(expected) > 0
    gaps = np.linalg.norm(np.asarray(found)[:, None] - expected, axis=-1)
    assert max(gaps.min(0).max(), gaps.min(1).max()) < tolerance


def packed_cloud(points, colours, offset=16, step=20, name="rgb", height=1, padding=0, order="<"):
    """A PointCloud2's fields, packed point by point with struct."""
    width, data = len(points) // height, bytearray()
    for index, (point, (red, green, blue)) in enumerate(zip(points, colours.tolist(), strict=True)):
        record = bytearray(b"\xab" * step)
        struct.pack_into(order + "fff", record, 0, *point)
        struct.pack_into(order + "I", record, offset, 255 << 24 | red << 16 | green << 8 | blue)
        data += record + b"\xcd" * padding * (index % width == width - 1)
    layout = [("x", 0, 7), ("y", 4, 7), ("z", 8, 7), (name, offset, 7 if name == "rgb" else 6)]
    return SimpleNamespace(
        height=height,
        width=width,
        point_step=step,
        row_step=width * step + padding,
        is_bigendian=order == ">",
        fields=[SimpleNamespace(name=n, offset=at, datatype=kind) for n, at, kind in layout],
        data=bytes(data),
    )


def image_message(make, header, pixels, encoding, padding=0):
    rows = np.pad(pixels.reshape(len(pixels), -1).view(np.uint8), ((0, 0), (0, padding)))
    return make(
        "sensor_msgs/Image",
        header=header,
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding,
        is_bigendian=int(pixels.dtype.byteorder == ">"),
        step=rows.shape[1],
        data=rows.ravel(),
    )


def camera_messages(make, header, frame):
    """A frame as a camera's three image topics, by role."""
    camera = frame.camera
    size = {"width": camera.width, "height": camera.height}
    return {
        "depth": image_message(make, header, np.float32(frame.depth), "32FC1"),
        "colour": image_message(make, header, np.ascontiguousarray(frame.colour), "rgb8"),
        "camera_info": make("sensor_msgs/CameraInfo", k=camera.matrix.ravel(), **size),
    }


def with_profile(folder, name, **changes):
    """The path of a copy of a shipped checkpoint, with its profile changed."""
    shipped = Checkpoint.load(find_weights(name))
    profile = replace(shipped.description.profile, **changes)
    path = folder / f"{name}.safetensors"
    replace(shipped, description=replace(shipped.description, profile=profile)).save(path)
    return str(path)
