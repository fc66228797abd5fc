"""Real photographs with outlined fruit, and mosaics of them at a camera's scale."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter
from scipy import ndimage

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.simulation.plants import random_colour

NO_FRUIT = -1
_USUAL_FRUIT = 0.1  # of a photograph's width, where it has none to go by
_STRONGEST_GAIN = 1.7  # on a channel, in making its foliage green
_HUE_SPREAD = 3.5  # of 256
_MOST_TURN = 20.0  # degrees
_WHOLE = 0.55  # share of its outline; a scrap of a fruit would look wrong elsewhere
_PAINTING_ROUNDS = 6


class Photograph(NamedTuple):
    colour: np.ndarray  # (H, W, 3) uint8
    fruits: np.ndarray  # (H, W) the box whose fruit each pixel shows, or NO_FRUIT
    boxes: np.ndarray  # (F, 4) left, top, right and bottom, in pixels

    def save(self, path: Path) -> None:
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, **self._asdict())

    @property
    def radii(self) -> np.ndarray:
        """(F,) in pixels. A narrow box is of a fruit that is partly hidden."""
        sides = self.boxes[:, 2:] - self.boxes[:, :2]
        return np.maximum(sides.mean(1), 0.9 * sides.max(1)) / 2

    def resized(self, zoom: float) -> Photograph:
        height, width = self.fruits.shape
        size = max(round(width * zoom), 1), max(round(height * zoom), 1)
        colour = Image.fromarray(self.colour).resize(size, Image.Resampling.BILINEAR)
        fruits = Image.fromarray(self.fruits.astype("i4")).resize(size, Image.Resampling.NEAREST)
        zooms = np.tile(np.divide(size, (width, height)), 2)
        return Photograph(np.array(colour), np.array(fruits), self.boxes * zooms)

    def turned(self, degrees: float) -> Photograph:
        """Its middle, turned anticlockwise, with no empty corners. Boxes keep their size."""
        height, width = self.fruits.shape
        cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        reach = abs(cosine) + abs(sine) * max(width / height, height / width)
        left, top = (int(side * (1 - 1 / reach) / 2 + 0.5) for side in (width, height))
        kept = np.s_[top : max(height - top, top + 1), left : max(width - left, left + 1)]
        colour = Image.fromarray(self.colour).rotate(degrees, Image.Resampling.BILINEAR)
        fruits = Image.fromarray(self.fruits.astype("i4")).rotate(degrees, fillcolor=NO_FRUIT)
        middle = np.array([width, height]) / 2
        offsets = (self.boxes[:, :2] + self.boxes[:, 2:]) / 2 - middle
        moves = offsets @ [[cosine, -sine], [sine, cosine]] - offsets - [left, top]
        boxes = self.boxes + np.tile(moves, 2)
        return Photograph(np.array(colour)[kept], np.array(fruits)[kept], boxes)

    def transposed(self) -> Photograph:
        return Photograph(self.colour.swapaxes(0, 1), self.fruits.T, self.boxes[:, [1, 0, 3, 2]])

    def mirrored(self) -> Photograph:
        width = self.fruits.shape[1]
        boxes = self.boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [width, 0, width, 0]
        return Photograph(self.colour[:, ::-1], self.fruits[:, ::-1], boxes)


def read_photographs(folder: Path) -> list[Photograph]:
    """Those that `pcc-ensemble-train outline` wrote there."""
    photographs = []
    for path in sorted(folder.glob("*.npz")):
        try:
            photographs.append(Photograph(**np.load(path)))
        except (OSError, ValueError, TypeError, BadZipFile) as error:
            raise InputError(f"{path} is not an outlined photograph: {error}") from error
    if not photographs:
        raise InputError(f"{folder} holds no photographs; make them with the outline command")
    return photographs


def _greened(rng: np.random.Generator, photograph: Photograph) -> Photograph:
    """Towards the white balance under which its foliage is some leaf's green."""
    foliage = photograph.colour[::4, ::4][photograph.fruits[::4, ::4] == NO_FRUIT]
    if not len(foliage):
        return photograph
    green = random_colour(rng, (0.2, 0.33), (0.2, 0.55), (0.35, 0.6))
    gains = (255 * green / (foliage.mean(0) + 1)).clip(1 / _STRONGEST_GAIN, _STRONGEST_GAIN)
    colour = photograph.colour * (gains ** rng.uniform(0, 1)).astype(np.float32)
    return photograph._replace(colour=colour.clip(0, 255).astype(np.uint8))


