"""Reads a bag's file from its start, for recordings that were cut off before their index."""

from __future__ import annotations

import bz2
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

import lz4.frame
from mcap.reader import NonSeekingReader

_ROS1_MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _CHUNK, _CONNECTION = b"\x02", b"\x05", b"\x07"
_LARGEST_RECORD = 2**30
_INFLATE = {b"bz2": bz2.decompress, b"lz4": lz4.frame.decompress}


class Record(NamedTuple):
    topic: str
    kind: str  # as in sensor_msgs/msg/Image
    time: int  # nanoseconds, when it was recorded
    data: bytes


def _mcap(path: Path) -> Iterator[Record]:
    with path.open("rb") as file:
        reader = NonSeekingReader(file, record_size_limit=_LARGEST_RECORD)
        for schema, channel, message in reader.iter_messages(log_time_order=False):
            yield Record(
                channel.topic, schema.name if schema else "", message.log_time, message.data
            )


def _sqlite(path: Path) -> Iterator[Record]:
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
        database.execute("PRAGMA writable_schema=ON")  # or a file shorter than promised is refused
        topics = {row[0]: row[1:] for row in database.execute("SELECT id, name, type FROM topics")}
        query, last = "SELECT id, topic_id, timestamp, data FROM messages WHERE id > ? LIMIT 1", -1
        # One query a row: a cursor reads ahead, and would lose the last good one.
        while row := database.execute(query, [last]).fetchone():
            last, topic, time, data = row
            yield Record(*topics[topic], time, data)  # type: ignore[call-arg]


def _block(stream: BinaryIO) -> bytes:
    (length,) = struct.unpack("<I", stream.read(4))
    if length > _LARGEST_RECORD:
        raise ValueError(f"a record claims {length} bytes")
    if len(data := stream.read(length)) < length:
        raise EOFError
    return data


def _fields(block: bytes) -> dict[bytes, bytes]:
    stream, fields = BytesIO(block), {}
    while stream.tell() < len(block):
        name, _, value = _block(stream).partition(b"=")
        fields[name] = value
    return fields


def _ros1_records(stream: BinaryIO, topics: dict[bytes, tuple[str, str]]) -> Iterator[Record]:
    while stream.read(1):
        stream.seek(-1, 1)
        header = _fields(_block(stream))
        if header[b"op"] == _CHUNK and header[b"compression"] == b"none":
            stream.read(4)  # its records follow as they are, and an open chunk states no length
            continue
        data = _block(stream)
        if header[b"op"] == _CHUNK:
            yield from _ros1_records(BytesIO(_INFLATE[header[b"compression"]](data)), topics)
        elif header[b"op"] == _CONNECTION:
            kind = _fields(data)[b"type"].decode().replace("/", "/msg/")
            topics[header[b"conn"]] = header[b"topic"].decode(), kind
        elif header[b"op"] == _MESSAGE:
            whole, nanoseconds = struct.unpack("<II", header[b"time"])
            yield Record(*topics[header[b"conn"]], whole * 10**9 + nanoseconds, data)


def _ros1(path: Path) -> Iterator[Record]:
    with path.open("rb") as file:
        if file.read(len(_ROS1_MAGIC)) != _ROS1_MAGIC:
            raise ValueError("it is not a ROS 1 bag")
        yield from _ros1_records(file, {})


SALVAGERS = {".mcap": _mcap, ".db3": _sqlite, ".bag": _ros1, ".active": _ros1}
