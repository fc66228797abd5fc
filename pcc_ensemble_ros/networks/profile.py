"""What a segmenter, trussnet or stalknet assumes of its input. Its checkpoint carries this."""

from __future__ import annotations

from dataclasses import dataclass, replace

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.schema import setting

STRIDES = 2, 4, 8


@dataclass(frozen=True)
class Profile:
    focal: float = setting(256.0, "At which the segmenter sees a cloud, in pixels.", 64, 2048)
    view_width: int = setting(160, "Of trussnet's view of a crop, in pixels.", 64, 1024)
    view_height: int = setting(112, "Of that view.", 64, 1024)
    stride: int = setting(4, "Pixels along the side of a cell, for which a network answers.")
    smallest_fruit: float = setting(0.012, "Diameter, in metres.", low=0)
    largest_fruit: float = setting(0.13, "Diameter, in metres.", low=0)
    # Beyond it, a cherry tomato is under a cell of the view.
    largest_crop: float = setting(0.9, "Metres across.", low=0)
    # Three points across a cherry tomato.
    widest_gap: float = setting(0.008, "Metres between a crop's points.", low=0)
    close_up_size: int = setting(112, "Pixels along a side of stalknet's close-up.", 64, 1024)
    close_up_span: float = setting(0.14, "Metres across that close-up.", 0.01, 1)

    def __post_init__(self) -> None:
        if self.stride not in STRIDES:
            raise InputError(f"'profile.stride' must be one of {STRIDES}, not {self.stride}")
        if any(side % self.stride for side in (*self.view_size, self.close_up_size)):
            raise InputError(
                "the sides of the view and the close-up must be multiples of 'profile.stride'"
            )

    @property
    def close_up(self) -> Profile:
        """The same with the close-up as its view."""
        return replace(self, view_width=self.close_up_size, view_height=self.close_up_size)

    @property
    def pixel(self) -> float:
        """A pixel's side in a crop's normalised frame, where the view is 2 wide."""
        return 2 / self.view_width

    @property
    def cell(self) -> float:
        return self.stride * self.pixel

    @property
    def view_size(self) -> tuple[int, int]:
        return self.view_height, self.view_width

    @property
    def grid_size(self) -> tuple[int, int]:
        """The view's rows and columns of cells."""
        return self.view_height // self.stride, self.view_width // self.stride
