import json
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from numpy.lib.recfunctions import repack_fields
from pcc_ensemble_ros.training.__main__ import main
from pcc_ensemble_ros.training.fitting.muon import Muon
from pcc_ensemble_ros.training.fitting.run_folder import State
from pcc_ensemble_ros.training.fitting.trainer import TASKS, take_step, train
from pcc_ensemble_ros.training.images.close_ups import close_up_record
from pcc_ensemble_ros.training.images.scenes import HEIGHT, WIDTH, scene_record
from pcc_ensemble_ros.training.images.views import observe_mask, view_record
from pcc_ensemble_ros.training.recipe import Recipe, Schedule
from pcc_ensemble_ros.training.scoring.cut_calibration import Trial, fit_calibration
from pcc_ensemble_ros.training.tasks.batches import Batches
from safetensors.torch import load_file
from scipy.spatial import KDTree
from scipy.special import expit

from pcc_ensemble_ros.cropping.organs import count_organs
from pcc_ensemble_ros.description.cut import Site
from pcc_ensemble_ros.description.cut_evidence import Evidence
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.evaluation.truth import label_simulated
from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.networks.registry import NETWORKS, make_network
from pcc_ensemble_ros.networks.segmenter import FRUIT, STALK, Segmentation
from pcc_ensemble_ros.networks.stalknet import MAIN_STEM, PEDUNCLE
from pcc_ensemble_ros.ops.rasterize import Raster
from pcc_ensemble_ros.resources import CONFIG
from pcc_ensemble_ros.schema import load
from pcc_ensemble_ros.simulation.rows import Conditions, Row, row_frame
from pcc_ensemble_ros.simulation.solids import Kind
from pcc_ensemble_ros.simulation.truss import Organ

CPU = torch.device("cpu")
TINY = Recipe(widths=(8, 16, 16), steps=4, batch=2, save_every=2)
networks = pytest.mark.parametrize("network", ["segmenter", "linker", "trussnet", "stalknet"])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    assert (
        main(["data", "--frames", "5", "--rows", "0.2", "--workers", "1", "--output", str(folder)])
        == 0
    )
    assert main(["organ-data", "--data", str(folder), "--output", str(folder)]) == 0
    return folder


@networks
def test_every_weight_gets_a_gradient(data, network):
    model = make_network(network, replace(TINY, network=network).network_sizes, Profile())
    task = TASKS[network](replace(TINY, batch=4, strategy="bagging"), data, CPU)
    sum(task.losses(model, 0).values()).backward()
    assert all(weight.grad.abs().sum() > 0 for weight in model.parameters())


@networks
def test_training_lowers_the_loss(monkeypatch, tmp_path, data, network):
    monkeypatch.setattr(TASKS[network], "training_chamfer", lambda *_: None)  # slow
    recipe = replace(TINY, network=network, steps=120, learning_rate=0.01, save_every=40)
    train(replace(recipe, schedule=Schedule(warm_up=1)), data, tmp_path, CPU)
    log = [json.loads(line) for line in (tmp_path / "losses.jsonl").read_text().splitlines()]
    first, *_, last = (sum(entry.values()) - entry["step"] for entry in log)
    assert last < 0.85 * first


@networks
def test_a_step_needs_no_value_from_the_device(data, network):
    """Meta tensors have none to give, so any wait for one raises."""
    recipe = replace(TINY, network=network, precision="float32")
    task = TASKS[network](recipe, data, torch.device("meta"))
    model = make_network(network, recipe.network_sizes, Profile()).to("meta")
    losses = take_step(model, task, [Muon([w for w in model.parameters() if w.ndim == 2], 1, 0)], 0)
    assert all(loss.is_meta for loss in losses.values())


def test_workers_make_each_steps_own_batch(data):
    task = TASKS["trussnet"](TINY, data, CPU)
    ahead = Batches(task.batch, CPU, workers=2)
    for step in 0, 1, 2, 7:
        torch.testing.assert_close(ahead(step), task.batch(step), rtol=0, atol=0)


