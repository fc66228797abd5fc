"""Truth as a bag carries it: a TrussArray, and a cloud of the whole surfaces."""

from __future__ import annotations

from typing import Any

import numpy as np

from pcc_ensemble_ros.evaluation.truth import TrueTruss
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.messages.clouds import numbered_message
from pcc_ensemble_ros.messages.geometry import Make, point
from pcc_ensemble_ros.messages.reading import read_result

TRUTH_TOPICS = {"truth": "/truth/trusses", "surfaces": "/truth/surfaces"}


def truth_messages(make: Make, header: Any, trusses: list[TrueTruss]) -> dict[str, Any]:
    def fruits(truss: TrueTruss) -> list[Any]:
        assert truss.ripeness is not None
        rows = zip(truss.centres, truss.diameters, truss.visible, truss.ripeness, strict=True)
        return [
            make(
                "pcc_ensemble_ros/Fruit",
                id=index,
                center=point(make, centre),
                diameter=float(diameter),
                visible=float(visible),
                ripeness=float(ripeness),
            )
            for index, (centre, diameter, visible, ripeness) in enumerate(rows)
        ]

    listed = [make("pcc_ensemble_ros/Truss", id=i, fruits=fruits(t)) for i, t in enumerate(trusses)]
    surfaces = {i: Cloud(t.surface) for i, t in enumerate(trusses) if t.surface is not None}
    return {
        TRUTH_TOPICS["truth"]: make("pcc_ensemble_ros/TrussArray", header=header, trusses=listed),
        TRUTH_TOPICS["surfaces"]: numbered_message(make, header, surfaces),
    }


def read_truth(trusses: Any, surfaces: Any = None) -> list[TrueTruss]:
    return [
        TrueTruss(
            centres=np.array([fruit.center for fruit in truss.fruits]),
            diameters=np.array([fruit.diameter for fruit in truss.fruits]),
            visible=np.array([fruit.visible for fruit in truss.fruits]),
            surface=truss.cloud.points if len(truss.cloud) else None,
            ripeness=np.array([fruit.ripeness for fruit in truss.fruits]),
        )
        for truss in read_result(trusses, surfaces).trusses
        if truss.fruits
    ]
