"""A truss's parts, its fruits and pieces of stem, in a crop's normalised frame."""

from __future__ import annotations

from typing import NamedTuple

from torch import Tensor

ACCEPTED = 0.5  # the confidence from which a fruit or a piece of stem counts
HIDDEN = 0.08  # a fruit with less of its outline in sight counts as inferred
_DEPTH_WEIGHT = 0.6  # when matching positions, as depth is the less certain
_LOOSE_DEPTH = 0.2  # radii of expected error, at which it would count in full

# The members agree on so many parts a crop. A part's number is its fruit's slot, or FRUIT_SLOTS
# plus its node of stem's.
FRUIT_SLOTS = 48
STEM_SLOTS = 96
NO_PART = -1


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


class Proposals(NamedTuple):
    """What each of M trussnets read by itself, (B, M, ...), and the part that each became."""

    fruits: Fruits
    stem: Stem
    fruit_parts: Tensor
    stem_parts: Tensor


class Agreement(NamedTuple):
    """The members' parts, matched and averaged. An `error` here includes their disagreement."""

    fruits: Fruits
    stem: Stem
    proposals: Proposals


def depth_weights(radii: Tensor, errors: Tensor) -> Tensor:
    """How much a difference in depth counts in telling two parts apart.

    Where a matcher blundered, one fruit's votes lie strung out along its ray.
    """
    return (_LOOSE_DEPTH * radii / (errors + 1e-9)).clamp_max(_DEPTH_WEIGHT)


def of_parts(values: Tensor, parts: Tensor) -> Tensor:
    """(B, K) values at (B, N) part numbers; zero or false for NO_PART."""
    return values.gather(1, parts.clamp_min(0)) * (parts != NO_PART)
