"""Recognising a data set's format."""

import re
from pathlib import Path

from landprior_ros.datasets.coco import read_coco
from landprior_ros.datasets.kitti_object import frames_folder, read_kitti_object
from landprior_ros.datasets.samples import Sample
from landprior_ros.errors import InputError
from landprior_ros.files import files_in


def read_dataset(path: Path, split: str) -> list[Sample]:
    """The samples of one split, or all of them where the data set is not split."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    files = files_in(path, [".json"]) if path.is_dir() else [path]
    of_split = [file for file in files if split.casefold() in file.stem.casefold()]
    # A folder's only file holds everything, unless its name says that it is another split.
    unsplit = [
        f for f in files if f == path or not re.search("train|val|test", f.stem, re.IGNORECASE)
    ]
    coco = of_split or unsplit
    if frames := frames_folder(path):
        samples = read_kitti_object(path, frames, split)
    elif len(coco) == 1:
        samples = read_coco(coco[0])
    else:
        raise InputError(f"{path}: found neither KITTI's label_2 folder nor COCO's {split}.json")
    if not samples:
        raise InputError(f"{path}: no labelled images in the {split} split")
    return samples
