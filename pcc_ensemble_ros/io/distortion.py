"""The distortion models of sensor_msgs/CameraInfo, forwards and backwards.

A ray is the complex number x/z + iy/z, so that one array holds both of its coordinates.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pcc_ensemble_ros.errors import InputError

_POLYNOMIAL = "", "plumb_bob", "rational_polynomial"
_FISHEYE = "equidistant", "fisheye"
_POLYNOMIAL_TERMS = 12  # OpenCV's k1 k2 p1 p2 k3 k4 k5 k6 s1 s2 s3 s4
_FISHEYE_TERMS = 4
_NEWTON_STEPS = 12
_NUDGE = 1e-6  # for derivatives by finite differences
_CONVERGED = 1e-6  # a thousandth of a pixel at a focal length of 1000


@dataclass(frozen=True)
class Distortion:
    model: str = ""
    coefficients: tuple[float, ...] = ()

    def __bool__(self) -> bool:
        return any(self.coefficients)

    @property
    def supported(self) -> bool:
        terms = _FISHEYE_TERMS if self.model in _FISHEYE else _POLYNOMIAL_TERMS
        return self.model in _POLYNOMIAL + _FISHEYE and not any(self.coefficients[terms:])

    def _terms(self, count: int) -> tuple[float, ...]:
        if not self.supported:
            raise InputError(
                f"the distortion model {self.model!r} with {len(self.coefficients)} coefficients "
                "is not supported; give rectified images, and set image_kind to rectified"
            )
        return (self.coefficients + (0.0,) * count)[:count]

    def apply(self, rays: np.ndarray) -> np.ndarray:
        """Where the lens bends each ray to."""
        if self.model in _FISHEYE:
            k1, k2, k3, k4 = self._terms(_FISHEYE_TERMS)
            radius = np.maximum(np.abs(rays), _NUDGE)
            angle = np.arctan(radius)
            return rays * (angle * np.polyval([k4, k3, k2, k1, 1], angle**2) / radius)
        k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4 = self._terms(_POLYNOMIAL_TERMS)
        x = rays.real
        y = rays.imag
        r2 = x * x + y * y
        radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
        bent_x = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x) + r2 * (s1 + r2 * s2)
        bent_y = y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y) + r2 * (s3 + r2 * s4)
        return bent_x + 1j * bent_y

    def undo(self, bent: np.ndarray) -> np.ndarray:
        """The rays that the lens bends to `bent`, by Newton's method.

        A polynomial folds back outside the area that was calibrated. There the answer is NaN.
        """
        rays = bent
        with np.errstate(all="ignore"):
            for _ in range(_NEWTON_STEPS):
                reached = self.apply(rays)
                along_x = (self.apply(rays + _NUDGE) - reached) / _NUDGE
                along_y = (self.apply(rays + 1j * _NUDGE) - reached) / _NUDGE
                determinant = _cross(along_x, along_y)
                miss = bent - reached
                rays = rays + (_cross(miss, along_y) + 1j * _cross(along_x, miss)) / determinant
            unfolded = (determinant > 0) & (along_x.real > 0)
            return np.where((np.abs(miss) < _CONVERGED) & unfolded, rays, complex(np.nan, np.nan))


def _cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first.real * second.imag - first.imag * second.real
