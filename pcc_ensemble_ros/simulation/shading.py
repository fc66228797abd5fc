"""Patterns and light: the colour of what each ray met."""

from __future__ import annotations

import numpy as np
from numba import njit

from pcc_ensemble_ros.simulation.solids import (
    CREASED,
    PICTURED,
    PINNATE,
    PRINTED,
    RIBBED,
    SHOULDERED,
    SLOTTED,
    THICKET,
    VEINED,
)

_TRANSLUCENCY = 0.55  # of a leaflet
_SAP = (1.2, 1.3, 0.3)  # light turns yellow-green on its way through
_LATTICE = np.random.default_rng(0).random((64, 64)).astype(np.float32)


@njit(inline="always")
def _cell(u: float, v: float) -> float:
    return _LATTICE[int(np.floor(u)) & 63, int(np.floor(v)) & 63]


@njit(inline="always")
def _noise(u: float, v: float) -> float:
    a, b = u - np.floor(u), v - np.floor(v)
    near = _cell(u, v) * (1 - a) + _cell(u + 1, v) * a
    return near * (1 - b) + (_cell(u, v + 1) * (1 - a) + _cell(u + 1, v + 1) * a) * b


@njit(inline="always")
def _mix(pattern: int, u: float, v: float, y: float, z: float) -> float:
    """The second colour's share at texture position (u, v) and unit-shape position (y, z)."""
    if pattern in (SHOULDERED, RIBBED):
        return min(max(1.1 * z - 0.3 + 0.6 * (_noise(u, v) - 0.5), 0.0), 1.0)
    if pattern == SLOTTED:
        a, b = u - np.floor(u) - 0.5, v - np.floor(v) - 0.5
        return 1.0 * ((a + b) ** 2 * 3 + (a - b) ** 2 * 14 < 1)
    if pattern == PRINTED:
        lettering = _cell(u, v * 2) > 0.6 and _cell(u * 9, v * 9) > 0.5
        return 1.0 * ((_noise(u, v) > 0.58) != lettering)
    if pattern == PICTURED:
        # Shaded discs, like the fruit on a carton.
        a, b = u - np.floor(u) - 0.5, v - np.floor(v) - 0.5
        inside = 1 - (a * a + b * b) / (0.03 + 0.2 * _cell(u, v + 9))
        return (0.7 + 0.3 * inside) * (inside > 0 and _cell(u, v) > 0.4)
    if pattern == VEINED:
        return max(0.6 * _noise(u, v), 1 - 12 * abs(y))
    if pattern == THICKET:
        clumps = 0.45 * _noise(0.3 * u, 0.3 * v) + 0.55 * _noise(u + _noise(v, u), v + 0.4 * u)
        return min(max(3.5 * (clumps + 0.25 * _noise(2.9 * u, 2.9 * v)) - 1.75, 0.0), 1.0)
    return 0.7 * _noise(u, v) + 0.3 * _noise(3.7 * u, 3.7 * v)


