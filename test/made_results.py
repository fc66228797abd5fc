"""Small made-up results, for tests that need no network."""

import numpy as np
from scipy.spatial.transform import Rotation

from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.results import Cut, Fruit, Pose, Truss

RADIUS = 0.015
HANGING = Rotation.from_euler("z", 90, degrees=True).as_quat()  # x points down the optical y


def hanging_truss(place, number=0):
    """Three fruits, one below another, in optical axes."""
    centres = np.array(place) + [[0, drop, 0] for drop in (-0.035, 0, 0.035)]
    directions = Rotation.random(50, 0).apply([RADIUS, 0, 0])
    cloud = Cloud((centres[:, None] + directions).reshape(-1, 3).astype(np.float32))
    return Truss(
        cloud=cloud,
        observed=np.ones(len(cloud), bool),
        uncertainty=np.zeros(len(cloud), np.float32),
        crop=cloud,
        fruits=[Fruit(centre, 2 * RADIUS, 1.0, 1.0, 0.003, 1.0, False) for centre in centres],
        pose=Pose(centres[1], HANGING),
        size=np.array([0.1, 2 * RADIUS, 2 * RADIUS]),
        confidence=1.0,
        stem=centres,
        cut=Cut(Pose(centres[0] - [0, 0.04, 0], HANGING), valid=True),
        id=number,
    )
