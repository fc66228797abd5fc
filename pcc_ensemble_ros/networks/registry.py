"""Every network that a checkpoint may name."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from torch import nn

from pcc_ensemble_ros.networks.cascade import Cascade
from pcc_ensemble_ros.networks.combiner import Combiner
from pcc_ensemble_ros.networks.cpnet import CPNet
from pcc_ensemble_ros.networks.foldingnet import FoldingNet
from pcc_ensemble_ros.networks.grnet import GRNet
from pcc_ensemble_ros.networks.pcn import PCN
from pcc_ensemble_ros.networks.pointr import PoinTr
from pcc_ensemble_ros.networks.segmenter import Segmenter
from pcc_ensemble_ros.networks.snowflakenet import SnowflakeNet
from pcc_ensemble_ros.networks.topnet import TopNet
from pcc_ensemble_ros.networks.trussnet import TrussNet

Networks = dict[str, Callable[..., nn.Module]]

CROPPERS: Networks = {"segmenter": Segmenter}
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
NETWORKS = CROPPERS | LEARNERS | {"combiner": Combiner}
