"""Reading a bag of any make: ROS 1 or 2, split, compressed, or cut short by a power loss."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from mcap import records
from mcap.stream_reader import StreamReader
from rosbags.highlevel import AnyReader

from landprior_ros.errors import InputError
from landprior_ros.files import files_in
from landprior_ros.messages.common import Message
from landprior_ros.messages.without_ros import typestore

log = logging.getLogger(__name__)

BAG_SUFFIXES = (".mcap", ".db3", ".bag")
MCAP_MAGIC = b"\x89MCAP"


class Topic(NamedTuple):
    kind: str
    messages: int


def parts_in(folder: Path) -> list[Path]:
    """The files of a split recording that has no metadata: `name_0`, `name_1` and so on."""
    files = files_in(folder, BAG_SUFFIXES)
    numbered = [re.fullmatch(r"(.*)_(\d+)", file.stem) for file in files]
    names = {(match and match[1], file.suffix) for match, file in zip(numbered, files, strict=True)}
    counted = [match and match[2] for match in numbered] == list(map(str, range(len(files))))
    return files if len(names) == 1 and counted else []


class Recording:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._parts: list[_Whole | _Cut] = [_Whole(path)]
        except InputError:
            files = parts_in(path) if path.is_dir() else [path]
            if not files:
                raise
            self._parts = [_part(file) for file in files]
        self.topics: dict[str, Topic] = {}
        for part in self._parts:
            for name, (kind, count) in part.topics.items():
                self.topics[name] = Topic(kind, count + self.topics.get(name, (kind, 0))[1])

    def messages(self, *topics: str | None) -> Iterator[tuple[str, Message]]:
        for part in self._parts:
            yield from part.messages(topics)

    def first(self, topic: str | None) -> Message:
        return next((message for _, message in self.messages(topic)), None)


class _Whole:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._opened() as bag:
            self.topics = {n: Topic(t.msgtype or "", t.msgcount) for n, t in bag.topics.items()}

    def messages(self, topics: tuple[str | None, ...]) -> Iterator[tuple[str, Message]]:
        if self.topics.keys() & set(topics):  # no connections would mean all
            with self._opened() as bag:
                for source, _, data in bag.messages(
                    [c for c in bag.connections if c.topic in topics]
                ):
                    yield source.topic, bag.deserialize(data, source.msgtype)

    @contextmanager
    def _opened(self) -> Iterator[AnyReader]:
        try:
            with AnyReader([self._path], default_typestore=typestore()) as bag:
                yield bag
        except Exception as error:  # damage shows as any error of rosbags, SQLite or a decompressor
            raise InputError(f"{self._path}: not a readable bag: {error}") from error


class _Cut:
    """An MCAP without its index, read from the start until it breaks off."""

    def __init__(self, path: Path) -> None:
        self._path = path
        counts = Counter((topic, kind) for topic, kind, _ in self._records())
        self.topics = {topic: Topic(kind, count) for (topic, kind), count in counts.items()}
        log.warning("%s is cut short; reading the %d messages that are whole", path, counts.total())

    def messages(self, topics: tuple[str | None, ...]) -> Iterator[tuple[str, Message]]:
        for topic, kind, data in self._records() if self.topics.keys() & set(topics) else ():
            if topic in topics:
                with suppress(Exception):  # the last one may be zeros
                    yield topic, typestore().deserialize_cdr(data, kind)

    def _records(self) -> Iterator[tuple[str, str, bytes]]:
        kinds, channels = {}, {}
        with self._path.open("rb") as file, suppress(Exception):  # the cut shows as any error
            for record in StreamReader(file, record_size_limit=self._path.stat().st_size).records:
                if isinstance(record, records.Schema):
                    kinds[record.id] = record.name
                elif isinstance(record, records.Channel):
                    channels[record.id] = record.topic, kinds.get(record.schema_id, "")
                elif isinstance(record, records.Message):
                    yield *channels[record.channel_id], record.data


def _part(path: Path) -> _Whole | _Cut:
    try:
        return _Whole(path)
    except InputError:
        if path.suffix.lower() == ".mcap" and MCAP_MAGIC.startswith(_start(path)):
            return _Cut(path)
        raise


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(MCAP_MAGIC))
