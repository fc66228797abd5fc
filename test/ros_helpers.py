"""Real processes and a real subscriber, for the tests over DDS."""

import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager, suppress

import rclpy
from rclpy.executors import SingleThreadedExecutor

PATIENCE = 90  # seconds; a first start compiles
NODE = [
    sys.executable,
    "-c",
    "import sys; from pcc_ensemble_ros.ros.main import ensemble_node; sys.exit(ensemble_node())",
    "--ros-args",
]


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
