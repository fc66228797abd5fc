"""Bags as users keep and name them."""

import shutil
import sqlite3
import tempfile
from contextlib import closing

import pytest
import yaml
from rosbags import rosbag1, rosbag2

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.bags import Bag, typestore

KIND = "std_msgs/msg/String"
SENT = [(topic, f"{topic} {index}") for index in range(3) for topic in ("/left", "/right")]
plugins = pytest.mark.parametrize("plugin", ["MCAP", "SQLITE3"])


def record(writer, ros1=False):
    store = typestore(ros1)
    serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
    with writer:
        topics = {name: writer.add_connection(name, KIND, typestore=store) for name in dict(SENT)}
        for time, (topic, text) in enumerate(SENT, 1):
            writer.write(topics[topic], time, serialize(store.types[KIND](text), KIND))


def record_ros2(folder, plugin, compression="NONE"):
    """Returns the storage file."""
    writer = rosbag2.Writer(folder, version=8, storage_plugin=rosbag2.StoragePlugin[plugin])
    writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    record(writer)
    return next(path for path in folder.iterdir() if path.suffix != ".yaml")


def edit_metadata(folder, edit):
    metadata = yaml.safe_load((folder / "metadata.yaml").read_text())
    edit(metadata["rosbag2_bagfile_information"])
    (folder / "metadata.yaml").write_text(yaml.safe_dump(metadata))


def contents(path):
    bag = Bag(path)
    read = [(record.topic, message.data) for record, message in bag.messages(bag.topics)]
    return read, bag.damage


@plugins
@pytest.mark.parametrize("compression", ["NONE", "MESSAGE", "FILE"])
def test_a_bag_is_whole_by_its_folder_by_its_file_and_without_metadata(
    tmp_path, monkeypatch, plugin, compression
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    file = record_ros2(tmp_path / "bag", plugin, compression)
    folder = (tmp_path / "bag").rename(tmp_path / "row #1, 50%")
    assert contents(folder) == contents(folder / file.name) == (SENT, "")
    (folder / "metadata.yaml").unlink()
    assert contents(folder) == (SENT, "")
    assert list(tmp_path.iterdir()) == [folder]


@plugins
def test_metadata_that_differs_from_the_storage_file_drops_no_topic(tmp_path, plugin):
    def edit(metadata):
        left, right = (each["topic_metadata"] for each in metadata["topics_with_message_count"])
        forever = {"sec": 0, "nsec": 0}
        qos = {"history": 1, "depth": 5, "reliability": 2, "durability": 2, "liveliness": 1}
        qos |= {"deadline": forever, "lifespan": forever, "liveliness_lease_duration": forever}
        left["offered_qos_profiles"] = yaml.dump([qos | {"avoid_ros_namespace_conventions": False}])
        right["type_description_hash"] = "RIHS01_" + "0" * 64

    record_ros2(tmp_path / "bag", plugin)
    edit_metadata(tmp_path / "bag", edit)
    assert contents(tmp_path / "bag") == (SENT, "")


def test_a_split_bag_is_read_in_order_and_a_lost_part_is_reported(tmp_path):
    folder = tmp_path / "bag"
    file = record_ros2(folder, "MCAP")
    parts = [shutil.copy(file, folder / "bag_9.mcap"), file.rename(folder / "bag_10.mcap")]
    edit_metadata(folder, lambda each: each.update(relative_file_paths=[p.name for p in parts]))
    assert contents(folder) == (SENT * 2, "")
    parts[0].unlink()
    assert contents(folder) == (SENT, "it lacks 1 of its files")


def test_a_player_s_copy_of_a_compressed_file_is_not_read_too(tmp_path):
    record_ros2(tmp_path / "bag", "MCAP", "FILE")
    shutil.copy(record_ros2(tmp_path / "plain", "MCAP"), tmp_path / "bag" / "bag.mcap")
    (tmp_path / "bag" / "metadata.yaml").unlink()
    assert contents(tmp_path / "bag") == (SENT, "")


def test_a_cut_compressed_file_is_refused(tmp_path):
    file = record_ros2(tmp_path / "bag", "MCAP", "FILE")
    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(InputError, match="no readable"):
        Bag(file)


def test_messages_still_in_sqlite_s_journal_are_read(tmp_path):
    file = record_ros2(tmp_path / "bag", "SQLITE3")
    with closing(sqlite3.connect(file)) as recorder:
        recorder.execute("PRAGMA journal_mode=WAL")
        columns = "topic_id, timestamp, data"
        recorder.execute(f"INSERT INTO messages ({columns}) SELECT {columns} FROM messages")
        recorder.commit()
        assert contents(file)[0] == SENT * 2


def test_a_folder_of_one_ros1_bag_is_that_bag_and_of_two_is_refused(tmp_path):
    record(rosbag1.Writer(tmp_path / "a.bag"), ros1=True)
    (tmp_path / "._a.bag").write_text("left by macOS")
    (tmp_path / "notes.txt").write_text("row 4")
    assert contents(tmp_path) == (SENT, "")
    shutil.copy(tmp_path / "a.bag", tmp_path / "b.bag")
    with pytest.raises(InputError, match=r"give one of: a\.bag, b\.bag"):
        Bag(tmp_path)
