"""The Fast DDS profiles, and the camera presets that point to them."""

from xml.etree import ElementTree

import pytest

from pcc_ensemble_ros.resources import CONFIG
from pcc_ensemble_ros.ros.dds import NODE_PROFILE, profile_environment
from pcc_ensemble_ros.schema import build, read_yaml
from pcc_ensemble_ros.settings import NodeSettings

OLD, NEW = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"


@pytest.fixture
def no_profile(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in OLD, NEW:
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize("path", sorted(CONFIG.glob("*.xml")), ids=lambda path: path.name)
def test_a_profile_leaves_the_network_to_ros(path):
    profile = ElementTree.parse(path)
    assert [kind.text for kind in profile.iterfind(".//{*}type")] == ["SHM"]
    assert profile.find(".//{*}useBuiltinTransports") is None


@pytest.mark.parametrize(
    ("distribution", "variable"),
    [("", OLD), ("humble", OLD), ("jazzy", OLD), ("kilted", NEW), ("rolling", NEW)],
)
def test_each_distribution_gets_its_variable(no_profile, monkeypatch, distribution, variable):
    monkeypatch.setenv("ROS_DISTRO", distribution)
    assert profile_environment(NODE_PROFILE) == {variable: str(NODE_PROFILE)}


@pytest.mark.parametrize("variable", [OLD, NEW])
def test_the_users_own_profile_is_kept(no_profile, monkeypatch, variable):
    monkeypatch.setenv(variable, "mine.xml")
    assert profile_environment(NODE_PROFILE) == {}


@pytest.mark.parametrize("path", sorted(CONFIG.glob("cameras/*.yaml")), ids=lambda path: path.stem)
def test_a_camera_preset_holds_the_nodes_parameters(path):
    given = read_yaml(path)["/**/pcc_ensemble"]["ros__parameters"]
    given.pop("use_sim_time", None)
    settings = build(NodeSettings, given)
    assert {name: getattr(settings, name) for name in given} == given
