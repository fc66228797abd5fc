"""Real processes and a real subscriber, for the tests over DDS."""

import itertools
import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager, suppress

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from pcc_ensemble_ros.msg import TrussArray
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from pcc_ensemble_ros.messages.clouds import cloud_message
from pcc_ensemble_ros.ros.messages import make

STANDARD = {"completed": PointCloud2, "crops": PointCloud2, "markers": MarkerArray}
TOPICS = STANDARD | {"trusses": TrussArray}
STAMPS = itertools.count(1)
PATIENCE = 90  # seconds; a first start compiles


def entry_point(name):
    program = f"import sys; from pcc_ensemble_ros.ros.main import {name}; sys.exit({name}())"
    return [sys.executable, "-c", program, "--ros-args"]


NODE = entry_point("ensemble_node")


class Process:
    def __init__(self, command, folder, **options):
        self._log = folder / "output.txt"
        with self._log.open("w") as log:
            self.child = subprocess.Popen(
                command, stdout=log, stderr=log, cwd=folder, start_new_session=True, **options
            )

    @property
    def output(self):
        return self._log.read_text()

    def interrupt(self):
        """As Ctrl-C in a terminal does. Returns the exit status."""
        os.killpg(self.child.pid, signal.SIGINT)
        return self.child.wait(PATIENCE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.child.pid, signal.SIGKILL)
        self.child.wait()
        print(self.output)


class Probe:
    def __init__(self, context):
        self.node = rclpy.create_node("probe", context=context)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.node)
        self.received = defaultdict(dict)  # by the stamp's seconds, then by topic
        self.diagnoses = []
        self.node.create_subscription(
            DiagnosticArray, "/diagnostics", lambda report: self.diagnoses.extend(report.status), 10
        )

    def ask(self, kind, service, **fields):
        """Returns the future of the response."""
        client = self.node.create_client(
            kind, service if service[0] == "/" else f"/pcc_ensemble/{service}"
        )
        self.wait_for(client.service_is_ready)
        return client.call_async(kind.Request(**fields))

    def call(self, kind, service, meanwhile=lambda: None, **fields):
        future = self.ask(kind, service, **fields)
        self.wait_for(future.done, meanwhile)
        return future.result()

    def set(self, **values):
        parameters = [
            Parameter(name, value=value).to_parameter_msg() for name, value in values.items()
        ]
        return self.call(
            SetParametersAtomically, "set_parameters_atomically", parameters=parameters
        ).result

    def await_diagnosis(self, words, meanwhile=lambda: None):
        self.diagnoses.clear()
        self.wait_for(lambda: self.diagnoses and words in self.diagnoses[-1].message, meanwhile)
        return self.diagnoses[-1]

    def listen(self, node_name, topics):
        for topic, kind in topics.items():

            def keep(message, topic=topic):
                header = message.markers[0].header if topic == "markers" else message.header
                self.received[header.stamp.sec][topic] = message

            self.node.create_subscription(kind, f"{node_name}/{topic}", keep, 10)

    def wait_for(self, condition, meanwhile=lambda: None):
        deadline, next_call = time.monotonic() + PATIENCE, 0
        while not condition():
            assert time.monotonic() < deadline, "timed out"
            if time.monotonic() > next_call:
                meanwhile()
                next_call = time.monotonic() + 0.5
            self._executor.spin_once(timeout_sec=0.05)


def message_of(cloud):
    return cloud_message(make, Header(), cloud, {})


def exchange(probe, publisher, message, topics=TOPICS):
    """Publish until every output of this cloud has come."""
    message.header.frame_id, message.header.stamp.nanosec = "wrist_camera", 123
    message.header.stamp.sec = stamp = next(STAMPS)
    outputs = probe.received[stamp]
    probe.wait_for(lambda: len(outputs) == len(topics), lambda: publisher.publish(message))
    return outputs


@contextmanager
def probing():
    context = rclpy.Context()
    rclpy.init(context=context)
    probe = Probe(context)
    try:
        yield probe
    finally:
        probe.node.destroy_node()
        rclpy.shutdown(context=context)
