import re

import pytest

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.schema import build, leaves, read_yaml
from pcc_ensemble_ros.settings import NodeSettings, Settings

from helpers import ROOT


def test_the_parameter_file_lists_every_setting_at_its_default():
    values = read_yaml(ROOT / "config/pcc_ensemble.yaml")["/**/pcc_ensemble"]["ros__parameters"]
    assert build(NodeSettings, values) == NodeSettings()
    listed = {*values, *(f"crop.{name}" for name in values["crop"])} - {"crop"}
    assert listed == {name for name, _, _ in leaves(NodeSettings)}


def test_dotted_keys_and_typed_numbers():
    settings = build(Settings, {"points": "2e3", "crop.max_range": 1, "crop.box_min": [0, 0, "0"]})
    assert (settings.points, settings.crop.max_range) == (2000, 1.0)
    assert settings.crop.box_min == (0.0, 0.0, 0.0)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"crop.methd": "box"}, "did you mean 'crop.method'?"),
        ({"criterion": "best"}, "must be one of auto, aggregation, uniform, performance"),
        ({"points": 0}, "'points' must be at least 1"),
        ({"points": 1.5}, "must be a whole number"),
        ({"points": True}, "must be a whole number"),
        ({"crop": "box"}, "'crop' must be a section"),
        ({"crop": "box", "crop.method": "box"}, "'crop' must be a section"),
        ({"crop.max_range": float("nan")}, "must be a number"),
        ({"crop.box_min": [0, 0]}, "list of 3 values"),
        ({"crop.box_min": [1, 0, 0]}, "must be below 'crop.box_max'"),
        ({"device": 0}, "'device' must be of type str"),
    ],
)
def test_a_bad_setting_names_its_fault(values, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        build(Settings, values)


def test_settings_made_in_python_are_checked_too():
    with pytest.raises(InputError, match="'criterion' must be one of"):
        Pipeline(Settings(criterion="best"))


@pytest.mark.parametrize("path", sorted((ROOT / "config/cameras").iterdir()), ids=lambda p: p.stem)
def test_each_cameras_file_is_valid(path):
    values = read_yaml(path)["/**/pcc_ensemble"]["ros__parameters"]
    values.pop("use_sim_time", None)
    settings = build(NodeSettings, values)
    assert settings.input_topic.startswith("/") and values
