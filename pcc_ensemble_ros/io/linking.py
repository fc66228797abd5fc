"""Asks TF, live or recorded, for all that a snapshot needs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

import numpy as np

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.headers import frame_of
from pcc_ensemble_ros.io.registration import SAME_PLACE
from pcc_ensemble_ros.io.snapshots import Links, Snapshot
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.settings import StreamSettings

_SAME_ROTATION = 1e-3  # radians
_ONE_HOUSING = 0.1  # metres; optical frames this near each other are sensors of one camera


class Tf(Protocol):
    def between(self, target: str, source: str, stamp: Any) -> Transform:
        """From `source` to `target`, the latest for a zero stamp. Raises an `InputError`."""

    def parents(self) -> Mapping[str, str]:
        """The parent of each frame that has one."""


def find_links(snapshot: Snapshot, settings: StreamSettings, tf: Tf, more_to_come: bool) -> Links:
    """Raises an `InputError` if something is missing, which a later call may find.

    `more_to_come` says that TF has only begun to arrive, so it may yet name the camera.
    """
    linker = _Linker(snapshot, tf)
    target = settings.target_frame.lstrip("/")
    to_target = tf.between(target, linker.frame, linker.stamp) if target else None
    if "depth" in snapshot.messages:
        return Links(to_target, linker.depth_to_image())
    camera = settings.camera_frame.lstrip("/") or linker.evident_camera(more_to_come)
    return Links(to_target, linker.cloud_to_image(), linker.between(linker.frame, camera))


def _is_optical(frame: str) -> bool:
    return "optical" in frame.lower()


def ancestors(frame: str, parents: Mapping[str, str]) -> Iterator[str]:
    for _ in parents:  # at most this many, should the links form a loop
        if frame not in parents:
            return
        frame = parents[frame]
        yield frame


class _Linker:
    """A message that names no frame is trusted to be in that of its partners."""

    def __init__(self, snapshot: Snapshot, tf: Tf) -> None:
        self._tf = tf
        self._roles = snapshot.messages.keys()
        named = {role: frame_of(message.header) for role, message in snapshot.messages.items()}
        self._frames = {role: frame for role, frame in named.items() if frame}
        self.frame = frame_of(snapshot.header)
        self.stamp = snapshot.header.stamp

    def between(self, target: str, source: str) -> Transform | None:
        if not target or not source or target == source:
            return None
        return self._tf.between(target, source, self.stamp)

    def depth_to_image(self) -> Transform | None:
        if "depth_info" not in self._roles:
            fix = "give depth aligned to colour with its camera info, or set depth_info_topic"
            self._shared_frame(("depth", "colour", "mask", "camera_info"), fix)
            return None
        self._shared_frame(("depth", "depth_info"), "give the depth image's own camera info")
        return self.between(self._image_frame(), self.frame)

    def cloud_to_image(self) -> Transform | None:
        if "mask" not in self._roles:
            return None
        if "camera_info" in self._roles:
            return self.between(self._image_frame(), self.frame)
        fix = "set camera_info_topic to the mask's camera"
        self._shared_frame(("cloud", "mask"), fix, any_axes=True)
        return None

    def _image_frame(self) -> str:
        fix = "camera_info_topic must be that of the colour image and the mask"
        return self._shared_frame(("camera_info", "colour", "mask"), fix)

    def _shared_frame(self, roles: tuple[str, ...], fix: str, any_axes: bool = False) -> str:
        """The frame of these messages, which must name one frame or frames that coincide."""
        named = [(role, self._frames[role]) for role in roles if role in self._frames]
        if not named:
            return ""
        first_role, first = named[0]
        for role, frame in named[1:]:
            cause = f"{first_role} is in the frame '{first}' and {role} in '{frame}'"
            try:
                link = self.between(first, frame) or Transform.identity()
            except InputError as error:
                raise InputError(f"{cause}, which TF does not join; {fix}") from error
            turned = not any_axes and np.abs(link.rotation - np.eye(3)).max() > _SAME_ROTATION
            if turned or np.linalg.norm(link.translation) > SAME_PLACE:
                raise InputError(f"{cause}, which do not coincide; {fix}")
        return first

    def evident_camera(self, more_to_come: bool) -> str:
        """The frame of the one camera that hangs below the cloud's frame, as a camera does below
        base_link or odom. Nothing if the cloud is in its camera's frame, or if that is in doubt.
        """
        if not self.frame or _is_optical(self.frame):
            return ""
        parents = self._tf.parents()
        described = self._frames.get("camera_info")
        places = {
            frame: self._tf.between(self.frame, frame, self.stamp).translation
            for frame in sorted(parents)
            if (_is_optical(frame) or frame == described)
            and self.frame in ancestors(frame, parents)
        }
        if not places and more_to_come:
            raise InputError(f"TF has not yet said whether a camera hangs below '{self.frame}'")
        ranges = {frame: np.linalg.norm(place) for frame, place in places.items()}
        if not places or min(ranges.values()) < SAME_PLACE:
            return ""
        if described in places:
            housing = [f for f in places if _distance(places[f], places[described]) < _ONE_HOUSING]
        else:
            housing = list(places)
        # Clouds come from the depth sensor. Its housing's others are too near for a miss to harm.
        camera = next((frame for frame in housing if "depth" in frame), housing[0])
        if not _is_optical(camera) and ranges[camera] < _ONE_HOUSING:
            return ""  # the cloud is in the frame of the sensor beside it
        alone = all(_distance(places[frame], places[camera]) < _ONE_HOUSING for frame in housing)
        return camera if alone else ""


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.linalg.norm(first - second))
