"""Sun, sky and lamps over a greenhouse, and the shadows that they cast."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numba import njit

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.simulation.geometry import frames_along, headings, log_uniform, unit
from pcc_ensemble_ros.simulation.raycast import raycast_crowd
from pcc_ensemble_ros.simulation.sensor import smooth_noise
from pcc_ensemble_ros.simulation.shading import shade
from pcc_ensemble_ros.simulation.solids import Solids

# Gains on 8-bit red, green and blue.
LAMPS = {
    "white": (1.0, 1.0, 1.0),
    "pink": (1.15, 0.8, 1.5),
    "magenta": (1.1, 0.4, 1.0),
    "sodium": (1.25, 0.92, 0.4),
}
_SUN_DISTANCE = 8.0
_SHADOW_WIDTH = 1.5  # metres
_SHADOW_PIXELS = 288
_SUN_CAMERA = Camera.centred(
    _SHADOW_PIXELS, _SHADOW_PIXELS, _SHADOW_PIXELS * _SUN_DISTANCE / _SHADOW_WIDTH
)
_SHADOW_BIAS = 0.009  # keeps a surface from shading itself
_LARGEST_CASTER = 2.0  # the floor and walls would put everything in the dark
_OPEN_LIGHT = 0.6  # share of the sun beyond the shadow map


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _sunlit(
    points: np.ndarray, projection: np.ndarray, shadow_map: np.ndarray, softness: float
) -> np.ndarray:
    """(H, W) share of the sun at `points`. The (3, 4) `projection` takes them into the map."""
    sunlit = np.empty(points.shape[:2], np.float32)
    last = len(shadow_map) - 1
    for row in range(points.shape[0]):
        for column in range(points.shape[1]):
            x, y, z = points[row, column, 0], points[row, column, 1], points[row, column, 2]
            depth = (
                projection[2, 0] * x
                + projection[2, 1] * y
                + projection[2, 2] * z
                + projection[2, 3]
            )
            u = (
                projection[0, 0] * x
                + projection[0, 1] * y
                + projection[0, 2] * z
                + projection[0, 3]
            ) / depth
            v = (
                projection[1, 0] * x
                + projection[1, 1] * y
                + projection[1, 2] * z
                + projection[1, 3]
            ) / depth
            inside = min(u, v, last - u, last - v)
            if inside <= 0:
                sunlit[row, column] = _OPEN_LIGHT
                continue
            share = 0.0
            for j in range(int(v), int(v) + 2):
                for i in range(int(u), int(u) + 2):
                    behind = (depth - _SHADOW_BIAS - shadow_map[j, i]) / softness
                    share += (1 - abs(u - i)) * (1 - abs(v - j)) * min(max(1 - behind, 0.0), 1.0)
            fade = min(inside / (0.08 * last), 1.0)
            sunlit[row, column] = _OPEN_LIGHT + (share - _OPEN_LIGHT) * fade
    return sunlit


@dataclass(frozen=True)
class Daylight:
    """The light on one view, in its optical frame."""

    lights: np.ndarray  # as `shade` takes them: the sun, the sky, and a fill from the aisle
    ambient: float
    sky: np.ndarray  # (3,) linear light where a ray meets nothing
    into_sun: Transform
    shadow_map: np.ndarray  # depth as the sun sees it

    @classmethod
    def random(
        cls,
        rng: np.random.Generator,
        solids: Solids,
        pose: Transform,
        focus: np.ndarray,
        backlit: bool,
    ) -> Daylight:
        """Light on `solids` in the world, with shadows around the point `focus` in the view."""
        azimuth = rng.normal(np.pi / 2, 0.5) if backlit else rng.normal(-np.pi / 2, 1.1)
        sun = headings(azimuth, rng.uniform(0.15, 0.8) if backlit else rng.uniform(0.25, 1.3))
        sun_pose = Transform(frames_along(-sun), pose(focus) + sun * _SUN_DISTANCE)
        shapes, centres, axes, *_ = solids.columns()
        near = np.abs(sun_pose.inverse()(centres)[:, :2]) < _SHADOW_WIDTH / 2 + 0.2
        casters = np.flatnonzero(near[:, 0] & near[:, 1])
        casters = casters[
            np.einsum("nij,nij->n", axes[casters], axes[casters]) < _LARGEST_CASTER**2
        ]
        shadow_map = raycast_crowd(
            _SUN_CAMERA, sun_pose.inverse(), shapes[casters], centres[casters], axes[casters]
        )[0]
        shadow_map = np.minimum(shadow_map, 2 * _SUN_DISTANCE)
        if rng.random() < 0.3:
            # A canopy overhead lets through only specks of sun.
            canopy = smooth_noise(rng, shadow_map.shape, rng.uniform(3, 14)) < rng.uniform(-0.5, 1)
            shadow_map[canopy] = 0

        fill = unit(rng.normal(size=3) * 0.5 - [0, 0, 1])
        directions = np.stack([sun @ pose.rotation, pose.rotation[2], fill])
        sunny = backlit or rng.random() < 0.55
        strengths = [
            log_uniform(rng, 0.6, 2.2) if sunny else rng.uniform(0.1, 0.5),
            rng.uniform(0.1, 0.5),
            rng.uniform(0.05, 0.2 if backlit else 0.45),
        ]
        brightness = log_uniform(rng, 1.5, 6) if backlit else log_uniform(rng, 0.3, 2.5)
        sky = brightness * (1 - rng.random() ** 2 * np.array([0.4, 0.2, 0]))
        lights = np.column_stack([directions, strengths])
        return cls(lights, rng.uniform(0.15, 0.5), sky, sun_pose.inverse().after(pose), shadow_map)

    def shine(
        self,
        solids: Solids,
        lens: np.ndarray,
        points: np.ndarray,
        owner: np.ndarray,
        normals: np.ndarray,
        shadow: np.ndarray,
    ) -> np.ndarray:
        """(H, W, 3) linear light at `points`, which are measured from a lens at `lens`."""
        _, centres, axes, paints, *_ = solids.columns()
        projection = _SUN_CAMERA.matrix @ np.column_stack(
            [self.into_sun.rotation, self.into_sun(lens)]
        )
        sunlit = _sunlit(points, projection, self.shadow_map, _SHADOW_BIAS)
        light = shade(
            points,
            owner,
            normals,
            centres - lens,
            axes,
            paints,
            self.lights,
            self.ambient,
            shadow,
            sunlit,
        )
        light[owner < 0] = self.sky
        return light
