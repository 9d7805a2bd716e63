"""Reading a bag of any make: ROS 1 or 2, split, compressed, or cut short by a power loss.

Storage files are read directly. `metadata.yaml` serves only to list them, since a reindexed or
edited one is often wrong about the rest.
"""

import logging
import re
import tempfile
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path, PurePath
from types import SimpleNamespace
from typing import NamedTuple

import zstandard
from mcap import records
from mcap.stream_reader import StreamReader
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from landprior_ros.errors import InputError
from landprior_ros.files import files_in, natural_order, read_text
from landprior_ros.messages.common import Message
from landprior_ros.messages.without_ros import typestore
from landprior_ros.schema import parse_yaml

log = logging.getLogger(__name__)

BAG_SUFFIXES = (".mcap", ".db3", ".bag")
MCAP_MAGIC = b"\x89MCAP"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

Raw = tuple[str, int, bytes]  # the topic, when it was recorded, and the serialised message


class Topic(NamedTuple):
    kind: str
    messages: int


class Recorded(NamedTuple):
    topic: str
    time_ns: int  # by the recorder's clock
    message: Message  # None if it is damaged


def storage_files(path: Path) -> list[Path]:
    """The files of the bag that `path` is, in order; none if it is no bag."""
    if not path.is_dir():
        return [path] if _suffix(path) in BAG_SUFFIXES else []
    files = [file for file in files_in(path, (*BAG_SUFFIXES, ".zstd")) if _suffix(file) != ".zstd"]
    if (path / "metadata.yaml").exists():
        return _listed(path / "metadata.yaml") or files
    # A recorder that was killed wrote no metadata: its files are `name_0`, `name_1` and so on.
    first = files[0].name if files else ""
    counted = [re.sub(r"_0(?=(\.\w+){1,2}$)", f"_{n}", first) for n in range(len(files))]
    is_split = re.search(r"_0(\.\w+){1,2}$", first) and counted == [file.name for file in files]
    return files if is_split else []


