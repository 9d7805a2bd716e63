"""Data sets laid out as KITTI's object benchmark is."""

from collections.abc import Iterable
from pathlib import Path

from landprior_ros.errors import InputError, Problems
from landprior_ros.files import files_in, read_lines
from landprior_ros.io.labels.kitti_calibration import read_camera
from landprior_ros.io.labels.kitti_labels import read_labels, split_fields
from landprior_ros.io.labels.splits import split_name
from landprior_ros.perception.images import IMAGE_SUFFIXES
from landprior_ros.samples import Sample


def frames_folder(root: Path) -> Path | None:
    """Where `label_2` is, if `root` is such a data set."""
    return next((f for f in (root / "training", root) if (f / "label_2").is_dir()), None)


def by_stem(folder: Path, suffixes: Iterable[str] = (".txt",)) -> dict[str, Path]:
    return {path.stem: path for path in files_in(folder, suffixes)} if folder.is_dir() else {}


def read_kitti_object(root: Path, frames: Path, split: str) -> list[Sample]:
    """The frames that `ImageSets/<split>.txt` lists, or all of them if there is no such folder."""
    labels, calibrations = by_stem(frames / "label_2"), by_stem(frames / "calib")
    images = by_stem(frames / "image_2", IMAGE_SUFFIXES)
    lists = by_stem(root / "ImageSets") or by_stem(root.parent / "ImageSets")
    drives = _read_drives(lists.pop("drives")) if "drives" in lists else {}
    samples = []
    with Problems() as problems:
        for name in _read_split(root, lists, split, labels) if lists else labels:
            with problems.noted():
                camera = read_camera(calibrations[name]) if name in calibrations else None
                image = images.get(name, frames / "image_2" / f"{name}.png")  # results need none
                own, scene = (
                    read_labels(labels[name], camera),
                    drives.get(name, name if lists else ""),
                )
                samples.append(
                    Sample(name, image, own, scene, camera, split=split if lists else "")
                )
    return samples


def _read_split(
    root: Path, lists: dict[str, Path], split: str, labels: dict[str, Path]
) -> list[str]:
    path = {split_name(name): path for name, path in lists.items()}.get(split)
    if path is None:
        raise InputError(f"{root}: no split called {split!r}; ImageSets has {', '.join(lists)}")
    names = []
    for place, line in read_lines(path):
        name = line.strip('",;')
        name = name if name in labels else name.zfill(6)  # spreadsheets drop leading zeros
        if name not in labels:
            raise InputError(f"{place}: frame {line[:40]!r} has no file in label_2")
        names.append(name)
    return list(dict.fromkeys(names))


def _read_drives(path: Path) -> dict[str, str]:
    rows = [split_fields(line) for _, line in read_lines(path)]
    return {row[0]: row[-1] for row in rows}
