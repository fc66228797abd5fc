"""From the camera's messages to published results, while the node is configured."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import fields
from functools import partial

from rclpy.node import Node

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.headers import nanoseconds
from pcc_ensemble_ros.io.snapshots import Snapshot, input_topics
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.ros.health import Health
from pcc_ensemble_ros.ros.inputs import Inputs
from pcc_ensemble_ros.ros.next_frame import NextFrame
from pcc_ensemble_ros.ros.outputs import Outputs, header_of
from pcc_ensemble_ros.ros.placing import Placer
from pcc_ensemble_ros.ros.processor import (
    Answer,
    Job,
    Processor,
    guarded,
    load_pipeline,
    settle_memory,
)
from pcc_ensemble_ros.ros.worker import NewestOnly
from pcc_ensemble_ros.settings import NodeSettings, Settings

_DEACTIVATED = "the node was deactivated"


def _for_pipeline(settings: NodeSettings) -> Settings:
    return Settings(**{item.name: getattr(settings, item.name) for item in fields(Settings)})


def _subscribed(settings: NodeSettings) -> tuple[dict[str, str], float]:
    return input_topics(settings, settings.input_topic), settings.max_skew


class Stream:
    """Its methods are for the executor's thread. All torch work stays on the worker's, as a second
    OpenMP pool would slow the first.
    """

    def __init__(self, node: Node, settings: NodeSettings) -> None:
        self._node, self.settings, self._worker = node, settings, NewestOnly()
        self.health, self.outputs = Health(node.get_logger().error), Outputs(node)
        self.processor: Processor | None = None
        self.inputs: Inputs | None = None
        self.paused = False
        self._placer = Placer(node, self.health, self._offer)
        self._asked: dict[Answer, NextFrame] = {}
        self._newest_stamp = 0

    def configure(self) -> None:
        self._need_transforms(self.settings)
        self.processor = Processor(self._load(self.settings))
        self._worker.submit(settle_memory).result()

    def activate(self) -> None:
        self.inputs = Inputs(self._node, *_subscribed(self.settings), self._arrive)

    def deactivate(self) -> None:
        if self.inputs:
            self.inputs.close()
        self.inputs = None
        self._placer.clear(_DEACTIVATED)
        self._worker.drain()
        self.outputs.withdraw()
        self.give_up(_DEACTIVATED)

    def clean_up(self) -> None:
        self.deactivate()
        self.processor = None
        self._worker.submit(settle_memory).result()

    def withdraw(self) -> None:
        self._worker.submit(self.outputs.withdraw)

    def close(self) -> None:
        self._worker.stop()

    def change(self, settings: NodeSettings) -> None:
        """Everything that can fail comes first, so a refused change leaves all as it was."""
        pipeline = None
        if self.processor:
            self._need_transforms(settings)
            if _for_pipeline(settings) != _for_pipeline(self.settings):
                pipeline = self._load(settings)
        if self.inputs and _subscribed(settings) != _subscribed(self.settings):
            old, self.inputs = self.inputs, Inputs(self._node, *_subscribed(settings), self._arrive)
            old.close()
        if self.processor and pipeline:
            self.processor.pipeline = pipeline
            self._worker.submit(settle_memory).result()
        self.settings = settings

    def _load(self, settings: NodeSettings) -> Pipeline:
        return self._worker.submit(partial(load_pipeline, _for_pipeline(settings))).result()

    def _need_transforms(self, settings: NodeSettings) -> None:
        if settings.target_frame or settings.camera_frame or settings.depth_info_topic:
            self._placer.transforms.listen()

    def _arrive(self, snapshot: Snapshot) -> None:
        self.health.arrive()
        self._newest_stamp = nanoseconds(snapshot.header)
        answers = tuple(a for a in self._waiting() if self._asked[a].accepts(snapshot))
        if answers or not self.paused:
            self._placer.add(Job(snapshot, time.monotonic(), self.settings, answers))

    def _offer(self, job: Job) -> None:
        self.health.dropped += self._worker.offer(self._process, job)

    def _process(self, job: Job) -> None:
        answers = [answer for answer in job.answers if not answer.done()]
        if not self.processor or (self.paused and not answers):
            return
        try:
            result = guarded(partial(self.processor, job))
            guarded(partial(self.outputs.publish, header_of(job), result))
        except InputError as error:
            self.health.fail(str(error))
            _refuse(answers, str(error))
        else:
            self.health.succeed(result, job.arrived)
            _settle(answers, lambda answer: answer.set_result((job, result)))
            self.outputs.show_scene(job, result)

    def _waiting(self) -> list[Answer]:
        self._asked = {a: request for a, request in self._asked.items() if not a.done()}
        return list(self._asked)

    def _require_active(self) -> Processor:
        if not (self.inputs and self.processor):
            raise InputError("the node is not active")
        return self.processor

    def next_frame(self) -> Answer:
        self._require_active()
        answer = Answer()
        self._asked[answer] = NextFrame(self._node, self._newest_stamp)
        return answer

    def why_unanswered(self, answer: Answer) -> str:
        objection = self._asked[answer].objection if answer in self._asked else ""
        return objection or (self.inputs and self.inputs.silence()) or self.health.fault

    def give_up(self, cause: str, answers: list[Answer] | None = None) -> None:
        _refuse(self._waiting() if answers is None else answers, cause)

    def one_cloud(self, snapshot: Snapshot) -> Answer:
        processor = self._require_active()
        answer = Answer()

        def complete(placed: Future[Job]) -> None:
            try:
                job = placed.result()
                answer.set_result((job, guarded(partial(processor, job, track=False))))
            except InputError as error:
                _refuse([answer], str(error))

        placed = self._placer.request(Job(snapshot, time.monotonic(), self.settings))
        placed.add_done_callback(lambda done: self._worker.submit(partial(complete, done)))
        return answer


def _refuse(answers: list[Answer], cause: str) -> None:
    _settle(answers, lambda answer: answer.set_exception(InputError(cause)))


def _settle(answers: list[Answer], settle: Callable[[Answer], None]) -> None:
    for answer in answers:
        with suppress(InvalidStateError):  # its time-out came first, or its frame
            settle(answer)
