"""Starts a node, and stops it cleanly on Ctrl-C."""

from __future__ import annotations

import os
import signal
import threading
from pkgutil import resolve_name

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from pcc_ensemble_ros.allocator import keep_freed_memory
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.ros.dds import LARGE_CLOUDS_PROFILE, NODE_PROFILE, profile_environment

_STOP_SIGNALS = signal.SIGINT, signal.SIGTERM


def _run(name: str, node_class: str) -> int:
    """The class is imported only once our handlers stand, as torch takes seconds to load."""
    stop = threading.Event()
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: stop.set())
    keep_freed_memory()
    try:
        _start_ros()
        _spin(resolve_name(f"pcc_ensemble_ros.ros.{node_class}")(), stop)
    except InputError as error:
        get_logger(name).fatal(str(error))
        return 1
    finally:
        _ignore_signals()
        rclpy.try_shutdown()
    return 0


def _spin(node: Node, stop: threading.Event) -> None:
    try:
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not stop.is_set():
            executor.spin_once(timeout_sec=0.1)
    finally:
        _ignore_signals()
        node.destroy_node()


def _ignore_signals() -> None:
    """A terminal and ros2 launch each send a signal; the second must not cut the exit short."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _start_ros() -> None:
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"cannot start ROS with these arguments: {error}") from error


def ensemble_node() -> int:
    os.environ.update(profile_environment(NODE_PROFILE))
    return _run("pcc_ensemble", "node:EnsembleNode")


def simulated_camera() -> int:
    os.environ.update(profile_environment(LARGE_CLOUDS_PROFILE))
    return _run("simulated_camera", "simulated_camera:SimulatedCamera")


def demo_listener() -> int:
    return _run("demo_listener", "demo_listener:DemoListener")


def latency_probe() -> int:
    return _run("latency_probe", "latency_probe:LatencyProbe")


def scorer() -> int:
    return _run("scorer", "scorer:ScorerNode")


def bag_starter() -> int:
    return _run("bag_starter", "bag_starter:BagStarter")


def pick_ripest() -> int:
    return _run("pick_ripest", "pick_ripest:PickRipest")
