"""pcc-ensemble complete: trusses from files."""

from __future__ import annotations

import re
import sys
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pcc_ensemble_ros.cli.options import Commands, add_command, report, settings_of
from pcc_ensemble_ros.cli.viewer import require_viewer, show
from pcc_ensemble_ros.cropping.intake import standardised
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.evaluation.picture import Pair, before_and_after
from pcc_ensemble_ros.evaluation.result_files import write_result
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.cloud_files import read_cloud
from pcc_ensemble_ros.io.depth_image import read_depth_image
from pcc_ensemble_ros.out_of_memory import within_memory
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.settings import Settings

_DEPTH_SUFFIXES = ".png", ".tif", ".tiff"
_COLOUR_WORDS = "rgb", "color", "colour"
_COLOUR_SUFFIXES = ".png", ".jpg", ".jpeg"


def configure(commands: Commands) -> None:
    parser = add_command(commands, "complete", "complete the trusses in files", run, Settings)
    add = parser.add_argument
    add(
        "files",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="PCD, PLY, NPY, XYZ, PTS, CSV, TXT, or a depth image",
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


def _beside(path: Path, names: Sequence[str]) -> Path | None:
    """The first of `names` in the same folder: as spelt, or else in any case."""
    for name in names:
        if path.with_name(name).is_file():
            return path.with_name(name)
    present = {other.name.lower(): other for other in sorted(path.parent.iterdir())}
    return next((present[name.lower()] for name in names if name.lower() in present), None)


def _colour_beside(depth: Path) -> Path | None:
    if "depth" not in depth.stem.lower():
        return None
    stems = [re.sub("depth", word, depth.stem, flags=re.IGNORECASE) for word in _COLOUR_WORDS]
    suffixes = depth.suffix, *_COLOUR_SUFFIXES
    return _beside(depth, [stem + suffix for stem in stems for suffix in suffixes])


def _read(path: Path, arguments: Namespace, settings: Settings) -> Cloud:
    if path.suffix.lower() not in _DEPTH_SUFFIXES:
        return read_cloud(path)
    if not path.is_file():
        raise InputError(f"cannot read {path}: no such file")
    colour = arguments.colour or _colour_beside(path)
    camera_info = arguments.camera_info or _beside(path, ["camera_info.yaml", "camera_info.yml"])
    if camera_info is None:
        raise InputError(f"{path} needs --camera-info, or camera_info.yaml beside it")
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
    result = pipeline(cloud)
    cloud = standardised(cloud, pipeline.settings)
    pairs = [Pair(truss.crop, truss.cloud, truss.observed) for truss in result.trusses]
    write_result(result, folder, before_and_after(cloud, pairs) if arguments.picture else None)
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
            within_memory(partial(_complete, pipeline, path, arguments.output / name, arguments))
        except InputError as error:
            names_the_file = re.search(rf"(^| ){re.escape(str(path))}[ :]", str(error))
            report(error if names_the_file else f"{path}: {error}")
            failed = True
    return int(failed)
