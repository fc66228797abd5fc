"""The commands that make training data."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from pcc_ensemble_ros.cli.options import Commands, add_command, settings_of
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.simulation.thesis import TRAINING_SAMPLES, VALIDATION_SAMPLES

from ..datasets.field import FieldPlan, write_field_pairs
from ..datasets.meshes import MeshPlan, write_mesh_pairs
from ..datasets.thesis import write_thesis_data
from ..images.organ_records import make_organ_data
from ..images.outlining import TEACHER, outline_photographs
from ..images.shards import DataPlan, make_data


def _images(arguments: Namespace) -> None:
    make_data(settings_of(arguments, DataPlan), arguments.output)


def _outline(arguments: Namespace) -> None:
    outline_photographs(arguments.images, arguments.labels, arguments.output, arguments.teacher)


def _organs(arguments: Namespace) -> None:
    make_organ_data(arguments.segmenter, arguments.data, arguments.output)


def _field(arguments: Namespace) -> None:
    write_field_pairs(settings_of(arguments, FieldPlan), arguments.output)


def _thesis(arguments: Namespace) -> None:
    samples = {"train": arguments.train, "validation": arguments.validation}
    if min(samples.values()) < 1:
        raise InputError("--train and --validation must be at least 1")
    write_thesis_data(arguments.output, samples)


def _meshes(arguments: Namespace) -> None:
    write_mesh_pairs(settings_of(arguments, MeshPlan), arguments.meshes, arguments.output)


def configure(commands: Commands) -> None:
    images = add_command(
        commands, "data", "simulate images for the segmenter and trussnet", _images, DataPlan
    )
    outline = add_command(commands, "outline", "outline the fruit in your photographs", _outline)
    outline.add_argument("images", type=Path, help="a folder of JPEG or PNG images")
    outline.add_argument("labels", type=Path, help="a folder with each one's YOLO boxes")
    outline.add_argument("--teacher", default=TEACHER, help="a SAM 2 model's name or folder")
    organs = add_command(commands, "organ-data", "find organs for the linker to learn", _organs)
    organs.add_argument("--data", type=Path, required=True, help="a folder that `data` made")
    organs.add_argument("--segmenter", default="segmenter", help="a shipped name or a checkpoint")
    field = add_command(
        commands, "field-data", "simulate pairs of the field preset", _field, FieldPlan
    )
    thesis = add_command(commands, "thesis-data", "simulate pairs of the thesis's preset", _thesis)
    thesis.add_argument("--train", type=int, default=TRAINING_SAMPLES, help="samples")
    thesis.add_argument("--validation", type=int, default=VALIDATION_SAMPLES, help="samples")
    meshes = add_command(commands, "mesh-data", "render pairs from your meshes", _meshes, MeshPlan)
    meshes.add_argument("meshes", type=Path, help="a folder of meshes; subfolders are categories")
    for parser in images, outline, organs, field, thesis, meshes:
        parser.add_argument("--output", type=Path, required=True, help="folder for the data")
