"""Recognising a data set's format by its label files, and reading one split of it."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from landprior_ros.errors import InputError, Problems
from landprior_ros.files import expanded
from landprior_ros.io.labels.coco import read_coco
from landprior_ros.io.labels.csv_table import csv_sources, has_header
from landprior_ros.io.labels.cub import read_cub
from landprior_ros.io.labels.cvat import cvat_sources
from landprior_ros.io.labels.folders import first_few, folded, folders_between, walk
from landprior_ros.io.labels.holdout import with_scenes
from landprior_ros.io.labels.image_index import ImageIndex, ImageIndexes
from landprior_ros.io.labels.kitti_object import kitti_object_sources
from landprior_ros.io.labels.kitti_tracking import read_sequence, sequence_files
from landprior_ros.io.labels.kitti_tracklets import read_tracklets, tracklet_files
from landprior_ros.io.labels.labelme import read_labelme
from landprior_ros.io.labels.lsp import read_lsp
from landprior_ros.io.labels.splits import (
    LabelSource,
    read_split,
    split_name,
    split_of_file,
    split_of_folder,
)
from landprior_ros.io.labels.voc import read_voc, voc_sources
from landprior_ros.io.labels.yolo_layout import is_image_list, is_name_list, is_readme, yolo_sources
from landprior_ros.samples import Sample

log = logging.getLogger(__name__)

FORMATS = "KITTI, COCO, YOLO, Pascal VOC, CVAT, LabelMe, CSV, LSP or CUB"
OPENING_BYTES = 1 << 20  # that a file is recognised by
# By suffix, each format with what its files show near their start.
SIGNS = {
    ".json": {
        "labelme": r'"(shapes|imagePath)"\s*:',
        "coco": r'(?s)^\s*\{.*"(images"\s*:\s*\[|image_id")',
    },
    ".xml": {"cvat": r"<annotations[\s>/]", "voc": r"<annotation[\s>/]"},
    ".txt": {"yolo": r'(?m)^[\s"]*\d+(\.0*)?([ \t,;"]+[-+]?[.\d][-+.\deE]*){4}'},
    ".yaml": {"data.yaml": r"""\bnames["']?\s*:"""},
    ".yml": {"data.yaml": r"""\bnames["']?\s*:"""},
    ".csv": {},
    ".tsv": {},
}
PER_IMAGE = {".json": "labelme", ".xml": "voc", ".txt": "yolo"}
PER_SET = {".json": "coco", ".xml": "cvat", ".csv": "csv", ".tsv": "csv"}


def read_dataset(path: Path, split: str) -> list[Sample]:
    """The samples of one split, or all of them where the data set is not split."""
    path = expanded(path)
    split = split_name(split)
    if not os.path.exists(path):  # noqa: PTH110, as Path's own raises for a name that is too long
        raise InputError(f"{path}: no such file or folder")
    if (path / "joints.mat").exists():
        samples = read_lsp(path, split)
    elif (path / "parts/part_locs.txt").exists():
        samples = read_cub(path, split)
    else:
        samples = read_split(_kitti_sources(path, split) or _sources(path, split), split, path)
    if not any(len(sample.labels) or len(sample.keypoints) for sample in samples):
        where = f" in the {split} split" * any(sample.split for sample in samples)
        raise InputError(f"{path}: found no labels{where}, in {len(samples)} images")
    return with_scenes(samples)


def _kitti_sources(path: Path, split: str) -> list[LabelSource]:
    return (
        kitti_object_sources(path, split)
        or [LabelSource(str(f), "", partial(read_sequence, f)) for f in sequence_files(path)]
        or [LabelSource(str(f), "", partial(read_tracklets, f)) for f in tracklet_files(path)]
    )


def _sources(path: Path, split: str) -> list[LabelSource]:
    """What the labelling tools save. Formats may be mixed, so long as no image is in two."""
    indexes = ImageIndexes()
    if path.is_dir():
        root = path
        files = _by_format(walk(root), indexes.around(root))
    else:
        root = path.parent
        files = _of_one_file(path, indexes)
    tools = [name for name in (*PER_SET.values(), "labelme", "voc") if files[name]]
    yaml = _data_yaml(files["data.yaml"]) if files["yolo"] or not tools else None
    if yaml:  # its labels were made from any others, and it says which images count
        files["unused"] += [file for name in dict.fromkeys(tools) for file in files.pop(name)]
    elif tools and not files["list"]:  # without names, rows of numbers may be anything
        files["unused"] += files.pop("yolo", [])
    if files["unused"]:
        log.warning("not read as labels: %s", first_few(files["unused"]))

    sources = []
    with Problems() as problems:
        if files["yolo"] or yaml:
            index = indexes.around(root)
            above = [file for file in index.root.iterdir() if is_name_list(file)]
            lists = list(dict.fromkeys(files["list"] + above))
            sources += yolo_sources(files["yolo"], lists, yaml, root, index)
        if files["voc"] and path.is_dir():
            sources += voc_sources(files["voc"], root, indexes.around(root))
        elif files["voc"]:
            sources.append(
                LabelSource(str(path), "", partial(read_voc, path, indexes.around(root)))
            )
        for file in files["labelme"]:
            own = split_of_folder(folders_between(root, file.parent))
            read = partial(read_labelme, file, indexes.around(root))
            sources.append(LabelSource(str(file), own, read))
        for name in ("coco", "cvat", "csv"):
            for file in files[name]:
                with problems.noted():
                    own = split_of_file(file, root) if path.is_dir() else ""
                    own = split if path.is_dir() and folded(file.stem) == split else own
                    sources += _per_set(name, file, own, split, indexes)
    if not sources:
        raise InputError(f"{path}: found no labels as {FORMATS}")
    return sources


