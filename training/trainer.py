"""The training loop. A killed run, started again, ends with the same weights."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from tqdm import tqdm

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.networks.checkpoint import Checkpoint, Description
from pcc_ensemble_ros.networks.registry import LEARNERS, NETWORKS
from pcc_ensemble_ros.ops.device import fastest_dtype
from pcc_ensemble_ros.resources import find_weights
from pcc_ensemble_ros.schema import setting

from .measure import training_chamfer
from .segmenter_task import SegmenterTask
from .trussnet_task import TrussNetTask

TASKS: dict[str, type[SegmenterTask | TrussNetTask]] = {
    "segmenter": SegmenterTask,
    "trussnet": TrussNetTask,
}
_WARM_UP_STEPS = 150
_SAVE_EVERY = 500
_MEASURED_FRAMES = 80


@dataclass(frozen=True)
class Recipe:
    network: Literal["segmenter", "trussnet"] = setting("trussnet", "What to train.")
    widths: tuple[int, ...] = setting((32, 64, 96, 128), "Channels at each stride, from 2.", low=1)
    steps: int = setting(1000, "Optimiser steps.", low=1)
    batch: int = setting(16, "Samples a step.", low=1)
    learning_rate: float = setting(2e-3, "Peak rate; it falls linearly to zero.", low=0)
    weight_decay: float = setting(0.03, "Decoupled, on convolution weights.", low=0)
    seed: int = setting(0, "Decides the first weights and the order of the data.", low=0)
    start_from: str = setting("", "Fine-tune this checkpoint, a shipped name or a path.")


def _optimisers(network: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Muon for the hidden convolutions, which it trains in far fewer steps; AdamW for the rest."""
    matrices = [weight for weight in network.parameters() if weight.ndim == 2]
    biases = [weight for weight in network.parameters() if weight.ndim != 2]
    rate = recipe.learning_rate
    return [
        torch.optim.Muon(matrices[:-1], rate, recipe.weight_decay, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([matrices[-1], *biases], rate, (0.9, 0.99), weight_decay=0),
    ]


def _save_state(
    path: Path, step: int, network: nn.Module, optimisers: list[torch.optim.Optimizer]
) -> None:
    tensors = {f"network/{name}": weight for name, weight in network.state_dict().items()}
    for index, optimiser in enumerate(optimisers):
        for slot, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{slot}/{name}": value for name, value in state.items()}
    with replacing(path) as scratch:
        save_file(tensors | {"step": torch.tensor(step)}, scratch)


def _load_state(path: Path, network: nn.Module, optimisers: list[torch.optim.Optimizer]) -> int:
    tensors = load_file(path)
    network.load_state_dict({name: tensors[f"network/{name}"] for name in network.state_dict()})
    for index, optimiser in enumerate(optimisers):
        saved = optimiser.state_dict()
        for key, value in tensors.items():
            if key.startswith(f"{index}/"):
                _, slot, name = key.split("/")
                saved["state"].setdefault(int(slot), {})[name] = value
        optimiser.load_state_dict(saved)
    return int(tensors["step"])


def _claim(run: Path, recipe: Recipe) -> None:
    """Record the recipe, and refuse to continue another recipe's run."""
    path, text = run / "recipe.json", json.dumps(asdict(recipe), indent=1)
    if path.exists() and path.read_text() != text:
        raise InputError(f"{run} holds a run of another recipe; choose another --output")
    with replacing(path) as scratch:
        scratch.write_text(text)


def _first_weights(recipe: Recipe) -> nn.Module:
    torch.manual_seed(recipe.seed)
    if not recipe.start_from:
        return NETWORKS[recipe.network](widths=recipe.widths)
    start = Checkpoint.load(find_weights(recipe.start_from))
    found = start.description.network, tuple(start.description.sizes["widths"])
    if found != (recipe.network, recipe.widths):
        raise InputError(
            f"{recipe.start_from} is a {found[0]} of widths {found[1]}, unlike the recipe"
        )
    return start.build().requires_grad_(True).train()


def train(recipe: Recipe, data: Path, run: Path, device: torch.device) -> Path:
    """Train, or resume, in the folder `run`. Returns the finished checkpoint."""
    task = TASKS[recipe.network](data, device)
    network = _first_weights(recipe).to(device)
    optimisers = _optimisers(network, recipe)
    _claim(run, recipe)
    state = run / "state.safetensors"
    first = _load_state(state, network, optimisers) if state.exists() else 0
    mixed = torch.autocast(device.type, torch.bfloat16, fastest_dtype(device) == torch.bfloat16)
    # Only the convolutions may lose precision: losses and coordinates stay in float32.
    network.unet.forward = mixed(network.unet.forward)  # type: ignore[union-attr]

    totals: Counter[str] = Counter()
    for step in tqdm(range(first, recipe.steps), recipe.network, recipe.steps, initial=first):
        losses = task.losses(network, np.random.default_rng([recipe.seed, step]), recipe.batch)
        network.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        if not nn.utils.clip_grad_norm_(network.parameters(), 5.0).isfinite():
            raise InputError(f"the loss is not finite at step {step}; lower learning_rate")
        share = min((step + 1) / _WARM_UP_STEPS, 1 - step / recipe.steps)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = recipe.learning_rate * share
            optimiser.step()
        totals.update({name: loss.item() for name, loss in losses.items()})
        if (step + 1) % _SAVE_EVERY == 0 or step + 1 == recipe.steps:
            _save_state(state, step + 1, network, optimisers)
            means = {
                name: round(total / (step % _SAVE_EVERY + 1), 4) for name, total in totals.items()
            }
            with (run / "losses.jsonl").open("a") as log:
                print(json.dumps({"step": step + 1, **means}), file=log)
            totals.clear()

    description = Description(
        network=recipe.network,
        sizes={"widths": list(recipe.widths)},
        normalisation=task.normalisation,
        seed=recipe.seed,
        strategy="fine_tuning" if recipe.start_from else "random_initialisation",
        steps=recipe.steps,
        training_chamfer=None,
    )
    weights = network.cpu().state_dict()
    if recipe.network in LEARNERS:
        chamfer = training_chamfer(
            Checkpoint(description, weights), min(recipe.steps, _MEASURED_FRAMES)
        )
        description = replace(description, training_chamfer=chamfer)
    Checkpoint(description, weights).save(run / "weights.safetensors")
    return run / "weights.safetensors"
