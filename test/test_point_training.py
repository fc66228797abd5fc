import json
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
import yaml
from pcc_ensemble_ros.training.__main__ import main
from pcc_ensemble_ros.training.bagging import sample_pool
from pcc_ensemble_ros.training.fitting.run_folder import claimed, read_log
from pcc_ensemble_ros.training.fitting.trainer import train
from pcc_ensemble_ros.training.recipe import load_recipe
from pcc_ensemble_ros.training.tasks.points import PointTask
from safetensors.torch import load_file

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.settings import CropSettings, Settings

from helpers import ROOT
from tiny_networks import TINY_SIZES, ellipsoid_pairs, write_pairs

CPU = torch.device("cpu")


@pytest.fixture
def pairs(tmp_path):
    return write_pairs(tmp_path, count=8)


def preset(folder, network="pcn", **changes):
    values = {
        "network": network,
        "sizes": TINY_SIZES[network],
        "steps": 6,
        "batch": 4,
        "save_every": 2,
    }
    (path := folder / f"{network}.yaml").write_text(yaml.safe_dump(values | changes))
    return str(path)


def command(*words):
    return main([str(word) for word in words])


@pytest.mark.parametrize(
    ("network", "changes"),
    [
        ("cpnet", {"loss": {"adversarial": 0.05}, "optimiser": "adam"}),
        ("grnet", {"strategy": "bagging"}),
    ],
)
def test_a_killed_run_resumes_to_the_same_state(pairs, network, changes):
    words = ["fit", preset(pairs, network, **changes), "--steps", "40", "--data", pairs, "--output"]
    assert command(*words, pairs / "whole") == 0
    program = f"import torch; torch.set_num_threads({torch.get_num_threads()})"
    program += "\nfrom pcc_ensemble_ros.training.__main__ import main; main()"
    process = subprocess.Popen([sys.executable, "-c", program, *words, pairs / "killed"], cwd=pairs)
    while process.poll() is None and not (pairs / "killed" / "state.safetensors").exists():
        time.sleep(0.005)
    process.kill()
    assert process.wait() == -signal.SIGKILL and not (pairs / "killed" / "finished").exists()
    assert command(*words, pairs / "killed") == 0
    for name in "state.safetensors", "weights.safetensors":
        torch.testing.assert_close(
            *(load_file(pairs / run / name) for run in ("whole", "killed")), rtol=0, atol=0
        )
    assert read_log(pairs / "whole") == read_log(pairs / "killed")


def test_a_nan_stops_the_run_and_keeps_the_last_good_weights(pairs, monkeypatch):
    usual = PointTask.losses

    def spoiled(task, network, step):
        return {
            name: loss * (1 if step < 3 else np.nan)
            for name, loss in usual(task, network, step).items()
        }

    monkeypatch.setattr(PointTask, "losses", spoiled)
    with pytest.raises(InputError, match=r"not finite by step 3.*last good weights"):
        train(load_recipe(preset(pairs), {}), pairs, pairs / "run", CPU)
    assert Checkpoint.load(pairs / "run" / "weights.safetensors").description.steps == 2


def test_validation_picks_the_checkpoint_and_draws_its_curve(pairs, monkeypatch):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    errors = iter([3.0, 1.0, 2.0])
    monkeypatch.setattr(PointTask, "validate", lambda *_: next(errors))
    weights = train(load_recipe(preset(pairs), {}), pairs, pairs / "run", CPU)
    assert Checkpoint.load(weights).description.steps == 4
    # Files of one second sort by a counter that has no leading zeros.
    files = (pairs / "run" / "tensorboard").iterdir()
    curve = [events.EventAccumulator(str(f)).Reload().Scalars("validation")[0] for f in files]
    assert sorted((point.step, point.value) for point in curve) == [(2, 3), (4, 1), (6, 2)]


def test_other_weights_and_a_live_run_are_left_alone(pairs):
    recipe = load_recipe(preset(pairs), {})
    with claimed(pairs / "run", recipe), pytest.raises(InputError, match="another process"):
        train(recipe, pairs, pairs / "run", CPU)
    (pairs / "weights.safetensors").write_text("precious")
    with pytest.raises(InputError, match="from elsewhere"):
        train(recipe, pairs, pairs, CPU)