@njit(inline="always")
def _relief(
    pattern: int, solid: int, u: float, v: float, x: float, y: float, mix: float
) -> tuple[float, float, float]:
    """How far the normal tips along the solid's x and y, and the second colour's new share."""
    if pattern == RIBBED:
        phase = (6 + solid % 6) * np.arctan2(y, x)
        slope = 0.33 * np.sin(phase)
        return -y * slope, x * slope, min(mix + 0.15 * max(np.cos(phase), 0.0) ** 2, 1.0)
    along = _noise(u, v) - 0.5
    across = _noise(v + 17, u) - 0.5
    if pattern == CREASED:
        return along, across, mix
    between_veins = 3.5 * x - 2.5 * abs(y) + 0.3 * along
    between_veins -= np.floor(between_veins) + 0.5
    vein = max(1 - 16 * abs(y), 6 * abs(between_veins) - 2.4, 0.45 * mix)
    return 0.7 * along + 0.55 * between_veins, 0.7 * across + (0.2 if y > 0 else -0.2), vein


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def shade(
    points: np.ndarray,
    owner: np.ndarray,
    normals: np.ndarray,
    centres: np.ndarray,
    axes: np.ndarray,
    paints: np.ndarray,
    lights: np.ndarray,
    ambient: float,
    shadow: np.ndarray,
    sunlit: np.ndarray,
) -> np.ndarray:
    """(H, W, 3) linear light. Each row of `lights` is a direction towards it and a strength.

    `shadow` (H, W) dims all light. `sunlit` (H, W) is the share of the first that arrives.
    """
    image = np.zeros(points.shape, np.float32)
    extents = np.sqrt((axes * axes).sum(1))
    local = np.empty(3)
    for row in range(owner.shape[0]):
        for column in range(owner.shape[1]):
            solid = owner[row, column]
            if solid < 0:
                continue
            px, py, pz = points[row, column, 0], points[row, column, 1], points[row, column, 2]
            for axis in range(3):
                local[axis] = (
                    (px - centres[solid, 0]) * axes[solid, 0, axis]
                    + (py - centres[solid, 1]) * axes[solid, 1, axis]
                    + (pz - centres[solid, 2]) * axes[solid, 2, axis]
                ) / extents[solid, axis]
            pattern, frequency = int(paints[solid, 6]), paints[solid, 7]
            u = (local[0] + 0.6 * local[1]) * frequency + 7.3 * solid
            v = (local[2] + 0.8 * local[1]) * frequency
            mix = _mix(pattern, u, v, local[1] / extents[solid, 1], local[2] / extents[solid, 2])

            back = -1 / np.sqrt(px * px + py * py + pz * pz)
            ex, ey, ez = px * back, py * back, pz * back
            nx, ny, nz = normals[row, column, 0], normals[row, column, 1], normals[row, column, 2]
            facing = nx * ex + ny * ey + nz * ez
            scale = (1.0 if facing > 0 else -1.0) / np.sqrt(nx * nx + ny * ny + nz * nz)
            nx, ny, nz, facing = nx * scale, ny * scale, nz * scale, facing * scale
            if pattern in (RIBBED, PINNATE, CREASED):
                x = local[0] / extents[solid, 0]
                y = local[1] / extents[solid, 1]
                tip_x, tip_y, mix = _relief(pattern, solid, u, v, x, y, mix)
                tip_x /= extents[solid, 0]
                tip_y /= extents[solid, 1]
                nx += tip_x * axes[solid, 0, 0] + tip_y * axes[solid, 0, 1]
                ny += tip_x * axes[solid, 1, 0] + tip_y * axes[solid, 1, 1]
                nz += tip_x * axes[solid, 2, 0] + tip_y * axes[solid, 2, 1]
                scale = 1 / np.sqrt(nx * nx + ny * ny + nz * nz)
                nx, ny, nz = nx * scale, ny * scale, nz * scale
                facing = abs(nx * ex + ny * ey + nz * ez)
            diffuse, highlight, through = 0.0, 0.0, 0.0
            for light in range(len(lights)):
                lx, ly, lz = lights[light, 0], lights[light, 1], lights[light, 2]
                incidence = nx * lx + ny * ly + nz * lz
                strength = lights[light, 3] * (sunlit[row, column] if light == 0 else 1.0)
                if incidence > 0:
                    diffuse += incidence * strength
                    mirrored = 2 * incidence * facing - (lx * ex + ly * ey + lz * ez)
                    miss = (1 - mirrored) * paints[solid, 9]
                    highlight += strength * max(1 - miss / 4, 0.0) ** 4
                elif pattern == PINNATE:
                    through -= incidence * strength * _TRANSLUCENCY
            lit = 1 - shadow[row, column]
            light_here = (ambient * (0.7 + 0.3 * facing) + diffuse) * lit
            shine = paints[solid, 8] * (highlight * lit + 0.03 * (1 - facing) ** 2)
            for channel in range(3):
                albedo = paints[solid, channel] * (1 - mix) + paints[solid, 3 + channel] * mix
                image[row, column, channel] = albedo * albedo * light_here + shine
                if through > 0:
                    image[row, column, channel] += albedo * albedo * through * _SAP[channel]
    return image
