"""What a trussnet is given, in a crop's normalised frame.

That frame has z along the camera's ray to the crop and x along the crop's long side. The camera
sits at (0, 0, -distance), and the view spans x from -1 to 1 where z is 0.
"""

from __future__ import annotations

from typing import NamedTuple

from torch import Tensor

from pcc_ensemble_ros.ops.rasterize import Raster


class Observation(NamedTuple):
    """B crops, each with its surroundings, which tell an occluder from an outline."""

    view: Raster  # depth is measured from the camera, in normalised units
    distance: Tensor  # (B,)
    scale: Tensor  # (B,) metres per unit

    def tensors(self) -> tuple[Tensor, ...]:
        """In the order of trussnet's arguments."""
        return (*self.view, self.distance, self.scale)