class Recording:
    """Each file is opened once, and stays open for as long as this is in use."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage: list[str] = []  # what could not be read
        self._parts: list[_Indexed | _Cut] = []
        self._stack = ExitStack()
        weakref.finalize(self, self._stack.close)
        for file in storage_files(path):
            try:
                self._parts.append(self._opened(file))
                if (journal := Path(f"{file}-wal")).exists() and journal.stat().st_size:
                    self.damage.append(
                        f"{journal}: not read; merge it with SQLite's wal_checkpoint"
                    )
            except Exception as error:  # any error of rosbags, SQLite or a decompressor
                reason = "it is missing" if not file.exists() else error
                self.damage.append(f"{file}: not a readable bag: {reason}")
        if not self._parts:
            raise InputError(*self.damage or [f"{path}: not a readable bag: it has no files"])
        self.topics: dict[str, Topic] = {}
        for part in self._parts:
            for name, (kind, count) in part.topics.items():
                self.topics[name] = Topic(kind, count + self.topics.get(name, (kind, 0))[1])

    def of_kind(self, *kinds: str) -> list[str]:
        """The topics of these types that have messages."""
        return [name for name, own in self.topics.items() if own.kind in kinds and own.messages]

    def messages(self, *topics: str | None) -> Iterator[Recorded]:
        for part in self._parts:
            decode = _from_ros_1 if part.path.suffix.lower() == ".bag" else _from_ros_2
            wanted = part.topics.keys() & set(topics)
            try:
                for topic, time_ns, data in part.messages(wanted) if wanted else ():
                    try:
                        message = decode(data, part.topics[topic].kind)
                    except Exception:
                        message = None
                    yield Recorded(topic, time_ns, message)
            except Exception as error:
                self.damage.append(f"{part.path}: damaged, and read only in part: {error}")

    def first(self, topic: str | None) -> Message:
        return next((entry.message for entry in self.messages(topic) if entry.message), None)

    def _opened(self, file: Path) -> "_Indexed | _Cut":
        # rosbags makes a URI of the path, which `#`, `?` or `%` break, so it gets a plain name.
        scratch = self._stack.enter_context(tempfile.TemporaryDirectory())
        plain = Path(scratch, f"part{_suffix(file)}")
        if file.suffix.lower() == ".zstd":
            with file.open("rb") as packed, plain.open("wb") as unpacked:
                zstandard.ZstdDecompressor().copy_stream(packed, unpacked)
        else:
            plain.symlink_to(file.absolute())
        try:
            reader = rosbag1.Reader(plain) if plain.suffix == ".bag" else rosbag2.Reader(plain)
            self._stack.enter_context(reader)
            return _Indexed(file, reader)
        except Exception as error:
            with plain.open("rb") as start:
                if plain.suffix == ".mcap" and MCAP_MAGIC.startswith(start.read(len(MCAP_MAGIC))):
                    return _Cut(file, plain)
            raise InputError(str(error).replace(str(plain), file.name)) from error


class _Indexed:
    def __init__(self, path: Path, reader: rosbag1.Reader | rosbag2.Reader) -> None:
        self.path = path
        self._reader = reader
        self.topics = {n: Topic(t.msgtype or "", t.msgcount) for n, t in reader.topics.items()}

    def messages(self, topics: Collection[str]) -> Iterator[Raw]:
        wanted = [source for source in self._reader.connections if source.topic in topics]
        for source, time_ns, data in self._reader.messages(wanted):
            yield source.topic, time_ns, data


class _Cut:
    """An MCAP without its index, read from the start until it breaks off."""

    def __init__(self, path: Path, plain: Path) -> None:
        self.path = path
        self._plain = plain
        counts = Counter((topic, kind) for kind, (topic, _, _) in self._records())
        self.topics = {topic: Topic(kind, count) for (topic, kind), count in counts.items()}
        log.warning("%s is cut short; reading the %d messages that are whole", path, counts.total())

    def messages(self, topics: Collection[str]) -> Iterator[Raw]:
        return (raw for _, raw in self._records() if raw[0] in topics)

    def _records(self) -> Iterator[tuple[str, Raw]]:
        kinds = {}
        channels = {}
        with self._plain.open("rb") as file, suppress(Exception):  # the cut shows as any error
            for record in StreamReader(file, record_size_limit=self._plain.stat().st_size).records:
                if isinstance(record, records.Schema):
                    kinds[record.id] = record.name
                elif isinstance(record, records.Channel):
                    channels[record.id] = record.topic, kinds.get(record.schema_id, "")
                elif isinstance(record, records.Message):
                    topic, kind = channels[record.channel_id]
                    yield kind, (topic, record.log_time, record.data)


def _suffix(file: Path) -> str:
    """That of the storage, also if the file is compressed as a whole."""
    own = PurePath(file.name.lower().removesuffix(".zstd")).suffix
    return own if own in BAG_SUFFIXES else file.suffix.lower()


def _listed(metadata: Path) -> list[Path]:
    """The files that it names, unless they have all been renamed."""
    try:
        content: Message = parse_yaml(read_text(metadata), str(metadata))
        names = content["rosbag2_bagfile_information"]["relative_file_paths"]
        names = sorted({PurePath(name).name for name in names}, key=natural_order)
    except (InputError, KeyError, TypeError):
        return []
    files = [metadata.parent / name for name in names]
    return files if any(file.exists() for file in files) else []


def _from_ros_2(data: bytes, kind: str) -> Message:
    if data[: len(ZSTD_MAGIC)] == ZSTD_MAGIC:  # CDR starts with a zero
        data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
    message: Message = typestore().deserialize_cdr(data, kind)
    if hasattr(message, "timestamp"):  # Foxglove's video, as a CompressedImage
        message.header = SimpleNamespace(stamp=message.timestamp, frame_id=message.frame_id)
    if hasattr(message, "pts"):  # ffmpeg_image_transport's
        message.format = message.encoding
    return message


def _from_ros_1(data: bytes, kind: str) -> Message:
    """Bytes after the last field are ignored, as ROS 1 itself does."""
    layout = _ros_1_typestore().get_msgdef(kind)
    message, _ = layout.deserialize_ros1(data, 0, layout.cls, _ros_1_typestore())
    # ROS 1 calls a CameraInfo's matrices K, D, R and P.
    fields = {name.lower(): value for name, value in vars(message).items()}
    return SimpleNamespace(**fields | {"__msgtype__": kind})


@cache
def _ros_1_typestore() -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC)
    for name in ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage"):
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", name))
    return store
