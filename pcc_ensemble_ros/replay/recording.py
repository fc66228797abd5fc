"""A bag as a stream of frames, each with its transform and its truth."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.evaluation.truth_messages import TRUTH_TOPICS
from pcc_ensemble_ros.io.bags import TF_MESSAGE, Bag
from pcc_ensemble_ros.io.recorded_tf import RecordedTf
from pcc_ensemble_ros.io.snapshots import CLOUD, KINDS, Gatherer, Snapshot, input_topics
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.settings import StreamSettings

_PATIENCE = 10**9  # nanoseconds of recording that a frame waits for its transform and truth
_MOST_WAITING = 16
_OWN_OUTPUTS = "/completed", "/crops", TRUTH_TOPICS["surfaces"]


class RecordedFrame(NamedTuple):
    time: int  # nanoseconds, when it was recorded
    snapshot: Snapshot | None = None
    to_target: Transform | None = None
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


def _named(bag: Bag, topic: str, kind: str) -> str:
    fitting = [name for name, found in bag.topics.items() if found == kind]
    for name in fitting:
        if name.lstrip("/") == topic.lstrip("/"):
            return name
    raise InputError(f"{bag.path} has no {kind} on {topic}; it has: {', '.join(fitting) or 'none'}")


class Recording:
    def __init__(self, bag: Bag, settings: StreamSettings, cloud_topic: str = "") -> None:
        self.bag, self._settings = bag, settings
        if not (cloud_topic or settings.depth_topic):
            cloud_topic = _find_cloud_topic(bag)
        wanted = input_topics(settings, cloud_topic).items()
        self.topics = {role: _named(bag, topic, KINDS[role]) for role, topic in wanted}
        self.unmatched = 0  # leading messages for which the other topics had nothing

    def __iter__(self) -> Iterator[RecordedFrame]:
        truths = {role: topic for role, topic in TRUTH_TOPICS.items() if topic in self.bag.topics}
        truths = truths if "truth" in truths else {}
        tf_topics = [t for t, kind in self.bag.topics.items() if kind == TF_MESSAGE]
        roles = {topic: role for role, topic in (truths | self.topics).items()}
        inputs, labels = Gatherer(self.topics, self._settings.max_skew), Gatherer(truths, 0)
        tf, lead = RecordedTf(), next(iter(self.topics.values()))
        waiting, known = deque[RecordedFrame](), deque[Snapshot](maxlen=2 * _MOST_WAITING)

        def finished(frame: RecordedFrame) -> RecordedFrame:
            if frame.snapshot is None:
                return frame
            header, target = frame.snapshot.header, self._settings.target_frame
            stamp = header.stamp
            frame = frame._replace(truth=next((t for t in known if t.header.stamp == stamp), None))
            try:
                return frame._replace(to_target=tf.look_up(target, header) if target else None)
            except InputError as error:
                return frame._replace(fault=str(error))

        for record, message in self.bag.messages(
            [*roles, *tf_topics * bool(self._settings.target_frame)]
        ):
            if message is None:
                if record.topic == lead:
                    waiting.append(RecordedFrame(record.time, fault="the message is damaged"))
            elif record.topic in tf_topics:
                tf.add(message, static=record.topic.endswith("tf_static"))
            elif (role := roles[record.topic]) in truths:
                known.extend(filter(None, [labels.add(role, message)]))
            else:
                self.unmatched += record.topic == lead
                if snapshot := inputs.add(role, message):
                    self.unmatched -= 1
                    waiting.append(RecordedFrame(record.time, snapshot))
            while waiting:
                frame = finished(waiting[0])
                lacking = frame.fault or (truths and not frame.truth)
                if (
                    lacking
                    and len(waiting) < _MOST_WAITING
                    and record.time < frame.time + _PATIENCE
                ):
                    break
                waiting.popleft()
                yield frame
        yield from map(finished, waiting)
