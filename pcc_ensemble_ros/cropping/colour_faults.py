"""Notices colour that is missing or in the wrong order, which can also leave some fruit found."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pcc_ensemble_ros.cropping.sampling import sample_of
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.results import Rejection, Result

_SAMPLES = 2000
_FEWEST_POINTS = 100
_GREY_SPREAD = 2  # levels between channels, which compression may leave
_LEAST_BLUE_SHARE = 0.002  # of a scene: about one truss at a metre

# Exchanging red and blue must multiply the harvest by this, and add this much besides.
_CLEAR_FACTOR = 1.25
_CLEAR_MARGIN = 1.5


def _bluish(cloud: Cloud) -> float:
    """The share of teal and blue, which is how green and red fruit look when swapped. Red is not
    the weakest channel under a pink or magenta lamp.
    """
    red, green, blue = sample_of(cloud, _SAMPLES).painted().T.astype(np.float32)
    lacks_red = (blue > 1.1 * red) & (green > 0.9 * red) & (np.maximum(green, blue) > 1.4 * red + 5)
    return float(lacks_red.mean())


def _harvest(result: Result) -> float:
    """A green fruit counts once and a red one twice, since swapped colour makes all look green."""
    return sum(1 + fruit.ripeness for truss in result.trusses for fruit in truss.fruits)


def check_colour(cloud: Cloud, result: Result, process: Callable[[Cloud], Result]) -> Result:
    """Under a fault of colour, what fruit is found has a false ripeness, so none is offered
    unless a user's own mask has chosen it.
    """
    fault = colour_fault(cloud, result, process)
    if not fault:
        return result
    if cloud.labels is not None:
        return replace(result, warning=fault)
    withheld = [Rejection(truss.crop, "the cloud's colour is faulty") for truss in result.trusses]
    return replace(result, trusses=[], rejected=result.rejected + withheld, warning=fault)


def colour_fault(cloud: Cloud, result: Result, process: Callable[[Cloud], Result]) -> str:
    """What is wrong with the colour of a cloud that `process` turned into `result`, or nothing.

    A crate or the sky may be blue too, so a suspect cloud is processed again with red and blue
    exchanged. Where trusses were found, only their own colour can raise that suspicion.
    """
    if cloud.colours is None or len(cloud) < _FEWEST_POINTS:
        return ""
    colours = sample_of(cloud, _SAMPLES).painted()
    if (colours == colours[0]).all():
        return "the cloud has no colour, as every point's is the same; check the camera's texture"
    if (np.abs(np.diff(colours.astype(np.int16))) <= _GREY_SPREAD).all():
        return (
            "the cloud's colour is all grey, as an infrared image's is; texture it from the "
            "colour stream"
        )

    if result.trusses:
        is_suspect = any(_bluish(truss.crop) > 0.5 for truss in result.trusses)
    else:
        is_suspect = _bluish(cloud) > _LEAST_BLUE_SHARE
    if not is_suspect:
        return ""
    exchanged = process(replace(cloud, colours=np.ascontiguousarray(cloud.colours[:, ::-1])))
    if _harvest(exchanged) < _CLEAR_FACTOR * _harvest(result) + _CLEAR_MARGIN:
        return ""
    return (
        "red and blue seem to be swapped, as exchanging them shows more or riper fruit; check "
        "whether the colour is RGB or BGR"
    )
