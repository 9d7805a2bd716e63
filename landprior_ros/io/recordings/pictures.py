"""Image files and videos as streams."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path

import cv2

from landprior_ros.arrays import Image
from landprior_ros.errors import InputError
from landprior_ros.io.labels.kitti_calibration import read_camera
from landprior_ros.io.recordings.stream import DEFAULT_RATE, Frame, Stream, stamp_at
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.images import check_image, read_image

VIDEO_SUFFIXES = (".mp4", ".avi", ".mkv", ".mov", ".webm", ".m4v", ".mpg", ".mpeg")


def read_with(path: Path, camera: Camera | None) -> tuple[Image, Camera | None]:
    return read_image(path), camera


def at_hand(image: Image, camera: Camera | None) -> tuple[Image, Camera | None]:
    check_image(image)
    return image, camera


def open_images(paths: Sequence[Path]) -> Stream:
    """Images in KITTI's `image_2` come with their files in `calib`."""

    def read(path: Path) -> tuple[Image, Camera | None]:
        folder = path.absolute().parent
        calibration = folder.parent / "calib" / f"{path.stem}.txt"
        known = folder.name == "image_2" and calibration.is_file()
        return read_with(path, read_camera(calibration) if known else None)

    distinct = len({path.stem for path in paths}) == len(paths)
    frames = [
        Frame(
            path.stem if distinct else path.name,
            stamp_at(index),
            partial(read, path),
            file=path.name,
        )
        for index, path in enumerate(paths)
    ]
    return Stream(frames, len(frames), continuous=False)


def open_video(path: Path) -> Stream:
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    if not capture.grab():
        raise InputError(
            f"{path}: not a readable video: it is empty, cut short or of an unknown format"
        )
    rate = capture.get(cv2.CAP_PROP_FPS)
    rate = rate if 0 < rate <= 1000 else DEFAULT_RATE

    def frames() -> Iterator[Frame]:
        for index in count():
            yield Frame(
                f"{index:06d}", stamp_at(index, rate), partial(at_hand, capture.retrieve()[1], None)
            )
            if not capture.grab():
                return

    return Stream(frames(), max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0) or None, rate)
