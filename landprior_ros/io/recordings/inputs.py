"""Recognising an input."""

from dataclasses import replace
from pathlib import Path

from landprior_ros.errors import InputError
from landprior_ros.files import expanded, files_in, is_own
from landprior_ros.io.recordings.bag_files import BAG_SUFFIXES, storage_files
from landprior_ros.io.recordings.bag_reader import open_bag
from landprior_ros.io.recordings.bag_topics import NO_TOPIC
from landprior_ros.io.recordings.calibration import calibrated
from landprior_ros.io.recordings.image_files import open_images, with_depth
from landprior_ros.io.recordings.kitti import find_drives, open_drive
from landprior_ros.io.recordings.stream import RENDERED, Stream
from landprior_ros.io.recordings.video import VIDEO_SUFFIXES, open_video
from landprior_ros.messages.camera_info import Rectification
from landprior_ros.perception.images import IMAGE_SUFFIXES

KINDS = "an image, a folder of images, a video, a KITTI drive or sequence, or a bag"


def open_input(
    path: Path,
    topic: str | None = None,
    depth: str | None = None,
    points: str | None = None,
    calib: Path | None = None,
    rectification: Rectification = "auto",
) -> Stream:
    """`topic`, `depth` and `points` pick a bag's topics. For other inputs `depth` is a path."""
    path = expanded(path)
    if not path.exists() and str(path) != RENDERED:
        raise InputError(f"{path}: no such file or folder")
    if is_bag(path):
        stream = open_bag(path, topic, depth, points, None if calib else rectification)
    else:
        stream = _open_folder(path) if path.is_dir() else _open_file(path)
        if depth and depth != NO_TOPIC:
            stream = with_depth(stream, Path(depth))
        if points == NO_TOPIC:
            frames = (replace(frame, scan=None) for frame in stream.frames)
            stream = replace(stream, frames=frames, scan_frame="")
        elif points:
            raise InputError(f"{path}: not a bag, so it has no topic {points}")
    stream = calibrated(stream, calib, rectification) if calib else stream
    return replace(stream, name=path.resolve().stem)


def inputs_in(path: Path) -> list[Path]:
    """Each bag and video of a folder, and its images. Anything else is one input."""
    if not path.is_dir() or _has_metadata(path) or not (recordings := _recordings_in(path)):
        return [path]
    images = _images_in(path)
    if is_bag(path):  # opened as a whole, it would be its numbered files
        return [*images, *recordings]
    return [path, *recordings] if images or find_drives(path.absolute()) else recordings


def is_bag(path: Path) -> bool:
    return _has_metadata(path) or bool(storage_files(path))


def is_recording(path: Path) -> bool:
    """A bag or a video, whose frames have no files of their own."""
    return is_bag(path) or (path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir())


def _has_metadata(path: Path) -> bool:
    return (path / "metadata.yaml").exists() and bool(files_in(path, (*BAG_SUFFIXES, ".zstd")))


def _recordings_in(folder: Path) -> list[Path]:
    files = files_in(folder, (*BAG_SUFFIXES, *VIDEO_SUFFIXES))
    return [*files, *sorted(p for p in folder.glob("[!.]*/") if p.is_dir() and is_bag(p))]


def _images_in(folder: Path) -> list[Path]:
    """Without the pictures that landprior drew, unless there are no others."""
    for place in (folder, folder / "image_2", folder / "training" / "image_2"):
        if place.is_dir() and (images := files_in(place, IMAGE_SUFFIXES)):
            return [path for path in images if not _is_drawn(path)] or images
    return []


def _is_drawn(path: Path) -> bool:
    try:
        return is_own(path)
    except OSError:  # reading it will say why
        return False


def _open_file(path: Path) -> Stream:
    if not path.exists():
        from landprior_ros.io.recordings.rendered import open_rendered  # a robot never needs it

        return open_rendered()
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return open_video(path)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return open_images([path])
    raise InputError(f"{path}: not {KINDS}")


def _open_folder(folder: Path) -> Stream:
    drives = find_drives(folder.absolute())
    if len(drives) == 1:
        return open_drive(drives[0])
    if images := _images_in(folder):
        return open_images(images)
    if choices := drives or _recordings_in(folder):
        raise InputError(
            f"{folder}: give one of the {len(choices)} inputs in it, such as {choices[0]}"
        )
    raise InputError(f"{folder}: not {KINDS}")
