"""PCN's data as each project hands it out, and notes among a user's shapes."""

import json

import numpy as np
import pytest
from pcc_ensemble_ros.training.datasets.layouts import open_dataset
from pcc_ensemble_ros.training.recipe import Reading
from pypcd4 import PointCloud

POINTS = np.random.default_rng(0).random((50, 3), np.float32)
CAR = "02958343"


def save(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    PointCloud.from_xyz_points(POINTS).save(path)


def write_pairs(root, category):
    for split, views in ("train", 8), ("val", 1):
        save(root / split / "complete" / category / "m.pcd")
        for view in range(views):
            save(root / split / "partial" / category / "m" / f"{view:02}.pcd")


@pytest.mark.parametrize("index", ["PCN.json", "ShapeNet.json", None])
def test_pcn_is_read_alike_with_either_index_or_none(tmp_path, index):
    write_pairs(tmp_path, CAR)
    if index:
        group = {"taxonomy_id": CAR, "taxonomy_name": "car", "train": ["m"], "val": ["m"]}
        (tmp_path / index).write_text(json.dumps([group]))
        save(tmp_path / "train" / "complete" / CAR / "unlisted.pcd")
    dataset = open_dataset(tmp_path, Reading())
    assert (dataset.layout, dataset.normalisation) == ("PCN", "none")
    for split, views in ("train", 8), ("validation", 1):
        pairs = dataset.read(split)
        assert (list(pairs.categories), pairs.views) == (["car"], views)


def test_a_user_s_numbered_categories_are_not_pcn_s(tmp_path):
    write_pairs(tmp_path, "20260104")
    (tmp_path / "train" / "complete" / "README.txt").write_text("picked in row 4")
    dataset = open_dataset(tmp_path, Reading())
    assert dataset.normalisation == "sphere"
    assert list(dataset.read("train").categories) == ["20260104"]
