"""The public sets are not to be had here, so these build small ones in their layouts."""

import json

import numpy as np
import pytest
import torch
import trimesh
from pcc_ensemble_ros.training.__main__ import main
from pcc_ensemble_ros.training.datasets.kitti import complete_cars
from pcc_ensemble_ros.training.datasets.layouts import open_dataset
from pcc_ensemble_ros.training.datasets.pairs import VIEWPOINTS
from pcc_ensemble_ros.training.recipe import Reading
from pcc_ensemble_ros.training.tasks.point_losses import missing_part
from pypcd4 import PointCloud

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.ops.chamfer import gaps

from tiny_networks import ellipsoid_pairs

PARTIAL, COMPLETE = ellipsoid_pairs(12, points=2048)


def save(path, points):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".h5":
        with pytest.importorskip("h5py").File(path, "w") as file:
            file["data"] = points
    elif path.suffix == ".pcd":
        PointCloud.from_xyz_points(points).save(path)
    elif path.suffix == ".npy":
        np.save(path, points)
    else:
        np.savetxt(path, points)


def completion3d(root):
    (root / "synsetoffset2category.txt").write_text("Plane\t026\n")
    for index, split in enumerate(["train", "val"]):
        (root / f"{split}.list").write_text(f"026/m{index}\r\n")
        save(root / split / "partial" / "026" / f"m{index}.h5", PARTIAL[index])
        save(root / split / "gt" / "026" / f"m{index}.h5", COMPLETE[index])
    return "Plane", 1


def pcn(root):
    group = {"taxonomy_id": "026", "taxonomy_name": "airplane", "train": ["m0"], "val": ["m1"]}
    (root / "PCN.json").write_text(json.dumps([group]))
    for index, (split, views) in enumerate([("train", 8), ("val", 1)]):
        save(root / split / "complete" / "026" / f"m{index}.pcd", COMPLETE[index])
        for view in range(views):
            path = root / split / "partial" / "026" / f"m{index}" / f"{view:02}.pcd"
            save(path, PARTIAL[index, : 300 + view])
    return "airplane", 8


def own_pairs(root):
    for index, split in enumerate(["train", "val"]):
        save(root / split / "complete" / "pepper" / "a b.npy", COMPLETE[index])
        for view in range(2):
            save(root / split / "partial" / "pepper" / "a b" / f"{view}.pcd", PARTIAL[index])
    return "pepper", 2


def assert_among(points, cloud):
    assert gaps(torch.as_tensor(points)[None], torch.as_tensor(cloud)[None]).max() < 1e-6


layouts = pytest.mark.parametrize("write", [completion3d, pcn, own_pairs])


@layouts
def test_each_layout_gives_its_own_pairs(tmp_path, write):
    category, views = write(tmp_path)
    dataset = open_dataset(tmp_path, Reading())
    assert dataset.read("train").views == views
    for index, split in enumerate(["train", "validation"]):
        for names, partial, complete in dataset.read(split).batches(1, torch.device("cpu")):
            assert list(names) == [category]
            assert_among(partial[0], PARTIAL[index])
            assert_among(COMPLETE[index], complete[0])


@layouts
@pytest.mark.parametrize("harm", ["cut", "missing"])
def test_a_bad_sample_is_named_before_training(tmp_path, capsys, write, harm):
    write(tmp_path)
    victim = next(p for p in (tmp_path / "val").rglob("*.*") if "partial" not in p.parts)
    victim.write_bytes(victim.read_bytes()[:200]) if harm == "cut" else victim.unlink()
    run = tmp_path / "run"
    assert main(["fit", "pcn_compact", "--data", str(tmp_path), "--output", str(run)]) == 1
    assert victim.stem in capsys.readouterr().err and not run.exists()


def test_a_flat_folder_of_pairs_is_split_without_overlap(tmp_path):
    for index in range(12):
        save(tmp_path / "partial" / f"{index}.npy", PARTIAL[index])
        save(tmp_path / "complete" / f"{index}.pcd", COMPLETE[index])
    dataset = open_dataset(tmp_path, Reading())
    shapes = [dataset.read(split).complete for split in ("train", "validation", "test")]
    assert list(map(len, shapes)) == [10, 1, 1]
    assert len(np.unique(np.concatenate(shapes).max(1), axis=0)) == 12


