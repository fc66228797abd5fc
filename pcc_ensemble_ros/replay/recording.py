"""A bag as a stream of frames, each with its transform and its truth."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.evaluation.truth_messages import TRUTH_TOPICS
from pcc_ensemble_ros.io.bags import TF_MESSAGE, Bag
from pcc_ensemble_ros.io.linking import find_links
from pcc_ensemble_ros.io.pairing import Gatherer
from pcc_ensemble_ros.io.recorded_tf import RecordedTf
from pcc_ensemble_ros.io.snapshots import CLOUD, KINDS, Links, Snapshot, input_topics
from pcc_ensemble_ros.settings import StreamSettings

_PATIENCE = 10**9  # nanoseconds of recording that a frame waits for its transform and truth
_MOST_WAITING = 16
_OWN_OUTPUTS = "/completed", "/crops", TRUTH_TOPICS["surfaces"]


class RecordedFrame(NamedTuple):
    time: int  # nanoseconds, when it was recorded
    snapshot: Snapshot | None = None
    links: Links | None = None
    truth: Snapshot | None = None
    fault: str = ""


def _find_cloud_topic(bag: Bag) -> str:
    clouds = [topic for topic, kind in bag.topics.items() if kind == CLOUD]
    cameras = [topic for topic in clouds if not topic.endswith(_OWN_OUTPUTS)] or clouds
    if len(cameras) > 1:
        raise InputError(
            f"{bag.path} has several clouds; choose with --topic: {', '.join(cameras)}"
        )
    if not cameras:
        raise InputError(
            f"{bag.path} has no PointCloud2; for images give --depth-topic, --colour-topic and "
            f"--camera-info-topic. Its topics are: {', '.join(bag.topics)}"
        )
    return cameras[0]


def _named(bag: Bag, topic: str, kinds: tuple[str, ...]) -> str:
    fitting = [name for name, found in bag.topics.items() if found in kinds]
    for name in fitting:
        if name.lstrip("/") == topic.lstrip("/"):
            return name
    raise InputError(
        f"{bag.path} has no {kinds[0]} on {topic}; it has: {', '.join(fitting) or 'none'}"
    )


class Recording:
    def __init__(self, bag: Bag, settings: StreamSettings, cloud_topic: str = "") -> None:
        self.bag, self._settings = bag, settings
        if not (cloud_topic or settings.depth_topic):
            cloud_topic = _find_cloud_topic(bag)
        wanted = input_topics(settings, cloud_topic).items()
        self.topics = {role: _named(bag, topic, KINDS[role]) for role, topic in wanted}
        self.unmatched = 0  # leading messages for which the other topics had nothing
        self.why_unmatched = ""

    def __iter__(self) -> Iterator[RecordedFrame]:
        truths = {role: topic for role, topic in TRUTH_TOPICS.items() if topic in self.bag.topics}
        truths = truths if "truth" in truths else {}
        tf_topics = [topic for topic, kind in self.bag.topics.items() if kind == TF_MESSAGE]
        topics = truths | self.topics
        lead = next(iter(self.topics.values()))
        inputs = Gatherer(self.topics, self._settings.max_skew)
        labels = Gatherer(truths, 0)
        queue = _Queue(self._settings, bool(tf_topics), bool(truths))

        def enqueue(snapshots: list[Snapshot]) -> None:
            self.unmatched -= len(snapshots)
            queue.frames.extend(RecordedFrame(each.arrived, each) for each in snapshots)

        for record, message in self.bag.messages({*topics.values(), *tf_topics}):
            if message is None:
                if record.topic == lead:
                    queue.frames.append(RecordedFrame(record.time, fault="the message is damaged"))
            elif record.topic in tf_topics:
                queue.tf.add(message, static=record.topic.endswith("tf_static"))
                enqueue(inputs.due(record.time))
            else:
                self.unmatched += record.topic == lead
                for role in (role for role, topic in topics.items() if topic == record.topic):
                    if role in truths:
                        queue.truths.extend(labels.add(role, message))
                    else:
                        enqueue(inputs.add(role, message, record.time))
            yield from queue.ready(record.time)
        enqueue(inputs.finish())
        self.why_unmatched = inputs.why_unpaired()
        yield from queue.ready(math.inf)


class _Queue:
    """Frames in order, each waiting for its transforms and its truth."""

    def __init__(self, settings: StreamSettings, has_tf: bool, has_truth: bool) -> None:
        self.frames = deque[RecordedFrame]()
        self.truths = deque[Snapshot](maxlen=2 * _MOST_WAITING)
        self.tf = RecordedTf()
        self._settings = settings
        self._has_tf = has_tf
        self._has_truth = has_truth
        self._start = math.inf

    def ready(self, now: float) -> Iterator[RecordedFrame]:
        """Those that have all they need by `now`, in nanoseconds, or have waited long enough."""
        self._start = min(self._start, now)
        tf_starting = self._has_tf and now < self._start + _PATIENCE
        # All at once, so that a zero stamp takes the transform of its own time in the recording.
        self.frames = deque(self._completed(frame, tf_starting) for frame in self.frames)
        while self.frames:
            frame = self.frames[0]
            if frame.snapshot and (frame.links is None or (self._has_truth and not frame.truth)):
                if len(self.frames) < _MOST_WAITING and now < frame.time + _PATIENCE:
                    return
                frame = self._completed(frame, tf_starting=False)
            self.frames.popleft()
            yield frame

    def _completed(self, frame: RecordedFrame, tf_starting: bool) -> RecordedFrame:
        snapshot = frame.snapshot
        if snapshot is None:
            return frame
        if frame.truth is None:
            own = (truth for truth in self.truths if truth.header.stamp == snapshot.header.stamp)
            frame = frame._replace(truth=next(own, None))
        if frame.links is not None:
            return frame
        try:
            links = find_links(snapshot, self._settings, self.tf, tf_starting)
        except InputError as error:
            return frame._replace(fault=str(error))
        return frame._replace(links=links, fault="")
