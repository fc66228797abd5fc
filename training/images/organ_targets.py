"""The votes that each cell of a scene record should cast, for a fruit and for a stalk."""

from __future__ import annotations

from functools import cache

import numpy as np
from scipy.spatial import KDTree

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.networks.segmenter import FRUIT, LAYERS, MAIN_STEM, PEDUNCLE, RACHIS, STALK
from pcc_ensemble_ros.simulation.frames import Frame
from pcc_ensemble_ros.simulation.solids import Kind
from pcc_ensemble_ros.simulation.truss import Organ

from .lines import Line, main_stem_line, organ_line

TARGET_COLUMNS = 7  # across and down in pixels, depth, log radius in pixels, and a vector
_NEAREST = 0.1  # metres of depth
_FARTHEST = 1.5
_STEP = 0.003  # metres between the samples of a stalk
_SIGHT = 0.006  # metres before its surface, within which what the camera saw is the stalk
_BAND = 0.85  # cells from a thin stalk's centre line within which cells vote for it
_PREFERENCE = {MAIN_STEM: 0.0, PEDUNCLE: 0.4, RACHIS: 0.1}  # cells by which it wins a cell


def organ_fields(rows: int, columns: int) -> list[tuple[str, str, tuple[int, ...]]]:
    votes = rows, columns, len(LAYERS)
    return [
        ("has_organs", "?", ()),
        ("targets", "f2", (*votes, TARGET_COLUMNS)),
        ("shares", "u1", votes),  # of 255: how surely to vote
        ("owners", "u1", votes),  # the truss that each belongs to, from 1
        ("stalk_kinds", "u1", (rows, columns)),
        ("ripeness", "u1", (rows, columns)),  # of 255
    ]


@cache
def _cell_centres(rows: int, columns: int, stride: int) -> np.ndarray:
    """(cells, 2) column and row, in pixels."""
    return np.indices((rows, columns)).reshape(2, -1).T[:, ::-1] * stride + (stride - 1) / 2


def _targets(
    points: np.ndarray, radii: np.ndarray, vectors: np.ndarray, camera: Camera
) -> np.ndarray:
    """(N, TARGET_COLUMNS), with the pixel itself in place of the way to it."""
    depths = points[:, 2:].clip(_NEAREST)
    pixels = (points @ camera.matrix.T)[:, :2] / depths
    # The network sees no direction, so a vector's depth runs along the ray.
    across = vectors[:, :2] - points[:, :2] / depths * vectors[:, 2:]
    log_radii = np.log(radii[:, None] * camera.fx / depths)
    return np.hstack([pixels, depths, log_radii, across, vectors[:, 2:]])


def _store(
    record: np.ndarray, layer: int, targets: np.ndarray, shares: np.ndarray, owners: np.ndarray
) -> None:
    """Each has a row for each cell."""
    record["targets"][..., layer, :].flat[:] = targets * (shares > 0)[:, None]
    record["shares"][..., layer].flat[:] = 255 * shares
    record["owners"][..., layer].flat[:] = owners * (shares > 0)


