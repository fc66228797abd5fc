"""The messages that a camera sends for one moment, and the one cloud that they make."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.camera_info import decode_camera_info, lens_of
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.headers import frame_of
from pcc_ensemble_ros.io.images import decode_colour, decode_depth, decode_mask, size_of
from pcc_ensemble_ros.io.lens import UNSEEN, Lens
from pcc_ensemble_ros.io.pointcloud2 import decode
from pcc_ensemble_ros.io.registration import SAME_PLACE, find_pixels
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.settings import METRES, StreamSettings

CLOUD = "sensor_msgs/msg/PointCloud2"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
IMAGES = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
KINDS = {  # the types that each role's topic may have
    "cloud": (CLOUD,),
    "depth": IMAGES,
    "colour": IMAGES,
    "mask": IMAGES,
    "camera_info": (CAMERA_INFO,),
    "depth_info": (CAMERA_INFO,),
}
_ROBOT_FRAMES = "base_link", "base_footprint", "odom", "map", "world", "earth"  # mostly REP 105
_FIXED_WORDS = {"odom", "init", "map", "world"}  # odometry names its origin after its camera
INFO_ROLES = "camera_info", "depth_info"


def _names_a_camera(frame: str) -> bool:
    words = set(re.findall("[a-z]+", frame.lower().split("/")[-1]))
    return "optical" in words or ("camera" in words and not words & _FIXED_WORDS)


def input_topics(settings: StreamSettings, cloud_topic: str) -> dict[str, str]:
    """By role. The first leads: the results take its header."""
    topics = {"depth": settings.depth_topic} if settings.depth_topic else {"cloud": cloud_topic}
    others = {role: getattr(settings, f"{role}_topic") for role in ("colour", "mask", *INFO_ROLES)}
    return topics | {role: topic for role, topic in others.items() if topic}


class Links(NamedTuple):
    """What TF says of a snapshot's frame, in metres. None is the frame itself."""

    to_target: Transform | None = None
    to_image: Transform | None = None  # to the frame of the colour image and the mask
    camera: Transform | None = None  # from the frame of the camera that saw the cloud


@dataclass(frozen=True)
class Snapshot:
    messages: dict[str, Any]  # by role; the first leads
    arrived: int = 0  # nanoseconds, when the leading message did
    fault: str = ""  # why these messages may not be of one moment

    @property
    def header(self) -> Any:
        return next(iter(self.messages.values())).header

    def cloud(self, settings: StreamSettings = StreamSettings(), links: Links = Links()) -> Cloud:  # noqa: B008 - both are immutable
        """In the leading message's frame."""
        if self.fault:
            raise InputError(self.fault)
        mask = decode_mask(self.messages["mask"]) if "mask" in self.messages else None
        read = self._from_images if "depth" in self.messages else self._from_cloud
        in_robot_frame = frame_of(self.header).split("/")[-1] in _ROBOT_FRAMES
        # The z axis of a target frame, and of a robot's, points up.
        upright = links.to_target or (Transform.identity() if in_robot_frame else None)
        return replace(read(mask, settings, links), up=upright.rotation[2] if upright else None)

    def _from_images(
        self, mask: np.ndarray | None, settings: StreamSettings, links: Links
    ) -> Cloud:
        depth = decode_depth(self.messages["depth"], settings.depth_scale)
        colour = decode_colour(self.messages["colour"]) if "colour" in self.messages else None
        if "depth_info" in self.messages:
            lens, warning = self._lens("depth_info", {"depth": depth}, settings)
            cloud = self._painted(lens.cloud(depth), colour, mask, settings, links)
        else:
            lens, warning = self._lens("camera_info", {"depth": depth, "colour": colour}, settings)
            cloud = lens.cloud(depth, colour, mask)
        return replace(cloud, warning=warning or cloud.warning)

    def _from_cloud(self, mask: np.ndarray | None, settings: StreamSettings, links: Links) -> Cloud:
        message = self.messages["cloud"]
        # An organised cloud has its own camera's pixels, which another's may match only in number.
        one_place = not links.to_image or np.linalg.norm(links.to_image.translation) < SAME_PLACE
        if mask is None or (one_place and mask.shape == (message.height, message.width)):
            return self._placed(decode(message, mask), settings, links)
        if "camera_info" not in self.messages:
            raise InputError(
                f"the mask is {mask.shape[1]}x{mask.shape[0]} and the cloud "
                f"{message.width}x{message.height}; set camera_info_topic to the mask's camera"
            )
        cloud = self._placed(decode(message), settings, links)
        return self._painted(cloud, None, mask, settings, links)

    def _placed(self, cloud: Cloud, settings: StreamSettings, links: Links) -> Cloud:
        """With its camera, if TF, the settings or its frame's name give one."""
        stated = bool(settings.camera_frame) or _names_a_camera(frame_of(self.header))
        if links.camera is None:
            return replace(cloud, camera=Transform.identity() if stated else None)
        place = links.camera.translation / METRES[settings.units]
        camera = replace(links.camera, translation=place)
        return replace(cloud, camera=camera, camera_guessed=not stated)

    def _painted(
        self,
        cloud: Cloud,
        colour: np.ndarray | None,
        mask: np.ndarray | None,
        settings: StreamSettings,
        links: Links,
    ) -> Cloud:
        """With the colours and labels of another camera. What that cannot see gets the label 0,
        and is dropped if it is left with no colour.
        """
        if colour is None and mask is None:
            return cloud
        lens, warning = self._lens("camera_info", {"colour": colour, "mask": mask}, settings)
        pixels = find_pixels(cloud, lens, links.to_image, METRES[settings.units])
        if colour is not None:
            seen = pixels != UNSEEN
            pixels = pixels[seen]
            colours = colour.reshape(-1, 3).take(pixels, axis=0)
            cloud = replace(cloud, points=cloud.points.compress(seen, axis=0), colours=colours)
        if mask is not None:
            lens.pinhole.expect(mask, "mask")
            cloud = replace(cloud, labels=np.where(pixels == UNSEEN, 0, mask.take(pixels)))
        return replace(cloud, warning=warning)

    def _lens(
        self, info_role: str, images: dict[str, np.ndarray | None], settings: StreamSettings
    ) -> tuple[Lens, str]:
        info = decode_camera_info(self.messages[info_role])
        sizes = {role: size_of(image) for role, image in images.items() if image is not None}
        for role, size in sizes.items():
            info.expect(size, f"the {role} image")
        topics = tuple(getattr(settings, f"{role}_topic") for role in sizes)
        return lens_of(info, next(iter(sizes.values())), settings.image_kind, topics)
