"""Takes each frame of a recording through the node's pipeline and tracker, and writes it down."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from pcc_ensemble_ros.cropping.intake import standardised
from pcc_ensemble_ros.cropping.viewpoint import find_viewpoint
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.evaluation.result_files import as_json
from pcc_ensemble_ros.evaluation.truth import LabelledFrame, TrueTruss
from pcc_ensemble_ros.evaluation.truth_messages import read_truth
from pcc_ensemble_ros.io.atomic import clear_abandoned, replacing
from pcc_ensemble_ros.io.bags import writing_bag
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.headers import seconds
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.mapping.moving import moved
from pcc_ensemble_ros.mapping.reporting import reported
from pcc_ensemble_ros.mapping.tracking import Tracker
from pcc_ensemble_ros.messages.for_bags import make_for_bag
from pcc_ensemble_ros.messages.geometry import header
from pcc_ensemble_ros.messages.outputs import OUTPUTS
from pcc_ensemble_ros.messages.view import ViewFrame
from pcc_ensemble_ros.out_of_memory import within_memory
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.replay.digest import Digest
from pcc_ensemble_ros.replay.recording import RecordedFrame, Recording
from pcc_ensemble_ros.replay.report import write_report
from pcc_ensemble_ros.results import Result
from pcc_ensemble_ros.settings import StreamSettings

_SCENE_POINTS = 12000


class _Pass:
    """One ensemble over the recording."""

    def __init__(self, settings: StreamSettings, folder: Path, files: ExitStack) -> None:
        self._pipeline, self._tracker, self._settings = Pipeline(settings), Tracker(), settings
        self._pipeline.warm_up()
        self._view = ViewFrame("pcc_ensemble/view")
        self.notes = self._pipeline.notes
        self.digest = Digest(f"{settings.ensemble}, {self._pipeline.criterion}")
        self._write = files.enter_context(writing_bag(folder / "results"))
        self._lines = files.enter_context(
            files.enter_context(replacing(folder / "frames.jsonl")).open("w")
        )

    def add(self, frame: RecordedFrame, cloud: Cloud | None, truth: list[TrueTruss] | None) -> None:
        line: dict[str, Any] = {"frame": self.digest.frames, "stamp": frame.time * 1e-9}
        if frame.snapshot:
            given = frame.snapshot.header
            line |= {
                "stamp": seconds(given),
                "frame_id": self._settings.target_frame or given.frame_id,
            }
        try:
            if frame.fault or cloud is None or frame.links is None:
                raise InputError(frame.fault)
            result = within_memory(partial(self._pipeline, cloud))
        except InputError as error:
            self.digest.add_fault(str(error))
            line |= as_json(Result()) | {"error": str(error)}
        else:
            result = reported(
                result, cloud, self._settings, frame.links, self._tracker, line["stamp"]
            )
            stamped = header(make_for_bag, given.stamp.sec, given.stamp.nanosec, line["frame_id"])
            for name, (_, convert) in OUTPUTS.items():
                self._write(
                    f"/pcc_ensemble/{name}", frame.time, convert(make_for_bag, stamped, result)
                )
            metres = standardised(cloud, self._settings)
            to_target = frame.links.to_target or Transform.identity()
            if placement := self._view.follow(make_for_bag, stamped, metres, to_target, result):
                self._write("/tf_static", frame.time, placement)
            self._digest(result, metres, to_target, truth)
            line |= as_json(result, cloud_files=False)
        print(json.dumps(line), file=self._lines)

    def _digest(
        self, result: Result, cloud: Cloud, to_target: Transform, truth: list[TrueTruss] | None
    ) -> None:
        centre_mm, errors = None, self.digest.scorer.samples["centre_mm"]
        if truth is not None:
            count, total = errors.count, errors.total
            self.digest.scorer.add(
                LabelledFrame("", cloud, truth), moved(result, to_target.inverse())
            )
            centre_mm = (
                (errors.total - total) / (errors.count - count) if errors.count > count else None
            )
        some = cloud.take(np.arange(0, len(cloud), len(cloud) // _SCENE_POINTS | 1))
        axes = find_viewpoint(cloud, camera_needed=False).axes if result.trusses else np.eye(3)
        self.digest.add(
            result,
            replace(some, points=to_target(some.points)),
            axes @ to_target.rotation.T,
            centre_mm,
        )


def replay(
    recording: Recording,
    settings: Sequence[StreamSettings],
    folder: Path,
    truths: Mapping[int, list[TrueTruss]],
) -> tuple[list[Digest], list[str]]:
    """The first of `settings` writes to `folder`, and the rest to `compare_N` in it. `truths` are
    by frame number, for a bag with none of its own. Also returns notes on the recording.
    """
    folders = [folder, *(folder / f"compare_{index}" for index in range(1, len(settings)))]
    if any(recording.bag.path.resolve().is_relative_to((f / "results").resolve()) for f in folders):
        raise InputError(f"the results would replace {recording.bag.path}; choose another --output")
    for earlier in folder.glob("compare_*"):  # a killed run may have compared more
        clear_abandoned(earlier)
    with ExitStack() as files:
        passes = [_Pass(*each, files) for each in zip(settings, folders, strict=True)]
        for index, frame in enumerate(tqdm(recording, "frames", disable=None)):
            cloud, truth = None, truths.get(index)
            try:
                if frame.snapshot and frame.links:
                    cloud = within_memory(partial(frame.snapshot.cloud, settings[0], frame.links))
                truth = (
                    read_truth(*frame.truth.messages.values())
                    if frame.truth and not truths
                    else truth
                )
            except InputError as error:
                frame = frame._replace(fault=str(error))
            for each in passes:
                each.add(frame, cloud, truth)
        digests = [each.digest for each in passes]
        notes = list(passes[0].notes)
        if recording.bag.damage:
            notes.append(f"The recording was read as far as it goes: {recording.bag.damage}.")
        if recording.unmatched:
            notes.append(
                f"{recording.unmatched} frames had no partners: {recording.why_unmatched}."
            )
        if not digests[0].frames:
            raise InputError(" ".join([f"{recording.bag.path} holds no whole frame.", *notes]))
        if digests[0].faults.total() == digests[0].frames:
            raise InputError(f"no frame could be used: {next(iter(digests[0].faults))}")
        write_report(folder / "report.html", recording, settings[0], digests, notes)
    return digests, notes
