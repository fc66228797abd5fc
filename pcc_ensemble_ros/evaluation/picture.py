"""A before-and-after picture: the camera's view, then each truss from the side."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from scipy.spatial.transform import Rotation

from pcc_ensemble_ros.cropping.viewpoint import find_viewpoint
from pcc_ensemble_ros.io.cloud import Cloud

_PANEL = 260
_PAPER = 245
_INFERRED_TINT = np.array([70, 130, 235])
_TURN = Rotation.from_euler("y", 65, degrees=True).as_matrix()
_MOST_TRUSSES = 4


class Pair(NamedTuple):
    crop: Cloud
    completed: Cloud
    observed: np.ndarray


def tinted(completed: Cloud, observed: np.ndarray) -> np.ndarray:
    """A completed cloud's colours, with the inferred points turned blue."""
    colours = completed.painted()
    return np.where(observed[:, None], colours, 0.3 * colours + 0.7 * _INFERRED_TINT).astype(
        np.uint8
    )


def _draw(
    pixels: np.ndarray, depth: np.ndarray, colours: np.ndarray, size: tuple[int, int], dot: int
) -> tuple[np.ndarray, np.ndarray]:
    """Squares of side `dot`, the nearest on top. Returns colour and depth, NaN where empty."""
    order = np.argsort(depth)
    columns, rows = np.floor(pixels[order]).astype(int).T
    inside = np.flatnonzero((columns >= 0) & (columns < size[0]) & (rows >= 0) & (rows < size[1]))
    ranks = np.full(size[::-1], len(order))
    np.minimum.at(ranks, (rows[inside], columns[inside]), inside)
    ranks = ndimage.minimum_filter(ranks, dot)
    palette = np.vstack([colours[order], np.full(3, _PAPER)])
    return palette[ranks], np.append(depth[order], np.nan)[ranks]


def _labelled(pixels: np.ndarray, text: str) -> Image.Image:
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(15)
    draw.text((8, 6), text, "black", font, stroke_width=2, stroke_fill=(_PAPER,) * 3)
    return image


def _side_views(
    index: int, pair: Pair, crop: np.ndarray, completed: np.ndarray
) -> list[Image.Image]:
    middle = completed.mean(0)
    crop, completed = (crop - middle) @ _TURN.T, (completed - middle) @ _TURN.T
    low, high = completed.min(0)[:2], completed.max(0)[:2]
    zoom = 0.8 * _PANEL / max((high - low).max(), 0.05)
    dot, panels = int(np.clip(0.003 * zoom, 3, 7)), []
    for points, colours, text in (
        (crop, pair.crop.painted(), f"truss {index}: measured"),
        (completed, tinted(pair.completed, pair.observed), "completed (blue: inferred)"),
    ):
        pixels = (points[:, :2] - (low + high) / 2) * zoom + _PANEL / 2
        colour, depth = _draw(pixels, points[:, 2], colours, (_PANEL, _PANEL), dot)
        # Darkening what lies behind its neighbours gives a bare cloud its relief.
        filled = np.nan_to_num(depth, nan=completed[:, 2].max())
        behind = (filled - ndimage.minimum_filter(filled, 5)) * np.isfinite(depth) * zoom
        shade = 1 - 0.5 * np.tanh(ndimage.uniform_filter(behind, 3) / 12) * np.isfinite(depth)
        panels.append(_labelled(colour * shade[..., None], text))
    return panels


def before_and_after(scene: Cloud, pairs: Sequence[Pair]) -> Image.Image:
    if not len(scene):
        return _labelled(np.full((_PANEL, _PANEL, 3), _PAPER), "no points")
    viewpoint = find_viewpoint(scene, camera_needed=False)

    def optical(cloud: Cloud) -> np.ndarray:
        return (cloud.points - viewpoint.origin) @ viewpoint.axes.T

    def tangents(points: np.ndarray) -> np.ndarray:
        return (points[:, :2] / np.maximum(points[:, 2:], 1e-3)).clip(-2, 2)

    points = optical(scene)
    low, high = np.quantile(tangents(points), [0.001, 0.999], axis=0)
    zoom = min(np.array([4, 2]) * _PANEL / np.maximum(high - low, 1e-3))
    size = max(int((high - low)[0] * zoom), _PANEL), 2 * _PANEL
    dot = int(np.clip(np.ceil(np.sqrt(size[0] * size[1] / len(scene))), 2, 5))
    colour, _ = _draw((tangents(points) - low) * zoom, points[:, 2], scene.painted(), size, dot)
    overview = _labelled(colour, "camera")

    largest_first = np.argsort([-len(pair.crop) for pair in pairs], kind="stable")
    shown = sorted(largest_first[:_MOST_TRUSSES].tolist())
    sheet = Image.new("RGB", (size[0] + len(shown) * _PANEL, size[1]))
    for index, pair in enumerate(pairs):
        outline = (tangents(optical(pair.completed)) - low) * zoom
        draw = ImageDraw.Draw(overview)
        draw.rectangle([*outline.min(0), *outline.max(0)], outline="white", width=2)
        draw.text(tuple(outline.min(0) + 4), str(index), "white", ImageFont.load_default(15))
    sheet.paste(overview)
    for column, index in enumerate(shown):
        pair = pairs[index]
        panels = _side_views(index, pair, optical(pair.crop), optical(pair.completed))
        for row, panel in enumerate(panels):
            sheet.paste(panel, (size[0] + column * _PANEL, row * _PANEL))
    return sheet
