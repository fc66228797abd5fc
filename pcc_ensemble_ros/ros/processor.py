"""The node's work on one frame. All of it runs on the worker thread."""

from __future__ import annotations

import atexit
import gc
import traceback
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import torch

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.snapshots import Snapshot, seconds
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.mapping.moving import moved
from pcc_ensemble_ros.mapping.tracking import Tracker
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.results import Result
from pcc_ensemble_ros.settings import Settings

T = TypeVar("T")

# What stays frozen is never freed, and Triton's bindings then list it all as leaked at exit.
atexit.register(gc.unfreeze)


class Job(NamedTuple):
    snapshot: Snapshot
    arrived: float  # on the monotonic clock
    target_frame: str
    to_target: Transform | None = None


def guarded(work: Callable[[], T]) -> T:
    """Whatever goes wrong costs this work alone, and comes out as an `InputError`."""
    try:
        return work()
    except InputError:
        raise
    except torch.OutOfMemoryError:
        cause = "the GPU ran out of memory"
    except Exception:
        cause = traceback.format_exc()
    torch.cuda.empty_cache()  # only now has the exception let go of the work's tensors
    raise InputError(cause)


def load_pipeline(settings: Settings) -> Pipeline:
    pipeline = guarded(lambda: Pipeline(settings))
    guarded(pipeline.warm_up)
    # Unless what lasts is frozen, each full collection stalls a frame while it walks all of torch.
    gc.unfreeze()
    gc.collect()
    gc.freeze()
    return pipeline


class Processor:
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline, self._tracker, self._tracked_in = pipeline, Tracker(), ""

    def __call__(self, job: Job, track: bool = True) -> Result:
        result = self.pipeline(job.snapshot.cloud())
        if job.to_target is None:
            return result
        if not track:
            return moved(result, job.to_target)
        if job.target_frame != self._tracked_in:
            self._tracker.forget()
            self._tracked_in = job.target_frame
        return self._tracker(result, job.to_target, seconds(job.snapshot.header))
