"""Recognising an input."""

from dataclasses import replace
from pathlib import Path

from landprior_ros.errors import InputError
from landprior_ros.files import files_in
from landprior_ros.io.recordings.bag_files import BAG_SUFFIXES, parts_in
from landprior_ros.io.recordings.bag_reader import open_bag
from landprior_ros.io.recordings.depth_files import with_depth
from landprior_ros.io.recordings.kitti import find_drives, open_drive
from landprior_ros.io.recordings.pictures import VIDEO_SUFFIXES, open_images, open_video
from landprior_ros.io.recordings.rendered import RENDERED, open_rendered
from landprior_ros.io.recordings.stream import Stream
from landprior_ros.perception.images import IMAGE_SUFFIXES

KINDS = "an image, a folder of images, a video, a KITTI drive or sequence, or a bag"


def open_input(path: Path, topic: str | None = None, depth: str | None = None) -> Stream:
    """`topic` picks one of a bag's cameras. `depth` is a topic, a file or a folder."""
    path = path.expanduser()
    if not path.exists() and str(path) != RENDERED:
        raise InputError(f"{path}: no such file or folder")
    if _is_bag(path):
        stream = open_bag(path, topic, depth)
    else:
        stream = _open_folder(path) if path.is_dir() else _open_file(path)
        stream = with_depth(stream, Path(depth)) if depth else stream
    return replace(stream, name=path.resolve().stem)


def recordings_in(folder: Path) -> list[Path]:
    """The bags and videos in a folder that is not itself a bag."""
    if not folder.is_dir() or (folder / "metadata.yaml").exists():
        return []
    files = files_in(folder, (*BAG_SUFFIXES, *VIDEO_SUFFIXES))
    return [*files, *sorted(p for p in folder.glob("[!.]*/") if p.is_dir() and _is_bag(p))]


def _is_bag(path: Path) -> bool:
    if path.is_dir():
        return (path / "metadata.yaml").exists() or bool(parts_in(path))
    return path.suffix.lower() in BAG_SUFFIXES


def _open_file(path: Path) -> Stream:
    if not path.exists():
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
    for place in (folder, folder / "image_2", folder / "training" / "image_2"):
        if place.is_dir() and (images := files_in(place, IMAGE_SUFFIXES)):
            return open_images(images)
    if choices := drives or recordings_in(folder):
        raise InputError(
            f"{folder}: give one of the {len(choices)} inputs in it, such as {choices[0]}"
        )
    raise InputError(f"{folder}: not {KINDS}")
