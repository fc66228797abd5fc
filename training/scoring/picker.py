"""Picks members and a criterion for a latency budget, by trying them on the user's data."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.evaluation.scores import score
from pcc_ensemble_ros.evaluation.truth import read_labelled_folder
from pcc_ensemble_ros.networks.definition import load_definition
from pcc_ensemble_ros.ops.chamfer import chamfer
from pcc_ensemble_ros.ops.device import choose_device
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.resources import WEIGHTS
from pcc_ensemble_ros.schema import setting
from pcc_ensemble_ros.settings import Criterion, Settings
from pcc_ensemble_ros.stopwatch import Stopwatch

from ..datasets.layouts import open_dataset
from ..fitting.ensembles import write_definition
from ..recipe import Reading
from .shape_scores import PairCompleter

_WORTHWHILE = 0.005  # the share by which another member must lower the error


@dataclass(frozen=True)
class Budget:
    budget_ms: float = setting(100.0, "For a frame or, with pairs, for one cloud.", low=0)
    criteria: tuple[Criterion, ...] = setting(("uniform", "consensus"), "Those to try.")
    points: int = setting(2048, "The count at which all are compared.", low=1)
    most: int = setting(32, "Frames or pairs to try them on.", low=1)
    device: str = setting("auto", "cpu, cuda or cuda:N; time it where it will run.")
    data: Reading = field(default_factory=Reading)


class Trial(NamedTuple):
    error: float
    ms: float
    definition: dict[str, Any]


Measure = Callable[[Settings], tuple[float, float]]


def _on_frames(folder: Path, most: int) -> Measure:
    """The surface error, or without true surfaces the centres', over the fruits' F-score."""
    frames = list(islice(read_labelled_folder(folder), most))

    def measure(settings: Settings) -> tuple[float, float]:
        (pipeline := Pipeline(settings)).warm_up()
        results = [pipeline(frame.cloud) for frame in frames]
        scores = score(zip(frames, results, strict=True)).summary()
        error = scores.get("surface_mm", scores.get("centre_mm", float("inf")))
        misses = fmean(1 / max(scores.get(name, 0), 1e-9) for name in ("recall", "precision"))
        return error * misses, median(result.timing_ms["total"] for result in results)

    return measure


def _on_pairs(folder: Path, budget: Budget) -> Measure:
    device = choose_device(budget.device)
    pairs = list(
        open_dataset(folder, budget.data).read("validation").batches(1, device, budget.most)
    )

    def measure(settings: Settings) -> tuple[float, float]:
        complete, errors, times = PairCompleter(settings), [], []
        for _, partial, truth in pairs:
            watch = Stopwatch(device)
            with watch.stage("complete"):
                (points,) = complete(partial)
            times.append(watch.stop()["total"])
            errors.append(float(chamfer(points[None], truth)))
        return fmean(errors), median(times)

    return measure


def _candidates(ensembles: Sequence[str]) -> list[str]:
    paths = (Path(member) for name in ensembles for member in load_definition(name).members)
    return list(dict.fromkeys(p.stem if p.parent == WEIGHTS else str(p.resolve()) for p in paths))


def pick(ensembles: Sequence[str], data: Path, output: Path, budget: Budget) -> Trial:
    """Adds the member that helps most, for as long as one helps and the budget holds."""
    if output.exists():
        raise InputError(f"{output} exists; choose another --output")
    frames = (data / "fruits.json").is_file()
    measure = _on_frames(data, budget.most) if frames else _on_pairs(data, budget)
    shapes = not frames and not open_dataset(data, budget.data).holds_trusses()
    candidates = _candidates(ensembles)
    best: Trial | None = None

    def attempt(members: list[str], criterion: Criterion) -> Trial:
        definition: dict[str, Any] = {"members": members, "criterion": criterion} | (
            {"fruit_from": []} if shapes else {}
        )
        with tempfile.TemporaryDirectory() as scratch:
            path = write_definition(Path(scratch) / "trial.yaml", definition, "")
            error, ms = measure(Settings(str(path), points=budget.points, device=budget.device))
        print(f"error {error:.4g}, {ms:.0f} ms: {criterion} of {', '.join(members)}", flush=True)
        return Trial(error, ms, definition)

    while True:
        chosen: list[str] = best.definition["members"] if best else []
        trials = [
            attempt([*chosen, m], c) for m in candidates if m not in chosen for c in budget.criteria
        ]
        winner = min(
            (t for t in trials if t.ms <= budget.budget_ms), key=lambda t: t.error, default=None
        )
        if winner and (not best or winner.error < best.error * (1 - _WORTHWHILE)):
            best = winner
        elif best:
            comment = f"Picked at {budget.points} points: error {best.error:.4g}, {best.ms:.0f} ms."
            write_definition(output, best.definition, comment)
            return best
        else:
            raise InputError(
                f"nothing fits {budget.budget_ms:g} ms; the fastest "
                f"took {min(t.ms for t in trials):.0f}"
            )
