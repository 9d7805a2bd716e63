"""Recognising a data set's format."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from landprior_ros.errors import InputError, Problems
from landprior_ros.files import files_under, read_text
from landprior_ros.io.labels.coco import read_coco
from landprior_ros.io.labels.cub import read_cub
from landprior_ros.io.labels.cvat import read_cvat
from landprior_ros.io.labels.holdout import with_scenes
from landprior_ros.io.labels.kitti_object import frames_folder, read_kitti_object
from landprior_ros.io.labels.kitti_tracking import read_sequence, sequence_files
from landprior_ros.io.labels.kitti_tracklets import read_tracklets, tracklet_files
from landprior_ros.io.labels.labelme import read_labelme
from landprior_ros.io.labels.lsp import read_lsp
from landprior_ros.io.labels.shapes import Pictures
from landprior_ros.io.labels.sheet import read_sheet
from landprior_ros.io.labels.splits import of_split, split_name, split_of
from landprior_ros.io.labels.yolo import description_in, read_yolo
from landprior_ros.samples import Sample

FORMATS = "KITTI, COCO, YOLO with its data.yaml, CVAT, LabelMe, CSV, LSP or CUB"
ONE_FILE = {".json": read_coco, ".xml": read_cvat, ".csv": read_sheet, ".tsv": read_sheet}

Reading = Callable[[], list[Sample]]


def read_dataset(path: Path, split: str) -> list[Sample]:
    """The samples of one split, or all of them where the data set is not split."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    samples, split = [], split_name(split)
    with Problems() as problems:
        for reading in _readings(path, split):
            with problems.noted():
                samples += reading()
    samples = [sample for sample in samples if sample.split in (split, "")]
    if not samples:
        raise InputError(f"{path}: no labelled images in the {split} split")
    return with_scenes(samples)


def _readings(path: Path, split: str) -> Iterable[Reading]:
    if frames := frames_folder(path):
        return [partial(read_kitti_object, path, frames, split)]
    if files := sequence_files(path):
        return [partial(read_sequence, file) for file in files]
    if files := tracklet_files(path):
        return [partial(read_tracklets, file) for file in files]
    if (path / "joints.mat").exists():
        return [partial(read_lsp, path, split)]
    if (path / "parts/part_locs.txt").exists():
        return [partial(read_cub, path, split)]
    root = path if path.is_dir() else path.parent
    described = path.is_dir() or path.suffix.lower() in (".yaml", ".yml")
    if described and (description := description_in(root)):
        return [partial(read_yolo, root, description, split)]

    files = files_under(path, ONE_FILE) if path.is_dir() else [path]
    pictures = Pictures(root)
    if drawn := [file for file in files if _is_labelme(file)]:
        parts = [(file, split_of(file.parent / "_", root)) for file in drawn]
        return [partial(_labelme, file, pictures, own) for file, own in parts if own in (split, "")]
    if not files:
        raise InputError(f"{path}: found no labels as {FORMATS}")
    chosen = of_split(files, root, split) if path.is_dir() else [(path, "")]
    if len(chosen) > 1:
        names = ", ".join(file.relative_to(root).as_posix() for file, _ in chosen[:5])
        raise InputError(f"{path}: holds several label files; give one of them: {names}")
    return [
        partial(ONE_FILE.get(file.suffix.lower(), read_coco), file, own) for file, own in chosen
    ]


def _is_labelme(path: Path) -> bool:
    return path.suffix.lower() == ".json" and '"imagePath"' in read_text(path)


def _labelme(path: Path, pictures: Pictures, split: str) -> list[Sample]:
    return [read_labelme(path, pictures, split)]
