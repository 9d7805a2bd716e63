"""Which images a YOLO data set is made of, and which label file and class names each has."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator

from landprior_ros.errors import InputError, Problems
from landprior_ros.files import expanded, files_in, is_own, read_lines
from landprior_ros.io.labels.folders import (
    first_few,
    folded,
    folder_key,
    folders_between,
    parent_of,
    walk,
)
from landprior_ros.io.labels.image_index import ImageIndex, images_among
from landprior_ros.io.labels.splits import SPLITS, LabelSource, split_name, split_of_folder
from landprior_ros.io.labels.yolo import YoloClasses, read_yolo
from landprior_ros.samples import Sample
from landprior_ros.schema import read_yaml

log = logging.getLogger(__name__)

NameLists = dict[Path, dict[Path, YoloClasses]]  # by folder, then by file

NULLS = ("", "~", "null", "None")
Entries = Annotated[
    tuple[str, ...], BeforeValidator(lambda v: v if isinstance(v, list) else [v] * (v not in NULLS))
]


class DataYaml(YoloClasses):
    """Ultralytics' description of a data set. An entry is a folder, or a text file of images."""

    path: str = ""
    train: Entries = ()
    val: Entries = ()
    valid: Entries = ()
    validation: Entries = ()
    test: Entries = ()


def is_name_list(path: Path) -> bool:
    names = ("classes.txt", "labels.txt", "_darknet.labels", "predefined_classes.txt")
    return folded(path.name) in names or path.suffix.lower() == ".names"


def is_image_list(path: Path) -> bool:
    """Darknet's `train.txt`."""
    if path.suffix.lower() != ".txt" or split_name(path.stem) not in SPLITS:
        return False
    return any(images_among([Path(line)]) for _, line in read_lines(path))


def yolo_sources(
    label_files: Sequence[Path],
    helpers: Sequence[Path],
    yaml: Path | None,
    root: Path,
    index: ImageIndex,
) -> list[LabelSource]:
    """`helpers` are the lists of names and of images. A YAML file comes before them."""
    name_lists: NameLists = defaultdict(dict)
    for path in filter(is_name_list, helpers):
        name_lists[path.parent][path] = YoloClasses(names=[line for _, line in read_lines(path)])
    described = read_yaml(DataYaml, yaml, as_text=True) if yaml else None
    if yaml and described and (described.train or described.val):
        listed, whole = _listed_in_yaml(yaml, described)
    elif lists := [path for path in helpers if not is_name_list(path)]:
        listed = [(split_name(p.stem), image) for p in lists for image in _read_list(p, p.parent)]
        whole = set()
    else:
        return _by_folder(label_files, described, name_lists, root, index)
    return _by_list(listed, whole, label_files, described, name_lists)


def _by_folder(
    label_files: Sequence[Path],
    described: YoloClasses | None,
    name_lists: NameLists,
    root: Path,
    index: ImageIndex,
) -> list[LabelSource]:
    """Each label file with its image, and as background the other images of those folders."""
    sources: dict[Path, LabelSource] = {}
    unmatched = []
    folders = {}
    for path in label_files:
        split = split_of_folder(folders_between(root, path.parent))
        classes = described or _nearest(name_lists, path)
        try:
            image = index.mirroring(path)
        except InputError as error:
            unmatched.append(LabelSource(str(path), split, partial(_fail, error)))
            continue
        split = split or split_of_folder(folders_between(root, image.parent)) * (root == index.root)
        source = LabelSource(str(path), split, partial(read_yolo, path, image, classes))
        if sources.setdefault(image, source) is not source:
            unmatched.append(source)  # and named as a second file of that image
        folders[image.parent] = split
    ordered = []
    for image in index.images:
        if image in sources:
            ordered.append(sources[image])
        elif image.parent in folders:
            ordered += _background(image, folders[image.parent])
    if root == index.root and (rest := {image.parent for image in index.images} - folders.keys()):
        log.warning("no image has labels, so left out: %s", first_few(sorted(rest)))
    return ordered + unmatched


def _by_list(
    listed: Sequence[tuple[str, Path]],
    whole: set[Path],
    label_files: Sequence[Path],
    described: YoloClasses | None,
    name_lists: NameLists,
) -> list[LabelSource]:
    """Only the listed images. `whole` are the folders that all images are listed of."""
    index = ImageIndex(Path("/"), list(dict.fromkeys(image for _, image in listed)))
    splits = {index.key_of(image.parent): split for split, image in listed}
    complete = {index.key_of(folder) for folder in whole}
    mirrors = {_labels_folder(folder) for folder in {image.parent for image in index.images}}
    mirrored = [path for folder in sorted(mirrors) if folder.is_dir() for path in _texts(folder)]
    labels: dict[Path, list[Path]] = {}
    sources = []
    unlisted = []
    for path in {
        os.path.realpath(p.parent) + p.name: p for p in (*label_files, *mirrored)
    }.values():
        key = index.key_of(path.parent)
        try:
            if key in splits:
                labels.setdefault(index.mirroring(path), []).append(path)
                continue
        except InputError as error:
            if key in complete:
                sources.append(LabelSource(str(path), splits[key], partial(_fail, error)))
                continue
        unlisted.append(path)
    if unlisted:
        log.warning("of no listed image, so left out: %s", first_few(unlisted))
    stray = [path for path in unlisted if split_of_folder(path.parent.parts[-2:]) == "val"]
    if stray and "val" not in splits.values():  # train must not stand in for these
        unnamed = InputError(f"{stray[0].parent}: the YAML file's val does not name these images")
        sources.append(LabelSource(str(stray[0]), "val", partial(_fail, unnamed)))
    for split, image in dict.fromkeys(listed):
        for path in labels.get(image, []):
            read = partial(read_yolo, path, image, described or _nearest(name_lists, path))
            sources.append(LabelSource(str(path), split, read))
        sources += [] if image in labels else _background(image, split)
    return sources


