"""Video files and the video topics of bags, all through PyAV."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import partial
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import cv2
import numpy as np

from landprior_ros.arrays import Image
from landprior_ros.errors import InputError, missing_extra
from landprior_ros.files import staged
from landprior_ros.io.recordings.stream import DEFAULT_RATE, RecordedFrame, Stream, stamp_at
from landprior_ros.messages.common import NANOSECONDS
from landprior_ros.perception.images import MAX_PIXELS, check_size

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"),
    *(".flv", ".wmv", ".3gp", ".h264", ".h265", ".hevc", ".mjpeg"),
)
DECODING = {"max_pixels": str(MAX_PIXELS)}
ENCODING = {"preset": "veryfast", "crf": "21"}
TICK = Fraction(1, 90_000)  # seconds, in written video
LONGEST_PAUSE = 2.0  # seconds for which a written frame stays
TS_PACKET_BYTES = (188, 192, 204)
SHORTFALL = 1.5  # frames by which a whole file may end before its declared duration

Item = TypeVar("Item")


def open_video(path: Path) -> Stream:
    av = _av()
    try:
        # A playlist under a video's name may not make FFmpeg open anything but files.
        options = {"protocol_whitelist": "file", **DECODING}
        container = av.open(str(path.absolute()), options=options)
        track = container.streams.video[0]
        track.codec_context.options = dict(DECODING)
    except (av.FFmpegError, IndexError, AttributeError, UnicodeError) as error:
        raise InputError(
            f"{path}: not a readable video: it is empty, cut short or of an unknown format"
        ) from error
    rate = float(track.guessed_rate or track.average_rate or 0)
    rate = rate if 0 < rate <= 1000 else DEFAULT_RATE

    def frames() -> Iterator[RecordedFrame]:
        seconds = -1 / rate
        offset = None  # from the file's clock to `seconds`
        with container:
            for index, picture in enumerate(_pictures(path, container, track, rate)):
                own = picture.time
                if own is not None and offset is not None and own + offset > seconds:
                    seconds = own + offset
                else:  # the first frame, one without a time, or a clock that starts again
                    seconds += 1 / rate
                    offset = None if own is None else seconds - own
                read = partial(_read, path, index, picture)
                yield RecordedFrame(f"{index:06d}", stamp_at(seconds, 1), read)

    return Stream(frames(), track.frames or None, rate, files=[path])


def decoded(
    codec: str, packets: Iterable[tuple[Item, Any]]
) -> Iterator[tuple[Item, Callable[[], Image]]]:
    """Each packet's item with a reader of its image. Those before the first key frame have none."""
    av = _av()
    decoder = av.CodecContext.create(codec, "r")
    decoder.options = dict(DECODING)
    items: dict[int, Item] = {}  # by the packet's number, until its image is out
    started = False
    for number, entry in enumerate(chain(packets, [None])):
        packet = None  # which flushes the decoder
        if entry:
            items[number], data = entry
            packet = av.Packet(bytes(data) or b"\0")
            packet.pts = number
        pictures = []
        with suppress(av.FFmpegError):  # its item stays behind
            pictures = decoder.decode(packet)
        for picture in pictures:
            lost = [n for n in items if n < picture.pts and picture.key_frame]
            if lost and not started:
                log.warning("the video's first %d messages come before a key frame", len(lost))
            for item in map(items.pop, lost):
                if started:
                    yield item, partial(_image, None)
            started = True
            # With B-frames, packets are sent out of order but stamped in the order of sending.
            own = min(items, default=None) if decoder.has_b_frames else picture.pts
            if own in items:
                yield items.pop(own), partial(_image, picture)
    yield from ((item, partial(_image, None)) for item in items.values())


@contextmanager
def new_video(path: Path, rate: float) -> Iterator[Callable[..., None]]:
    """Yields `add(image, stamp_ns=None)`. H.264 in 4:2:0 with its index first, as browsers want."""
    with (
        staged(path) as draft,
        _av().open(str(draft), "w", "mp4", options={"movflags": "faststart"}) as container,
    ):
        encoder = _Encoder(path, container, rate)
        yield encoder.add
        encoder.finish()


