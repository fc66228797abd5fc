"""Outlined photographs as training and test frames. These stand-ins are drawn here."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from pcc_ensemble_ros.training.__main__ import main as train
from PIL import Image

from pcc_ensemble_ros.cli.main import main
from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.simulation.drawn_depth import photograph_frame
from pcc_ensemble_ros.simulation.photographs import (
    NO_FRUIT,
    Photograph,
    mosaic,
    pasted,
    read_photographs,
    without_fruit,
)

CAMERA = Camera.centred(320, 240, 300)
DISCS = np.array([[50, 40, 20], [95, 50, 22], [200, 130, 25]])  # column, row, radius
seeds = pytest.mark.parametrize("seed", range(4))


def red_discs():
    rows, columns = np.indices((180, 260)) + 0.5
    fruits = np.full(rows.shape, NO_FRUIT)
    for number, (column, row, radius) in enumerate(DISCS):
        fruits[np.hypot(columns - column, rows - row) < radius] = number
    colour = np.where(fruits[..., None] == NO_FRUIT, [40, 120, 30], [220, 20, 20])
    boxes = np.hstack([DISCS[:, :2] - DISCS[:, 2:], DISCS[:, :2] + DISCS[:, 2:]])
    return Photograph(colour.astype(np.uint8), fruits, boxes.astype(float))


@seeds
def test_a_mosaics_outlines_and_boxes_follow_its_colours(seed):
    rng = np.random.default_rng(seed)
    picture = mosaic(rng, [red_discs()], (240, 320), 12, varied=False)
    is_red = picture.colour[..., 0] > 130
    assert picture.colour.max(-1).all() and (is_red != (picture.fruits != NO_FRUIT)).mean() < 0.01
    rows, columns = np.nonzero(picture.fruits != NO_FRUIT)
    left, top, right, bottom = picture.boxes[picture.fruits[rows, columns]].T
    assert (
        (left - 1.5 < columns) & (columns < right + 1) & (top - 1.5 < rows) & (rows < bottom + 1)
    ).all()
    assert without_fruit(rng, picture)[..., 0].max() < 130


@pytest.mark.parametrize("degrees", [-20, 7, 20])
def test_boxes_turn_with_their_fruit_and_no_corner_is_empty(degrees):
    turned = red_discs().turned(degrees)
    assert turned.colour[1:-1, 1:-1].max(-1).min() > 50
    middle = np.argwhere(turned.fruits == 1).mean(0)[::-1] + 0.5
    np.testing.assert_allclose(turned.boxes[1].reshape(2, 2).mean(0), middle, atol=3)


@seeds
def test_pasted_fruit_keeps_its_outline(seed):
    picture = pasted(np.random.default_rng(seed), red_discs(), red_discs().mirrored())
    assert ((picture.colour[..., 0] > 130) != (picture.fruits != NO_FRUIT)).mean() < 0.01


@seeds
def test_drawn_fruit_lies_on_its_spheres_and_foliage_bulges_too(seed):
    frame = photograph_frame(np.random.default_rng(seed), [red_discs()], CAMERA)
    nodes = np.concatenate([truss.positions for truss in frame.scene.trusses])
    radii = np.concatenate([truss.radii[:, 0] for truss in frame.scene.trusses])
    on_fruit = frame.parts >= 0
    points = CAMERA.unproject(frame.true_depth)[on_fruit]
    from_centre = np.linalg.norm(points - nodes[frame.parts[on_fruit]], axis=1)
    assert np.median(from_centre / radii[frame.parts[on_fruit]]) == pytest.approx(1, abs=0.12)
    steps = np.abs(np.diff(frame.true_depth, 2)) > 0.002
    assert (
        steps[~on_fruit[:, 2:] & ~on_fruit[:, :-2] & ~on_fruit[:, 1:-1]].sum() > 0.1 * steps.sum()
    )


def test_boxes_become_outlines_and_then_training_records(tmp_path, monkeypatch, capsys):
    photograph = red_discs()
    Image.fromarray(photograph.colour).save(tmp_path / "a.PNG")
    size = np.array([260, 180])
    rows = np.hstack([np.zeros((3, 1)), DISCS[:, :2] / size, 2 * DISCS[:, 2:] / size])
    command = ["outline", str(tmp_path), str(tmp_path), "--output", str(tmp_path / "outlined")]
    assert train(command) == 1 and "a.txt must hold a YOLO box" in capsys.readouterr().err
    np.savetxt(tmp_path / "a.txt", rows)

    def teacher(pixels, input_boxes, multimask_output):
        redness = pixels[:, None, None, 0].expand(1, input_boxes.shape[1], 1, -1, -1)
        return SimpleNamespace(pred_masks=torch.where(redness > 0, 1.0, -1.0))

    model = SimpleNamespace(from_pretrained=lambda _: SimpleNamespace(eval=lambda: teacher))
    monkeypatch.setitem(sys.modules, "transformers", SimpleNamespace(Sam2Model=model))
    assert train(command) == 0
    (outlined,) = read_photographs(tmp_path / "outlined")
    assert (outlined.fruits != photograph.fruits).mean() < 0.005
    np.testing.assert_allclose(outlined.boxes, photograph.boxes, atol=0.01)

    options = f"--frames 10 --rows 0 --workers 1 --photographs {tmp_path}/outlined"
    assert train(["data", *options.split(), "--output", str(tmp_path)]) == 0
    scenes = np.load(next(tmp_path.glob("scenes*")))
    assert scenes["fruit_only"].tolist() == [False] * 9 + [True]
    assert scenes[-1]["shares"].max((0, 1)).tolist() == [255, 0]


def test_outlines_score_a_folder_without_places_in_space(tmp_path, capsys, frame):
    camera = frame.camera
    Image.fromarray(frame.colour).save(tmp_path / "01_rgb.png")
    Image.fromarray(np.rint(frame.depth * 1000).astype(np.uint16)).save(tmp_path / "01_depth.png")
    info = {"width": camera.width, "height": camera.height, "k": camera.matrix.ravel().tolist()}
    (tmp_path / "camera_info.yaml").write_text(json.dumps(info))
    turn = np.exp(1j * np.linspace(0, 2 * np.pi, 20))
    circle = np.column_stack([turn.real, turn.imag])
    outlines = [
        (camera.matrix @ centre)[:2] / centre[2] + circle * diameter / 2 * camera.fx / centre[2]
        for truss in frame.scene.trusses
        for centre, diameter in zip(truss.centres, truss.diameters, strict=True)
    ]
    # One fruit is unlabelled, one label is of bare floor, and a speck does not count.
    outlines.sort(key=lambda outline: np.ptp(outline[:, 0]))
    labels = [*outlines[1:], outlines[-1] - outlines[-1].min(0), circle + 60]
    fruits = [{"outline": outline.tolist()} for outline in labels]
    (tmp_path / "outlines.json").write_text(json.dumps({"01": fruits}))
    assert main(["evaluate", "--folder", str(tmp_path)]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["fruits"] <= len(outlines)
    assert scores["recall"] == pytest.approx(1 - 1 / scores["fruits"], abs=1e-3)
    assert scores["precision"] == pytest.approx(1 - 1 / len(outlines), abs=1e-3)
