"""Transforms as messages, for the tests of frames."""

import numpy as np
from scipy.spatial.transform import Rotation

from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.messages.geometry import header, quaternion, vector

# An optical frame in base_link, whose x is forward and whose z is up.
MOUNT = Transform(np.array([[0, 0, 1.0], [-1, 0, 0], [0, -1, 0]]), np.array([0.3, 0.1, 0.9]))


def shift(x=0.0, y=0.0, z=0.0):
    return Transform(np.eye(3), np.array([x, y, z], float))


def tf_message(make, links, second=0):
    """`links` are (parent, child, the transform from child to parent)."""
    stamped = [
        make(
            "geometry_msgs/TransformStamped",
            header=header(make, second, 0, parent),
            child_frame_id=child,
            transform=make(
                "geometry_msgs/Transform",
                translation=vector(make, *pose.translation),
                rotation=quaternion(make, Rotation.from_matrix(pose.rotation).as_quat()),
            ),
        )
        for parent, child, pose in links
    ]
    return make("tf2_msgs/TFMessage", transforms=stamped)
