"""One camera of a bag as a stream: each image with its CameraInfo, depth, scan and TF."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.errors import InputError
from landprior_ros.io.recordings.bag_files import Recorded, Recording
from landprior_ros.io.recordings.bag_topics import CameraTopics, camera_topics
from landprior_ros.io.recordings.stream import DEFAULT_RATE, RecordedFrame, Stream, say_once
from landprior_ros.io.recordings.transform_tree import TransformTree
from landprior_ros.io.recordings.video import decoded
from landprior_ros.messages.camera_info import Rectification, calibration_from
from landprior_ros.messages.common import NANOSECONDS, Message, stamp_of
from landprior_ros.messages.depth import SLOP_NS, to_metres
from landprior_ros.messages.images import to_bgr, video_codec
from landprior_ros.messages.points import to_xyz
from landprior_ros.messages.transforms import Transform, scan_to_camera
from landprior_ros.perception.camera import Camera

RATE_FRAMES = 6  # the first ones, which the rate is taken from
LAG_NS = NANOSECONDS // 2  # by which an image's depth, scan or TF may be recorded after it
MAX_WAITING = 32  # images
MAX_PARTNERS = 64  # depth images or scans that are kept to pair


@dataclass
class _Stamped:
    message: Message
    recorded_ns: int
    stamp_ns: int
    trusted: bool  # its stamp is neither zero nor that of a neighbour on its topic

    @classmethod
    def following(cls, before: "_Stamped | None", entry: Recorded) -> "_Stamped":
        stamp_ns = stamp_of(entry.message) if entry.message else 0
        repeated = before is not None and before.stamp_ns == stamp_ns
        if before and repeated:
            before.trusted = False
        return cls(entry.message, entry.time_ns, stamp_ns, stamp_ns > 0 and not repeated)

    def age_at(self, image: "_Stamped") -> int:
        """By the stamps if both can be trusted, and otherwise by the recorder's clock."""
        if self.trusted and image.trusted:
            return image.stamp_ns - self.stamp_ns
        return image.recorded_ns - self.recorded_ns


def open_bag(
    path: Path,
    topic: str | None = None,
    depth: str | None = None,
    points: str | None = None,
    rectification: Rectification | None = "auto",
) -> Stream:
    """With no `rectification`, the bag's own calibration is not read."""
    bag = Recording(path)
    topics = camera_topics(bag, topic, depth, points)
    stamped = (t for e in bag.messages("/tf_static") if e.message for t in e.message.transforms)
    static = list({t.child_frame_id: Transform.of(t) for t in stamped}.values())
    firsts = [entry for entry in islice(bag.messages(topics.image), RATE_FRAMES) if entry.message]
    cloud = bag.first(topics.points)
    scan_frame = cloud.header.frame_id if cloud else ""
    synchroniser = _Synchroniser(bag, topics, TransformTree(static), scan_frame, rectification)
    return Stream(
        synchroniser.frames(video_codec(firsts[0].message) if firsts else None),
        bag.topics[topics.image].messages,
        _rate(firsts),
        static,
        scan_frame,
        topic=topics.image,
    )


