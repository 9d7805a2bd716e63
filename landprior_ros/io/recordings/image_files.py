"""Image files as streams, with the calibrations, scans and depth that lie beside them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from landprior_ros.arrays import Array, Image
from landprior_ros.errors import InputError
from landprior_ros.files import files_in
from landprior_ros.io.labels.kitti_calibration import read_camera
from landprior_ros.io.recordings.kitti import read_object_scan, read_with
from landprior_ros.io.recordings.stream import (
    CAMERA_FRAME,
    RecordedFrame,
    Stream,
    say_once,
    stamp_at,
)
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.images import decode_depth, from_millimetres, read_image


def open_images(paths: Sequence[Path]) -> Stream:
    """Images in KITTI's `image_2` come with their files in `calib` and `velodyne`."""
    folder = paths[0].absolute().parent
    is_kitti = folder.name == "image_2"
    has_scans = is_kitti and (folder.parent / "velodyne").is_dir()
    distinct = len({path.stem for path in paths}) == len(paths)
    warn = say_once()
    frames = []
    files = list(paths)
    for index, path in enumerate(paths):
        calibration = folder.parent / "calib" / f"{path.stem}.txt"
        scan = folder.parent / "velodyne" / f"{path.stem}.bin"
        files += [calibration, scan] if is_kitti else []
        frames.append(
            RecordedFrame(
                path.stem if distinct else path.name,
                stamp_at(index),
                partial(_read, path, calibration if is_kitti else None, warn),
                scan=partial(read_object_scan, scan, calibration) if has_scans else None,
                file=path.name,
            )
        )
    scan_frame = CAMERA_FRAME if has_scans else ""  # each image has a scanner's place of its own
    return Stream(frames, len(frames), scan_frame=scan_frame, continuous=False, files=files)


def with_depth(stream: Stream, path: Path) -> Stream:
    """`path` is one image's 16-bit PNG of millimetres, or a folder of them, named as the frames."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_file() and stream.count != 1:
        raise InputError(f"{path}: one depth file serves one image; give a folder of them")
    files = {file.stem: file for file in files_in(path, [".png"])} if path.is_dir() else {}

    def read(name: str) -> Array:
        if path.is_dir() and name not in files:
            raise InputError(f"{path} has no depth file for some frames")
        return from_millimetres(read_image(files.get(name, path), decode_depth))

    frames = (replace(frame, depth=partial(read, frame.name)) for frame in stream.frames)
    return replace(stream, frames=frames, files=[*stream.files, *(files.values() or [path])])


def _read(
    path: Path, calibration: Path | None, warn: Callable[[str], None]
) -> tuple[Image, Camera | None]:
    camera = read_camera(calibration) if calibration and calibration.is_file() else None
    return read_with(path, camera, warn)
