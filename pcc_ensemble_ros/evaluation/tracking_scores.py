"""Scores tracked against single-frame results, view by view, over simulated camera sweeps."""

from __future__ import annotations

from collections.abc import Iterator

from pcc_ensemble_ros.evaluation.scores import Scorer
from pcc_ensemble_ros.evaluation.truth import label_simulated
from pcc_ensemble_ros.mapping.moving import moved
from pcc_ensemble_ros.mapping.tracking import Tracker
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.simulation.frames import DEFAULT_CAMERA
from pcc_ensemble_ros.simulation.showcase import greenhouse_layout
from pcc_ensemble_ros.simulation.sweep import sweep

_VIEWS, _DEGREES = 9, 64
_SHOWN = "centre_mm", "diameter_mm", "within_bound"


def score_tracking(pipeline: Pipeline, scenes: int, seed: int) -> Iterator[dict[str, object]]:
    scorers = [{"alone": Scorer(), "tracked": Scorer()} for _ in range(_VIEWS)]
    for scene in range(scenes):
        tracker = Tracker()
        frames = sweep(seed * 10**4 + scene, DEFAULT_CAMERA, greenhouse_layout(3), _VIEWS, _DEGREES)
        for view, (frame, pose) in enumerate(frames):
            labelled = label_simulated("", frame, surfaces=False)
            result = pipeline(labelled.cloud)
            scorers[view]["alone"].add(labelled, result)
            scorers[view]["tracked"].add(
                labelled, moved(tracker(result, pose, view), pose.inverse())
            )
    for view, pair in enumerate(scorers):
        summaries = {name: scorer.summary() for name, scorer in pair.items()}
        scores = {f"{key}_{name}": s.get(key) for key in _SHOWN for name, s in summaries.items()}
        yield {"views": view + 1, **scores}
