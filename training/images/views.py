"""What trussnet learns from: a crop's view, with the vote that each cell should cast."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
import torch

from pcc_ensemble_ros.cropping.normalise import Normalisation, observe
from pcc_ensemble_ros.io.cloud import NO_COLOUR
from pcc_ensemble_ros.networks.observation import Observation
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.networks.trussnet import (
    HIDDEN_FRUIT,
    LAYERS,
    SEEN_FRUIT,
    STEM,
    TRAITS,
    FruitTraits,
)
from pcc_ensemble_ros.simulation.frames import Frame
from pcc_ensemble_ros.simulation.geometry import unit
from pcc_ensemble_ros.simulation.truss import Organ

from .records import image_fields, store_observation
from .view_frame import ViewFrame

MOST_FRUITS = 64
TARGET_WIDTHS = 3, 1, TRAITS  # a target's columns: u, v and z; log radius; a vote's traits

# A crop stands for a truss that lies mostly inside it, or that makes up much of it.
_MOSTLY_INSIDE = 0.5
_MUCH_OF_CROP = 0.35

# Where hidden fruits overlap, a cell votes for the one with the fewest other votes.
_HIDDEN_PREFERENCE = 1.3  # less its visible share
_STEM_BAND = 1.125  # cells from a stem's centre line within which cells vote for it
_MAIN_PREFERENCE = 0.5  # cells by which rachis and peduncle win a cell over a pedicel

# Chances of the inputs that users give besides a coloured scene.
_ALONE = 0.07
_ALONE_THINNED = 0.4
_ALONE_GREY = 0.55
_THINNED_POINTS = 1000, 4000


@cache
def view_dtype(profile: Profile) -> np.dtype:
    columns = sum(TARGET_WIDTHS)
    return np.dtype(
        [
            *image_fields(*profile.view_size),
            ("mask", "u1", profile.view_size),
            ("distance", "f4"),
            ("scale", "f4"),
            ("fruits", "f4", (MOST_FRUITS, columns)),
            ("stem", "f2", (*profile.grid_size, columns)),
            ("voted_fruit", "u1", (*profile.grid_size, 2)),  # rows of `fruits`, by layer
            ("shares", "u1", (*profile.grid_size, len(LAYERS))),  # of 255: how surely to vote
            ("fruit_only", "?"),
        ]
    )


class _TrueFruits(NamedTuple):
    """(F, ...)"""

    positions: np.ndarray
    log_radii: np.ndarray
    traits: np.ndarray
    parts: np.ndarray
    centres: np.ndarray  # in the optical frame
    to_sphere: np.ndarray  # (F, 3, 3) from that frame to where the fruit is the unit sphere


def owners_of(frame: Frame, mask: np.ndarray) -> np.ndarray:
    """Which trusses a crop stands for."""
    labels = frame.truss_labels() + 1
    bins = len(frame.scene.trusses) + 1
    inside = np.bincount(labels[mask], minlength=bins)[1:]
    whole = np.bincount(labels.ravel(), minlength=bins)[1:]
    return (inside > _MOSTLY_INSIDE * whole) | (inside > _MUCH_OF_CROP * mask.sum())


def _true_fruits(frame: Frame, view: ViewFrame, index: int, owned: bool) -> _TrueFruits:
    truss = frame.scene.trusses[index]
    radii = truss.diameters / 2
    semi_axes = view.axes @ truss.fruit_axes
    lengths = np.linalg.norm(semi_axes, axis=1, keepdims=True)
    directions = semi_axes / lengths
    log_stretch = directions * np.log(lengths / radii[:, None, None]) @ directions.swapaxes(1, 2)
    (xx, xy, xz), (_, yy, yz), _ = log_stretch.transpose(1, 2, 0)
    belonging = np.full(len(radii), owned)
    traits = xx, yy, xy, xz, yz, frame.scene.ripeness[index], frame.visible[index], belonging
    return _TrueFruits(
        *view.apparent(truss.centres, radii),
        traits=np.column_stack(traits),
        parts=frame.scene.first_parts[index] + truss.fruits,
        centres=truss.centres,
        to_sphere=np.linalg.inv(truss.fruit_axes),
    )


def _covered(fruits: _TrueFruits, view: ViewFrame) -> np.ndarray:
    """(F, cells) the share of each cell that lies within each fruit's outline."""
    rays = np.column_stack([view.cells, np.full(len(view.cells), view.distance)]) @ view.axes
    rays = unit(rays @ fruits.to_sphere.swapaxes(1, 2))
    centres = fruits.to_sphere @ fruits.centres[..., None]
    miss = np.sqrt(np.maximum((centres**2).sum(1) - (rays @ centres)[..., 0] ** 2, 0))  # in radii
    cells_inside = (1 - miss) * np.exp(fruits.log_radii)[:, None] / view.profile.cell
    return (cells_inside + 0.5).clip(0, 1)


