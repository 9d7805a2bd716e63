"""Which topics of a bag belong to one camera."""

import logging
from collections.abc import Sequence
from itertools import takewhile
from operator import eq
from typing import NamedTuple

import numpy as np

from landprior_ros.errors import InputError
from landprior_ros.io.recordings.bag_files import Recording
from landprior_ros.messages.camera_info import CAMERA_INFO
from landprior_ros.messages.common import Message, beside
from landprior_ros.messages.depth import is_depth
from landprior_ros.messages.images import IMAGE_TYPES
from landprior_ros.messages.points import POINT_CLOUD
from landprior_ros.messages.without_ros import VIDEO_MSGS

log = logging.getLogger(__name__)

NO_TOPIC = "none"  # as an option's value
SAME_CAMERA = 0.01  # of the image's side, between the matrices of aligned images


class CameraTopics(NamedTuple):
    image: str
    info: str | None
    depth: str | None
    points: str | None


def camera_topics(
    bag: Recording, image: str | None, depth: str | None, points: str | None
) -> CameraTopics:
    """A topic that is not given is taken if it is the only one that fits."""
    firsts = {name: bag.first(name) for name in bag.of_kind(*IMAGE_TYPES, *VIDEO_MSGS)}
    firsts = {name: message for name, message in firsts.items() if message}
    depths = [name for name, message in firsts.items() if is_depth(message, name)]
    colours = [name for name in firsts if name not in depths]
    if not colours:
        listed = ", ".join(bag.topics) or "none"
        problem = f"{bag.path}: no images in this bag; its topics are {listed}"
        raise InputError(problem, *dict.fromkeys(bag.damage))
    if not image and len(colours) > 1:
        raise InputError(
            f"{bag.path}: several image topics; set the topic to one of {', '.join(colours)}"
        )
    image = _named(bag, "images", colours, image or colours[0])
    infos = {name: bag.first(name) for name in bag.of_kind(CAMERA_INFO)}
    infos = {name: message for name, message in infos.items() if message}
    info = _info_topic(image, firsts, infos, alone=len(colours) == 1)

    def is_aligned(name: str) -> bool:
        own = _info_topic(name, firsts, infos, alone=False)
        return not (own and info) or _same_camera(infos[own], infos[info])

    if depth == NO_TOPIC:
        depth = None
    elif depth:
        depth = _named(bag, "depth", list(firsts), depth)
        if not is_aligned(depth):
            raise InputError(f"{bag.path}: {depth} is not aligned with {image}: their K differ")
    else:
        frame_id = firsts[image].header.frame_id
        aligned = [n for n in depths if firsts[n].header.frame_id == frame_id and is_aligned(n)]
        if depths and not aligned:
            log.warning("%s: its depth is not aligned with %s, and is not used", bag.path, image)
        depth = _only(bag, aligned, "--depth")

    clouds = bag.of_kind(POINT_CLOUD)
    if points:
        points = None if points == NO_TOPIC else _named(bag, "points", clouds, points)
    else:  # the node's own `obstacles` are no scan
        points = _only(bag, [name for name in clouds if not name.endswith("obstacles")], "--points")
    return CameraTopics(image, info, depth, points)


def _named(bag: Recording, what: str, topics: Sequence[str], wanted: str) -> str:
    for name in topics:
        if name.strip("/") == wanted.strip("/"):
            return name
    choices = f"set the topic to one of {', '.join(topics)}" if topics else "it has none"
    raise InputError(f"{bag.path}: no {what} on {wanted}; {choices}")


def _only(bag: Recording, topics: Sequence[str], option: str) -> str | None:
    if len(topics) > 1:
        log.warning("%s: none of %s is used; choose with %s", bag.path, ", ".join(topics), option)
    return topics[0] if len(topics) == 1 else None


def _info_topic(
    image: str, images: dict[str, Message], infos: dict[str, Message], alone: bool
) -> str | None:
    """Its sibling; or else the one whose name is nearer to its own than to another image's.

    One that is as near to another must have its frame_id, unless this is the only camera.
    """
    if (sibling := beside(image, "camera_info")) in infos:
        return sibling

    def lead(info: str) -> int:
        others = (_shared(info, name) for name in images if name != image)
        return _shared(info, image) - max(others, default=0)

    frame_id = images[image].header.frame_id
    nearer = [name for name in infos if lead(name) > 0]
    as_near = [name for name in infos if lead(name) >= 0]
    same_frame = [name for name in as_near if frame_id and infos[name].header.frame_id == frame_id]
    choices = [nearer, same_frame, as_near if alone else []]
    return next((names[0] for names in choices if len(names) == 1), None)


def _shared(one: str, other: str) -> int:
    """How many leading parts two names have in common."""
    same = map(eq, one.strip("/").split("/"), other.strip("/").split("/"))
    return sum(takewhile(bool, same))


def _same_camera(one: Message, other: Message) -> bool:
    """At any resolution. Depth may be aligned with the raw image or with the rectified one."""

    def matrices(info: Message) -> np.ndarray:
        rows = np.array([np.reshape(info.k, (3, 3))[:2], np.reshape(info.p, (3, 4))[:2, :3]])
        return rows[rows[:, 0, 0] != 0] / max(info.width, 1)

    apart = np.abs(matrices(one)[:, None] - matrices(other)).max(axis=(2, 3), initial=0)
    return not apart.size or bool(apart.min() < SAME_CAMERA)
