"""Looks closely at a truss's base: every cell votes for the stalks along its ray."""

from __future__ import annotations

from collections.abc import Sequence

from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.networks.trussnet import TrussNet

# A cell casts three votes, each with `StemTraits`: for the marked truss's rachis and its peduncle
# where they are in sight, and for a main stem or side shoot, seen or hidden.
RACHIS, MAIN_STEM, PEDUNCLE = range(3)


class StalkNet(TrussNet):
    """Its input is a close-up, whose mask marks the truss's fruits."""

    typical_radii = (0.04, 0.08, 0.04)
    off_mask_prior = 100.0  # a stalk's depth may come from any pixel

    def __init__(self, widths: Sequence[int], profile: Profile) -> None:
        super().__init__(widths, profile.close_up)