class _Encoder:
    """The first image sets the size. Later ones are fitted into it without distortion."""

    def __init__(self, path: Path, container: Any, rate: float) -> None:
        self._path = path
        self._container = container
        self._rate = Fraction(max(rate, 1)).limit_denominator(1001)
        self._track: Any = None
        self._seconds = 0.0
        self._stamp_ns: int | None = None

    def add(self, image: Image, stamp_ns: int | None = None) -> None:
        own = np.array(image.shape[1::-1])
        if self._track is None:
            self._track = self._container.add_stream("libx264", self._rate, options=ENCODING)
            self._size = own + own % 2  # as 4:2:0 needs
            codec = self._track.codec_context
            codec.width, codec.height = self._size.tolist()
            codec.pix_fmt = "yuv420p"
            codec.time_base = TICK
        else:
            gap = (stamp_ns - self._stamp_ns) / NANOSECONDS if stamp_ns and self._stamp_ns else 0
            self._seconds += min(gap, LONGEST_PAUSE) if gap >= 1e-3 else float(1 / self._rate)
        self._stamp_ns = stamp_ns
        size = self._size
        if (own > size).any():
            image = cv2.resize(image, np.maximum(own * (size / own).min(), 1).astype(int).tolist())
        right, bottom = size - image.shape[1::-1]
        image = cv2.copyMakeBorder(image, 0, bottom, 0, right, cv2.BORDER_CONSTANT)
        picture = _av().VideoFrame.from_ndarray(image, "bgr24")
        picture.pts = round(self._seconds / TICK)
        picture.time_base = TICK
        self._write(picture)

    def finish(self) -> None:
        if self._track is None:
            raise InputError(f"{self._path}: there was no frame to write")
        self._write(None)

    def _write(self, picture: Any) -> None:
        try:
            for packet in self._track.encode(picture):
                packet.duration = round(1 / self._rate / TICK)  # or players drop the last frame
                self._container.mux(packet)
        except _av().FFmpegError as error:
            raise InputError(f"{self._path}: cannot write there: {error.strerror}") from error


def _pictures(path: Path, container: Any, track: Any, rate: float) -> Iterator[Any]:
    """All that can be decoded; then an error, if the file is damaged or ends before it says."""
    av = _av()
    count = 0
    # A transport stream declares no length, but is made of packets of one size.
    size = path.stat().st_size
    damaged = container.format.name == "mpegts" and all(size % own for own in TS_PACKET_BYTES)
    end = 0.0  # seconds, over all tracks: the sound may last longer
    try:
        for packet in container.demux():
            if packet.pts is not None:
                own = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                end = max(end, own)
            if packet.stream.index != track.index:
                continue
            damaged |= packet.is_corrupt
            try:
                pictures = packet.decode()
            except av.FFmpegError:
                damaged = True
            else:
                count += len(pictures)
                yield from pictures
    except av.FFmpegError:
        damaged = True
    # Containers differ on whether the duration counts from zero or from the first frame.
    duration = (container.duration or 0) / av.time_base
    duration = max(duration, track.frames / rate) if container.format.name == "avi" else duration
    short = bool(end) and end < duration - SHORTFALL / rate and count != track.frames
    if damaged or short:
        declared = f"{track.frames} frames" if track.frames else f"{duration:.1f} s"
        raise InputError(
            f"{path}: cut short or damaged: it declares {declared}, and {count} frames were read"
        )


def _read(path: Path, index: int, picture: Any) -> tuple[Image, None]:
    try:
        return _image(picture), None
    except InputError as error:
        raise InputError(f"{path}: frame {index}: {error}") from error


def _image(picture: Any) -> Image:
    """Turned as the file says, which is how phones save portrait video."""
    if picture is None or picture.is_corrupt:
        raise InputError("the video is damaged here")
    check_size(picture.width, picture.height)
    turned = np.rot90(picture.to_ndarray(format="bgr24"), round(picture.rotation / 90))
    return np.ascontiguousarray(turned)


def _av() -> ModuleType:
    try:
        import av
    except ModuleNotFoundError as error:
        raise missing_extra("video", "video") from error
    return av
