"""What stalknet learns from: a close-up near a truss's base, with the vote of each cell."""

from __future__ import annotations

from functools import cache

import numpy as np
import torch
from scipy.spatial.distance import cdist

from pcc_ensemble_ros.cropping.close_up import Subject, draw_close_ups
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.networks.stalknet import MAIN_STEM, PEDUNCLE, RACHIS
from pcc_ensemble_ros.networks.trussnet import LAYERS
from pcc_ensemble_ros.simulation.frames import Frame
from pcc_ensemble_ros.simulation.truss import Organ, Truss

from .lines import STEP, Line, main_stem_line, organ_line
from .records import image_fields, store_observation
from .view_frame import ViewFrame

TARGET_COLUMNS = 7  # u, v, z, log radius, and the direction towards the plant

# The place to look at comes from trussnet, so it is often off, and at times far off.
_PLACES = {"peduncle": 0.42, "base": 0.13, "any node": 0.1, "main stem": 0.35}
_PLACE_ERRORS = {"peduncle": 0.01, "base": 0.022, "any node": 0.008, "main stem": 0.006}  # metres
_THIN_STEM = 0.0045  # metres of radius

# So are the marked fruits.
_LEAST_VISIBLE = 0.12
_MISSED = 0.12  # chance for each fruit
_MERGED = 0.2  # chance that some of a neighbour's join them
_NEIGHBOURHOOD = 0.12  # metres
_FRUIT_ERROR = 0.0015  # metres

_NEAREST = 0.12  # metres
_BAND = 1.125  # cells from a centre line within which cells vote for it
_STEM_DEPTH = 1.0  # normalised units before or behind the place, within which main stems count


@cache
def close_up_dtype(profile: Profile) -> np.dtype:
    size = profile.close_up.view_size
    grid = (*profile.close_up.grid_size, len(LAYERS))
    return np.dtype(
        [
            *image_fields(*size),
            ("mask", "u1", size),
            ("distance", "f4"),
            ("scale", "f4"),
            ("targets", "f2", (*grid, TARGET_COLUMNS)),
            ("shares", "u1", grid),  # of 255: how surely to vote
        ]
    )


def _decoys(frame: Frame, truss: Truss, reach: float) -> np.ndarray:
    """(N, 3) points of stems near the truss's fruit; of thin stems, if any are near."""
    middle = truss.centres.mean(0)
    stems = main_stem_line(
        frame, middle, np.linalg.norm(truss.centres - middle, axis=1).max() + reach
    )
    to_skin = (cdist(stems.points, truss.centres) - truss.diameters / 2).min(1)
    near = to_skin < reach
    thin = near & (stems.radii < _THIN_STEM)
    return stems.points[thin if thin.any() else near]


def _place(rng: np.random.Generator, frame: Frame, truss: Truss, reach: float) -> np.ndarray:
    peduncle = organ_line(truss, Organ.PEDUNCLE).points
    kind = rng.choice(list(_PLACES), p=list(_PLACES.values()))
    choices = peduncle[-int(reach / STEP) :]
    if kind == "base":
        choices = peduncle[-1:]
    elif kind == "any node":
        choices = truss.positions[truss.organs != Organ.FRUIT]
    elif kind == "main stem":
        choices = _decoys(frame, truss, reach)
        choices = choices if len(choices) else peduncle[-1:]
    return rng.choice(choices) + rng.normal(size=3) * _PLACE_ERRORS[kind]


def _marked_fruits(rng: np.random.Generator, frame: Frame, index: int) -> np.ndarray:
    """(F, 4) centres and radii, of which most are the truss's own."""

    def found(truss_index: int) -> np.ndarray:
        truss = frame.scene.trusses[truss_index]
        visible = frame.visible[truss_index]
        kept = (visible > _LEAST_VISIBLE) & (rng.random(len(visible)) > _MISSED)
        return np.column_stack([truss.centres, truss.diameters / 2])[kept]

    fruits = found(index)
    if len(fruits) and len(frame.scene.trusses) > 1 and rng.random() < _MERGED:
        middle = fruits[:, :3].mean(0)
        gaps = [np.linalg.norm(t.centres - middle, axis=1).min() for t in frame.scene.trusses]
        gaps[index] = np.inf
        if min(gaps) < _NEIGHBOURHOOD:
            others = found(int(np.argmin(gaps)))
            nearest_first = np.linalg.norm(others[:, :3] - middle, axis=1).argsort()
            fruits = np.concatenate([fruits, others[nearest_first[: rng.integers(len(fruits))]]])
    return fruits + rng.normal(size=fruits.shape) * _FRUIT_ERROR * [1, 1, 1, 0.3]


def _in_picture(frame: Frame, place: np.ndarray) -> bool:
    camera = frame.camera
    column, row, _ = camera.matrix @ place / place[2]
    return place[2] > _NEAREST and 0 <= column < camera.width and 0 <= row < camera.height


def _store_layer(record: np.ndarray, layer: int, view: ViewFrame, line: Line) -> None:
    if not len(line.points):
        return
    positions, log_radii = view.apparent(line.points, line.radii)
    u, v, _ = positions.T.astype(np.float32)
    cell_u, cell_v = view.cells.T[..., None]
    gaps = np.hypot(cell_u - u, cell_v - v) / view.profile.cell
    nearest = gaps.argmin(1)
    band = np.maximum(_BAND, np.exp(log_radii[nearest]) / view.profile.cell + 0.5)
    shares = (2 * (band - gaps.min(1))).clip(0, 1)
    targets = np.column_stack([positions, log_radii, line.directions @ view.axes.T])
    record["targets"][..., layer, :].flat[:] = targets[nearest] * (shares > 0)[:, None]
    record["shares"][..., layer].flat[:] = 255 * shares


def close_up_record(
    rng: np.random.Generator, frame: Frame, index: int, profile: Profile
) -> np.ndarray | None:
    """Of that truss, unless none of its fruit shows or the place is out of the picture."""
    truss = frame.scene.trusses[index]
    fruits = torch.tensor(_marked_fruits(rng, frame, index), dtype=torch.float32)
    place = _place(rng, frame, truss, reach=profile.close_up_span / 2)
    if not len(fruits) or not _in_picture(frame, place):
        return None
    cloud = frame.cloud()
    observation, normalisation = draw_close_ups(
        torch.from_numpy(cloud.points),
        torch.from_numpy(cloud.colours),
        [Subject(fruits.new_tensor(place), fruits[:, :3], fruits[:, 3])],
        torch.tensor([1 / frame.camera.fx], dtype=torch.float32),
        profile,
    )
    record = np.zeros((), close_up_dtype(profile))
    store_observation(record, observation)

    view = ViewFrame(normalisation, profile.close_up)
    stalk_parts = frame.scene.first_parts[index] + np.flatnonzero(truss.organs <= Organ.RACHIS)
    for layer, organ in (RACHIS, Organ.RACHIS), (PEDUNCLE, Organ.PEDUNCLE):
        line = organ_line(truss, organ)
        uv = view.apparent(line.points, line.radii)[0][:, :2]
        in_sight = np.isin(view.look_up(frame, uv), stalk_parts)
        _store_layer(record, layer, view, Line(*(column[in_sight] for column in line)))
    stems = main_stem_line(frame, place, profile.close_up_span)
    u, v, z = np.abs(view.apparent(stems.points, stems.radii)[0]).T
    near = (z < _STEM_DEPTH) & (np.maximum(u, v) < 1 + 2 * view.profile.cell)
    _store_layer(record, MAIN_STEM, view, Line(*(column[near] for column in stems)))
    return record
