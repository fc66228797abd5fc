"""Fits the cut's confidence, and the scale of its bound, on simulated greenhouses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from pcc_ensemble_ros.cropping.crops import Crops
from pcc_ensemble_ros.description.cut import Site
from pcc_ensemble_ros.description.cut_evidence import CutCalibration, Evidence
from pcc_ensemble_ros.description.cutter import Base, CloseUpCutter
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.evaluation.cut_scores import RIGHT, judge_cut
from pcc_ensemble_ros.evaluation.scores import Matching
from pcc_ensemble_ros.evaluation.sweeps import CALIBRATION_SEED, SWEEPS, simulate
from pcc_ensemble_ros.evaluation.truth import LabelledFrame
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.results import Cut
from pcc_ensemble_ros.settings import Settings

_SHARES = (
    (SWEEPS["rows"]["de-leafed"], 0.45),
    (SWEEPS["rows"]["all"], 0.15),
    (SWEEPS["shoots"]["thin"], 0.2),
    (SWEEPS["hanging"]["all"], 0.2),
)
_RIDGE = 1.0  # on the weights of standardised evidence
_FEWEST_SITES = 10  # of each outcome


class Trial(NamedTuple):
    site: Site
    miss: float  # metres from the true peduncle
    on_stem: bool


def trials(pipeline: Pipeline, frames: Iterable[LabelledFrame]) -> Iterator[Trial]:
    """Every site that passes the rules, however sure."""
    cutter = pipeline.describer.cutter
    if not isinstance(cutter, CloseUpCutter):
        raise InputError("the ensemble reads no fruit or stem, so it finds no cuts")
    sites: list[Site | str] = []

    def note_sites(crops: Crops, bases: Sequence[Base]) -> list[Cut]:
        sites[:] = cutter.sites(crops, bases)
        return [Cut(None, valid=False)] * len(bases)

    pipeline.describer = replace(pipeline.describer, cutter=note_sites)
    for frame in frames:
        result = pipeline(frame.cloud)
        owners = Matching.of(frame, result).owners
        # A check of the colour may have run the pipeline again, on another cloud.
        for index, site in enumerate(sites if len(sites) == len(result.trusses) else []):
            if isinstance(site, Site):
                yield Trial(site, *judge_cut(frame, site.place, owners.get(index)))


def fit_calibration(found: Sequence[Trial]) -> CutCalibration:
    """Logistic regression of whether a site is right on its evidence."""
    evidence = np.array([trial.site.evidence for trial in found])
    right = np.array([trial.miss < RIGHT for trial in found])
    if min(right.sum(), (~right).sum()) < _FEWEST_SITES:
        raise InputError(f"{len(found)} sites are too few to calibrate on; raise --frames")
    middle = evidence.mean(0)
    spread = evidence.std(0) + 1e-6
    inputs = np.column_stack([(evidence - middle) / spread, np.ones(len(right))])
    ridge = _RIDGE * (np.arange(inputs.shape[1]) < len(middle))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = inputs @ weights
        value = (np.logaddexp(0, odds) - right * odds).sum() + ridge @ weights**2 / 2
        return value, (expit(odds) - right) @ inputs + ridge * weights

    *standardised, bias = minimize(loss, np.zeros(inputs.shape[1]), jac=True).x
    weights = np.array(standardised) / spread
    ratios = [trial.miss / trial.site.error for trial in found if trial.miss < RIGHT]
    return CutCalibration(
        bias=round(float(bias - weights @ middle), 3),
        weights=Evidence(*weights.round(3).tolist()),
        error_scale=round(float(np.quantile(ratios, 0.9)), 2),
    )


def calibration_frames(count: int) -> Iterator[LabelledFrame]:
    return chain.from_iterable(
        simulate(condition, round(share * count), CALIBRATION_SEED + index, surfaces=False)
        for index, (condition, share) in enumerate(_SHARES)
    )


def calibrate_cuts(settings: Settings, frames: int) -> CutCalibration:
    return fit_calibration(list(trials(Pipeline(settings), calibration_frames(frames))))
