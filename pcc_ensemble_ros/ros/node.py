"""The pcc_ensemble node: it converts, calls the pipeline once, and publishes."""

from __future__ import annotations

import gc
import traceback
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.pointcloud2 import decode
from pcc_ensemble_ros.perception.results import Result
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.ros.clouds import completed_message, crops_message
from pcc_ensemble_ros.ros.markers import markers_message
from pcc_ensemble_ros.ros.parameters import declare_settings
from pcc_ensemble_ros.ros.subscription import CloudSubscription
from pcc_ensemble_ros.ros.worker import NewestOnly
from pcc_ensemble_ros.settings import NodeSettings

Convert = Callable[[Header, Result], Any]
_REPEAT_SECONDS = 5.0


class EnsembleNode(Node):
    def __init__(self) -> None:
        super().__init__("pcc_ensemble", automatically_declare_parameters_from_overrides=True)
        settings = declare_settings(self, NodeSettings)
        # All torch work stays on one thread: a second OpenMP pool would slow the first.
        self._worker = NewestOnly()
        self._pipeline = pipeline = self._worker.call(partial(Pipeline, settings))
        self._worker.call(pipeline.warm_up)
        gc.freeze()  # or each full collection stalls a frame while it walks all of torch

        self._outputs: list[tuple[Publisher, Convert]] = []
        if find_spec("pcc_ensemble_ros.msg"):
            from pcc_ensemble_ros.ros.trusses import TrussArray, trusses_message  # noqa: PLC0415

            self._advertise("~/trusses", TrussArray, trusses_message)
        else:
            self.get_logger().warning(
                "~/trusses is off: only a colcon build makes its message type"
            )
        self._advertise("~/completed", PointCloud2, completed_message)
        self._advertise("~/crops", PointCloud2, crops_message)
        self._advertise("~/markers", MarkerArray, markers_message)

        self._last_fault = ""
        receive = partial(self._worker.offer, self._process)
        camera = CloudSubscription(self, settings.input_topic, receive)
        self.get_logger().info(
            f"ready on {camera.topic}: {len(pipeline.ensemble.members)} members, "
            f"{pipeline.criterion}, {pipeline.device}"
        )

    def destroy_node(self) -> None:
        self._worker.stop()
        super().destroy_node()

    def _advertise(self, topic: str, kind: type, convert: Convert) -> None:
        self._outputs.append((self.create_publisher(kind, topic, 2), convert))

    def _process(self, message: PointCloud2) -> None:
        try:
            result = self._pipeline(decode(message))
            for publisher, convert in self._outputs:
                if publisher.get_subscription_count():
                    publisher.publish(convert(message.header, result))
        except InputError as error:
            self._report(str(error))
        except Exception:  # one frame must not end the stream
            self._report(traceback.format_exc())

    def _report(self, fault: str) -> None:
        """A new fault is logged at once, and one that persists every few seconds."""
        text = f"skipped a cloud: {fault}"
        if fault == self._last_fault:
            self.get_logger().error(text, throttle_duration_sec=_REPEAT_SECONDS)
        else:
            self.get_logger().error(text)
        self._last_fault = fault
