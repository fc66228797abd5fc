import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2

from pcc_ensemble_ros.cli.main import main
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.evaluation.tally import Tally, Thinned
from pcc_ensemble_ros.io.bags import Bag, typestore, writing_bag
from pcc_ensemble_ros.io.recorded_tf import RecordedTf
from pcc_ensemble_ros.messages.clouds import cloud_message
from pcc_ensemble_ros.messages.for_bags import make_for_bag as make
from pcc_ensemble_ros.messages.geometry import header, quaternion, vector
from pcc_ensemble_ros.messages.reading import read_result
from pcc_ensemble_ros.replay.recording import Recording
from pcc_ensemble_ros.settings import StreamSettings
from pcc_ensemble_ros.simulation.practice import practice_cloud

from helpers import SHARED, assert_same_fruits, camera_messages, centres, needs_shared_data

CLOUD = "sensor_msgs/msg/PointCloud2"
FORMATS = ["mcap", "sqlite", "ros1", "ros1 lz4"]
formats = pytest.mark.parametrize("kind", FORMATS)


def replay(bag, output, *options):
    return main(["replay", str(bag), "--output", str(output), *map(str, options)])


def lines(folder):
    return [json.loads(line) for line in (folder / "frames.jsonl").read_text().splitlines()]


def report(folder):
    return json.loads(
        re.search(r'id="data">(.*?)</script>', (folder / "report.html").read_text())[1]
    )


def fruit_centres(line):
    return np.array([fruit["center"] for truss in line["trusses"] for fruit in truss["fruits"]])


def record(folder, kind, topics=("/points",), frames=12):
    """Returns the bag and its data file."""
    if ros1 := kind.startswith("ros1"):
        writer = rosbag1.Writer(bag := folder / "in.bag")
        if "lz4" in kind:
            writer.set_compression(writer.CompressionFormat.LZ4)
    else:
        plugin = rosbag2.StoragePlugin["MCAP" if kind == "mcap" else "SQLITE3"]
        writer = rosbag2.Writer(bag := folder / "in", version=8, storage_plugin=plugin)
    with writer:
        connections = [
            writer.add_connection(topic, CLOUD, typestore=typestore(ros1)) for topic in topics
        ]
        for index in range(frames):
            message = cloud_message(
                make, header(make, 5 + index, 0, "camera"), practice_cloud(), {}
            )
            data = typestore().serialize_cdr(message, CLOUD)
            for connection in connections:
                writer.write(
                    connection, index + 1, typestore().cdr_to_ros1(data, CLOUD) if ros1 else data
                )
    return bag, bag if ros1 else next(path for path in bag.iterdir() if path.suffix != ".yaml")


@formats
def test_each_format_gives_the_pipelines_result_for_every_frame(tmp_path, pipeline, kind):
    assert replay(record(tmp_path, kind)[0], tmp_path / "out") == 0
    found, expected = lines(tmp_path / "out"), centres(pipeline(practice_cloud()))
    assert [line["stamp"] for line in found] == list(range(5, 17))
    for line in found:
        assert_same_fruits(fruit_centres(line), expected, 1e-5)
    results = Bag(tmp_path / "out" / "results")
    assert {topic.split("/")[-1] for topic in results.topics} == {
        "cuts",
        "structure",
        "trusses",
        "completed",
        "crops",
        "markers",
        "tf_static",
    }
    written = [message for _, message in results.messages(["/pcc_ensemble/trusses"])]
    assert len(written) == 12 and not report(tmp_path / "out")["notes"]
    assert_same_fruits(centres(read_result(written[-1])), expected, 1e-5)


