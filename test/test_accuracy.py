"""The shipped weights against the project's targets."""

from dataclasses import replace

import numpy as np
import pytest

from pcc_ensemble_ros.evaluation.outlines import read_outlined_folder, score_outlines
from pcc_ensemble_ros.evaluation.scores import score
from pcc_ensemble_ros.evaluation.sweeps import SWEEPS, TEST_SEED, Condition, simulate
from pcc_ensemble_ros.evaluation.truth import read_labelled_folder
from pcc_ensemble_ros.io.cloud_files import read_cloud
from pcc_ensemble_ros.simulation.lighting import LAMPS

from helpers import SHARED, needs_shared_data


def scores_on(pipeline, frames):
    return score((frame, pipeline(frame.cloud)) for frame in frames).summary()


@needs_shared_data
def test_real_trusses(pipeline):
    scores = scores_on(pipeline, read_labelled_folder(SHARED / "real_trusses"))
    assert min(scores["recall"], scores["precision"]) >= 0.97 and scores["grouped"] >= 0.9
    assert scores["diameter_mm"] <= 1.5 and scores["centre_mm"] <= 3


@needs_shared_data
def test_ripe_greenhouse(pipeline):
    frames = read_labelled_folder(SHARED / "greenhouse_synthetic", ["01", "02", "03", "04"])
    scores = scores_on(pipeline, frames)
    assert min(scores["recall"], scores["precision"]) >= 0.98 and scores["grouped"] >= 0.95
    assert scores["diameter_mm"] <= 1 and scores["centre_mm"] <= 1.2
    assert scores["surface_mm"] <= 1.9 and scores["f5"] >= 0.94


@needs_shared_data
def test_unripe_greenhouse(pipeline):
    scores = scores_on(
        pipeline, read_labelled_folder(SHARED / "greenhouse_synthetic", ["05", "06"])
    )
    assert scores["recall"] >= 0.9 and scores["precision"] >= 0.95


@needs_shared_data
def test_real_scenes_without_fruit(pipeline):
    paths = sorted((SHARED / "no_fruit").glob("*.pcd"))
    assert [len(pipeline(read_cloud(path)).trusses) for path in paths] == [0] * 4


@pytest.mark.parametrize(("name", "most"), [("foliage", 0), ("packaging", 0), ("balls", 1)])
def test_simulated_scenes_without_fruit(pipeline, name, most):
    """The ten frames of balls hold 30 bunches."""
    frames = simulate(SWEEPS["barren"][name], 10, TEST_SEED)
    assert scores_on(pipeline, frames)["trusses_reported"] <= most


def test_simulated_field(pipeline):
    scores = scores_on(pipeline, simulate(Condition(layout=None), 50, TEST_SEED, surfaces=False))
    assert min(scores["recall"], scores["precision"]) >= 0.95
    assert 0.85 <= scores["within_bound"] <= 0.95
    assert scores["ripeness_error"] < 0.08 and scores["visible_error"] < 0.08
    assert scores["inferred_fruits"] > 0


@needs_shared_data
def test_whole_plants(pipeline):
    scores = scores_on(pipeline, read_labelled_folder(SHARED / "whole_plants"))
    assert scores["cuts_on_stem"] == 0 and scores["offered"] > 0.4 and scores["cuts_right"] >= 0.88
    assert scores["recall"] > 0.94 and scores["precision"] >= 0.99 and scores["grouped"] > 0.85


@needs_shared_data
def test_real_greenhouse(pipeline):
    frames = read_outlined_folder(SHARED / "real_greenhouse", pipeline.settings)
    scores = score_outlines((frame, pipeline(frame.cloud)) for frame in frames)
    assert scores["recall"] > 0.8 and scores["precision"] > 0.93


@needs_shared_data
@pytest.mark.parametrize("gains", [LAMPS["magenta"], 2.3])
def test_real_trusses_under_other_light(pipeline, gains):
    def lit(cloud):
        return replace(cloud, colours=(cloud.colours * np.array(gains)).clip(0, 255).astype("u1"))

    frames = read_labelled_folder(SHARED / "real_trusses")
    scores = scores_on(pipeline, (replace(frame, cloud=lit(frame.cloud)) for frame in frames))
    assert min(scores["recall"], scores["precision"]) >= 0.95


@pytest.mark.parametrize(
    ("condition", "count"), [(SWEEPS["hanging"]["all"], 50), (SWEEPS["rows"]["de-leafed"], 20)]
)
def test_no_cut_in_simulated_greenhouses_lies_on_a_stem(pipeline, condition, count):
    scores = scores_on(pipeline, simulate(condition, count, TEST_SEED, surfaces=False))
    assert scores["cuts_on_stem"] == 0 and scores["cuts"] >= 5 and scores["cuts_right"] >= 0.9
