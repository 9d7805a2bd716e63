"""Recognising an input."""

from pathlib import Path

from landprior_ros.errors import InputError
from landprior_ros.files import files_in
from landprior_ros.perception.images import IMAGE_SUFFIXES
from landprior_ros.streams.bag_reader import BAG_SUFFIXES, open_bag
from landprior_ros.streams.kitti import find_drives, open_drive
from landprior_ros.streams.pictures import VIDEO_SUFFIXES, open_images, open_video
from landprior_ros.streams.rendered import RENDERED, open_rendered
from landprior_ros.streams.stream import Stream

KINDS = "an image, a folder of images, a video, a KITTI drive or sequence, or a bag"


def open_input(path: Path, topic: str | None = None) -> Stream:
    """`topic` picks the camera of a bag that has several."""
    path, suffix = path.expanduser(), path.suffix.lower()
    if not path.exists():
        if str(path) == RENDERED:
            return open_rendered()
        raise InputError(f"{path}: no such file or folder")
    if path.is_dir():
        return _open_folder(path, topic)
    if suffix in BAG_SUFFIXES:
        return open_bag(path, topic)
    if suffix in VIDEO_SUFFIXES:
        return open_video(path)
    if suffix in IMAGE_SUFFIXES:
        return open_images([path])
    raise InputError(f"{path}: not {KINDS}")


def _open_folder(folder: Path, topic: str | None) -> Stream:
    if (folder / "metadata.yaml").exists():
        return open_bag(folder, topic)
    drives = find_drives(folder.absolute())
    if len(drives) == 1:
        return open_drive(drives[0])
    for place in (folder, folder / "image_2", folder / "training" / "image_2"):
        if place.is_dir() and (images := files_in(place, IMAGE_SUFFIXES)):
            return open_images(images)
    if choices := drives or files_in(folder, (*BAG_SUFFIXES, *VIDEO_SUFFIXES)):
        raise InputError(
            f"{folder}: give one of the {len(choices)} inputs in it, such as {choices[0]}"
        )
    raise InputError(f"{folder}: not {KINDS}")
