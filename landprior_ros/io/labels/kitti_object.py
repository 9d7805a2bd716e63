"""Data sets laid out as KITTI's object benchmark is."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from landprior_ros.errors import InputError
from landprior_ros.files import read_lines
from landprior_ros.io.labels.folders import walk
from landprior_ros.io.labels.kitti_calibration import read_camera
from landprior_ros.io.labels.kitti_labels import read_labels
from landprior_ros.io.labels.parsing import split_fields
from landprior_ros.io.labels.splits import SPLITS, LabelSource, split_name, split_of_folder
from landprior_ros.perception.images import IMAGE_SUFFIXES
from landprior_ros.samples import Sample


def kitti_object_sources(root: Path, wanted: str) -> list[LabelSource]:
    """One for each frame and split that it is in. None if `root` is no such data set."""
    folders = [path.parent for path in sorted(root.glob("*/label_2"))]
    if (root / "label_2").is_dir() and root / "training" not in folders:
        return _sources(root, root, "", wanted)
    if root / "training" in folders and (len(folders) == 1 or (root / "ImageSets").is_dir()):
        return _sources(root, root / "training", "", wanted)
    return [
        source
        for frames in folders  # as CVAT exports it: a folder for each split
        for source in _sources(frames, frames, split_of_folder([frames.name]), wanted)
    ]


def _sources(root: Path, frames: Path, split: str, wanted: str) -> list[LabelSource]:
    labels = _by_stem(frames / "label_2")
    calibrations = _by_stem(frames / "calib")
    images = _by_stem(frames / "image_2", IMAGE_SUFFIXES)
    lists = _by_stem(root / "ImageSets") or _by_stem(root.parent / "ImageSets")
    drives = _read_drives(lists.pop("drives")) if "drives" in lists else {}
    lists = {split_name(name): path for name, path in lists.items()}

    def read(name: str) -> list[Sample]:
        camera = read_camera(calibrations[name]) if name in calibrations else None
        image = images.get(name, frames / "image_2" / f"{name}.png")  # results need none
        scene = drives.get(name, name if lists.keys() - {"train"} else "")
        return [Sample(name, image, read_labels(labels[name], camera), scene, camera)]

    sources = []
    unlisted = dict(labels)
    for own in (name for name in lists if name in (*SPLITS, wanted)):
        for place, name in _read_list(lists[own], labels):
            if name in labels:
                sources.append(LabelSource(str(labels[name]), own, partial(read, name)))
            else:  # as all of the official test split is
                sources.append(LabelSource(place, own, partial(_unlabelled, place, name)))
            unlisted.pop(name, None)
    return sources + [LabelSource(str(p), split, partial(read, n)) for n, p in unlisted.items()]


def _by_stem(folder: Path, suffixes: Iterable[str] = (".txt",)) -> dict[str, Path]:
    """In subfolders too, where a name is the path from `folder`."""
    files = [p for p in walk(folder) if p.suffix.lower() in suffixes] if folder.is_dir() else []
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in files}


def _read_list(path: Path, labels: dict[str, Path]) -> list[tuple[str, str]]:
    places: dict[str, str] = {}
    for place, line in read_lines(path):
        name = line.strip('",;')
        padded = name.zfill(6)  # spreadsheets drop leading zeros
        places.setdefault(padded if name not in labels and padded in labels else name, place)
    return [(place, name) for name, place in places.items()]


def _unlabelled(place: str, name: str) -> list[Sample]:
    raise InputError(f"{place}: frame {name[:40]!r} has no file in label_2")


def _read_drives(path: Path) -> dict[str, str]:
    rows = [split_fields(line) for _, line in read_lines(path)]
    return {row[0]: row[-1] for row in rows}
