"""Finds a recording's storage files, and undoes rosbag2's compression."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import zstandard

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.atomic import scratch_folder
from pcc_ensemble_ros.io.bag_salvage import SALVAGERS
from pcc_ensemble_ros.schema import read_yaml

METADATA = "metadata.yaml"
_ROS1_SUFFIXES = ".bag", ".active"
_COMPRESSED_SUFFIX = ".zstd"


def _plain_name(file: Path) -> Path:
    return Path(file.name.removesuffix(_COMPRESSED_SUFFIX))


def storage_suffix(file: Path) -> str:
    return _plain_name(file).suffix.lower()


def is_ros1(file: Path) -> bool:
    return storage_suffix(file) in _ROS1_SUFFIXES


def _in_recorded_order(path: Path) -> list[int | str]:
    return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", path.name)]


def _listed_files(folder: Path) -> list[Path]:
    """Those that the metadata names; none if it is missing or unreadable."""
    try:
        listed = read_yaml(folder / METADATA)["rosbag2_bagfile_information"]["relative_file_paths"]
        return [folder / Path(name).name for name in listed]
    except (InputError, KeyError, TypeError):
        return []


def _found_files(folder: Path) -> list[Path]:
    files: dict[Path, Path] = {}
    for file in sorted(folder.iterdir(), key=_in_recorded_order):
        if file.is_file() and storage_suffix(file) in SALVAGERS and not file.name.startswith("."):
            # `ros2 bag play` leaves a plain copy, perhaps partial, beside a compressed file.
            files[_plain_name(file)] = file
    return list(files.values())


def storage_files(path: Path) -> tuple[list[Path], int]:
    """The files of the bag at `path` in recorded order, and how many more it should have."""
    if not path.is_dir():
        return [path] if storage_suffix(path) in SALVAGERS else [], 0
    listed = _listed_files(path)
    if listed and all(file.is_file() for file in listed):
        return listed, 0
    found = _found_files(path)
    if len(found) > 1 and any(map(is_ros1, found)):
        names = ", ".join(file.name for file in found)
        raise InputError(f"{path} holds several bags; give one of: {names}")
    return found, max(len(listed) - len(found), 0)


@contextmanager
def plain_file(file: Path) -> Iterator[Path]:
    """`file`, or a passing copy of all that can be decompressed of it."""
    if file.suffix != _COMPRESSED_SUFFIX:
        yield file
        return
    with scratch_folder(Path(tempfile.gettempdir())) as folder:
        copy = folder / _plain_name(file)
        # The copy of a damaged file ends early, which its reader reports.
        with suppress(zstandard.ZstdError), zstandard.open(file) as packed, copy.open("wb") as out:
            shutil.copyfileobj(packed, out)
        yield copy


def plain_message(data: bytes) -> bytes:
    """A ROS 2 message as CDR, which never starts as a compressed one does."""
    if data[: len(zstandard.FRAME_HEADER)] != zstandard.FRAME_HEADER:
        return data
    return zstandard.ZstdDecompressor().decompressobj().decompress(data)