def _per_set(
    name: str, file: Path, own: str, wanted: str, indexes: ImageIndexes
) -> list[LabelSource]:
    """Of a file that labels many images, and whose name puts it in the split `own`."""
    if own not in ("", "train", wanted):  # its faults are no reason to stop
        return [LabelSource(str(file), own, list)]
    index = indexes.around(file.parent)
    if name == "cvat":
        return cvat_sources(file, own, index)
    if name == "csv":
        return csv_sources(file, own, index, wanted)
    folder = own or split_of_file(file, index.root)  # where to look for its images first
    return [LabelSource(str(file), own, partial(read_coco, file, folder, index=index))]


def _by_format(files: Sequence[Path], index: ImageIndex) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = defaultdict(list)
    for file in files:
        if is_name_list(file) or is_image_list(file):
            found["list"].append(file)
        elif file.suffix.lower() in SIGNS and not _is_paperwork(file):
            found[_format_of(file)].append(file)
    # An empty or damaged label file shows no sign. Its format's reader says what is wrong with it.
    unknown = [file for file in found.pop("", []) if file.suffix.lower() not in (".yaml", ".yml")]
    alone = not any(found[name] for name in (*PER_IMAGE.values(), *PER_SET.values()))
    folders = {(f.parent, name) for name in PER_IMAGE.values() for f in found[name]}
    for file in unknown:
        name = PER_IMAGE.get(file.suffix.lower(), "")
        has_image = name and (alone or found[name]) and index.holds(file.stem)
        if has_image or ((file.parent, name) in folders and not _opening(file).strip()):
            found[name].append(file)
        elif alone or split_of_folder([file.stem]):
            found[PER_SET.get(file.suffix.lower(), "unused")].append(file)
        else:
            found["unused"].append(file)
    return found


def _of_one_file(path: Path, indexes: ImageIndexes) -> dict[str, list[Path]]:
    """A YOLO data set is given by its YAML file or its list of names."""
    name = "list" if is_name_list(path) else _format_of(path)
    if name in ("list", "data.yaml") or path.suffix.lower() in (".yaml", ".yml"):
        around = _by_format(walk(path.parent), indexes.around(path.parent))
        own = {"yolo": around["yolo"], "list": around["list"], name or "data.yaml": [path]}
        return defaultdict(list, own)
    if name == "yolo":
        raise InputError(f"{path}: is one image's YOLO labels; give the data set's folder")
    fallback = "csv" if has_header(_opening(path)) else PER_SET.get(path.suffix.lower(), "coco")
    return defaultdict(list, {name or fallback: [path]})


def _format_of(file: Path) -> str:
    """Empty if the file shows no sign of one."""
    suffix = file.suffix.lower()
    opening = _opening(file)
    if PER_SET.get(suffix) == "csv":
        return "csv" * has_header(opening)
    return next((n for n, sign in SIGNS.get(suffix, {}).items() if re.search(sign, opening)), "")


def _opening(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            return stream.read(OPENING_BYTES).decode("utf-8-sig", "replace").replace("\r", "\n")
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from error


def _is_paperwork(file: Path) -> bool:
    """What tools save beside their labels."""
    return (
        is_readme(file) or "ImageSets" in file.parts or file.name in ("notes.json", "labelmap.txt")
    )


def _data_yaml(files: Sequence[Path]) -> Path | None:
    """The topmost. Of several there, the one with `data` in its name."""
    top = [file for file in files if len(file.parts) == len(files[0].parts)]
    chosen = [file for file in top if folded(file.stem) == "data"]
    chosen = chosen or [file for file in top if "data" in folded(file.stem)] or top
    if len(chosen) > 1:
        raise InputError(f"several files describe a YOLO data set; give one: {first_few(chosen)}")
    return chosen[0] if chosen else None
