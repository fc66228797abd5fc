"""Chooses a Fast DDS profile for a process. The launch files import it, so it needs no library."""

from __future__ import annotations

import os
from pathlib import Path

from pcc_ensemble_ros.resources import CONFIG

NODE_PROFILE = CONFIG / "fastdds_node.xml"
LARGE_CLOUDS_PROFILE = CONFIG / "fastdds_large_clouds.xml"
_OLD_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
_NEW_VARIABLE = "FASTDDS_DEFAULT_PROFILES_FILE"
_FIRST_WITH_NEW_VARIABLE = "kilted"  # distributions are named in alphabetical order
_FILES_READ_UNASKED = "DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml"


def profile_variable() -> str:
    """The environment variable from which this ROS distribution takes a profile's path."""
    is_new = os.environ.get("ROS_DISTRO", "") >= _FIRST_WITH_NEW_VARIABLE
    return _NEW_VARIABLE if is_new else _OLD_VARIABLE


def profile_environment(profile: Path) -> dict[str, str]:
    """What to add to a process's environment; nothing if the user has a profile of their own."""
    named = os.environ.get(_OLD_VARIABLE) or os.environ.get(_NEW_VARIABLE)
    if named or any(Path(name).exists() for name in _FILES_READ_UNASKED):
        return {}
    return {profile_variable(): str(profile)}
