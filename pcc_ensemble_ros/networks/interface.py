"""What a member is given and what it returns, all in a crop's normalised frame.

That frame has z along the camera's ray to the crop and x along the crop's long side. The camera
sits at (0, 0, -distance), and the view spans x from -1 to 1 where z is 0.
"""

from __future__ import annotations

from typing import NamedTuple

from torch import Tensor

from pcc_ensemble_ros.ops.rasterize import Raster

VIEW_HEIGHT, VIEW_WIDTH = 112, 160
PIXEL = 2 / VIEW_WIDTH
HIDDEN = 0.08  # a fruit with less of its outline in sight counts as inferred
AXIS_WEIGHTS = 1, 1, 0.6  # of x, y and z when matching positions: depth is the less certain
ACCEPTED = 0.5  # the confidence from which a fruit or a piece of stem counts


class Observation(NamedTuple):
    """B crops, each with its surroundings, which tell an occluder from an outline."""

    view: Raster  # depth is measured from the camera, in normalised units
    distance: Tensor  # (B,)
    scale: Tensor  # (B,) metres per unit


class Fruits(NamedTuple):
    """Ellipsoids, (B, K, ...). Unused slots have confidence 0."""

    centres: Tensor
    radii: Tensor  # of the sphere of equal volume
    shapes: Tensor  # (B, K, 5) logarithm of the stretch: xx, yy, xy, xz, yz
    ripeness: Tensor
    visible: Tensor
    belonging: Tensor  # chance that it hangs on this truss and not on a neighbour
    error: Tensor  # expected distance from the true centre
    confidence: Tensor  # that it exists and is this truss's to report


class Stem(NamedTuple):
    """Short pieces of stem, seen or hidden, (B, S, ...). Unused slots have confidence 0."""

    centres: Tensor
    directions: Tensor  # unit, towards the plant
    radii: Tensor
    main: Tensor  # chance that it is rachis or peduncle, and not a pedicel
    peduncle: Tensor
    visible: Tensor
    error: Tensor
    confidence: Tensor


class Completion(NamedTuple):
    """A row for each crop and member, members varying fastest."""

    points: Tensor  # (B, P, 3)
    parts: Tensor  # (B, P) each point's fruit, or K + its piece of stem; -1 if there is none
    fruits: Fruits
    stem: Stem
