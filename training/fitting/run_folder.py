"""A run's files: its recipe, the state that resumes it, its weights and its curves."""

from __future__ import annotations

import fcntl
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.networks.migration import renamed_weights
from pcc_ensemble_ros.schema import build

from ..recipe import Recipe

WEIGHTS, FINISHED = "weights.safetensors", "finished"


@dataclass
class State:
    modules: dict[str, nn.Module]
    optimisers: list[torch.optim.Optimizer]
    step: int = 0
    best: float = math.inf  # validation error

    def save(self, path: Path) -> None:
        tensors = {
            "step": torch.tensor(self.step),
            "best": torch.tensor(self.best, dtype=torch.float64),
        }
        for owner, module in self.modules.items():
            tensors |= {f"{owner}/{name}": value for name, value in module.state_dict().items()}
        for index, optimiser in enumerate(self.optimisers):
            for slot, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{index}/{slot}/{name}": value for name, value in state.items()}
        with replacing(path) as scratch:
            save_file(tensors, scratch)

    def load(self, path: Path) -> None:
        try:
            tensors = renamed_weights(load_file(path))
        except SafetensorError as error:
            raise InputError(f"{path} is damaged; choose another --output") from error
        for owner, module in self.modules.items():
            module.load_state_dict({n: tensors[f"{owner}/{n}"] for n in module.state_dict()})
        for index, optimiser in enumerate(self.optimisers):
            saved = optimiser.state_dict()
            for key, value in tensors.items():
                if key.startswith(f"{index}/"):
                    _, slot, name = key.split("/")
                    saved["state"].setdefault(int(slot), {})[name] = value
            optimiser.load_state_dict(saved)
        self.step, self.best = int(tensors["step"]), float(tensors.get("best", math.inf))


def _refuse_another(run: Path, recipe: Recipe) -> None:
    texts = (run / "recipe.json").read_text(), json.dumps(asdict(recipe))
    first, second = (build(Recipe, json.loads(text)) for text in texts)
    if first != second:
        raise InputError(f"{run} holds a run of another recipe; choose another --output")


def is_finished(run: Path, recipe: Recipe) -> bool:
    if (run / "recipe.json").exists():
        _refuse_another(run, recipe)
    return (run / FINISHED).exists() and (run / WEIGHTS).exists()


@contextmanager
def claimed(run: Path, recipe: Recipe) -> Iterator[None]:
    """Hold a run's folder. Refuse one with another recipe's work in it, or a live trainer."""
    path, text = run / "recipe.json", json.dumps(asdict(recipe), indent=1)
    if not path.exists():
        if (run / WEIGHTS).exists():
            raise InputError(f"{run} holds weights from elsewhere; choose another --output")
        with replacing(path) as scratch:
            scratch.write_text(text)
    _refuse_another(run, recipe)
    with path.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"another process is training in {run}") from error
        yield


def read_log(run: Path) -> list[dict[str, float]]:
    path = run / "losses.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def log_values(run: Path, step: int, values: dict[str, float]) -> None:
    """To `losses.jsonl` and, where it is installed, to TensorBoard."""
    entries = [
        *(entry for entry in read_log(run) if entry["step"] < step),
        {"step": step, **values},
    ]
    with replacing(run / "losses.jsonl") as scratch:
        scratch.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    if find_spec("tensorboard"):
        from torch.utils.tensorboard import SummaryWriter  # noqa: PLC0415

        with SummaryWriter(str(run / "tensorboard"), purge_step=step) as writer:
            for name, value in values.items():
                writer.add_scalar(name, value, step)
