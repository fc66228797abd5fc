"""Reads MCAP, SQLite and ROS 1 bags, and writes MCAP bags, with no ROS installed."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.bag_salvage import SALVAGERS, Record
from pcc_ensemble_ros.resources import MESSAGES

TF_MESSAGE = "tf2_msgs/msg/TFMessage"
_MARK = "pcc_ensemble_ros"


@cache
def typestore(ros1: bool = False) -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    texts = {f"pcc_ensemble_ros/msg/{p.stem}": p.read_text() for p in MESSAGES.glob("*.msg")}
    if ros1:
        texts[TF_MESSAGE] = "geometry_msgs/TransformStamped[] transforms"
    for kind, text in texts.items():
        store.register(get_types_from_msg(text, kind))
    return store


def _in_recorded_order(path: Path) -> list[int | str]:
    return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", path.name)]


class Bag:
    """`damage` says, once it is known, why the bag could not be read to its end."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"the bag {path} does not exist")
        self.path = path = path.parent if path.name == "metadata.yaml" else path
        self._ros1, self.damage = path.suffix.lower() in (".bag", ".active") and path.is_file(), ""
        self._reader: Callable[[Path], Any] | None = (
            rosbag1.Reader if self._ros1 else rosbag2.Reader
        )
        try:
            with self._reader(path) as reader:
                self.topics: dict[str, str] = {c.topic: c.msgtype for c in reader.connections}
        except Exception:  # the library raises whatever its parsing trips over
            self._reader, self.damage = None, "it was not closed properly, or is cut off"
            self.topics = {record.topic: record.kind for record in self._records(None)}
            if not self.topics:
                raise InputError(f"{path} holds no readable MCAP, SQLite or ROS 1 bag") from None

    def _records(self, topics: Collection[str] | None) -> Iterator[Record]:
        files = (
            sorted(self.path.iterdir(), key=_in_recorded_order)
            if self.path.is_dir()
            else [self.path]
        )
        sources = (
            [self._indexed(topics or ())]
            if self._reader
            else [SALVAGERS[f.suffix.lower()](f) for f in files if f.suffix.lower() in SALVAGERS]
        )
        for source in sources:
            try:
                yield from (record for record in source if topics is None or record.topic in topics)
            except Exception:  # each format's reader ends in its own way
                self.damage = "it is cut off or damaged"

    def _indexed(self, topics: Collection[str]) -> Iterator[Record]:
        assert self._reader
        with self._reader(self.path) as reader:
            if chosen := [c for c in reader.connections if c.topic in topics]:
                for connection, time, data in reader.messages(chosen):
                    yield Record(connection.topic, connection.msgtype, time, data)

    def messages(self, topics: Collection[str]) -> Iterator[tuple[Record, Any]]:
        """In recorded order. A message that cannot be decoded is None."""
        store = typestore(self._ros1)
        decode = store.deserialize_ros1 if self._ros1 else store.deserialize_cdr
        for record in self._records(topics):
            try:
                message = decode(record.data, record.kind)
            except Exception:  # as above
                message = None
            yield record, message


@contextmanager
def writing_bag(path: Path) -> Iterator[Callable[[str, int, Any], None]]:
    """Yield `write(topic, nanoseconds, message)`. The bag takes its name only when whole, and
    replaces nothing but an earlier bag of ours.
    """
    metadata = path / "metadata.yaml"
    ours = metadata.is_file() and f"written_by: {_MARK}" in metadata.read_text(errors="replace")
    if path.exists() and not ours and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path} exists and is not a bag of ours; choose another --output")
    path.parent.mkdir(parents=True, exist_ok=True)
    store, connections = typestore(), {}
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        fresh = Path(scratch) / path.resolve().name
        with rosbag2.Writer(fresh, version=8, storage_plugin=rosbag2.StoragePlugin.MCAP) as writer:
            writer.set_custom_data("written_by", _MARK)

            def write(topic: str, time: int, message: Any) -> None:
                kind = message.__msgtype__
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=store)
                writer.write(connections[topic], time, store.serialize_cdr(message, kind))

            yield write
        path.mkdir(exist_ok=True)
        for file in sorted(fresh.iterdir(), key=lambda file: file.name == metadata.name):
            shutil.move(file, path / file.name)
