"""Scores results against the truth. docs/accuracy.md defines each score."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from pcc_ensemble_ros.evaluation.cut_scores import cut_samples
from pcc_ensemble_ros.evaluation.structure_scores import structure_samples
from pcc_ensemble_ros.evaluation.tally import Tally
from pcc_ensemble_ros.evaluation.truth import COUNTED_FROM, LabelledFrame, TrueTruss
from pcc_ensemble_ros.mapping.tracking import match
from pcc_ensemble_ros.results import Fruit, Result, Truss

_CLOSE = 0.005
_FAR_FROM_SIGHT = 0.008
_MEDIANS = (
    "centre_mm",
    "diameter_mm",
    "cut_mm",
    "stem_mm",
    "stem_radius_mm",
    "ripeness_error",
    "visible_error",
)
_TOTALS = "fruits", "trusses_reported", "inferred_fruits", "cuts", "cuts_on_stem", "cuttable"


def _centres(fruits: Iterable[Fruit]) -> np.ndarray:
    return np.array([fruit.center for fruit in fruits])


def nearest(points: np.ndarray, others: np.ndarray, within: float = np.inf) -> np.ndarray:
    """Distances, which are infinite beyond `within`."""
    return KDTree(others, 32, compact_nodes=False, balanced_tree=False).query(
        points, distance_upper_bound=within, workers=-1
    )[0]


class Matching(NamedTuple):
    """A frame's true fruits against those of a result that were seen."""

    true: list[tuple[int, int]]  # each one's truss, and its place there
    centres: np.ndarray
    diameters: np.ndarray
    seen: list[tuple[int, Fruit]]  # with its reported truss
    matches: dict[int, int]  # from `seen` to `true`

    @classmethod
    def of(cls, frame: LabelledFrame, result: Result) -> Matching:
        true = [(t, f) for t, truss in enumerate(frame.trusses) for f in range(len(truss.centres))]
        centres = np.array([frame.trusses[t].centres[f] for t, f in true])
        diameters = np.array([frame.trusses[t].diameters[f] for t, f in true])
        reported = enumerate(result.trusses)
        seen = [(r, fruit) for r, truss in reported for fruit in truss.fruits if not fruit.inferred]
        matches = match(_centres(fruit for _, fruit in seen), centres, diameters)
        return cls(true, centres, diameters, seen, matches)

    @property
    def links(self) -> Counter[tuple[int, int]]:
        """How many fruits each true truss and each reported one share."""
        return Counter((self.true[t][0], self.seen[s][0]) for s, t in self.matches.items())

    @property
    def owners(self) -> dict[int, int]:
        """For a reported truss, the true one that holds most of its matched fruit."""
        return {reported: truss for (truss, reported), _ in reversed(self.links.most_common())}


class Scorer:
    """Collects one sample for each fruit or truss, over any number of frames."""

    def __init__(self) -> None:
        self.samples: defaultdict[str, Tally] = defaultdict(Tally)

    def _note(self, **values: float) -> None:
        for name, value in values.items():
            self.samples[name].extend([value])

    def add(self, frame: LabelledFrame, result: Result) -> None:
        matching = Matching.of(frame, result)
        true, centres, diameters, seen, matches = matching
        visible = np.array([frame.trusses[t].visible[f] for t, f in true])
        counted = np.flatnonzero(visible >= COUNTED_FROM)
        self._note(fruits=len(counted), trusses_reported=len(result.trusses))
        self.samples["recall"].extend(index in matches.values() for index in counted)
        self.samples["precision"].extend(index in matches for index in range(len(seen)))

        for found, index in matches.items():
            truss, within = true[index]
            self._add_fruit(seen[found][1], frame.trusses[truss], within)

        samples = cut_samples(frame, result, matching.owners) | structure_samples(frame, result)
        for name, values in samples.items():
            self.samples[name].extend(values)

        free = [index for index in range(len(true)) if index not in matches.values()]
        inferred = [fruit for truss in result.trusses for fruit in truss.fruits if fruit.inferred]
        right = match(_centres(inferred), centres[free], diameters[free])
        self._note(inferred_fruits=len(inferred))
        self.samples["inferred_right"].extend(index in right for index in range(len(inferred)))

        links = matching.links
        for index, truth in enumerate(frame.trusses):
            holders = Counter({r: count for (t, r), count in links.items() if t == index})
            if not holders and truth.visible.max() < COUNTED_FROM:
                continue
            mixed = any(t != index and r in holders for t, r in links)
            self._note(grouped=len(holders) == 1 and not mixed)
            if holders:
                self._add_truss(result.trusses[holders.most_common(1)[0][0]], truth, frame)
            elif truth.surface is not None:
                self._note(f5=0)

    def _add_fruit(self, fruit: Fruit, truth: TrueTruss, index: int) -> None:
        miss = float(np.linalg.norm(fruit.center - truth.centres[index]))
        self._note(
            centre_mm=1e3 * miss,
            diameter_mm=1e3 * abs(fruit.diameter - truth.diameters[index]),
        )
        if not np.isnan(fruit.uncertainty):
            self._note(
                within_bound=miss <= fruit.uncertainty, miss_over_bound=miss / fruit.uncertainty
            )
        if truth.ripeness is not None:
            self._note(
                ripeness_error=abs(fruit.ripeness - truth.ripeness[index]),
                visible_error=abs(fruit.visible - truth.visible[index]),
            )

    def _add_truss(self, truss: Truss, truth: TrueTruss, frame: LabelledFrame) -> None:
        self._note(cut_valid=truss.cut.valid)
        if truth.stem is not None and len(truss.stem):
            self._note(stem_mm=1e3 * nearest(truss.stem, truth.stem).mean())
        if truth.surface is None:
            return
        off, uncovered = (
            nearest(truss.cloud.points, truth.surface),
            nearest(truth.surface, truss.cloud.points),
        )
        on_surface, covered = (off < _CLOSE).mean(), (uncovered < _CLOSE).mean()
        self._note(
            surface_mm=1e3 * (off.mean() + uncovered.mean()) / 2,
            f5=2 * on_surface * covered / max(on_surface + covered, 1e-12),
            on_surface=on_surface,
        )
        points = frame.cloud.points
        low, high = truth.surface.min(0) - _FAR_FROM_SIGHT, truth.surface.max(0) + _FAR_FROM_SIGHT
        nearby = points[((points > low) & (points < high)).all(1)]
        unseen = nearest(truth.surface, nearby, 1.001 * _FAR_FROM_SIGHT) > _FAR_FROM_SIGHT
        if unseen.any():
            self._note(hidden_coverage=(uncovered[unseen] < _CLOSE).mean())

    def summary(self) -> dict[str, float]:
        """Errors are medians, counts are totals, and the rest are means."""
        scores = {}
        for name, tally in self.samples.items():
            if tally.count and name != "miss_over_bound":
                mean = tally.total / (1 if name in _TOTALS else tally.count)
                scores[name] = tally.quantile(0.5) if name in _MEDIANS else mean
        return {name: round(value, 4) for name, value in scores.items()}


def score(pairs: Iterable[tuple[LabelledFrame, Result]]) -> Scorer:
    scorer = Scorer()
    for frame, result in pairs:
        scorer.add(frame, result)
    return scorer
