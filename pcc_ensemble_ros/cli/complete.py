"""pcc-ensemble complete: trusses from files."""

from __future__ import annotations

import re
import sys
from argparse import Namespace
from pathlib import Path

from pcc_ensemble_ros.cli.options import Commands, add_command, report, settings_of
from pcc_ensemble_ros.cli.viewer import require_viewer, show
from pcc_ensemble_ros.cropping.intake import standardised
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.evaluation.picture import Pair, before_and_after
from pcc_ensemble_ros.evaluation.result_files import write_result
from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.cloud_files import read_cloud
from pcc_ensemble_ros.io.depth_image import read_depth_image
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.settings import Settings

_DEPTH_SUFFIXES = ".png", ".tif", ".tiff"


def configure(commands: Commands) -> None:
    parser = add_command(commands, "complete", "complete the trusses in files", run, Settings)
    add = parser.add_argument
    add(
        "files",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="PCD, PLY, NPY, XYZ, PTS, CSV, or a depth image",
    )
    add("--output", type=Path, required=True, metavar="DIR", help="results go to DIR/<stem>/")
    add(
        "--colour",
        "--color",
        type=Path,
        help="a depth image's colour image; by default its name with rgb or color for depth",
    )
    add("--camera-info", type=Path, help="by default camera_info.yaml beside the depth image")
    add("--picture", action="store_true", help="also save before_after.png")
    add("--show", action="store_true", help="open each result in an Open3D window")


def _colour_beside(depth: Path) -> Path | None:
    for word in "rgb", "color", "colour":
        stem = re.sub("depth", word, depth.stem, flags=re.IGNORECASE)
        for suffix in depth.suffix, ".png", ".jpg":
            if stem != depth.stem and (path := depth.with_name(stem + suffix)).exists():
                return path
    return None


def _read(path: Path, arguments: Namespace, settings: Settings) -> Cloud:
    if path.suffix.lower() not in _DEPTH_SUFFIXES:
        return read_cloud(path)
    if not path.is_file():
        raise InputError(f"cannot read {path}: no such file")
    colour = arguments.colour or _colour_beside(path)
    camera_info = arguments.camera_info or path.with_name("camera_info.yaml")
    if not camera_info.is_file():
        raise InputError(f"{path} needs --camera-info; {camera_info} does not exist")
    return read_depth_image(path, colour, camera_info, settings)


def _folder_names(files: list[Path]) -> list[str]:
    """Each file's stem, numbered where an earlier file has taken it."""
    stems, names = {path.stem for path in files}, list[str]()
    for path in files:
        name, number = path.stem, 1
        while name in names or (number > 1 and name in stems):
            number += 1
            name = f"{path.stem}_{number}"
        names.append(name)
    return names


def _complete(pipeline: Pipeline, path: Path, folder: Path, arguments: Namespace) -> None:
    cloud = _read(path, arguments, pipeline.settings)
    try:
        result = pipeline(cloud)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    write_result(result, folder)
    cloud = standardised(cloud, pipeline.settings)
    if arguments.picture:
        pairs = [Pair(truss.crop, truss.cloud, truss.observed) for truss in result.trusses]
        with replacing(folder / "before_after.png") as scratch:
            before_and_after(cloud, pairs).save(scratch)
    print(f"{path}: {result.summary()} in {result.timing_ms['total']:.0f} ms -> {folder}")
    for warning in filter(None, [cloud.warning, result.warning]):
        print(f"warning: {path}: {warning}", file=sys.stderr)
    if arguments.show:
        show(path.name, cloud, result)


def run(arguments: Namespace) -> int:
    if arguments.colour and len(arguments.files) > 1:
        raise InputError(
            "--colour goes with one depth image; name pairs NN_depth.png and NN_rgb.png"
        )
    if arguments.show:
        require_viewer()
    pipeline = Pipeline(settings_of(arguments, Settings))
    pipeline.warm_up()
    for note in pipeline.notes:
        print(f"warning: {note}", file=sys.stderr)
    failed = False
    for path, name in zip(arguments.files, _folder_names(arguments.files), strict=True):
        try:
            _complete(pipeline, path, arguments.output / name, arguments)
        except InputError as error:
            report(error)
            failed = True
    return int(failed)
