"""The node's work on one frame. All of it runs on the worker thread."""

from __future__ import annotations

import atexit
import gc
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple, TypeVar

import torch

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.headers import seconds
from pcc_ensemble_ros.io.snapshots import Links, Snapshot
from pcc_ensemble_ros.mapping.reporting import reported
from pcc_ensemble_ros.mapping.tracking import Tracker
from pcc_ensemble_ros.out_of_memory import within_memory
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.results import Result
from pcc_ensemble_ros.settings import Settings, StreamSettings

T = TypeVar("T")

# What stays frozen is never freed, and Triton's bindings then list it all as leaked at exit.
atexit.register(gc.unfreeze)


class Job(NamedTuple):
    snapshot: Snapshot
    arrived: float  # on the monotonic clock
    settings: StreamSettings  # as they were then
    answers: tuple[Answer, ...] = ()  # of the requests that this frame satisfies
    links: Links = Links()


Answer = Future[tuple[Job, Result]]


def guarded(work: Callable[[], T]) -> T:
    """Whatever goes wrong costs this work alone, and comes out as an `InputError`."""
    try:
        return within_memory(work)
    except InputError as error:
        cause = str(error)
    except Exception:
        cause = traceback.format_exc()
    raise InputError(cause)  # anew, as the first one's traceback holds on to the networks


def load_pipeline(settings: Settings) -> Pipeline:
    pipeline = guarded(lambda: Pipeline(settings))
    guarded(pipeline.warm_up)
    return pipeline


def settle_memory() -> None:
    """Free any networks that were let go of, and freeze what remains.

    Unless what lasts is frozen, each full collection stalls a frame while it walks all of torch.
    """
    gc.unfreeze()
    gc.collect()
    gc.freeze()
    torch.cuda.empty_cache()


class Processor:
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self._tracker = Tracker()
        self._tracked_in = ""

    def __call__(self, job: Job, track: bool = True) -> Result:
        target = job.settings.target_frame
        if track and target and target != self._tracked_in:
            self._tracker.forget()
            self._tracked_in = target
        cloud = job.snapshot.cloud(job.settings, job.links)
        tracker = self._tracker if track else None
        time = seconds(job.snapshot.header)
        return reported(self.pipeline(cloud), cloud, job.settings, job.links, tracker, time)
