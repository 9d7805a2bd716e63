"""One camera of a bag as a stream."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import count, islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.errors import InputError
from landprior_ros.io.recordings.bag_files import Recording
from landprior_ros.io.recordings.stream import DEFAULT_RATE, Frame, Stream, warn_once
from landprior_ros.messages.camera_info import CAMERA_INFO, camera_from
from landprior_ros.messages.common import NANOSECONDS, Message, beside, nearest_to, stamp_of
from landprior_ros.messages.depth import SLOP_NS, is_depth, to_metres
from landprior_ros.messages.images import IMAGE_TYPES, to_bgr
from landprior_ros.messages.transforms import Transform
from landprior_ros.perception.camera import Camera

RATE_FRAMES = 6  # the first ones, which the rate is taken from
DEPTH_LAG = 8  # images that may be recorded before the depth of the first
MAX_DEPTHS = 32  # that are kept to pair


def open_bag(path: Path, topic: str | None = None, depth: str | None = None) -> Stream:
    """Without `depth`, a depth topic is used if it is the only one in the images' frame."""
    bag = Recording(path)
    firsts = {
        n: bag.first(n) for n, t in bag.topics.items() if t.kind in IMAGE_TYPES and t.messages
    }
    depths = [name for name, message in firsts.items() if message and is_depth(message, name)]
    colours = [name for name, message in firsts.items() if message and name not in depths]
    if not colours:
        raise InputError(
            f"{path}: no images in this bag; its topics are {', '.join(bag.topics) or 'none'}"
        )
    topic = _chosen(path, colours, topic)
    aligned = [n for n in depths if firsts[n].header.frame_id == firsts[topic].header.frame_id]
    depth = (
        _chosen(path, list(firsts), depth) if depth else aligned[0] if len(aligned) == 1 else None
    )

    # Its sibling; or the only one, beside the only images.
    infos = [name for name, own in bag.topics.items() if own.kind == CAMERA_INFO]
    info_topic = infos[0] if len(infos) == len(colours) == 1 else beside(topic, "camera_info")
    mounts = {
        t.child_frame_id: Transform.of(t)
        for _, tf in bag.messages("/tf_static")
        for t in tf.transforms
    }
    gaps = np.diff([stamp_of(message) for _, message in islice(bag.messages(topic), RATE_FRAMES)])
    rate = NANOSECONDS / np.median(gaps) if len(gaps) and np.median(gaps) > 1e6 else DEFAULT_RATE
    frames = _frames(bag, topic, info_topic if info_topic in infos else None, depth)
    return Stream(frames, bag.topics[topic].messages, float(rate), list(mounts.values()))


def _chosen(path: Path, topics: list[str], wanted: str | None) -> str:
    chosen = [name for name in topics if not wanted or name.strip("/") == wanted.strip("/")]
    if len(chosen) != 1:
        problem = f"no images on {wanted}" if wanted else "several image topics"
        raise InputError(f"{path}: {problem}; set the topic to one of {', '.join(topics)}")
    return chosen[0]


def _frames(
    bag: Recording, topic: str, info_topic: str | None, depth_topic: str | None
) -> Iterator[Frame]:
    # The first images may come before the first CameraInfo, which holds for them too.
    info, numbers = bag.first(info_topic), count()
    waiting: deque[tuple[Message, Message]] = deque()
    depths: deque[Message] = deque(maxlen=MAX_DEPTHS)

    def oldest() -> Frame:
        (message, own_info), name = waiting.popleft(), f"{next(numbers):06d}"
        read = partial(_read, bag.path, topic, name, message, own_info)
        depth = partial(_depth_for, message, list(depths)) if depth_topic else None
        return Frame(name, stamp_of(message), read, message.header.frame_id, depth)

    for source, message in bag.messages(topic, info_topic, depth_topic):
        if source == info_topic:
            info = message
        elif source == depth_topic:
            depths.append(message)
        else:
            waiting.append((message, info))
        while waiting and (
            len(waiting) > DEPTH_LAG * bool(depth_topic)
            or (depths and stamp_of(depths[-1]) >= stamp_of(waiting[0][0]))
        ):
            yield oldest()
    while waiting:
        yield oldest()


def _depth_for(image: Message, depths: list[Message]) -> Array:
    near = [depth for depth in depths if abs(stamp_of(depth) - stamp_of(image)) <= SLOP_NS]
    if not near:
        raise InputError("no depth has the stamp of its image")
    return to_metres(nearest_to(stamp_of(image), near), image.header.frame_id)


def _read(
    path: Path, topic: str, name: str, message: Message, info: Message
) -> tuple[Image, Camera | None]:
    try:
        image = to_bgr(message)
    except InputError as error:
        raise InputError(f"{path}: image {name} on {topic}: {error}") from error
    try:
        size = image.shape[1], image.shape[0]
        return image, camera_from(
            SimpleNamespace(**{k.lower(): v for k, v in vars(info).items()}), size, topic
        ) if info else None
    except InputError as error:
        warn_once(f"{path}: nothing is placed in 3D: {error}")
        return image, None
