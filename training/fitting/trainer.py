"""The training loop. A killed run, started again, ends with the same weights."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from tqdm import tqdm

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.networks.checkpoint import Checkpoint, Description
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.networks.registry import POINT_NETWORKS, make_network
from pcc_ensemble_ros.resources import find_weights

from ..recipe import Recipe
from ..tasks.combiner import CombinerTask
from ..tasks.linker import LinkerTask
from ..tasks.points import PointTask
from ..tasks.segmenter import SegmenterTask
from ..tasks.stalknet import StalkNetTask
from ..tasks.task import Task
from ..tasks.trussnet import TrussNetTask
from .optimisers import make_optimisers
from .run_folder import FINISHED, WEIGHTS, State, claimed, log_values

TASKS: dict[str, Callable[[Recipe, Path, torch.device], Task]] = {
    "segmenter": SegmenterTask,
    "linker": LinkerTask,
    "trussnet": TrussNetTask,
    "stalknet": StalkNetTask,
    "combiner": CombinerTask,
} | dict.fromkeys(POINT_NETWORKS, PointTask)
_GRADIENT = "gradient"


class DivergedError(InputError):
    pass


def _first_weights(recipe: Recipe, profile: Profile | None) -> nn.Module:
    torch.manual_seed(recipe.seed)
    network = make_network(recipe.network, recipe.network_sizes, profile)
    if recipe.start_from:
        start = Checkpoint.load(find_weights(recipe.start_from))
        try:
            network.load_state_dict(start.weights)
        except RuntimeError as error:
            found = f"{start.description.network} of sizes {start.description.sizes}"
            raise InputError(f"{recipe.start_from} is a {found}, unlike the recipe") from error
    return network


def _set_rates(state: State, task: Task) -> None:
    schedule, epoch = task.recipe.schedule, state.step // task.steps_an_epoch
    for optimiser in state.optimisers:
        for group in optimiser.param_groups:
            group["lr"] = task.recipe.learning_rate * schedule.share(state.step, task.steps, epoch)
    if schedule.norm_epochs:
        for module in state.modules["network"].modules():
            if isinstance(module, nn.BatchNorm1d):
                module.momentum = max(0.9 * 0.5 ** (epoch / schedule.norm_epochs), 0.01)


def _save_weights(network: nn.Module, task: Task, step: int, path: Path) -> None:
    recipe = task.recipe
    tuned = recipe.start_from and recipe.bag is None
    description = Description(
        network=recipe.network,
        sizes=recipe.network_sizes,
        normalisation=task.normalisation,
        seed=recipe.seed,
        strategy="fine_tuning" if tuned else recipe.strategy,
        steps=step,
        training_chamfer=None,
        profile=task.profile,
    )
    checkpoint = Checkpoint(description, network.state_dict())
    checkpoint = checkpoint.halved() if recipe.half_weights else checkpoint
    if not all(weight.isfinite().all() for weight in checkpoint.weights.values()):
        raise _diverged(step, path)
    chamfer = task.training_chamfer(checkpoint)
    replace(checkpoint, description=replace(description, training_chamfer=chamfer)).save(path)


def _diverged(step: int, weights: Path) -> DivergedError:
    kept = f"; the last good weights are {weights}" if weights.exists() else ""
    return DivergedError(f"the loss is not finite by step {step}; lower learning_rate{kept}")


def take_step(
    network: nn.Module, task: Task, optimisers: list[Optimizer], step: int
) -> dict[str, Tensor]:
    """Returns the losses and the gradient's norm, still on the device."""
    losses = task.losses(network, step)
    network.zero_grad()
    torch.stack(list(losses.values())).sum().backward()
    norm = nn.utils.clip_grad_norm_(network.parameters(), task.recipe.clip)
    for optimiser in optimisers:
        optimiser.step()
    return {name: loss.detach() for name, loss in losses.items()} | {_GRADIENT: norm}


def train(recipe: Recipe, data: Path, run: Path, device: torch.device) -> Path:
    """Train, or resume, in the folder `run`. Returns the checkpoint that validated best."""
    torch.manual_seed(recipe.seed)  # for a task's own helper
    task = TASKS[recipe.network](recipe, data, device)
    network = _first_weights(recipe, task.profile).to(device)
    optimisers = make_optimisers(network, task.prepare(network), recipe)
    state = State({"network": network}, list(optimisers))
    if task.helper:
        state.modules["helper"] = task.helper[0]
        state.optimisers.append(task.helper[1])
    steps = task.steps
    saved = run / "state.safetensors"
    weights = run / WEIGHTS
    recent: list[dict[str, Tensor]] = []  # the losses since the last save
    with claimed(run, recipe):
        if saved.exists():
            state.load(saved)
        bar = tqdm(range(state.step, steps), recipe.network, steps, initial=state.step)
        for step in bar:
            _set_rates(state, task)
            recent.append(take_step(network, task, optimisers, step))
            state.step = step + 1
            if state.step % recipe.save_every and state.step < steps:
                continue

            # Only here does the loop wait for the device.
            values = {
                name: float(torch.stack([r[name] for r in recent]).mean()) for name in recent[0]
            }
            recent.clear()
            if not math.isfinite(values.pop(_GRADIENT) + sum(values.values())):
                raise _diverged(step, weights)
            if (error := task.validate(network)) is not None:
                if not math.isfinite(error):
                    raise _diverged(step, weights)
                values["validation"] = error
                bar.set_postfix(validation=error, refresh=False)
            # The state goes last: after a kill, what it does not yet record is done again.
            if error is None or error < state.best:
                _save_weights(network, task, state.step, weights)
                state.best = math.inf if error is None else error
            log_values(run, state.step, {name: float(f"{v:.5g}") for name, v in values.items()})
            state.save(saved)
    (run / FINISHED).touch()
    return weights
