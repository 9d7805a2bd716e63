"""Writing rosbag2 files that embed their message definitions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from rosbags import interfaces
from rosbags.rosbag2 import StoragePlugin, Writer

from landprior_ros.errors import InputError
from landprior_ros.files import staged
from landprior_ros.messages.common import Message
from landprior_ros.messages.transforms import Transform, tf_message
from landprior_ros.messages.without_ros import make, typestore

METADATA_VERSION: Final = 8  # Humble cannot read the QoS of version 9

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


class Bag:
    def __init__(self, writer: Writer, mounts: Sequence[Transform]) -> None:
        self._writer, self._unwritten_mounts = writer, mounts
        self._topics: dict[str, interfaces.Connection] = {}

    def write(self, topic: str, stamp_ns: int, message: Message, latched: bool = False) -> None:
        if mounts := self._unwritten_mounts:
            self._unwritten_mounts = ()
            self.write("/tf_static", stamp_ns, tf_message(make, stamp_ns, mounts), latched=True)
        kind = message.__msgtype__
        if topic not in self._topics:
            self._topics[topic] = self._writer.add_connection(
                topic, kind, typestore=typestore(), offered_qos_profiles=[_LATCHED] * latched
            )
        self._writer.write(self._topics[topic], stamp_ns, typestore().serialize_cdr(message, kind))


@contextmanager
def new_bag(path: Path, mounts: Sequence[Transform] = ()) -> Iterator[Bag]:
    """One MCAP file if `path` ends in `.mcap`; otherwise a folder with SQLite, for any distro."""
    single_file = path.suffix.lower() == ".mcap"
    if not single_file and path.exists() and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path}: already exists; a bag needs a new folder")
    with staged(path) as draft:
        folder = draft.with_suffix("") if single_file else draft
        storage = StoragePlugin.MCAP if single_file else StoragePlugin.SQLITE3
        with Writer(folder, version=METADATA_VERSION, storage_plugin=storage) as writer:
            yield Bag(writer, mounts)
        if single_file:
            next(folder.glob("*.mcap")).rename(draft)
