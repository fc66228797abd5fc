import json

import numpy as np
import pytest
import yaml
from PIL import Image

from pcc_ensemble_ros.benchmark import frames, networks
from pcc_ensemble_ros.cli.main import main
from pcc_ensemble_ros.io.cloud_files import read_cloud, write_ply

from helpers import assert_same_fruits, centres


def complete(*arguments):
    return main(["complete", *map(str, arguments)])


def read_result(folder):
    document = json.loads((folder / "trusses.json").read_text())
    return document, [f["center"] for truss in document["trusses"] for f in truss["fruits"]]


@pytest.fixture
def scene(tmp_path, frame):
    write_ply(tmp_path / "scene.ply", frame.cloud(), {})
    return tmp_path / "scene.ply"


@pytest.fixture
def images(tmp_path, frame):
    camera = frame.camera
    Image.fromarray(np.rint(frame.depth * 1000).astype(np.uint16)).save(tmp_path / "01_depth.png")
    Image.fromarray(frame.colour).save(tmp_path / "01_rgb.png")
    info = {"width": camera.width, "height": camera.height, "k": camera.matrix.ravel().tolist()}
    (tmp_path / "camera_info.yaml").write_text(yaml.safe_dump(info))
    return tmp_path


def test_it_writes_the_promised_files_and_keys(tmp_path, scene, result):
    assert complete(scene, "--output", tmp_path / "out", "--points", 500, "--picture") == 0
    folder = tmp_path / "out/scene"
    document, found = read_result(folder)
    assert_same_fruits(found, centres(result), tolerance=1e-5)
    assert document["timing_ms"]["total"] > 0
    for entry, truss in zip(document["trusses"], result.trusses, strict=True):
        assert len(read_cloud(folder / entry["cloud"])) == 500
        assert entry["fruits"][0]["diameter"] == pytest.approx(truss.fruits[0].diameter, abs=1e-6)
        assert entry["cut"]["valid"] == truss.cut.valid
    assert np.asarray(Image.open(folder / "before_after.png")).std() > 20


def test_a_depth_image_finds_its_colour_and_camera(images, result):
    assert complete(images / "01_depth.png", "--output", images / "out") == 0
    assert_same_fruits(read_result(images / "out/01_depth")[1], centres(result))


def test_a_bad_file_does_not_stop_the_batch(tmp_path, scene, capsys):
    (tmp_path / "cut.ply").write_bytes(scene.read_bytes()[:5000])
    assert (
        complete(tmp_path / "cut.ply", tmp_path / "gone.pcd", scene, "--output", tmp_path / "out")
        == 1
    )
    first, second = capsys.readouterr().err.splitlines()
    assert "cut.ply" in first and "cut off" in first and "gone.pcd" in second
    assert [folder.name for folder in (tmp_path / "out").iterdir()] == ["scene"]


def test_equal_stems_keep_their_own_results_and_a_rerun_leaves_no_stale_cloud(tmp_path, scene):
    np.save(tmp_path / "scene.npy", np.zeros((0, 6)))
    out = tmp_path / "out"
    assert complete(scene, tmp_path / "scene.npy", "--output", out) == 0
    assert [len(read_result(out / name)[0]["trusses"]) for name in ("scene", "scene_2")] == [2, 0]
    assert complete(tmp_path / "scene.npy", "--output", out, "--picture") == 0
    assert not list((out / "scene").glob("*.ply"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--ensemble", "best"], "neither a file nor one of: "),
        (["--show"], "needs a display"),
        (["--points", "0"], "at least 1"),
        (["--device", "tpu"], "'tpu' is not available"),
        (["--crop-weights", "trussnet_0"], "not a segmenter"),
        (["--output", "/dev/null/out"], "Not a directory"),
    ],
)
def test_a_bad_option_is_one_line(tmp_path, scene, capsys, monkeypatch, options, cause):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    assert complete(scene, "--output", tmp_path, *options) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_evaluate_scores_a_labelled_folder(images, frame, capsys):
    labels = [
        [{"center": c, "diameter": d} for c, d in zip(t.centres.tolist(), t.diameters, strict=True)]
        for t in frame.scene.trusses
    ]
    (images / "fruits.json").write_text(json.dumps({"01": labels}))
    assert main(["evaluate", "--folder", str(images)]) == 0
    assert json.loads(capsys.readouterr().out)["recall"] == 1


def test_bench_times_each_part_beside_its_baseline(monkeypatch, capsys):
    monkeypatch.setattr(frames, "_CASES", [frames.USUAL])
    monkeypatch.setattr(
        networks, "PUBLISHED", {n: networks.PUBLISHED[n] for n in ("pcn", "snowflakenet")}
    )
    assert (
        main(["bench", "--runs", "1", "--scenes", "1", "--parts", "frames", "criteria", "networks"])
        == 0
    )
    report = capsys.readouterr().out
    assert "| 848×480 | 3 |" in report and "yardstick / median" in report
    assert "| consensus |" in report and "| snowflakenet | 10 |" in report
