"""An ensemble file: its members, its criterion and its calibration."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.resources import CONFIG, find_preset, find_weights
from pcc_ensemble_ros.schema import load, read_yaml, setting
from pcc_ensemble_ros.settings import Criterion, EnsembleSettings


@dataclass(frozen=True)
class Definition:
    members: tuple[str, ...]  # shipped names, or paths from the file's folder
    # Point networks give only points. Where no member is a trussnet, these read fruit and stem.
    fruit_from: tuple[str, ...] = ("trussnet_0",)
    criterion: Criterion = "uniform"
    combiner: str = "auto"  # for consensus: a checkpoint, none, or ours if there is fruit to read
    uncertainty_scale: float = setting(
        0.0, "Turns a fruit's spread into its 90% bound; 0 if it is not calibrated.", low=0
    )

    def criterion_for(self, settings: EnsembleSettings) -> Criterion:
        return self.criterion if settings.criterion == "auto" else settings.criterion


def _paths(names: Sequence[str], folder: Path = Path()) -> tuple[str, ...]:
    return tuple(str(find_weights(name, folder)) for name in names)


def load_definition(name_or_path: str) -> Definition:
    """Read a shipped ensemble, a YAML file or a lone checkpoint. Its members come back as paths."""
    if name_or_path.endswith(".safetensors"):
        return Definition((name_or_path,), _paths(Definition.fruit_from))
    path = find_preset("ensembles", name_or_path)
    definition = load(Definition, path)
    if not definition.members:
        raise InputError(f"{path} lists no members")
    if definition.combiner not in ("auto", "none"):
        (combiner,) = _paths([definition.combiner], path.parent)
        definition = replace(definition, combiner=combiner)
    return replace(
        definition,
        members=_paths(definition.members, path.parent),
        fruit_from=_paths(definition.fruit_from, path.parent),
    )


def shipped_scale(trussnets: Sequence[str]) -> float | None:
    """The uncertainty scale of just these checkpoints, if they are ours and were calibrated."""
    for entry in read_yaml(CONFIG / "calibration.yaml")["calibrated"]:
        if sorted(_paths(entry["trussnets"])) == sorted(trussnets):
            return float(entry["uncertainty_scale"])
    return None