def _listed_in_yaml(yaml: Path, described: DataYaml) -> tuple[list[tuple[str, Path]], set[Path]]:
    """Each image with its split, and the folders that were listed whole."""
    own = None if described.path in NULLS else _locate(described.path, [yaml.parent])
    bases = [own, yaml.parent] if own else [yaml.parent]
    entries = {
        "train": described.train,
        "val": described.val or described.valid or described.validation,
        "test": described.test,
    }
    images: dict[str, list[Path]] = {split: [] for split in entries}
    whole = set()
    for split, entry in [(name, entry) for name, own in entries.items() for entry in own]:
        found = _locate(entry, bases)
        if not found and (split == "train" or len(entries[split]) > 1):
            raise InputError(f"{yaml}: {split} names {entry!r}, which is not under {bases[0]}")
        if not found:  # Roboflow names all three, whichever it exports
            log.warning("%s: %s names %r, which is not there", yaml, split, entry)
        elif found.is_dir():
            inside = images_among(walk(found))
            images[split] += inside
            whole |= {image.parent for image in inside}
        else:
            images[split] += _read_list(found, *bases)
    # YOLO insists on a val, so a data set that has none names its train twice.
    splits = [s for s in images if s == "train" or set(images[s]) != set(images["train"])]
    return [(split, image) for split in splits for image in images[split]], whole


def _read_list(path: Path, *bases: Path) -> list[Path]:
    images = []
    with Problems() as problems:
        for place, line in read_lines(path):
            if image := _locate(line.strip('"'), [path.parent, *bases, parent_of(path.parent)]):
                images.append(image)
            else:
                problems.add(f"{place}: image {line[:200]!r} is missing")
    return images


def _locate(written: str, bases: Sequence[Path]) -> Path | None:
    """A path as it is written, or else without the first folders, which were another computer's.

    Only folders above the data set's own may go: never the name of a split, nor of a folder that
    is here, nor the one that a file lies in.
    """
    parts = expanded(Path(written.strip().replace("\\", "/"))).parts
    # Roboflow writes `../train/images` for what lies beside the YAML file.
    starts = [1, 0] if parts[:1] == ("..",) and split_of_folder(parts[1:2]) else [0]
    last = len(parts) - (2 if images_among([Path(written)]) and len(parts) > 1 else 1)
    for start in range(1, last + 1):
        gone = parts[start - 1]
        here = folder_key([gone]) and any(os.path.isdir(b / gone) for b in bases)  # noqa: PTH112
        if split_of_folder([gone]) or here:
            break
        starts.append(start)
    paths = (Path(os.path.normpath(b.joinpath(*parts[s:]))) for s in starts for b in bases)
    return next((path for path in paths if os.path.exists(path)), None)  # noqa: PTH110


def _labels_folder(images: Path) -> Path:
    """As YOLO finds it: the last `images` of the path becomes `labels`."""
    before, found, after = f"/{images.as_posix()}/".rpartition("/images/")
    return Path(f"{before}/labels/{after}"[1:]) if found else images


def _texts(folder: Path) -> Iterator[Path]:
    for path in files_in(folder, [".txt"]):
        if not (is_name_list(path) or is_image_list(path) or is_readme(path)):
            yield path


def is_readme(path: Path) -> bool:
    return bool(re.match("readme|licen[cs]e", folded(path.name)))


def _nearest(name_lists: NameLists, label_file: Path) -> YoloClasses:
    """labelImg saves a list in each folder, and their orders may differ."""
    above = (name_lists[folder] for folder in label_file.parents if folder in name_lists)
    near = next(above, None) or {p: own for f in name_lists.values() for p, own in f.items()}
    if not near:
        raise InputError(f"{label_file}: YOLO's labels need the names in data.yaml or classes.txt")
    first, *others = near.values()
    if any(other != first for other in others):
        raise InputError(f"{label_file}: its class names could be those of {first_few(near)}")
    return first


def _background(image: Path, split: str) -> list[LabelSource]:
    """None of a picture that landprior drew, such as a label sheet or a plot."""
    read = partial(read_yolo, None, image, YoloClasses(names=[]))
    drawn = image.is_file() and is_own(image)
    return [] if drawn else [LabelSource(str(image), split, read, background=True)]


def _fail(error: InputError) -> list[Sample]:
    raise error