def test_a_resumed_run_ends_with_the_same_weights(tmp_path, monkeypatch, data):
    whole = Checkpoint.load(train(TINY, data, tmp_path / "whole", CPU))
    save = State.save

    def save_and_die(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(State, "save", save_and_die)
        train(TINY, data, tmp_path / "killed", CPU)
    train(TINY, data, tmp_path / "killed", CPU)
    torch.testing.assert_close(
        *(load_file(tmp_path / run / "state.safetensors") for run in ("whole", "killed")),
        rtol=0,
        atol=0,
    )
    assert whole.description.training_chamfer > 0
    with pytest.raises(InputError, match="another recipe"):
        train(replace(TINY, seed=1), data, tmp_path / "whole", CPU)


def test_the_data_gives_a_checkpoint_its_profile(tmp_path):
    command = ["data", "--frames", "3", "--workers", "1", "--output", str(tmp_path)]
    assert main([*command, "--profile-view-width", "128", "--profile-stride", "8"]) == 0
    weights = train(replace(TINY, steps=1), tmp_path, tmp_path / "run", CPU)
    assert Checkpoint.load(weights).description.profile == Profile(view_width=128, stride=8)
    assert main(command) == 1


def test_fine_tuning_starts_from_shipped_weights(tmp_path, data):
    options = f"--start-from trussnet_0 --steps 3 --batch 2 --data {data} --output {tmp_path}"
    assert main(["fit", "trussnet_member", *options.split()]) == 0
    description = Checkpoint.load(tmp_path / "weights.safetensors").description
    assert description.strategy == "fine_tuning" and description.training_chamfer < 0.01


def test_a_run_that_diverges_stops_and_writes_no_weights(tmp_path, data):
    with pytest.raises(InputError, match="not finite"):
        train(replace(TINY, learning_rate=1e12, save_every=9), data, tmp_path, CPU)
    assert not (tmp_path / "weights.safetensors").exists()


def test_missing_or_damaged_data_is_named(tmp_path, data):
    with pytest.raises(InputError, match="holds no views"):
        train(TINY, tmp_path, tmp_path, CPU)
    shard = next(data.glob("views*"))
    (tmp_path / shard.name).write_bytes(shard.read_bytes()[:-10])
    with pytest.raises(InputError, match=f"{shard.name} is damaged"):
        train(TINY, tmp_path, tmp_path, CPU)


def test_records_without_the_later_fields_still_train(tmp_path, data):
    for kind, last in ("scenes", "anchors"), ("views", "shares"):
        records = np.load(next(data.glob(f"{kind}*")))
        names = records.dtype.names[: records.dtype.names.index(last) + 1]
        np.save(tmp_path / f"{kind}_0.npy", repack_fields(records[list(names)]))

    def losses(network, folder):
        torch.manual_seed(0)
        model = make_network(network, TINY.network_sizes, Profile())
        return TASKS[network](TINY, folder, CPU).losses(model, 0)

    assert losses("trussnet", tmp_path) == losses("trussnet", data)
    earlier = losses("segmenter", tmp_path)
    assert earlier["truss"] == losses("segmenter", data)["truss"]
    assert earlier["stalks"] == earlier["centre"] == 0


def test_the_votes_that_a_scene_asks_for_count_into_its_true_organs():
    rng = np.random.default_rng(1)
    profile = Profile()
    camera = Camera.centred(WIDTH, HEIGHT, profile.focal)
    frame = row_frame(rng, camera, Row.random(rng, leafiness=0), Conditions())
    record = scene_record(rng, frame, profile)
    shares = torch.from_numpy(record["shares"] / 255).float()[None]
    kinds = F.one_hot(torch.from_numpy(record["stalk_kinds"]).long(), 3)
    found = Segmentation(
        truss=None,
        fruit=shares[..., FRUIT].logit(1e-3),
        offsets=torch.zeros(*shares.shape[:3], 7),
        stalks=(kinds * shares[..., STALK, None]).logit(1e-3),
        ripeness=shares[..., FRUIT],
        votes=F.pad(torch.from_numpy(record["targets"]).float(), (0, 1), value=-6)[None],
    )
    cx, cy = record["principal_point"].tolist()
    projection = torch.tensor([[profile.focal, 0, cx], [0, profile.focal, cy], [0, 0, 1]])
    blank = Raster(torch.zeros(1, HEIGHT, WIDTH, 3), *[torch.zeros(1, HEIGHT, WIDTH)] * 3)
    organs = count_organs(found, blank, projection, 1.0).organs

    fruits = organs.take(organs.is_fruit)
    trusses = frame.scene.trusses
    gaps, nearest = KDTree(np.concatenate([t.centres for t in trusses])).query(fruits.centres)
    joints = np.concatenate([t.positions[t.joints[t.fruits]] for t in trusses])[nearest]
    assert len(gaps) > 10 and np.median(gaps) < 0.001
    assert np.median((fruits.centres + fruits.vectors - torch.tensor(joints)).norm(dim=1)) < 0.001
    stems = organs.centres[organs.chances[:, 0] > 0.5]
    assert np.median(KDTree(label_simulated("", frame, False).stems[:, :3]).query(stems)[0]) < 0.002


def test_cut_calibration_recovers_the_weights_that_made_its_trials():
    rng = np.random.default_rng(0)
    weights = rng.normal(size=len(Evidence._fields)) * 0.5
    evidence = rng.normal(1, 2, (8000, len(weights)))
    right = rng.random(8000) < expit(evidence @ weights + 1)
    misses = np.where(right, rng.uniform(0, 0.002, 8000), 0.02)
    sites = [Site(None, None, 0, 0.001, 0, Evidence(*row)) for row in evidence]
    fitted = fit_calibration([Trial(*pair, False) for pair in zip(sites, misses, strict=True)])
    np.testing.assert_allclose([*fitted.weights, fitted.bias], [*weights, 1], atol=0.15)
    assert fitted.error_scale == pytest.approx(1.8, abs=0.05)


def test_targets_point_at_the_true_fruits(frame):
    mask = frame.truss_labels() == 0
    record = view_record(np.random.default_rng(0), frame, mask, Profile())
    _, normalisation = observe_mask(np.random.default_rng(0), frame, mask, Profile(), alone=False)
    voted = record["fruits"][np.unique(record["voted_fruit"][record["shares"][..., 0] > 200][:, 0])]
    own = voted[voted[:, -1] == 1, :3]
    own[:, :2] *= 1 + own[:, 2:] / record["distance"]
    metres = normalisation.to_metres(torch.from_numpy(own)[None])[0]
    np.testing.assert_allclose(metres, frame.scene.trusses[0].centres, atol=1e-5)


def test_a_close_ups_targets_lie_on_the_peduncle_and_the_main_stems():
    rng = np.random.default_rng(1)
    frame = row_frame(rng, row=Row.random(rng, leafiness=0), conditions=Conditions())
    on_peduncles = frame.truss_labels()[(frame.kinds == Kind.PEDUNCLE) & (frame.depth < 0.7)]
    index = np.bincount(on_peduncles[on_peduncles >= 0]).argmax()
    records = (close_up_record(rng, frame, index, Profile()) for _ in range(50))
    record = next(r for r in records if r is not None and (r["shares"].max((0, 1)) == 255).all())
    truss = frame.scene.trusses[index]
    for layer, radii in (PEDUNCLE, truss.radii[truss.organs == Organ.PEDUNCLE]), (MAIN_STEM, None):
        sure = record["shares"][..., layer] == 255
        u, v, z, log_radius, *_ = record["targets"][sure, layer].astype(float).T
        radius = np.exp(log_radius) * (1 + z / record["distance"]) * record["scale"]
        if radii is None:
            radii = np.concatenate([stem.radii for stem in frame.scene.stems])
        assert sure.any() and 0.98 * radii.min() < radius.min() <= radius.max() < 1.02 * radii.max()
        rows, columns = ((np.array([v, u]) + 1) * 56).astype(int).clip(0, 111)
        depth = record["depth"][rows, columns] / 65535 * (record["distance"] + 4)
        assert np.median(np.abs(depth - record["distance"] - z)) * record["scale"] < 0.012


def test_the_thesis_data_set(tmp_path):
    assert (
        main(["thesis-data", "--train", "3", "--validation", "2", "--output", str(tmp_path)]) == 0
    )
    first, second = (np.load(tmp_path / f"{split}.npz") for split in ("train", "validation"))
    assert first["partial"].shape == (3, 2048, 3) and second["complete"].shape == (2, 2048, 3)
    assert not np.array_equal(first["complete"][0], second["complete"][0])


def test_calibration_lands_near_the_shipped_scale(capsys, pipeline):
    assert main(["calibrate", "--frames", "100"]) == 0
    fitted = float(capsys.readouterr().out.removeprefix("uncertainty_scale:"))
    assert fitted == pytest.approx(pipeline.describer.uncertainty_scale, rel=0.15)


def test_every_preset_is_a_valid_recipe():
    recipes = [load(Recipe, path) for path in (CONFIG / "training").glob("*.yaml")]
    assert {recipe.network for recipe in recipes} == set(NETWORKS)


@pytest.mark.parametrize("shape", [(24, 40), (40, 24)])
def test_muon_takes_the_steps_of_torchs_own(shape):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = (torch.nn.Parameter(start.clone()) for _ in range(2))
    reference = torch.optim.Muon([theirs], 0.1, 0.2, adjust_lr_fn="match_rms_adamw")
    optimiser = Muon([ours], 0.1, 0.2)
    for gradient in torch.randn(4, *shape):
        ours.grad = theirs.grad = gradient
        optimiser.step()
        reference.step()
    assert (ours - theirs).norm() < 0.03 * (theirs - start).norm()
