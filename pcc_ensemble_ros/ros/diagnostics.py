"""Reports the stream on /diagnostics once a second, and logs each new cause of trouble."""

from __future__ import annotations

import re

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node

from pcc_ensemble_ros.ros import reports
from pcc_ensemble_ros.ros.simulated_time import SimulatedTime
from pcc_ensemble_ros.ros.stream import Stream
from pcc_ensemble_ros.ros.timers import steady_timer

_OK, _WARN, _ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


class Diagnostics:
    def __init__(self, node: Node, stream: Stream) -> None:
        self._node, self._stream, self._logged = node, stream, ""
        self._reporter = reports.Reporter(node, "stream")
        self._simulated_time = SimulatedTime(node)
        steady_timer(node, reports.PERIOD, self._report)

    def _verdict(self) -> tuple[bytes, str]:
        stream, health = self._stream, self._stream.health
        if not (stream.inputs and stream.processor):
            return _WARN, "inactive" if stream.processor else f"unconfigured. {health.fault}".strip(
                ". "
            )
        if stream.paused:
            return _OK, "paused"
        no_frame_due = self._simulated_time.holds_back_frames(health.received)
        if silence := stream.inputs.silence():
            if no_frame_due and (stream.inputs.advertised or health.received):
                return _OK, "waiting for simulated time"
            # A camera that captures on request is quiet with good reason.
            return _WARN if stream.inputs.advertised else _ERROR, silence
        if health.fault:
            return _ERROR, health.fault
        if (
            warning := health.warning
            or stream.outputs.mismatch()
            or "; ".join(stream.processor.pipeline.notes)
        ):
            return _WARN, warning
        return _OK, "running" if health.received else "waiting for the first frame"

    def _report(self) -> None:
        (level, text), stream = self._verdict(), self._stream
        if level == _ERROR:
            stream.withdraw()
        cause = re.sub(r"[\d.]+", "", text)  # its figures change from one report to the next
        if level != _OK and stream.inputs and text != stream.health.fault and cause != self._logged:
            self._node.get_logger().warning(text)
        self._logged = cause
        figures = stream.health.figures()
        if stream.processor:
            pipeline = stream.processor.pipeline
            figures |= {
                "device": str(pipeline.device),
                "precision": str(pipeline.dtype).removeprefix("torch."),
                "ensemble": pipeline.settings.ensemble,
                "criterion": pipeline.criterion,
            }
        if stream.inputs:
            figures[reports.INPUTS_FOUND] = str(stream.inputs.advertised)
        self._reporter.publish(level, text, figures)
