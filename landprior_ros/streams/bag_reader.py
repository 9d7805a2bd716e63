"""One camera of a bag as a stream."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path

from rosbags.highlevel import AnyReader

from landprior_ros.errors import InputError
from landprior_ros.messages.camera_info import camera_from
from landprior_ros.messages.common import NANOSECONDS, Message, stamp_of
from landprior_ros.messages.images import IMAGE_TYPES, to_bgr
from landprior_ros.messages.transforms import mounts_in
from landprior_ros.messages.without_ros import typestore
from landprior_ros.perception.arrays import Image
from landprior_ros.perception.camera import Camera
from landprior_ros.streams.stream import DEFAULT_RATE, Frame, Stream, warn_once

BAG_SUFFIXES = (".mcap", ".db3", ".bag")
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"


def open_bag(path: Path, topic: str | None = None) -> Stream:
    with _opened(path) as bag:
        topic = _image_topic(path, bag, topic)
        info_topic = _info_topic(bag, topic)
        # The first images may come before the first CameraInfo, which holds for them too.
        first_info = next((message for _, message in _messages(bag, info_topic)), None)
        mounts = {m.child: m for _, tf in _messages(bag, "/tf_static") for m in mounts_in(tf)}
        total, seconds = bag.topics[topic].msgcount, bag.duration / NANOSECONDS

    def frames() -> Iterator[Frame]:
        info, numbers = first_info, count()
        with _opened(path) as bag:
            for source, message in _messages(bag, topic, info_topic):
                if source == info_topic:
                    info = message
                else:
                    name = f"{next(numbers):06d}"
                    read = partial(_read, path, topic, name, message, info)
                    yield Frame(name, stamp_of(message), read, message.header.frame_id)

    rate = (total - 1) / seconds if total > 1 and seconds > 1e-3 else DEFAULT_RATE
    return Stream(frames(), total, rate, list(mounts.values()))


@contextmanager
def _opened(path: Path) -> Iterator[AnyReader]:
    try:
        with AnyReader([path], default_typestore=typestore()) as bag:
            yield bag
    except InputError:
        raise
    except Exception as error:  # damage shows as any error of rosbags, SQLite or a decompressor
        raise InputError(f"{path}: not a readable bag: {error}") from error


def _messages(bag: AnyReader, *topics: str | None) -> Iterator[tuple[str, Message]]:
    if connections := [c for c in bag.connections if c.topic in topics]:  # none would mean all
        for connection, _, data in bag.messages(connections):
            yield connection.topic, bag.deserialize(data, connection.msgtype)


def _image_topic(path: Path, bag: AnyReader, wanted: str | None) -> str:
    topics = [name for name, t in bag.topics.items() if t.msgtype in IMAGE_TYPES and t.msgcount]
    chosen = [name for name in topics if not wanted or name.strip("/") == wanted.strip("/")]
    if not topics:
        raise InputError(
            f"{path}: no images in this bag; its topics are {', '.join(bag.topics) or 'none'}"
        )
    if len(chosen) != 1:
        problem = f"no images on {wanted}" if wanted else "several image topics"
        raise InputError(f"{path}: {problem}; set the topic to one of {', '.join(topics)}")
    return chosen[0]


def _info_topic(bag: AnyReader, image_topic: str) -> str | None:
    """The image's sibling, as image_transport has it; or the only one, beside the only images."""
    infos = [name for name, topic in bag.topics.items() if topic.msgtype == CAMERA_INFO]
    sibling = image_topic.removesuffix("/compressed").rpartition("/")[0] + "/camera_info"
    if sibling in infos:
        return sibling
    cameras = sum(topic.msgtype in IMAGE_TYPES for topic in bag.topics.values())
    return infos[0] if len(infos) == cameras == 1 else None


def _read(
    path: Path, topic: str, name: str, message: Message, info: Message
) -> tuple[Image, Camera | None]:
    try:
        image = to_bgr(message)
    except InputError as error:
        raise InputError(f"{path}: image {name} on {topic}: {error}") from error
    try:
        return image, camera_from(info, (image.shape[1], image.shape[0]), topic) if info else None
    except InputError as error:
        warn_once(f"{path}: nothing is placed in 3D: {error}")
        return image, None
