"""Tells the files that `complete` wrote in a folder from those that are someone else's."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.atomic import replacing

INDEX = "trusses.json"
PICTURE = "before_after.png"
_INDEX_KEYS = {"format_version", "trusses", "rejected", "timing_ms"}

# Stored results without checksums are known by how their files were made.
_OLD_CLOUD_START = b"ply\nformat binary_little_endian 1.0\nelement vertex "
_OLD_CLOUD_FIELDS = b"property uchar observed\nproperty float uncertainty\nend_header\n"
_OLD_PICTURE_HEIGHTS = 260, 520
_OLD_LABEL_BOX = 8, 6, 60, 24
_OLD_LABEL_OUTLINE = 245, 245, 245


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read_index(path: Path) -> dict[str, Any] | None:
    """None unless it is a result's."""
    try:
        document = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return document if isinstance(document, dict) and document.keys() >= _INDEX_KEYS else None


def _is_old_cloud(path: Path) -> bool:
    content = path.read_bytes()
    return content.startswith(_OLD_CLOUD_START) and _OLD_CLOUD_FIELDS in content


def _is_old_picture(path: Path) -> bool:
    try:
        with Image.open(path) as image:
            if image.mode != "RGB" or image.info or image.height not in _OLD_PICTURE_HEIGHTS:
                return False
            label = np.asarray(image.crop(_OLD_LABEL_BOX))
    except (OSError, Image.DecompressionBombError):
        return False
    has_outline = (label == _OLD_LABEL_OUTLINE).all(axis=2).any()
    has_black_text = (label == 0).all(axis=2).any()
    return bool(has_outline and has_black_text)


def _own_files(folder: Path) -> set[str]:
    """The names of an earlier result's files that are still as they were written."""
    index = _read_index(folder / INDEX)
    if index is None:
        return set()
    files = {path.name: path for path in folder.iterdir() if path.is_file()}
    if "sha256" in index:
        sums = index["sha256"]
        own = {n for n in files if n in sums and _checksum(files[n].read_bytes()) == sums[n]}
    else:
        clouds = {truss.get("cloud") for truss in index["trusses"]}
        own = {name for name in files if name in clouds and _is_old_cloud(files[name])}
        if _is_old_picture(folder / PICTURE):
            own.add(PICTURE)
    return {INDEX, *own}


def replace_result(folder: Path, document: Mapping[str, Any], files: Mapping[str, bytes]) -> None:
    """Write the index and `files`, and remove what is left of an earlier result.

    Changes nothing if another's file has one of the names.
    """
    sums = {name: _checksum(content) for name, content in files.items()}
    index = json.dumps({**document, "sha256": sums}, indent=1).encode()
    contents = {INDEX: index, **files}
    own = _own_files(folder)
    for name, content in contents.items():
        path = folder / name
        if name in own or not os.path.lexists(path):
            continue
        if not (path.is_file() and path.read_bytes() == content):  # as after a killed run
            raise InputError(
                f"{path} was written or changed by something else, and would be lost; "
                "move it, or choose another --output"
            )
    # Nothing takes its final name until everything is written; the index goes last.
    with ExitStack() as pending:
        for name, content in contents.items():
            pending.enter_context(replacing(folder / name)).write_bytes(content)
        for name in own - contents.keys():
            (folder / name).unlink()
