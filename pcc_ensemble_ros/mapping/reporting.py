"""The steps after the pipeline, which the node and a replay share."""

from __future__ import annotations

from dataclasses import replace

from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.snapshots import Links
from pcc_ensemble_ros.mapping.moving import moved
from pcc_ensemble_ros.mapping.tracking import Tracker
from pcc_ensemble_ros.results import Result
from pcc_ensemble_ros.settings import METRES, Settings


def reported(
    result: Result,
    cloud: Cloud,
    settings: Settings,
    links: Links,
    tracker: Tracker | None,
    time: float,
) -> Result:
    """The result of `cloud` with its reader's warning, and in the target frame if there is one."""
    if cloud.warning:
        result = replace(result, warning="; ".join(filter(None, [result.warning, cloud.warning])))
    if links.to_target is None:
        return result
    if tracker is None:
        return moved(result, links.to_target)
    camera = cloud.camera.translation * METRES[settings.units] if cloud.camera else None
    return tracker(result, links.to_target, time, camera)