def test_a_bag_is_a_bootstrap_sample_that_training_keeps_to(pairs):
    first, second = (sample_pool(5000, bag) for bag in (1, 2))
    assert len(first) == 5000 and len(set(first)) / 5000 == pytest.approx(1 - 1 / np.e, abs=0.02)
    assert set(first) != set(second)
    recipe = load_recipe(preset(pairs), {"data.normalisation": "none"})
    for strategy, expected in (
        ("random_initialisation", 8),
        ("bagging", len(set(sample_pool(8, 0)))),
    ):
        task = PointTask(replace(recipe, strategy=strategy), pairs, CPU)
        truths = torch.cat([task._batch(step)[1] for step in range(2)])
        assert len(truths.unique(dim=0)) == expected


def test_the_papers_schedules():
    def share(name, step, epoch):
        return load_recipe(f"{name}_paper", {}).schedule.share(step, 10**9, epoch)

    assert [share("pcn", 0, epoch) for epoch in (0, 99, 100, 250)] == [1, 1, 0.5, 0.25]
    assert share("snowflakenet", 199, 0) == 0.5
    assert [share("pointr", 9, epoch) for epoch in (84, 9999)] == pytest.approx([0.81, 0.02])


def test_fine_tuning_starts_from_a_shipped_point_network(pairs):
    options = (
        "--start-from",
        "pcn",
        "--steps",
        1,
        "--batch",
        2,
        "--data",
        pairs,
        "--output",
        pairs / "run",
    )
    assert command("fit", "topnet_compact", *options) == 1
    assert command("fit", "pcn_compact", *options) == 0
    tuned = Checkpoint.load(pairs / "run" / "weights.safetensors")
    assert (
        tuned.description.strategy == "fine_tuning" and tuned.description.training_chamfer < 0.012
    )


def test_one_command_trains_an_ensemble_that_scores_and_completes(tmp_path, capsys):
    pytest.importorskip("submitit")
    _, shapes = ellipsoid_pairs(10, points=300)
    (data := tmp_path / "shapes").mkdir()
    for index, shape in enumerate(shapes):
        np.save(data / f"{index}.npy", shape)
    words = ["ensemble", preset(tmp_path, "pcn"), preset(tmp_path, "cpnet"), "--members", 1]
    words += ["--strategy", "bagging", "--data", data, "--output", tmp_path / "out"]
    assert command(*words) == 0
    weights = sorted((tmp_path / "out").glob("*/weights.safetensors"))
    assert [Checkpoint.load(path).description.strategy for path in weights] == ["bagging"] * 2
    logs = sorted((tmp_path / "out" / "logs").iterdir())
    assert command(*words) == 0 and logs == sorted((tmp_path / "out" / "logs").iterdir())

    ensemble = tmp_path / "out" / "ensemble.yaml"
    assert command("score", "--ensemble", ensemble, "--data", data, "--emd-points", 32) == 0
    report = capsys.readouterr().out
    assert "## Missing part" in report and "in shape radii squared" in report
    chair = Cloud.from_arrays(shapes[0] * 20 - [0, 0, 10])
    [found] = Pipeline(Settings(str(ensemble), points=200, crop=CropSettings("none")))(
        chair
    ).trusses
    assert len(found.cloud) == 200 and not found.fruits
    with pytest.raises(InputError, match="crop method to none"):
        Pipeline(Settings(str(ensemble)))


def test_a_failed_job_is_reported_with_its_cause(pairs, capsys, monkeypatch):
    pytest.importorskip("submitit")
    monkeypatch.chdir(ROOT)  # where the checkout could hide the installed package from the job
    words = "ensemble", preset(pairs), "--members", 1, "--learning-rate", 1e30
    assert command(*words, "--data", pairs, "--output", pairs / "out") == 1
    assert "pcn_0: the loss is not finite" in capsys.readouterr().err
    assert not (pairs / "out" / "ensemble.yaml").exists()


def test_the_search_resumes_and_writes_its_best_trial_as_a_preset(pairs):
    pytest.importorskip("optuna")
    words = "search", preset(pairs), "--trial-steps", 4, "--data", pairs, "--output", pairs / "out"
    assert command(*words, "--trials", 2) == command(*words, "--trials", 3) == 0
    trials = list((pairs / "out").glob("trial_*"))
    winner = min(trials, key=lambda run: min(entry["validation"] for entry in read_log(run)))
    best = load_recipe(str(pairs / "out" / "best.yaml"), {})
    assert len(trials) == 3 and best.steps == 6
    assert best.learning_rate == json.loads((winner / "recipe.json").read_text())["learning_rate"]
