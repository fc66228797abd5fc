"""The rules that keep a doubtful fruit out of the result, and what is said of each."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from pcc_ensemble_ros.cropping.crops import Witness
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.fruit import agreement
from pcc_ensemble_ros.fruit.parts import FRUIT_SLOTS, Fruits
from pcc_ensemble_ros.fruit.vetting import Limits, vet_fruits
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.mapping.tracking import Tracker
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.ops.nests import map_leaves
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.settings import CropSettings, Settings

from helpers import assert_same_fruits, centres, with_profile


def fruits_of(result):
    return [fruit for truss in result.trusses for fruit in truss.fruits]


@pytest.mark.parametrize(
    ("limit", "kept", "word"),
    [("smallest_fruit", np.greater, "too small"), ("largest_fruit", np.less, "too large")],
)
def test_a_fruit_beyond_the_checkpoints_sizes_is_named(tmp_path, frame, limit, kept, word):
    everything = fruits_of(Pipeline(Settings(with_profile(tmp_path, "trussnet_0")))(frame.cloud()))
    diameters = np.array([fruit.diameter for fruit in everything])
    middle = float(np.sort(diameters)[len(diameters) // 2 - 1 :][:2].mean())
    limited = Pipeline(Settings(with_profile(tmp_path, "trussnet_0", **{limit: middle})))
    found = limited(frame.cloud())
    within = kept(diameters, middle)
    assert sorted(fruit.diameter for fruit in fruits_of(found)) == sorted(diameters[within])
    assert [word in poor.reason for poor in found.rejected] == [True] * (~within).sum()
    outside = [fruit.center for fruit, ok in zip(everything, within, strict=True) if not ok]
    assert_same_fruits([poor.center for poor in found.rejected], outside, tolerance=diameters.max())


def with_fingertips(frame, depth):
    """Two red balls before the camera, which look just like a small truss."""
    camera = frame.camera
    x, y, _ = camera.unproject(np.full_like(frame.depth, depth)).transpose(2, 0, 1)
    radius = 0.013
    across = np.abs(np.abs(x + 0.08) - 1.1 * radius)
    bulge = np.sqrt(np.maximum(1 - (across**2 + (y - 0.07) ** 2) / radius**2, 0))
    red = (255 * (0.4 + 0.6 * bulge[..., None]) * [0.85, 0.12, 0.08]).astype(np.uint8)
    return camera.cloud(
        np.where(bulge > 0, depth + radius * (1 - bulge), frame.depth),
        np.where(bulge[..., None] > 0, red, frame.colour),
    )


def test_fingers_near_the_camera_are_not_fruit(pipeline, frame, result):
    cloud = with_fingertips(frame, 0.17)
    cloud = replace(cloud, labels=(cloud.points[:, 2] < 0.2).astype(int))
    assert len(fruits_of(Pipeline(Settings(crop=CropSettings(min_range=0)))(cloud))) == 2
    found = pipeline(cloud)
    assert not found.trusses
    assert ["crop.min_range" in poor.reason for poor in found.rejected] == [True, True]


@pytest.mark.parametrize("axes", [np.eye(3), [[0, -1, 0], [0, 0, -1], [1, 0, 0]]])
def test_the_box_to_ignore_is_fixed_to_the_camera(frame, result, axes):
    ignored, other = result.trusses
    low, high = ignored.crop.points.min(0) - 0.001, ignored.crop.points.max(0) + 0.001
    crop = CropSettings(ignore_min=tuple(map(float, low)), ignore_max=tuple(map(float, high)))
    cloud = frame.cloud()
    found = Pipeline(Settings(crop=crop))(Cloud.from_arrays(cloud.points @ axes, cloud.colours))
    assert_same_fruits(centres(found), np.array([f.center for f in other.fruits]) @ axes)


@pytest.mark.parametrize(
    "values", [{"ignore_max": (0.1, 0.1, -0.1)}, {"min_range": 0.9, "max_range": 0.8}]
)
def test_limits_that_contradict_one_another_are_refused(values):
    with pytest.raises(InputError, match="must be below"):
        CropSettings(**values)


def test_a_one_valued_mask_decides_what_is_cropped(frame):
    """Even where the segmenter sees no fruit, and beyond its range."""
    pipeline = Pipeline(Settings(crop=CropSettings(max_range=0.3)))
    cloud = frame.cloud()
    mask = (np.abs(cloud.points[:, :2] - cloud.points[:, :2].min(0) - 0.06) < 0.02).all(1)
    assert not (frame.truss_labels()[frame.depth > 0][mask] >= 0).any()
    found = pipeline(replace(cloud, labels=mask))
    cropped = sum(len(each.crop) for each in [*found.trusses, *found.rejected])
    assert cropped > 0.85 * mask.sum() > 0


@pytest.fixture(scope="module")
def read(pipeline, frame):
    with torch.inference_mode():
        batch = pipeline.cropper(frame.cloud()).batch
        return batch, pipeline.reader(batch)


@torch.inference_mode()
def accepted(batch, fruits, solids):
    return vet_fruits(fruits, solids, batch, Limits(Profile(), 0.2))[0]


def test_a_fruit_that_the_camera_saw_through_is_vetoed(read):
    batch, parts = read
    fruits, view = parts.findings.fruits, batch.evidence.view
    before = accepted(batch, fruits, parts.solids)
    far_wall = view._replace(depth=torch.full_like(view.depth, 100), mask=view.mask * 0)
    behind = batch._replace(evidence=batch.evidence._replace(view=far_wall))
    assert before.any() and not accepted(behind, fruits, parts.solids).any()


def test_a_fruit_in_two_crops_goes_to_one(read):
    batch, parts = map_leaves(lambda rows: rows[[0, 0]], read)
    found = accepted(batch, parts.findings.fruits, parts.solids)
    assert (
        found.sum(0).max() == 1 and found.sum() == read[1].findings.accepted[0, :FRUIT_SLOTS].sum()
    )


@pytest.mark.parametrize(
    ("visible", "error", "kept"), [(0.4, 0.1, 1), (0.2, 0.1, 0), (0.4, 0.3, 0)]
)
def test_a_lone_fruit_must_be_in_sight_and_well_placed(read, visible, error, kept):
    batch, parts = map_leaves(lambda rows: rows[:1], read)
    fruits = parts.findings.fruits
    lone = fruits._replace(
        confidence=(torch.arange(FRUIT_SLOTS) == 0).float()[None],
        visible=torch.full_like(fruits.visible, visible),
        error=error * fruits.radii,
    )
    assert accepted(batch, lone, parts.solids).sum() == kept


@pytest.mark.parametrize(("shift", "consulted", "kept"), [(0, 1, 1), (1, 1, 0), (1, 0, 1)])
def test_a_loose_fruit_needs_the_linkers_word_unless_a_user_chose_it(read, shift, consulted, kept):
    batch, parts = read
    fruits = parts.findings.fruits
    witness = Witness(batch.witness.centres + shift, batch.witness.consulted & bool(consulted))
    loose = fruits._replace(error=0.6 * fruits.radii)
    found = accepted(batch._replace(witness=witness), loose, parts.solids)
    assert found.sum() == kept * accepted(batch, fruits, parts.solids).sum()


def test_two_good_fruits_are_no_truss_if_the_linker_saw_neither(read):
    batch, parts = map_leaves(lambda rows: rows[:1], read)
    fruits = parts.findings.fruits
    pair = fruits._replace(confidence=(torch.arange(FRUIT_SLOTS) < 2).float()[None])
    unseen = batch._replace(witness=batch.witness._replace(centres=batch.witness.centres + 1))
    assert accepted(batch, pair, parts.solids).sum() == 2
    assert not accepted(unseen, pair, parts.solids).any()


@pytest.mark.parametrize("count", [FRUIT_SLOTS, FRUIT_SLOTS + 5])
def test_fruits_past_the_last_slot_are_counted(read, count):
    stem = map_leaves(lambda rows: rows[:1, :1], read[1].proposals.stem)
    ones = torch.ones(1, 1, count)
    places = torch.arange(count)[:, None] * torch.tensor([3.0, 0, 0])
    fruits = Fruits(places[None, None], ones, torch.zeros(1, 1, count, 5), *[ones] * 5)
    proposals = agreement.agree(fruits, stem, Profile().cell).proposals
    assert agreement.left_over(proposals).tolist() == [count - FRUIT_SLOTS]


@torch.inference_mode()
def test_fruits_past_the_last_slot_are_named(pipeline, frame):
    crops = pipeline.cropper(frame.cloud())
    parts = pipeline.reader(crops.batch)
    crowded = parts._replace(findings=parts.findings._replace(left_over=torch.tensor([0.0, 2])))
    found = pipeline.describer(crops, crowded, pipeline.completer(crops.batch, parts))
    assert len(found.trusses) == 2
    assert ["too many fruits" in poor.reason for poor in found.rejected] == [True]


@pytest.mark.parametrize(
    ("text", "known"),
    [
        ("members: [pcn]", True),
        ("members: [trussnet_2, trussnet_0, trussnet_1]", True),
        ("members: [trussnet_0, trussnet_1]", False),
        ("{members: [trussnet_0, trussnet_1], uncertainty_scale: 1.7}", True),
        ("{members: [pcn], fruit_from: []}", False),
    ],
)
def test_only_a_calibrated_ensemble_states_a_bound(tmp_path, frame, text, known):
    (tmp_path / "e.yaml").write_text(text)
    found = Pipeline(Settings(str(tmp_path / "e.yaml"), points=64))(frame.cloud())
    tracker = Tracker()
    for time in range(2):
        tracked = tracker(found, Transform.identity(), time)
    assert found.trusses and np.allclose(centres(tracked), centres(found), atol=1e-6)
    for truss in [*found.trusses, *tracked.trusses]:
        bounds = [*truss.uncertainty, *(fruit.uncertainty for fruit in truss.fruits)]
        assert (np.isfinite(bounds) if known else np.isnan(bounds)).all()
