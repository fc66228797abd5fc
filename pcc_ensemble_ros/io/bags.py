"""Reads MCAP, SQLite and ROS 1 bags, and writes MCAP bags, with no ROS installed."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.atomic import scratch_folder
from pcc_ensemble_ros.io.bag_salvage import SALVAGERS, Record
from pcc_ensemble_ros.io.bag_storage import (
    METADATA,
    is_ros1,
    plain_file,
    plain_message,
    storage_files,
    storage_suffix,
)
from pcc_ensemble_ros.io.latched import offered_qos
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


def _indexed_reader(file: Path) -> rosbag1.Reader | rosbag2.Reader | None:
    """Opened; None if the file must be read from its start."""
    if file.with_name(f"{file.name}-wal").exists():  # rosbags would miss the messages in there
        return None
    try:
        reader = rosbag1.Reader(file) if is_ros1(file) else rosbag2.Reader(file)
        reader.open()
    except Exception:  # the library raises whatever its parsing trips over
        return None
    return reader


class Bag:
    """`damage` says, once it is known, why the bag could not be read to its end.

    Each storage file is opened by itself: given the folder, rosbags drops every topic that the
    metadata describes in any other way than the file does.
    """

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"the bag {path} does not exist")
        self.path = path.parent if path.name == METADATA else path
        self._files, missing = storage_files(self.path)
        self._ros1 = any(map(is_ros1, self._files))
        self.damage = f"it lacks {missing} of its files" if missing else ""
        self.topics: dict[str, str] = {}
        for file, reader in self._opened():
            if reader:
                self.topics |= {each.topic: each.msgtype for each in reader.connections}
            else:
                self.topics |= {record.topic: record.kind for record in self._salvaged(file)}
        if not self.topics:
            raise InputError(f"{path} holds no readable MCAP, SQLite or ROS 1 bag")

    def _opened(self) -> Iterator[tuple[Path, Any]]:
        """Each storage file, with its `_indexed_reader`."""
        for stored in self._files:
            stored.open("rb").close()  # a file that we may not read is not a damaged one
            with plain_file(stored) as file:
                reader = _indexed_reader(file)
                with closing(reader) if reader else nullcontext():
                    yield file, reader

    def _until_damage(self, records: Iterator[Record]) -> Iterator[Record]:
        try:
            yield from records
        except Exception:  # each format's reader ends in its own way
            self.damage = "it is cut off or damaged"

    def _salvaged(self, file: Path) -> Iterator[Record]:
        if self._ros1:  # without its index, nothing tells whether it is whole
            self.damage = "it was not closed properly, or is cut off"
        return self._until_damage(SALVAGERS[storage_suffix(file)](file))

    def _records(self, topics: Collection[str]) -> Iterator[Record]:
        for file, reader in self._opened():
            if not reader:
                yield from (record for record in self._salvaged(file) if record.topic in topics)
            elif chosen := [each for each in reader.connections if each.topic in topics]:
                yield from self._until_damage(
                    Record(connection.topic, connection.msgtype, time, data)
                    for connection, time, data in reader.messages(chosen)
                )

    def messages(self, topics: Collection[str]) -> Iterator[tuple[Record, Any]]:
        """In recorded order. A message that cannot be decoded is None."""
        store = typestore(self._ros1)
        for record in self._records(topics):
            try:
                if self._ros1:
                    message = store.deserialize_ros1(record.data, record.kind)
                else:
                    message = store.deserialize_cdr(plain_message(record.data), record.kind)
            except Exception:  # as above
                message = None
            yield record, message


@contextmanager
def writing_bag(path: Path) -> Iterator[Callable[[str, int, Any], None]]:
    """Yield `write(topic, nanoseconds, message)`. The bag takes its name only when whole, and
    replaces nothing but an earlier bag of ours.
    """
    metadata = path / METADATA
    ours = metadata.is_file() and f"written_by: {_MARK}" in metadata.read_text(errors="replace")
    if path.exists() and not ours and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path} exists and is not a bag of ours; choose another --output")
    store, connections = typestore(), {}
    with scratch_folder(path.parent) as scratch:
        fresh = scratch / path.resolve().name
        with rosbag2.Writer(fresh, version=8, storage_plugin=rosbag2.StoragePlugin.MCAP) as writer:
            writer.set_custom_data("written_by", _MARK)

            def write(topic: str, time: int, message: Any) -> None:
                kind = message.__msgtype__
                if topic not in connections:
                    connections[topic] = writer.add_connection(
                        topic, kind, typestore=store, offered_qos_profiles=offered_qos(topic)
                    )
                writer.write(connections[topic], time, store.serialize_cdr(message, kind))

            yield write
        path.mkdir(exist_ok=True)
        # The metadata goes first, so that a run killed here leaves a folder known as ours.
        for file in sorted(fresh.iterdir(), key=lambda file: file.name != METADATA):
            shutil.move(file, path / file.name)
