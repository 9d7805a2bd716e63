"""Pascal VOC, which labelImg saves too: an `.xml` file for each image."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

from landprior_ros.errors import InputError, Problems
from landprior_ros.files import files_in, read_lines
from landprior_ros.io.labels.folders import first_few, folded, folders_between, parent_of
from landprior_ros.io.labels.image_index import ImageIndex
from landprior_ros.io.labels.parsing import PLACE, child_numbers, parse_numbers, read_xml
from landprior_ros.io.labels.shapes import Shape, alpha_of_pose, rotated, sample_of
from landprior_ros.io.labels.splits import SPLITS, LabelSource, split_name, split_of_folder
from landprior_ros.samples import DONT_CARE, Sample

log = logging.getLogger(__name__)


def voc_sources(files: Sequence[Path], root: Path, index: ImageIndex) -> list[LabelSource]:
    """`ImageSets/Main` beside `Annotations` gives the splits, or else the folders' names do."""
    lists = {folder: _listed(folder) for folder in {_annotations_folder(path) for path in files}}
    sources = []
    for path in files:
        folder = _annotations_folder(path)
        name = "/".join((*folders_between(folder, path.parent), path.stem))
        own = lists[folder].pop(name, [split_of_folder(folders_between(root, path.parent))])
        sources += [LabelSource(str(path), s, partial(read_voc, path, index)) for s in own]
    if unlabelled := [name for left in lists.values() for name in left]:
        log.warning("in ImageSets but with no .xml file, so left out: %s", first_few(unlabelled))
    return sources


def read_voc(path: Path, index: ImageIndex) -> list[Sample]:
    root = read_xml(path)
    if root.tag != "annotation":
        raise InputError(f"{path}: starts with <{root.tag}>, so it is not Pascal VOC's XML")
    shapes: list[Shape] = []
    with Problems() as problems:
        for element in root.findall("object"):
            with problems.noted():
                shapes += _shapes(element)
        size = root.find("size")
        known = size is not None and size.findtext("width", "").strip()
        declared = child_numbers(size, "width", "height") if size is not None and known else (0, 0)
        return [sample_of(_image(path, root, index), shapes, declared)]


def _annotations_folder(path: Path) -> Path:
    return next((f for f in path.parents if folded(f.name) == "annotations"), path.parent)


def _listed(annotations: Path) -> dict[str, list[str]]:
    """The splits that each name is in."""
    folder = parent_of(annotations) / "ImageSets/Main"
    files = {split_name(p.stem): p for p in files_in(folder, [".txt"])} if folder.is_dir() else {}
    if "trainval" in files and not files.keys() & {"train", "val"}:
        files["train"] = files["trainval"]
    splits = defaultdict(list)
    for split in (split for split in SPLITS if split in files):
        for name in dict.fromkeys(line.strip('"') for _, line in read_lines(files[split])):
            splits[name].append(split)
    return splits


def _image(path: Path, root: Element, index: ImageIndex) -> Path:
    """The file's own name comes first, as <filename> goes stale when both are renamed."""
    written = PureWindowsPath(root.findtext("filename", "").strip())
    if written.name and (written.stem == path.stem or not index.holds(path.stem)):
        try:
            return index.mirroring(path, written.name)
        except InputError:
            pass  # it may have been converted since
    return index.mirroring(path)


def _shapes(element: Element) -> Iterator[Shape]:
    difficult = element.findtext("difficult", "").strip().casefold() in ("1", "true")
    name = DONT_CARE if difficult else element.findtext("name", "")
    alpha = alpha_of_pose(element.findtext("pose"))
    yield Shape(element.attrib[PLACE], name, _box(element), alpha=alpha)
    for part in element.findall("part"):
        yield Shape(part.attrib[PLACE], part.findtext("name", ""), _box(part))


def _box(element: Element) -> list[float]:
    place = element.attrib[PLACE]
    if (box := element.find("bndbox")) is not None:
        turn = element.findtext("attributes/attribute[name='rotation']/value")  # CVAT's
        [degrees] = parse_numbers(place, ["rotation"], [turn or "0"])
        return rotated(child_numbers(box, "xmin", "ymin", "xmax", "ymax"), degrees)
    if (box := element.find("robndbox")) is not None:  # roLabelImg's
        x, y, width, height, angle = child_numbers(box, "cx", "cy", "w", "h", "angle")
        upright = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        return rotated(upright, math.degrees(angle))
    raise InputError(f"{place}: the object has no <bndbox>")
