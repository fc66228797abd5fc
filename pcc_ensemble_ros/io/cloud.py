"""The coloured cloud that every reader returns and the pipeline takes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.transform import Transform

NO_COLOUR = 102  # the grey that the networks read as zero
MOST_POINTS = 25_000_000


def check_count(points: int) -> None:
    if points > MOST_POINTS:
        raise InputError(
            f"it has {points:,} points, and a frame may have {MOST_POINTS:,}; crop or thin it"
        )


@dataclass(frozen=True)
class Cloud:
    """Measured points in metres, in the frame of the camera that saw them unless `camera` is given.

    Build one from raw arrays with `Cloud.from_arrays`, which drops the unmeasured points.
    """

    points: np.ndarray  # (N, 3) float32, finite
    colours: np.ndarray | None = None  # (N, 3) uint8 RGB
    labels: np.ndarray | None = None  # (N,) from a user's detector; 0 is not a truss
    camera: Transform | None = None  # from the camera's frame; the identity says it is that one
    up: np.ndarray | None = None  # (3,) unit, if known; else the camera is taken to be upright
    camera_guessed: bool = False  # nobody stated `camera`: it is only the one that TF shows
    warning: str = ""  # what its reader had to guess

    def __len__(self) -> int:
        return len(self.points)

    def painted(self) -> np.ndarray:
        """The colours, or grey for a cloud that has none."""
        return (
            np.full(self.points.shape, NO_COLOUR, np.uint8)
            if self.colours is None
            else self.colours
        )

    def take(self, indices: np.ndarray) -> Cloud:
        """Those points and their colours, as the same camera saw them."""
        colours = None if self.colours is None else self.colours.take(indices, axis=0)
        return Cloud(
            self.points.take(indices, axis=0),
            colours,
            camera=self.camera,
            camera_guessed=self.camera_guessed,
        )

    @classmethod
    def from_arrays(
        cls, points: np.ndarray, colours: np.ndarray | None = None, labels: np.ndarray | None = None
    ) -> Cloud:
        """Take (..., 3) points and colours. Colours are 8-bit, 16-bit, or floats from 0 to 1."""
        if points.shape[-1:] != (3,):
            raise InputError(f"points must have shape (..., 3), not {points.shape}")
        if colours is not None and colours.shape != points.shape:
            raise InputError(f"colours have shape {colours.shape} but points {points.shape}")
        if labels is not None and labels.shape != points.shape[:-1]:
            raise InputError(f"labels have shape {labels.shape} but points {points.shape}")
        check_count(points.size // 3)
        with np.errstate(invalid="ignore", over="ignore"):
            points = np.ascontiguousarray(points, np.float32).reshape(-1, 3)
            x, y, z = points.T
            size = np.abs(x) + np.abs(y) + np.abs(z)
        # Drivers mark a missing measurement with NaN, an infinity or the origin.
        measured = (size > 0) & (size < np.inf)
        if colours is not None:
            colours = _eight_bit(colours.reshape(-1, 3).compress(measured, axis=0))
        labels = None if labels is None else labels.compress(measured)
        return cls(points.compress(measured, axis=0), colours, labels)


def _eight_bit(colours: np.ndarray) -> np.ndarray:
    if colours.dtype == np.uint8:
        return colours
    brightest = colours.max(initial=0)
    if np.isnan(brightest):
        raise InputError("some points have a position but lack a colour; fill or remove them")
    if not (colours.min(initial=0) >= 0 and brightest <= 65535):
        raise InputError("colours must lie from 0 to 1, 255 or 65535")
    if brightest <= 1 and colours.dtype.kind == "f":
        white = 1
    else:
        white = 255 if brightest <= 255 else 65535
    return np.rint(colours * (255 / white)).astype(np.uint8)
