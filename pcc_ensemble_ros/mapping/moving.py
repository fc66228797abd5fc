"""A result in another frame."""

from __future__ import annotations

from dataclasses import replace

from scipy.spatial.transform import Rotation

from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.results import Pose, Result, Truss


def moved(result: Result, transform: Transform) -> Result:
    turn = Rotation.from_matrix(transform.rotation)

    def cloud(before: Cloud) -> Cloud:
        return replace(before, points=transform(before.points))

    def pose(before: Pose) -> Pose:
        return Pose(
            transform(before.position), (turn * Rotation.from_quat(before.orientation)).as_quat()
        )

    def truss(before: Truss) -> Truss:
        return replace(
            before,
            cloud=cloud(before.cloud),
            crop=cloud(before.crop),
            fruits=[
                replace(
                    fruit,
                    center=transform(fruit.center.astype(float)),
                    stretch=transform.rotation @ fruit.stretch @ transform.rotation.T,
                )
                for fruit in before.fruits
            ],
            pose=pose(before.pose),
            stem=transform(before.stem),
            cut=replace(before.cut, pose=before.cut.pose and pose(before.cut.pose)),
        )

    return replace(
        result,
        trusses=[truss(each) for each in result.trusses],
        stems=[replace(stem, points=transform(stem.points)) for stem in result.stems],
        rejected=[replace(poor, crop=cloud(poor.crop)) for poor in result.rejected],
    )
