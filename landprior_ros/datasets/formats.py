"""Recognising a data set's format."""

from pathlib import Path

from landprior_ros.datasets.coco import read_coco
from landprior_ros.datasets.kitti_object import frames_folder, read_kitti_object
from landprior_ros.datasets.samples import Sample
from landprior_ros.errors import InputError


def read_dataset(path: Path, split: str) -> list[Sample]:
    """The samples of one split, or all of them where the data set is not split."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    coco = path if path.suffix.lower() == ".json" else path / f"{split}.json"
    if frames := frames_folder(path):
        samples = read_kitti_object(path, frames, split)
    elif coco.is_file():
        samples = read_coco(coco)
    else:
        raise InputError(f"{path}: found neither KITTI's label_2 folder nor COCO's {split}.json")
    if not samples:
        raise InputError(f"{path}: no labelled images in the {split} split")
    return samples
