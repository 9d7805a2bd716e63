"""Writing rosbag2 files that embed their message definitions."""

import re
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Final

from mcap.reader import make_reader
from rosbags import interfaces
from rosbags.rosbag2 import StoragePlugin, Writer

from landprior_ros.errors import InputError
from landprior_ros.files import staged
from landprior_ros.io.recordings.stream import Reading, RecordedFrame, Stream, say_once
from landprior_ros.messages.camera_info import camera_info
from landprior_ros.messages.common import Message, header
from landprior_ros.messages.images import image_message
from landprior_ros.messages.points import point_cloud
from landprior_ros.messages.transforms import Transform, tf_message
from landprior_ros.messages.without_ros import make, typestore

METADATA_VERSION: Final = 8  # Humble cannot read the QoS of version 9
IMAGE_TOPIC = "/camera/image_rect_color"
INFO_TOPIC = "/camera/camera_info"
POINTS_TOPIC = "/points"
RESULT_TOPIC = re.compile(r"/(detections|landmarks)(_3d)?|(/cars)?/markers")

_UNLIMITED = interfaces.QosTime(0, 0)
_LATCHED = interfaces.Qos(
    history=interfaces.QosHistory.KEEP_LAST,
    depth=1,
    reliability=interfaces.QosReliability.RELIABLE,
    durability=interfaces.QosDurability.TRANSIENT_LOCAL,
    deadline=_UNLIMITED,
    lifespan=_UNLIMITED,
    liveliness=interfaces.QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_UNLIMITED,
    avoid_ros_namespace_conventions=False,
)


class BagWriter:
    def __init__(self, writer: Writer, static: Sequence[Transform]) -> None:
        self._writer = writer
        self._unwritten_static = static
        self._topics: dict[str, interfaces.Connection] = {}

    def write(self, topic: str, stamp_ns: int, message: Message, latched: bool = False) -> None:
        if static := self._unwritten_static:
            self._unwritten_static = ()
            self.write("/tf_static", stamp_ns, tf_message(make, stamp_ns, static), latched=True)
        kind = message.__msgtype__
        if topic not in self._topics:
            self._topics[topic] = self._writer.add_connection(
                topic, kind, typestore=typestore(), offered_qos_profiles=[_LATCHED] * latched
            )
        self._writer.write(self._topics[topic], stamp_ns, typestore().serialize_cdr(message, kind))

    def write_tf(self, frame: RecordedFrame) -> None:
        if frame.transforms:
            self.write("/tf", frame.stamp_ns, tf_message(make, frame.stamp_ns, frame.transforms))


@contextmanager
def new_bag(path: Path, static: Sequence[Transform] = (), holds: str = "") -> Iterator[BagWriter]:
    """One MCAP file if `path` ends in `.mcap`; otherwise a folder with SQLite, for any distro.

    It replaces only an MCAP that landprior wrote with the same word for what it `holds`.
    """
    single_file = path.suffix.lower() == ".mcap"
    storage = StoragePlugin.MCAP if single_file else StoragePlugin.SQLITE3
    with (
        staged(path, partial(is_own_bag, holds=holds)) as draft,
        tempfile.TemporaryDirectory() as link,
    ):
        # rosbags makes a URI of the path, which `#`, `?` or `%` break, so it gets a plain one.
        Path(link, "to").symlink_to(draft.parent)
        name = re.sub(r"[^\w.-]", "_", draft.name, flags=re.ASCII)  # which its file takes too
        folder = Path(link, "to", f"{name}.parts", name)
        writer = Writer(folder, version=METADATA_VERSION, storage_plugin=storage)
        writer.set_custom_data("landprior", holds or "messages")
        try:
            with writer:
                yield BagWriter(writer, static)
        except sqlite3.Error as error:
            raise InputError(f"{path}: cannot write there: {error}") from error
        (next(folder.glob("*.mcap")) if single_file else folder).rename(draft)


def is_own_bag(path: Path, holds: str) -> bool:
    try:
        with path.open("rb") as file:
            reader = make_reader(file)
            metadata = "".join(v for own in reader.iter_metadata() for v in own.metadata.values())
            summary = reader.get_summary()
            topics = {channel.topic for channel in summary.channels.values()} if summary else set()
            library = reader.get_header().library
    except Exception:  # whatever it is, it is not ours
        return False
    if "landprior: " in metadata:
        return f"landprior: {holds}\n" in metadata
    # Results of release 0.2 have no mark, but nothing else has just these topics and this writer.
    topics -= {"/tf_static"}
    only_results = bool(topics) and all(map(RESULT_TOPIC.fullmatch, topics))
    return holds == "results" and library.startswith("rosbags") and only_results


def write_bag(stream: Stream, out: Path) -> tuple[int, int]:
    """The stream's images, scans and TF. Returns how many frames were good and bad."""
    reading = Reading(stream)
    warn = say_once()
    with new_bag(out, stream.static_transforms, "drive") as bag:
        for frame, image, camera in reading:
            stamp_ns = frame.stamp_ns
            stamped = header(make, stamp_ns, frame.frame_id)
            bag.write_tf(frame)  # the image comes last, so that a node has the rest by then
            try:
                if frame.scan:
                    of_scan = header(make, stamp_ns, stream.scan_frame)
                    bag.write(POINTS_TOPIC, stamp_ns, point_cloud(make, of_scan, frame.scan()))
            except InputError as error:
                warn(f"a scan is left out: {error}")
            if camera:
                size = image.shape[1], image.shape[0]
                bag.write(INFO_TOPIC, stamp_ns, camera_info(make, stamped, camera, size))
            bag.write(IMAGE_TOPIC, stamp_ns, image_message(make, stamped, image))
    return reading.good, reading.bad