def store_fruit_targets(
    record: np.ndarray, frame: Frame, nodes: np.ndarray, camera: Camera
) -> None:
    """`nodes` is the record's image of the scene's nodes, or -1, as its `camera` sees them."""
    scene = frame.scene
    if not scene.trusses:
        return
    fruit_of_node = np.full(scene.first_parts[-1] + 1, -1)
    columns = []
    for index, truss in enumerate(scene.trusses):
        counted = fruit_of_node.max() + 1
        fruit_of_node[scene.first_parts[index] + truss.fruits] = counted + np.arange(
            len(truss.fruits)
        )
        to_joints = truss.positions[truss.joints[truss.fruits]] - truss.centres
        owners = np.full(len(truss.fruits), index % 255 + 1)
        columns.append(
            (truss.centres, truss.diameters / 2, to_joints, owners, scene.ripeness[index])
        )
    centres, radii, to_joints, owners, ripeness = map(np.concatenate, zip(*columns, strict=True))

    rows, cells_across = record["ripeness"].shape
    stride = len(nodes) // rows
    by_cell = fruit_of_node[nodes].reshape(rows, stride, -1, stride).swapaxes(1, 2)
    by_cell = by_cell.reshape(-1, stride**2)
    alike = (by_cell[:, None] == by_cell[..., None]).sum(-1) * (by_cell >= 0)
    voted = by_cell[np.arange(len(by_cell)), alike.argmax(1)]
    targets = _targets(centres, radii, to_joints, camera)[voted]
    targets[:, :2] -= _cell_centres(rows, cells_across, stride)
    _store(record, FRUIT, targets, alike.max(1) / stride**2, owners[voted])
    record["ripeness"].flat[:] = 255 * ripeness[voted]


def _in_sight(frame: Frame, line: Line) -> np.ndarray:
    """(N,) whether the camera's picture shows each sample."""
    camera = frame.camera
    depths = line.points[:, 2]
    columns, rows, _ = np.rint(line.points @ camera.matrix.T / depths.clip(_NEAREST)[:, None]).T
    inside = (columns >= 0) & (columns < camera.width) & (rows >= 0) & (rows < camera.height)
    inside &= (depths > _NEAREST) & (depths < _FARTHEST)
    pixels = (rows * inside).astype(int), (columns * inside).astype(int)
    on_stalk = (frame.kinds[pixels] >= Kind.STEM) & (frame.kinds[pixels] < Kind.FRUIT)
    return inside & on_stalk & (np.abs(frame.true_depth[pixels] - depths) < 2 * line.radii + _SIGHT)


def store_stalk_targets(record: np.ndarray, frame: Frame, camera: Camera) -> None:
    rows, columns = record["stalk_kinds"].shape
    stride = camera.height // rows
    cells = _cell_centres(rows, columns, stride)
    near = [(i, t) for i, t in enumerate(frame.scene.trusses) if t.positions[0, 2] < _FARTHEST]
    lines = {
        MAIN_STEM: [(0, main_stem_line(frame, np.zeros(3), 2 * _FARTHEST, _STEP))],
        PEDUNCLE: [(i % 255 + 1, organ_line(truss, Organ.PEDUNCLE, _STEP)) for i, truss in near],
        RACHIS: [(i % 255 + 1, organ_line(truss, Organ.RACHIS, _STEP)) for i, truss in near],
    }
    best = np.zeros(len(cells))
    targets = np.zeros((len(cells), TARGET_COLUMNS))
    shares = np.zeros(len(cells))
    owners = np.zeros(len(cells), int)
    for kind, owned in lines.items():
        if not owned:
            continue
        line = Line(*map(np.concatenate, zip(*(line for _, line in owned), strict=True)))
        line_owners = np.concatenate([np.full(len(line.radii), owner) for owner, line in owned])
        seen = _in_sight(frame, line)
        if not seen.any():
            continue
        samples = _targets(line.points[seen], line.radii[seen], line.directions[seen], camera)
        gaps, nearest = KDTree(samples[:, :2]).query(cells)
        band = np.maximum(_BAND, np.exp(samples[nearest, 3]) / stride + 0.4)
        inside = band - gaps / stride
        won = (inside > 0) & (np.minimum(inside, _BAND) + _PREFERENCE[kind] > best)
        best[won] = np.minimum(inside[won], _BAND) + _PREFERENCE[kind]
        targets[won] = samples[nearest[won]]
        shares[won] = (3 * inside[won]).clip(0, 1)
        owners[won] = line_owners[seen][nearest[won]]
        record["stalk_kinds"].flat[np.flatnonzero(won)] = kind
    targets[:, :2] -= cells
    _store(record, STALK, targets, shares, owners)