def _fruit_targets(
    record: np.ndarray, frame: Frame, view: ViewFrame, owners: np.ndarray, alone: bool
) -> None:
    in_view = [view.holds(truss.centres).any() for truss in frame.scene.trusses]
    shown = np.flatnonzero(owners if alone else owners | np.array(in_view, bool))
    if not len(shown):
        return
    trusses = [_true_fruits(frame, view, index, owners[index]) for index in shown.tolist()]
    fruits = _TrueFruits(*map(np.concatenate, zip(*trusses, strict=True)))
    if len(fruits.parts) > MOST_FRUITS:
        most_central = np.linalg.norm(fruits.positions, axis=1).argsort()[:MOST_FRUITS]
        fruits = _TrueFruits(*(column[most_central] for column in fruits))
    table = np.column_stack([fruits.positions, fruits.log_radii, fruits.traits])
    record["fruits"][: len(table)] = table

    stride = view.profile.stride
    within_cell = np.indices((stride, stride)).reshape(2, -1).T - (stride - 1) / 2
    parts_seen = view.look_up(frame, view.cells[:, None] + within_cell * view.profile.pixel)
    seen = (parts_seen == fruits.parts[:, None, None]).mean(-1)
    hidden = (_covered(fruits, view) - seen).clip(0, 1)
    traits = FruitTraits.of(torch.from_numpy(fruits.traits))
    need = ((_HIDDEN_PREFERENCE - traits.visible) * (1 + traits.belonging)).numpy()

    layers = {SEEN_FRUIT: (seen, seen), HIDDEN_FRUIT: (hidden, hidden * need[:, None])}
    for layer, (shares, claims) in layers.items():
        voted = claims.argmax(0)
        record["voted_fruit"][..., layer].flat[:] = voted
        record["shares"][..., layer].flat[:] = 255 * shares[voted, np.arange(len(voted))]


def _true_stem(frame: Frame, view: ViewFrame, index: int) -> tuple[np.ndarray, np.ndarray]:
    """Targets at each pixel along a truss's stem, and which of them are rachis or peduncle."""
    truss = frame.scene.trusses[index]
    starts, ends, radii = truss.stem_links()
    pixels = np.linalg.norm(ends - starts, axis=1) / view.scale / view.profile.pixel
    counts = pixels.astype(int) + 2
    link = np.repeat(np.arange(len(counts)), counts)
    along = np.concatenate([np.linspace(0, 1, count) for count in counts])[:, None]
    positions, log_radii = view.apparent(starts[link] + (ends - starts)[link] * along, radii[link])

    directions = unit(starts - ends)[link] @ view.axes.T
    organs = truss.organs[1:][link]
    main = organs <= Organ.RACHIS
    nodes_seen = view.look_up(frame, positions[:, :2]) - frame.scene.first_parts[index]
    visible = np.isin(nodes_seen, np.flatnonzero(truss.organs != Organ.FRUIT))
    traits = directions, main, organs == Organ.PEDUNCLE, visible, np.zeros((len(link), 2))
    return np.column_stack([positions, log_radii, *traits]).astype(np.float32), main


def _stem_targets(record: np.ndarray, frame: Frame, view: ViewFrame, owners: np.ndarray) -> None:
    if not owners.any():
        return
    stems = [_true_stem(frame, view, index) for index in np.flatnonzero(owners).tolist()]
    targets, main = map(np.concatenate, zip(*stems, strict=True))
    u, v, *_ = targets.T
    cell_u, cell_v = view.cells.T[..., None]
    gaps = np.hypot(cell_u - u, cell_v - v) / view.profile.cell
    nearest = (gaps - _MAIN_PREFERENCE * main.astype(np.float32)).argmin(1)
    shares = (2 * (_STEM_BAND - gaps.min(1))).clip(0, 1)
    record["stem"].flat[:] = targets[nearest] * (shares > 0)[:, None]
    record["shares"][..., STEM].flat[:] = 255 * shares


def observe_mask(
    rng: np.random.Generator, frame: Frame, mask: np.ndarray, profile: Profile, alone: bool
) -> tuple[Observation, Normalisation]:
    """The view of a crop. `alone` leaves out the scene, and at times colour and most points."""
    kept = mask if alone else frame.depth > 0
    if alone and rng.random() < _ALONE_THINNED:
        kept = kept & (rng.random(mask.shape) < rng.uniform(*_THINNED_POINTS) / mask.sum())
    cloud = frame.camera.cloud(frame.depth * kept, frame.colour)
    points = torch.from_numpy(cloud.points)
    colours = torch.from_numpy(cloud.colours)
    if alone and rng.random() < _ALONE_GREY:
        colours = torch.full_like(colours, NO_COLOUR)
    inside = torch.from_numpy(mask[kept])
    return observe(points, colours, inside.short() - 1, [points[inside]], profile)


def view_record(
    rng: np.random.Generator, frame: Frame, mask: np.ndarray, profile: Profile
) -> np.ndarray:
    alone = rng.random() < _ALONE
    observation, normalisation = observe_mask(rng, frame, mask, profile, alone)
    view = ViewFrame(normalisation, profile)
    owners = owners_of(frame, mask)
    record = np.zeros((), view_dtype(profile))
    store_observation(record, observation)
    _fruit_targets(record, frame, view, owners, alone)
    if not frame.fruit_only:
        _stem_targets(record, frame, view, owners)
    record["fruit_only"] = frame.fruit_only
    return record