@pytest.fixture
def shapenet_part(tmp_path):
    (tmp_path / "synsetoffset2category.txt").write_text("Chair\t01\nGuitar\t02\n")
    (tmp_path / "train_test_split").mkdir()
    for index, split in enumerate(["train", "val", "test"]):
        entries = [f"shape_data/{synset}/m{index}" for synset in ("01", "02")]
        (tmp_path / "train_test_split" / f"shuffled_{split}_file_list.json").write_text(
            json.dumps(entries)
        )
        for synset in "01", "02":
            save(tmp_path / synset / "points" / f"m{index}.pts", COMPLETE[index])
    return tmp_path


def test_known_and_novel_categories(shapenet_part):
    known, novel = (open_dataset(shapenet_part, Reading(novel=flag)) for flag in (False, True))
    assert (
        list(known.read("train").categories)
        == list(known.read("test").categories)
        == ["Chair", "Guitar"]
    )
    found = [list(novel.read(split).categories) for split in ("train", "validation", "test")]
    assert found == [["Chair"] * 2, ["Chair"], ["Guitar"] * 3]


def test_cropping_removes_the_quarter_nearest_a_viewpoint(shapenet_part):
    pairs = open_dataset(shapenet_part, Reading()).read("test")
    partial, complete = pairs.take(np.zeros(5, int), np.arange(5))
    assert partial.shape == (5, 1536, 3) and complete.norm(dim=-1).max() == pytest.approx(1)
    viewpoints = torch.tensor(VIEWPOINTS)[:, None]
    removed = (missing_part(partial, complete, 512) - viewpoints).norm(dim=-1)
    assert (removed.amax(1) <= (partial - viewpoints).norm(dim=-1).amin(1)).all()


def test_kitti_cars_reach_the_network_in_shapenets_pose_and_come_back(tmp_path):
    box = np.array(
        [[x, y, z] for z in (-0.7, 0.7) for x, y in ((-2, -1), (-2, 1), (2, 1), (2, -1))]
    )
    turn, shift = np.array([[0.6, 0.8, 0], [-0.8, 0.6, 0], [0, 0, 1]]), [12, -5, 1]
    nose_and_roof = np.array([[2, 0, 0], [0, 0, 0.6]])
    save(tmp_path / "bboxes" / "frame_0_car_0.txt", box @ turn + shift)
    save(tmp_path / "cars" / "frame_0_car_0.pcd", np.float32(nose_and_roof @ turn + shift))

    def echo(partial):
        assert_among(partial[0], np.float32([[0.5, 0, 0], [0, 0.15, 0]]))
        return list(partial)

    [(name, measured, completed)] = complete_cars(tmp_path, echo, torch.device("cpu"))
    assert name == "frame_0_car_0" and gaps(completed[None], measured[None]).max() < 1e-5


def test_meshes_are_rendered_from_the_front(tmp_path, capsys):
    pytest.importorskip("open3d", exc_type=ImportError)
    trimesh.creation.icosphere(radius=40).export(tmp_path / "ball.STL", "stl")
    command = [
        "mesh-data",
        str(tmp_path),
        "--views",
        "10",
        "--noise",
        "0",
        "--output",
        str(tmp_path / "out"),
    ]
    assert main(command) == 1 and "--units" in capsys.readouterr().err
    assert main([*command, "--units", "mm"]) == 0
    dataset = open_dataset(tmp_path / "out", Reading())
    pairs = dataset.read("train")
    centres = pairs.complete.mean(1)[:, None]
    np.testing.assert_allclose(
        np.linalg.norm(pairs.partial[:, 0] - centres, axis=-1), 0.04, atol=1e-3
    )
    assert len(pairs) == 8 and (pairs.partial[:, 0, :, 2] < centres[..., 2]).all()
    assert not dataset.holds_trusses()


def test_simulated_pairs_lie_on_their_truss(tmp_path):
    options = "--frames 10 --validation-frames 10 --workers 1 --output"
    assert main(["field-data", *options.split(), str(tmp_path)]) == 0
    dataset = open_dataset(tmp_path, Reading())
    _, partial, complete = next(dataset.read("train").batches(99, torch.device("cpu")))
    assert dataset.holds_trusses() and gaps(partial, complete).median() < 0.004
    shard = next(tmp_path.glob("train*"))
    shard.write_bytes(shard.read_bytes()[:-99])
    with pytest.raises(InputError, match=f"{shard.name} is damaged"):
        dataset.read("train")