class _Synchroniser:
    """Reads a bag's topics in one pass, and gives each image what was recorded around it."""

    def __init__(
        self,
        bag: Recording,
        topics: CameraTopics,
        tree: TransformTree,
        scan_frame: str,
        rectification: Rectification | None,
    ) -> None:
        self._bag = bag
        self._topics = topics
        self._tree = tree
        self._scan_frame = scan_frame
        self._rectification = rectification
        self._depths: deque[_Stamped] = deque(maxlen=MAX_PARTNERS)
        self._scans: deque[_Stamped] = deque(maxlen=MAX_PARTNERS)
        self._offset_ns = 0  # from the recorder's clock to the last trusted stamp
        self._warn = say_once()
        self._tell = say_once(logging.INFO)

    def frames(self, codec: str | None) -> Iterator[RecordedFrame]:
        paired = (
            (self._frame(f"{number:06d}", image, info), image.message, info)
            for number, (image, info) in enumerate(self._images())
        )
        if codec:
            packets = ((entry, entry[1].data if entry[1] else b"") for entry in paired)
            for (frame, message, info), decode in decoded(codec, packets):
                yield replace(frame, read=partial(self._read, frame.name, decode, message, info))
        else:
            yield from (frame for frame, _, _ in paired)
        if self._bag.damage:
            raise InputError(*dict.fromkeys(self._bag.damage))

    def _images(self) -> Iterator[tuple[_Stamped, Message]]:
        """Each with its CameraInfo, once all that belongs to it has had time to be recorded."""
        topics = self._topics
        info = self._bag.first(topics.info)  # it also holds for the images before it
        last = None
        waiting: deque[tuple[_Stamped, Message]] = deque()
        for entry in self._bag.messages(*topics, "/tf"):
            if entry.topic == topics.image:
                last = _Stamped.following(last, entry)
                waiting.append((last, info))
            elif not entry.message:
                self._warn(f"{self._bag.path}: damaged messages on {entry.topic} are left out")
            elif entry.topic == topics.info:
                info = entry.message
            elif entry.topic == "/tf":
                for stamped in entry.message.transforms:
                    self._tree.add(Transform.of(stamped), stamp_of(stamped) or entry.time_ns)
            else:
                kept = self._depths if entry.topic == topics.depth else self._scans
                kept.append(_Stamped.following(kept[-1] if kept else None, entry))
            while waiting and (
                len(waiting) > MAX_WAITING or entry.time_ns > waiting[0][0].recorded_ns + LAG_NS
            ):
                yield waiting.popleft()
        yield from waiting

    def _frame(self, name: str, image: _Stamped, info: Message) -> RecordedFrame:
        message = image.message
        if image.trusted:
            self._offset_ns = image.stamp_ns - image.recorded_ns
        elif message:
            self._warn(
                f"{self._bag.path}: stamps that are zero or repeat give way to the bag's clock"
            )
        stamp_ns = image.recorded_ns + self._offset_ns
        frame_id = message.header.frame_id if message else ""
        read = partial(self._read, name, partial(to_bgr, message), message, info)
        moving = self._tree.moving_above([frame_id, self._scan_frame], stamp_ns)
        frame = RecordedFrame(name, stamp_ns, read, frame_id, transforms=moving)
        if self._topics.depth:
            frame = replace(frame, depth=partial(_depth, image, list(self._depths)))
        return self._with_scan(frame, image) if self._topics.points else frame

    def _with_scan(self, frame: RecordedFrame, image: _Stamped) -> RecordedFrame:
        """The scan is moved by what the robot has moved since, while TF still knows that."""
        try:
            scan = _nearest(image, self._scans)
            if not scan:
                raise InputError("no scan was recorded near its image")
            age_ns = scan.age_at(image)
            fixed, _ = self._tree.fixed_and_base(self._scan_frame, frame.stamp_ns)
            then = scan.message.header.frame_id, frame.stamp_ns - age_ns
            now = self._scan_frame, frame.stamp_ns
            motion = scan_to_camera(self._tree.lookup, *then, *now, fixed)
        except InputError as error:
            return replace(frame, scan=partial(_fail, error))
        read = partial(_moved, scan.message, motion.astype(np.float32))
        return replace(frame, scan=read, scan_age=age_ns / NANOSECONDS)

    def _read(
        self, name: str, decode: Callable[[], Image], message: Message, info: Message
    ) -> tuple[Image, Camera | None]:
        path = self._bag.path
        topic = self._topics.image
        try:
            if not message:
                raise InputError("the message is damaged")
            image = decode()
        except InputError as error:
            raise InputError(f"{path}: image {name} on {topic}: {error}") from error
        if not self._rectification:
            return image, None
        try:
            if not info:
                raise InputError(f"no CameraInfo belongs to {topic}")
            size = image.shape[1], image.shape[0]
            frame_id = message.header.frame_id
            camera, basis = calibration_from(info, size, topic, self._rectification, frame_id)
        except InputError as error:
            self._warn(f"{path}: nothing is placed in 3D: {error}")
            return image, None
        self._tell(f"{path}: {self._topics.info}: using {basis}")
        return image, camera


def _rate(firsts: Sequence[Recorded]) -> float:
    for times in ([stamp_of(e.message) for e in firsts], [e.time_ns for e in firsts]):
        if len(times) > 1 and (gap_ns := np.median(np.diff(times))) > 1e6:
            return float(NANOSECONDS / gap_ns)
    return DEFAULT_RATE


def _nearest(image: _Stamped, partners: Sequence[_Stamped]) -> _Stamped | None:
    return min(partners, key=lambda partner: abs(partner.age_at(image)), default=None)


def _depth(image: _Stamped, depths: Sequence[_Stamped]) -> Array:
    depth = _nearest(image, depths)
    if not depth or abs(depth.age_at(image)) > SLOP_NS:
        raise InputError("no depth has the stamp of its image")
    return to_metres(depth.message, image.message.header.frame_id)


def _moved(cloud: Message, motion: Array) -> Array:
    return to_xyz(cloud) @ motion[:3, :3].T + motion[:3, 3]


def _fail(error: InputError) -> Array:
    raise error
