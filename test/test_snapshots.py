from dataclasses import replace

import numpy as np
import pytest

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.snapshots import Snapshot
from pcc_ensemble_ros.messages.clouds import cloud_message
from pcc_ensemble_ros.messages.for_bags import make_for_bag as make
from pcc_ensemble_ros.messages.geometry import header

from helpers import assert_same_fruits, camera_messages, centres, image_message

HEADER = header(make, 1, 0, "camera")


def test_image_encodings_give_the_same_cloud(frame):
    messages, millimetres = camera_messages(make, HEADER, frame), np.rint(frame.depth * 1000)
    bgra = np.dstack([frame.colour[..., ::-1], frame.colour[..., 0]])
    others = {
        "depth": image_message(make, HEADER, millimetres.astype(">u2"), "16UC1", padding=3),
        "colour": image_message(make, HEADER, bgra, "bgra8", padding=8),
    }
    for found in Snapshot(messages).cloud(), Snapshot(messages | others).cloud():
        np.testing.assert_allclose(found.points, frame.cloud().points, atol=6e-4)
        np.testing.assert_array_equal(found.colours, frame.cloud().colours)


@pytest.mark.parametrize(
    ("role", "changes", "cause"),
    [
        ("colour", {"encoding": "yuv422"}, "colour image is 'yuv422'"),
        ("colour", {"width": 320}, "must be aligned"),
        ("depth", {"height": 9999}, "depth image has"),
        ("depth", {"step": 0}, "depth image has"),
        ("camera_info", {"k": np.zeros(9)}, "not calibrated"),
    ],
)
def test_a_bad_image_names_its_fault(frame, role, changes, cause):
    messages = camera_messages(make, HEADER, frame)
    with pytest.raises(InputError, match=cause):
        Snapshot(messages | {role: replace(messages[role], **changes)}).cloud()


@pytest.mark.parametrize("values", [(255, 255), (7, 300)], ids=["binary", "instances"])
def test_a_mask_decides_what_is_a_truss(pipeline, frame, result, values):
    def found(numbers):
        pixels = np.array([*numbers, 0], np.uint16)[frame.truss_labels()]
        messages = {
            "cloud": cloud_message(make, HEADER, frame.cloud(), {}),
            "mask": image_message(make, HEADER, pixels, "mono16"),
        }
        with pytest.raises(InputError, match="set camera_info_topic"):
            Snapshot(messages).cloud()
        info = camera_messages(make, HEADER, frame)["camera_info"]
        return pipeline(Snapshot(messages | {"camera_info": info}).cloud())

    both = found(values)
    assert len(both.trusses) == 2
    assert_same_fruits(centres(both), centres(result), 0.003)
    assert len(found((0, values[1])).trusses) == 1 and not found((0, 0)).trusses
