"""What trussnet learns from: a crop's view, with the vote that each cell should cast."""

from __future__ import annotations

import numpy as np
import torch

from pcc_ensemble_ros.cropping.normalise import Normalisation, observe
from pcc_ensemble_ros.io.cloud import NO_COLOUR
from pcc_ensemble_ros.networks.interface import PIXEL, VIEW_HEIGHT, VIEW_WIDTH, Observation
from pcc_ensemble_ros.networks.trussnet import CELL, cell_centres
from pcc_ensemble_ros.networks.unet import STRIDE
from pcc_ensemble_ros.simulation.frames import Frame
from pcc_ensemble_ros.simulation.geometry import unit
from pcc_ensemble_ros.simulation.truss import Organ

from .records import image_fields, store_image

GRID = VIEW_HEIGHT // STRIDE, VIEW_WIDTH // STRIDE
DEPTH_BEYOND = 4.0  # normalised units stored behind the crop
MOST_FRUITS = 64
VIEW_RECORD = np.dtype(
    [
        *image_fields(VIEW_HEIGHT, VIEW_WIDTH),
        ("mask", "u1", (VIEW_HEIGHT, VIEW_WIDTH)),
        ("distance", "f4"),
        ("scale", "f4"),
        # Rows of both tables: u, v, z, log radius, then the eight traits of a vote.
        ("fruits", "f4", (MOST_FRUITS, 12)),
        ("stem", "f2", (*GRID, 12)),
        ("voted_fruit", "u1", (*GRID, 2)),
        ("shares", "u1", (*GRID, 3)),
    ]
)
_CELLS = cell_centres(torch.device("cpu")).numpy()


class _View:
    """One crop's normalised frame, in numpy."""

    def __init__(self, normalisation: Normalisation) -> None:
        self.centre, self.axes, self.scale = (value[0].double().numpy() for value in normalisation)
        self.distance = np.linalg.norm(self.centre) / self.scale
        self.projection = normalisation.projections()[0].double().numpy()

    def apparent(self, points: np.ndarray, radii: np.ndarray) -> np.ndarray:
        """(N, 4) u, v, z and log radius, as a vote states them."""
        local = (points - self.centre) @ self.axes.T / self.scale
        zoom = self.distance / np.maximum(self.distance + local[:, 2], 0.1)
        log_radii = np.log(radii / self.scale * zoom)
        return np.column_stack([local[:, :2] * zoom[:, None], local[:, 2], log_radii])

    def look_up(self, frame: Frame, uv: np.ndarray) -> np.ndarray:
        """The part that the camera saw at each (u, v), or -1."""
        pixels = uv / PIXEL + [(VIEW_WIDTH - 1) / 2, (VIEW_HEIGHT - 1) / 2]
        homography = frame.camera.matrix @ np.linalg.inv(self.projection)
        source = pixels @ homography[:, :2].T + homography[:, 2]
        columns, rows = np.rint(source[..., :2] / source[..., 2:]).astype(int).T
        height, width = frame.parts.shape
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        return np.where(inside, frame.parts[rows * inside, columns * inside], -1).T


def owners_of(frame: Frame, mask: np.ndarray) -> np.ndarray:
    """Which trusses a crop stands for: those mostly inside it, or that make up much of it."""
    labels, count = frame.truss_labels(), len(frame.scene.trusses)
    inside = np.bincount(labels[mask] + 1, minlength=count + 1)[1:]
    whole = np.bincount(labels.ravel() + 1, minlength=count + 1)[1:]
    return (inside > 0.5 * whole) | (inside > 0.35 * mask.sum())


