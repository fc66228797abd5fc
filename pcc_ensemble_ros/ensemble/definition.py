"""An ensemble file: its members, its criterion and its calibration."""

from __future__ import annotations

from dataclasses import dataclass, replace

from pcc_ensemble_ros.ensemble.criteria import Criterion
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.resources import find_preset, find_weights
from pcc_ensemble_ros.schema import load, setting


@dataclass(frozen=True)
class Definition:
    members: tuple[str, ...]  # shipped names, or paths from the file's folder
    criterion: Criterion = "uniform"
    uncertainty_scale: float = setting(2.0, "Turns a fruit's spread into its 90% bound.", low=0)


def load_definition(name_or_path: str) -> Definition:
    """Read a shipped ensemble or a YAML file. Its members come back as paths."""
    path = find_preset("ensembles", name_or_path)
    definition = load(Definition, path)
    if not definition.members:
        raise InputError(f"{path} lists no members")
    members = tuple(str(find_weights(member, path.parent)) for member in definition.members)
    return replace(definition, members=members)
