"""A network's weights and description, in one safetensors file."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.networks.migration import from_format_1, from_format_2
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.networks.registry import UNETS, make_network
from pcc_ensemble_ros.schema import build

FORMAT_VERSION = 3


@dataclass(frozen=True)
class Description:
    network: str
    sizes: dict[str, Any]  # the network's constructor arguments
    normalisation: str  # "metres" for the cropper, "view" for trussnet, or a kind of point frame
    seed: int
    strategy: str  # "random_initialisation", "bagging" or "fine_tuning"
    steps: int
    training_chamfer: float | None  # in the data's unit; both unsquared one-way means, averaged
    profile: Profile | None = None  # of a segmenter or a trussnet

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Description:
        if values["network"] in UNETS:
            values = values | {"profile": build(Profile, values["profile"], "profile.")}
        return cls(**values)

    @property
    def architecture(self) -> str:
        return f"{self.network} {self.sizes}"


@dataclass(frozen=True)
class Checkpoint:
    description: Description
    weights: dict[str, Tensor]

    def build(self) -> nn.Module:
        """The float32 network. It has no use for gradients until a trainer asks for them."""
        description = self.description
        network = make_network(description.network, description.sizes, description.profile)
        network.load_state_dict(self.weights)
        return network.requires_grad_(False).eval()

    def halved(self) -> Checkpoint:
        """The same in half the space, with its matrices rounded to float16."""
        rounded = {name: w.half() if w.ndim > 1 else w for name, w in self.weights.items()}
        return Checkpoint(self.description, rounded)

    def save(self, path: Path) -> None:
        weights = {name: weight.cpu().contiguous() for name, weight in self.weights.items()}
        metadata = {
            "format_version": str(FORMAT_VERSION),
            "description": json.dumps(asdict(self.description)),
        }
        with replacing(path) as scratch:
            scratch.write_bytes(save(weights, metadata))

    @classmethod
    def load(cls, path: Path) -> Checkpoint:
        if not path.is_file():
            raise InputError(f"the weights {path} do not exist")
        try:
            with safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
                names = file.keys()
                weights = {name: file.get_tensor(name) for name in names}
            version = int(metadata["format_version"])
        except (SafetensorError, KeyError, ValueError) as error:
            raise InputError(
                f"{path} is damaged or is not one of our checkpoints: {error}"
            ) from error
        if version > FORMAT_VERSION:
            raise InputError(f"{path} has the newer format {version}; upgrade pcc_ensemble_ros")
        try:
            description = json.loads(metadata["description"])
            if version == 1:
                description, weights = from_format_1(description, weights)
            if version <= 2:
                weights = from_format_2(description, weights)
            checkpoint = cls(Description.from_json(description), weights)
            checkpoint.build()
        except (InputError, AttributeError, KeyError, TypeError, ValueError, RuntimeError) as error:
            cause = " ".join(str(error).split())[:200]
            raise InputError(f"{path} holds no network that this release knows: {cause}") from error
        if not all(weight.isfinite().all() for weight in weights.values()):
            raise InputError(f"{path} is damaged: some weights are not finite")
        return checkpoint