def _retouched(rng: np.random.Generator, colour: np.ndarray) -> np.ndarray:
    """As another camera would have taken it."""
    hsv = np.array(Image.fromarray(np.ascontiguousarray(colour)).convert("HSV"))
    hsv[..., 0] += np.uint8(round(rng.normal() * _HUE_SPREAD) % 256)
    image = Image.frombytes("HSV", hsv.shape[1::-1], hsv.tobytes()).convert("RGB")
    image = ImageEnhance.Color(image).enhance(rng.uniform(0.7, 1.4))
    image = ImageEnhance.Contrast(image).enhance(rng.uniform(0.6, 1.15))
    image = image.filter(ImageFilter.GaussianBlur(rng.random() ** 2))
    gamma = np.exp(rng.normal() * 0.2)
    return (255 * (np.arange(256) / 255) ** gamma).astype(np.uint8)[np.array(image)]


def _tile(
    rng: np.random.Generator, photographs: list[Photograph], radius: float, varied: bool
) -> Photograph:
    """One of them, turned at random, with its larger fruit about `radius` pixels in radius."""
    tile = photographs[rng.integers(len(photographs))]
    radii = tile.radii
    usual = np.quantile(radii, 0.7) if len(radii) else _USUAL_FRUIT * tile.fruits.shape[1] / 2
    tile = tile.resized(radius / usual * rng.uniform(0.8, 1.25))
    for _ in range(rng.integers(4)):
        tile = tile.transposed().mirrored()
    tile = tile.mirrored() if rng.random() < 0.5 else tile
    if not varied:
        return tile
    tile = _greened(rng, tile.turned(rng.uniform(-_MOST_TURN, _MOST_TURN)))
    return tile._replace(colour=_retouched(rng, tile.colour))


def mosaic(
    rng: np.random.Generator,
    photographs: list[Photograph],
    size: tuple[int, int],
    radius: float,
    varied: bool = True,
) -> Photograph:
    """Rows of photographs that fill (height, width), with fruit of about that radius in pixels."""
    height, width = size
    colour = np.zeros((height, width, 3), np.uint8)
    fruits = np.full(size, NO_FRUIT, np.int32)
    boxes = np.zeros((0, 4))
    top = 0
    while top < height:
        left = 0
        bottom = height
        while left < width:
            tile = _tile(rng, photographs, radius, varied)
            spare = (np.array(tile.fruits.shape) - [height - top, width - left]).clip(0)
            row, column = rng.integers(spare + 1)
            part = np.s_[row : row + height - top, column : column + width - left]
            shown = tile.fruits[part]
            place = np.s_[top : top + shown.shape[0], left : left + shown.shape[1]]
            colour[place] = tile.colour[part]
            fruits[place] = np.where(shown == NO_FRUIT, NO_FRUIT, shown + len(boxes))
            boxes = np.concatenate([boxes, tile.boxes + np.tile([left - column, top - row], 2)])
            left += shown.shape[1]
            bottom = min(bottom, top + shown.shape[0])
        top = bottom
    return Photograph(colour, fruits, boxes)


def pasted(rng: np.random.Generator, under: Photograph, over: Photograph) -> Photograph:
    """`under` with some fruits of `over`, which has its size, and as many cuttings of its foliage.

    The cuttings have the fruits' outlines, so that a pasted edge says nothing.
    """
    areas = np.bincount(over.fruits[over.fruits != NO_FRUIT], minlength=len(over.boxes))
    is_whole = areas > _WHOLE * np.pi * over.radii**2
    chosen = np.append(is_whole & (rng.random(len(areas)) < rng.uniform(0.5, 1)), False)[
        over.fruits
    ]
    cuttings = np.roll(chosen, rng.integers(chosen.shape), (0, 1))
    cuttings &= ~ndimage.maximum_filter(over.fruits != NO_FRUIT, 5)
    fruits = np.where(chosen, over.fruits + len(under.boxes), under.fruits)
    fruits[cuttings] = NO_FRUIT
    share = ndimage.uniform_filter((chosen | cuttings).astype(np.float32), 2)[..., None]
    colour = (under.colour * (1 - share) + over.colour * share).astype(np.uint8)
    return Photograph(colour, fruits, np.concatenate([under.boxes, over.boxes]))


def without_fruit(rng: np.random.Generator, photograph: Photograph) -> np.ndarray:
    """Its (H, W, 3) colour, with each fruit painted over by another part of the picture."""
    colour = photograph.colour.copy()
    fruit = ndimage.maximum_filter(photograph.fruits != NO_FRUIT, 5)
    for _ in range(_PAINTING_ROUNDS):
        shift = rng.integers(fruit.shape)
        painted = fruit & ~np.roll(fruit, shift, (0, 1))
        colour[painted] = np.roll(colour, shift, (0, 1))[painted]
        fruit &= ~painted
    colour[fruit] = 0
    return colour
