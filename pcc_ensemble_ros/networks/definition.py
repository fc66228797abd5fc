"""An ensemble file: its members, its criterion and its calibration."""

from __future__ import annotations

from dataclasses import dataclass, replace

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.resources import find_preset, find_weights
from pcc_ensemble_ros.schema import load, setting
from pcc_ensemble_ros.settings import Criterion, EnsembleSettings


@dataclass(frozen=True)
class Definition:
    members: tuple[str, ...]  # shipped names, or paths from the file's folder
    # Point networks give only points. Where no member is a trussnet, these read fruit and stem.
    fruit_from: tuple[str, ...] = ("trussnet_0",)
    criterion: Criterion = "uniform"
    combiner: str = "auto"  # for consensus: a checkpoint, none, or ours if there is fruit to read
    uncertainty_scale: float = setting(2.0, "Turns a fruit's spread into its 90% bound.", low=0)

    def criterion_for(self, settings: EnsembleSettings) -> Criterion:
        return self.criterion if settings.criterion == "auto" else settings.criterion


def load_definition(name_or_path: str) -> Definition:
    """Read a shipped ensemble, a YAML file or a lone checkpoint. Its members come back as paths."""
    if name_or_path.endswith(".safetensors"):
        return Definition(
            (name_or_path,), tuple(str(find_weights(n)) for n in Definition.fruit_from)
        )
    path = find_preset("ensembles", name_or_path)
    definition = load(Definition, path)
    if not definition.members:
        raise InputError(f"{path} lists no members")
    members, fruit_from = (
        tuple(str(find_weights(name, path.parent)) for name in names)
        for names in (definition.members, definition.fruit_from)
    )
    if definition.combiner not in ("auto", "none"):
        definition = replace(
            definition, combiner=str(find_weights(definition.combiner, path.parent))
        )
    return replace(definition, members=members, fruit_from=fruit_from)
