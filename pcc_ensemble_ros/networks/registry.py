"""Every network that a checkpoint may name."""

from __future__ import annotations

from collections.abc import Callable

from torch import nn

from pcc_ensemble_ros.networks.segmenter import Segmenter
from pcc_ensemble_ros.networks.trussnet import TrussNet

CROPPERS: dict[str, Callable[..., nn.Module]] = {"segmenter": Segmenter}
LEARNERS: dict[str, Callable[..., nn.Module]] = {"trussnet": TrussNet}
NETWORKS = CROPPERS | LEARNERS
