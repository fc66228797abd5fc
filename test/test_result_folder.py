"""`complete` replaces its own files, and no others."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from pcc_ensemble_ros.cli import complete
from pcc_ensemble_ros.cli.main import main
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.evaluation.result_files import write_result
from pcc_ensemble_ros.results import Result

from helpers import ROOT

PICTURE = Image.new("RGB", (260, 260), "red")
NAMES = ["trusses.json", "truss_0.ply", "truss_1.ply", "before_after.png"]
STORED = ROOT / "test" / "stored"


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_smaller_result_leaves_nothing_of_the_earlier_one(tmp_path, result):
    write_result(result, tmp_path, PICTURE)
    assert set(files_in(tmp_path)) == set(NAMES)
    write_result(Result(), tmp_path)
    assert set(files_in(tmp_path)) == {"trusses.json"}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("earlier_result", [False, True])
def test_another_s_file_is_never_overwritten(tmp_path, result, name, earlier_result):
    if earlier_result:
        write_result(result, tmp_path, PICTURE)
    (tmp_path / name).write_text('{"trusses": []}')
    before = files_in(tmp_path)
    with pytest.raises(InputError, match=f"{name} was written or changed by something else"):
        write_result(result, tmp_path, PICTURE)
    assert files_in(tmp_path) == before


def test_another_s_file_is_never_deleted(tmp_path, result):
    write_result(result, tmp_path)
    shutil.copy(tmp_path / "truss_0.ply", tmp_path / "truss_2.ply")
    (tmp_path / "truss_1.ply").write_text("cleaned by hand")
    PICTURE.save(tmp_path / "before_after.png")
    write_result(Result(), tmp_path)
    assert set(files_in(tmp_path)) == {*NAMES, "truss_2.ply"} - {"truss_0.ply"}


def test_a_run_killed_before_its_index_can_be_repeated(tmp_path, result):
    write_result(result, tmp_path, PICTURE)
    (tmp_path / "trusses.json").unlink()
    write_result(result, tmp_path, PICTURE)
    assert set(files_in(tmp_path)) == set(NAMES)


def test_a_stored_result_is_replaced_in_place(tmp_path, result):
    folder = shutil.copytree(STORED / "result", tmp_path / "result")
    shutil.copy(STORED / "before_after.png", folder)
    write_result(result, folder)
    write_result(result, tmp_path / "fresh")
    assert files_in(folder) == files_in(tmp_path / "fresh")


def test_another_s_files_in_a_stored_result_stay(tmp_path):
    folder = shutil.copytree(STORED / "result", tmp_path / "result")
    (folder / "truss_0.ply").write_text("cleaned by hand")
    PICTURE.save(folder / "before_after.png")
    write_result(Result(), folder)
    assert set(files_in(folder)) == set(NAMES) - {"truss_1.ply"}


def test_an_unknown_value_is_null(tmp_path, result):
    truss = result.trusses[0]
    unsure = replace(truss, fruits=[replace(truss.fruits[0], uncertainty=np.nan)])
    write_result(replace(result, trusses=[unsure]), tmp_path)
    document = json.loads((tmp_path / "trusses.json").read_text())
    (fruit,) = document["trusses"][0]["fruits"]
    assert fruit["uncertainty"] is None
    assert fruit["diameter"] == pytest.approx(truss.fruits[0].diameter, abs=1e-6)


@pytest.fixture
def clouds_seen(monkeypatch):
    """Stands in for the networks, and runs out of memory on a cloud of two points."""
    seen = []

    class Greedy:
        notes = ()

        def __init__(self, settings):
            self.settings = settings

        def warm_up(self):
            pass

        def __call__(self, cloud):
            seen.append(cloud)
            torch.empty(2**60 if len(cloud) == 2 else 1, dtype=torch.uint8)
            return Result(timing_ms={"total": 1.0})

    monkeypatch.setattr(complete, "Pipeline", Greedy)
    return seen


def test_running_out_of_memory_costs_one_file(tmp_path, capsys, clouds_seen):
    files = [str(tmp_path / f"{count}.npy") for count in (1, 2, 3)]
    for count, file in enumerate(files, 1):
        np.save(file, np.ones((count, 3)))
    assert main(["complete", *files, "--output", str(tmp_path / "out")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"error: {files[1]}: the computer ran out of memory")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["1", "3"]


@pytest.mark.parametrize("colour", ["a_Color.png", "A_RGB.PNG", "a_colour.jpeg"])
def test_a_depth_image_finds_its_companions_in_any_case(tmp_path, clouds_seen, colour):
    Image.fromarray(np.full((4, 4), 500, np.uint16)).save(tmp_path / "a_Depth.png")
    Image.new("RGB", (4, 4), (200, 10, 20)).save(tmp_path / colour)
    (tmp_path / "Camera_Info.yaml").write_text("{width: 4, height: 4, k: [9,0,2, 0,9,2, 0,0,1]}")
    assert main(["complete", str(tmp_path / "a_Depth.png"), "--output", str(tmp_path)]) == 0
    np.testing.assert_allclose(clouds_seen[0].colours.mean(0), [200, 10, 20], atol=3)