def _fruit_targets(
    record: np.ndarray, frame: Frame, view: _View, owners: np.ndarray, alone: bool
) -> None:
    scene, rows, parts, inverses = frame.scene, [], [], []
    for index, truss in enumerate(scene.trusses):
        if alone and not owners[index]:
            continue
        axes, radii = view.axes @ truss.fruit_axes, truss.diameters / 2
        lengths = np.linalg.norm(axes, axis=1, keepdims=True)
        stretch = (axes / lengths * np.log(lengths / radii[:, None, None])) @ (
            axes / lengths
        ).transpose(0, 2, 1)
        traits = scene.ripeness[index], frame.visible[index], np.full(len(radii), owners[index])
        shapes = stretch[:, [0, 1, 0, 0, 1], [0, 1, 1, 2, 2]]
        rows.append(np.column_stack([view.apparent(truss.centres, radii), shapes, *traits]))
        parts.append(scene.first_parts[index] + truss.fruits)
        inverses.append(np.linalg.inv(truss.fruit_axes) @ view.axes.T)
    if not rows:
        return
    table, part, inverse = (np.concatenate(pieces) for pieces in (rows, parts, inverses))
    record["fruits"][: len(table)] = table

    within = (np.indices((STRIDE, STRIDE)).reshape(2, -1).T - (STRIDE - 1) / 2) * PIXEL
    seen = (view.look_up(frame, _CELLS[:, None] + within) == part[:, None, None]).mean(-1)
    # How far each cell's ray passes from each centre, where that fruit is the unit sphere.
    rays = np.column_stack([_CELLS, np.full(len(_CELLS), view.distance)])
    rays = unit(rays @ inverse.transpose(0, 2, 1))
    centres = np.column_stack([table[:, :2], np.full(len(table), view.distance)])
    centres *= (1 + table[:, 2:3] / view.distance) * view.scale
    centres = inverse @ centres[..., None]
    miss = np.sqrt(np.maximum((centres**2).sum(1) - (rays @ centres)[..., 0] ** 2, 0))
    covered = ((1 - miss) * np.exp(table[:, 3:4]) / CELL + 0.5).clip(0, 1)
    hidden = (covered - seen).clip(0, 1)
    # Where hidden fruits overlap, the vote goes to the one that has the fewest other votes.
    choices = seen.argmax(0), (hidden * (1.3 - table[:, 10:11]) * (1 + table[:, 11:])).argmax(0)
    for layer, (shares, choice) in enumerate(zip((seen, hidden), choices, strict=True)):
        record["voted_fruit"][..., layer] = choice.reshape(GRID)
        record["shares"][..., layer] = 255 * shares[choice, np.arange(len(choice))].reshape(GRID)


def _stem_targets(record: np.ndarray, frame: Frame, view: _View, owners: np.ndarray) -> None:
    rows = []
    for index in np.flatnonzero(owners):
        truss = frame.scene.trusses[index]
        starts, ends, radii = truss.stem_links()
        counts = (np.linalg.norm(ends - starts, axis=1) / view.scale / PIXEL).astype(int) + 2
        link = np.repeat(np.arange(len(counts)), counts)
        along = np.concatenate([np.linspace(0, 1, count) for count in counts])[:, None]
        samples = view.apparent(starts[link] + (ends - starts)[link] * along, radii[link])
        organs = truss.organs[1:][link]
        shown = view.look_up(frame, samples[:, :2]) - frame.scene.first_parts[index]
        visible = np.isin(shown, np.flatnonzero(truss.organs != Organ.FRUIT))
        flags = organs <= Organ.RACHIS, organs == Organ.PEDUNCLE, visible
        directions = unit(starts - ends)[link] @ view.axes.T
        rows.append(np.column_stack([samples, directions, *flags, np.zeros((len(link), 2))]))
    if not rows:
        return
    table = np.concatenate(rows).astype(np.float32)
    gaps = np.hypot(_CELLS[:, :1] - table[:, 0], _CELLS[:, 1:] - table[:, 1]) / CELL
    nearest = (gaps - 0.5 * table[:, 7]).argmin(1)
    shares = (2.25 - 2 * gaps.min(1)).clip(0, 1)
    record["stem"] = (table[nearest] * (shares > 0)[:, None]).reshape(*GRID, -1)
    record["shares"][..., 2] = 255 * shares.reshape(GRID)


def observe_mask(
    rng: np.random.Generator, frame: Frame, mask: np.ndarray, alone: bool
) -> tuple[Observation, Normalisation]:
    """The view of a crop. `alone` leaves out the scene, and at times colour and most points."""
    kept = mask if alone else frame.depth > 0
    if alone and rng.random() < 0.4:
        kept = kept & (rng.random(mask.shape) < rng.uniform(1000, 4000) / mask.sum())
    cloud = frame.camera.cloud(frame.depth * kept, frame.colour)
    points, colours = torch.from_numpy(cloud.points), torch.from_numpy(cloud.colours)
    if alone and rng.random() < 0.55:
        colours = torch.full_like(colours, NO_COLOUR)
    inside = torch.from_numpy(mask[kept])
    return observe(points, colours, inside.short() - 1, [points[inside]])


def view_record(rng: np.random.Generator, frame: Frame, mask: np.ndarray) -> np.ndarray:
    alone = rng.random() < 0.07
    observation, normalisation = observe_mask(rng, frame, mask, alone)
    view, owners = _View(normalisation), owners_of(frame, mask)
    record = np.zeros((), VIEW_RECORD)
    store_image(record, observation.view, 0, float(view.distance) + DEPTH_BEYOND)
    record["mask"] = (observation.view.mask[0] * 255).round()
    record["distance"], record["scale"] = view.distance, view.scale
    _fruit_targets(record, frame, view, owners, alone)
    _stem_targets(record, frame, view, owners)
    return record
