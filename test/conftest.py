import os

import pytest

from pcc_ensemble_ros.cli.main import main
from pcc_ensemble_ros.pipeline import Pipeline

from helpers import easy_frame


def own_domain():
    """A DDS domain that differs between pytest-xdist's workers, whose nodes share their names."""
    worker = os.environ.get("PYTEST_XDIST_WORKER")
    number = os.getppid() + int(worker.removeprefix("gw")) if worker else os.getpid()
    return 20 + number % 80


# Before any test starts DDS: stay on this machine, away from any robot's domain.
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_DOMAIN_ID"] = str(own_domain())
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"


@pytest.fixture(scope="session")
def pipeline():
    return Pipeline()


@pytest.fixture(scope="session")
def frame():
    return easy_frame()


@pytest.fixture(scope="session")
def result(pipeline, frame):
    return pipeline(frame.cloud())


@pytest.fixture(scope="session")
def sweep_bag(tmp_path_factory):
    """Eight frames of a moving camera, with truth and TF."""
    bag = tmp_path_factory.mktemp("bags") / "sweep"
    assert main(["simulate", "--frames", "8", "--size", "640", "360", "--output", str(bag)]) == 0
    return bag
