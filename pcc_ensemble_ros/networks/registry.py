"""Every network that a checkpoint may name."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import nn

from pcc_ensemble_ros.networks.cascade import Cascade
from pcc_ensemble_ros.networks.combiner import Combiner
from pcc_ensemble_ros.networks.cpnet import CPNet
from pcc_ensemble_ros.networks.foldingnet import FoldingNet
from pcc_ensemble_ros.networks.grnet import GRNet
from pcc_ensemble_ros.networks.linker import Linker
from pcc_ensemble_ros.networks.pcn import PCN
from pcc_ensemble_ros.networks.pointr import PoinTr
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.networks.segmenter import Segmenter
from pcc_ensemble_ros.networks.snowflakenet import SnowflakeNet
from pcc_ensemble_ros.networks.stalknet import StalkNet
from pcc_ensemble_ros.networks.topnet import TopNet
from pcc_ensemble_ros.networks.trussnet import TrussNet

Networks = dict[str, Callable[..., nn.Module]]

# These have a `Profile`.
UNETS: Networks = {"segmenter": Segmenter, "trussnet": TrussNet, "stalknet": StalkNet}
PUBLISHED: Networks = {
    "foldingnet": FoldingNet,
    "pcn": PCN,
    "topnet": TopNet,
    "grnet": GRNet,
    "snowflakenet": SnowflakeNet,
    "pointr": PoinTr,
    "cpnet": CPNet,
}
POINT_NETWORKS = PUBLISHED | {"cascade": partial(Cascade, PUBLISHED)}
LEARNERS: Networks = {"trussnet": TrussNet} | POINT_NETWORKS
NETWORKS = UNETS | POINT_NETWORKS | {"combiner": Combiner, "linker": Linker}


def make_network(name: str, sizes: dict[str, Any], profile: Profile | None) -> nn.Module:
    """With random weights."""
    if name in UNETS:
        return UNETS[name](**sizes, profile=profile)
    return NETWORKS[name](**sizes)