@formats
@pytest.mark.parametrize("metadata", [True, False])
def test_a_cut_off_recording_is_read_as_far_as_it_goes(tmp_path, capsys, kind, metadata):
    bag, file = record(tmp_path, kind, frames=24)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 6 // 10])
    if not metadata:
        (bag / "metadata.yaml").unlink() if bag.is_dir() else (bag := file.rename(f"{file}.active"))
    assert replay(bag, tmp_path / "out") == 0
    assert 10 <= len(lines(tmp_path / "out")) <= 14 and all(
        line["trusses"] for line in lines(tmp_path / "out")
    )
    assert (
        "cut off" in report(tmp_path / "out")["notes"][0] and "cut off" in capsys.readouterr().err
    )


@formats
def test_a_mangled_bag_is_read_or_refused(tmp_path, kind):
    bag, file = record(tmp_path, kind, frames=2)
    whole, rng, outcomes = file.read_bytes(), np.random.default_rng(0), set()
    for trial in range(60):
        data = bytearray(whole[: rng.integers(len(whole) // 2, 2 * len(whole))])
        for place in rng.integers(min(len(data), 40 if trial % 6 == 0 else 5000), size=6):
            data[place] = rng.integers(256)
        file.write_bytes(data)
        try:
            outcomes.add(len(list((opened := Bag(bag)).messages(opened.topics))))
        except InputError:
            outcomes.add("refused")
    assert {2, "refused"} <= outcomes <= {0, 1, 2, "refused"}


def test_a_sweep_is_tracked_scored_and_compared(tmp_path, sweep_bag):
    assert replay(sweep_bag, tmp_path / "plain") == 0
    assert replay(sweep_bag, tmp_path, "--target-frame", "world", "--compare", "pcn") == 0
    (plain,), (tracked, other) = (
        [p["tables"] for p in report(f)["passes"]] for f in (tmp_path / "plain", tmp_path)
    )
    scores = "Scores against the truth"
    assert tracked[scores]["centre_mm"] < 0.9 * plain[scores]["centre_mm"]
    assert (
        tracked[scores]["recall"] > 0.9
        and tracked[scores]["surface_mm"] < other[scores]["surface_mm"]
    )
    assert tracked["Steadiness between frames"]["share of those with the same id"] > 0.98
    assert len(lines(tmp_path / "compare_1")) == 8 and lines(tmp_path)[0]["frame_id"] == "world"


def test_images_and_a_truth_file(tmp_path, capsys, frame):
    with writing_bag(tmp_path / "in") as write:
        for role, message in camera_messages(make, header(make, 1, 0, "camera"), frame).items():
            write(f"/{role}", 1, message)
    truth = [
        [
            {"center": list(centre), "diameter": size}
            for centre, size in zip(t.centres, t.diameters, strict=True)
        ]
        for t in frame.scene.trusses
    ]
    (tmp_path / "fruits.json").write_text(json.dumps({"0": truth}))
    assert replay(tmp_path / "in", tmp_path) == 1 and "--depth-topic" in capsys.readouterr().err
    options = (
        "--depth-topic",
        "depth",
        "--colour-topic",
        "/colour",
        "--camera-info-topic",
        "/camera_info",
    )
    assert replay(tmp_path / "in", tmp_path, *options, "--truth", tmp_path / "fruits.json") == 0
    assert report(tmp_path)["passes"][0]["tables"]["Scores against the truth"]["recall"] == 1


def test_faults_are_named_and_earlier_results_survive(tmp_path, capsys):
    bag, _ = record(tmp_path, "mcap", topics=["/left", "/right"], frames=1)
    out = tmp_path / "out"
    assert replay(bag, out, "--topic", "/left") == 0
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    (tmp_path / "text.mcap").write_text("not a bag")
    for source, options, cause in [
        (bag, [], "choose with --topic: /left, /right"),
        (bag, ["--topic", "/middle"], "it has: /left, /right"),
        (bag, ["--topic", "/left", "--compare", "gone"], "'gone' is neither"),
        (bag, ["--topic", "/left", "--target-frame", "map"], "no transform from 'camera' to 'map'"),
        (tmp_path / "gone", [], "does not exist"),
        (tmp_path / "text.mcap", [], "no readable"),
        (out / "results", ["--topic", "/pcc_ensemble/crops"], "would replace"),
    ]:
        assert replay(source, out, *options) == 1 and cause in capsys.readouterr().err
        assert before == {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    assert main(["simulate", "--frames", "1", "--output", str(bag)]) == 1
    assert "not a bag of ours" in capsys.readouterr().err


def test_a_damaged_frame_keeps_its_line(tmp_path):
    with writing_bag(tmp_path / "in") as write:
        for extra in 0, 1, 0:
            message = cloud_message(make, header(make, 1, 0, "camera"), practice_cloud(), {})
            message.width += extra
            write("/points", 1, message)
    assert replay(tmp_path / "in", tmp_path) == 0
    assert [("error" in line, len(line["trusses"])) for line in lines(tmp_path)] == [
        (False, 1),
        (True, 0),
        (False, 1),
    ]


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_report_draws_in_a_browser_and_names_stay_text(tmp_path):
    name = "/</script><img src=x id=injected>{{script}}"
    assert replay(record(tmp_path, "mcap", topics=[name], frames=2)[0], tmp_path) == 0
    quiet = "gpu", "background-networking", "component-update", "sync", "quic"
    command = [
        "chromium",
        "--headless",
        "--no-sandbox",
        "--no-first-run",
        *(f"--disable-{q}" for q in quiet),
    ]
    command += [
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
        (tmp_path / "report.html").as_uri(),
    ]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    shown = page[: page.index('<script type="application/json"')]
    assert "&lt;/script&gt;&lt;img" in shown and "<img" not in shown
    assert shown.count("<canvas") == 3 and "Steadiness between frames" in shown


@needs_shared_data
def test_a_real_ros1_bag_is_read_and_its_merged_map_refused(tmp_path, capsys):
    bag = SHARED / "bags" / "peppers_ros1.bag"
    frames = Recording(Bag(bag), StreamSettings())
    assert [frame.snapshot.header.frame_id for frame in frames] == ["world"] * 3
    assert replay(bag, tmp_path) == 1 and "merged from several views" in capsys.readouterr().err


def test_recorded_transforms_interpolate_across_branches():
    def link(parent, child, second, x, quarter_turns=0):
        half = np.pi / 4 * quarter_turns
        turn = quaternion(make, np.array([0, 0, np.sin(half), np.cos(half)]))
        transform = make(
            "geometry_msgs/Transform", translation=vector(make, x, 0, 0), rotation=turn
        )
        stamped = make(
            "geometry_msgs/TransformStamped",
            header=header(make, second, 0, parent),
            child_frame_id=child,
            transform=transform,
        )
        return make("tf2_msgs/TFMessage", transforms=[stamped])

    tf = RecordedTf()
    tf.add(link("/arm", "camera", 0, 1), static=True)
    tf.add(link("world", "shelf", 0, 10), static=True)
    tf.add(link("world", "arm", 2, 0), static=False)
    tf.add(link("world", "arm", 4, 4, 1), static=False)
    origin = tf.between("shelf", "camera", header(make, 3, 0, "").stamp)(np.zeros(3))
    np.testing.assert_allclose(origin, [2 + 0.5**0.5 - 10, 0.5**0.5, 0], atol=1e-9)
    with pytest.raises(InputError, match="no transform"):
        tf.between("world", "camera", header(make, 5, 0, "").stamp)


def test_long_streams_are_summarised_in_bounded_memory():
    tally, thinned = Tally(), Thinned(8)
    tally.extend(range(100001))
    for index in range(1000):
        thinned.offer(lambda index=index: index)
    assert tally.total / tally.count == 50000 and tally.quantile(0.5) == pytest.approx(
        50000, rel=0.03
    )
    assert len(tally._kept) == 20000 and thinned.items == list(range(0, 1000, 128))
