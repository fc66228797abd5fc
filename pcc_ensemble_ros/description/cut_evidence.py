"""Weighs what the networks say of a place into the chance that a cut there is right."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from pcc_ensemble_ros.resources import CONFIG
from pcc_ensemble_ros.schema import read_yaml

_SUREST = 0.999


class Evidence(NamedTuple):
    """Numbers for one place, or arrays for several."""

    # Stalknet's, in the first close-up.
    close_up: Any  # log-odds that it is this truss's peduncle
    log_error: Any
    rachis_gap: Any  # from 0 to 1: how far the traced stalk stops short of the rachis
    # The linker's, in log-odds.
    linker: Any  # that this truss's peduncle is there
    shoot: Any  # that a stem is
    attachment: Any  # that the stalk there bears this truss
    cohesion: Any  # that the truss's least sure fruit belongs to it
    # The place's.
    steepness: Any  # sine of the stalk's slope: a shoot climbs, and a peduncle arches outward
    fruit_gap: Any  # logarithm of the distance to the nearest fruit
    # From a close-up that is centred on the place.
    second_close_up: Any = 0.0
    second_support: Any = 0.0  # logarithm of the summed chances of its votes there
    shift: Any = 0.0  # from 0 to 1: how far aside it puts the stalk
    measured: Any = 0.0  # from 0 to 1: how much of the stalk's skin has depth that agrees


def log_odds(chance: Any) -> Any:
    return logit(np.clip(chance, 1 - _SUREST, _SUREST))


@dataclass(frozen=True)
class CutCalibration:
    """As `pcc-ensemble-train calibrate-cuts` fits it."""

    bias: float
    weights: Evidence
    error_scale: float  # from a site's expected error to its 90% bound

    @classmethod
    def shipped(cls) -> CutCalibration:
        values = read_yaml(CONFIG / "cut_calibration.yaml")
        return cls(values["bias"], Evidence(**values["weights"]), values["error_scale"])

    def confidence(self, evidence: Evidence) -> float:
        return float(expit(self.bias + np.dot(self.weights, evidence)))
