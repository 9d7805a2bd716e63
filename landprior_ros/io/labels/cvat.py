"""CVAT's own XML, of images or of a video's frames."""

import logging
import math
import re
from collections.abc import Iterator
from functools import partial
from itertools import repeat
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from landprior_ros.errors import InputError, Problems
from landprior_ros.io.labels.folders import first_few
from landprior_ros.io.labels.image_index import ImageIndex, is_file
from landprior_ros.io.labels.parsing import PLACE, attribute_numbers, parse_numbers, read_xml
from landprior_ros.io.labels.shapes import Shape, rotated, sample_of
from landprior_ros.io.labels.splits import LabelSource, split_name
from landprior_ros.samples import Sample

log = logging.getLogger(__name__)

CUBOID = [
    f"{a}{corner}{face}" for face in "12" for corner in ("tl", "bl", "tr", "br") for a in "xy"
]


def cvat_sources(path: Path, split: str, index: ImageIndex) -> list[LabelSource]:
    """One for each image. Its `subset` comes before `split`, which is the file's."""
    root = read_xml(path)
    if root.tag != "annotations":
        raise InputError(f"{path}: starts with <{root.tag}>, so it is not CVAT's or VOC's XML")
    if tags := root.findall("image/tag") + root.findall("tag"):
        places = first_few(tag.attrib[PLACE] for tag in tags)
        log.warning("tags mark no place in an image, so they are left out: %s", places)
    sources = []
    for image in (*root.findall("image"), *_frames(root)):
        subset = split_name(image.get("subset", ""))
        own = split if subset in ("", "default") else subset
        read = partial(_read_image, image, path.parent, own, index)
        sources.append(LabelSource(image.attrib[PLACE], own, read))
    return sources


def _frames(root: Element) -> list[Element]:
    """A video's tracks as the images that they are seen in."""
    frames: dict[tuple[str, int], Element] = {}
    for track in root.findall("track"):
        subset = track.get("subset", "")
        for element in track:
            element.set("label", track.get("label", ""))
            number = int(attribute_numbers(element, "frame")[0])
            image = {"name": f"frame_{number:06d}", "subset": subset, PLACE: element.attrib[PLACE]}
            frames.setdefault((subset, number), Element("image", image)).append(element)
    return [frames[key] for key in sorted(frames)]


def _read_image(image: Element, folder: Path, split: str, index: ImageIndex) -> list[Sample]:
    shapes: list[Shape] = []
    with Problems() as problems:
        for element in image:
            with problems.noted():
                shapes += _shapes(element)
        name = image.get("name", "")
        source = folder / "images" / image.get("subset", "") / name  # as a project is exported
        if not is_file(source):
            source = index.named(image.attrib[PLACE], name, folder, split)
        size = attribute_numbers(image, "width", "height") if "width" in image.attrib else (0, 0)
        return [sample_of(source, shapes, size)]


def _shapes(element: Element) -> Iterator[Shape]:
    if element.get("outside") == "1" or element.tag in ("tag", "attribute"):
        return
    for part in element.findall("points") if element.tag == "skeleton" else [element]:
        if part.get("outside") != "1":
            for outline in _outlines(part):
                yield Shape(part.attrib[PLACE], part.get("label", ""), outline)


def _outlines(element: Element) -> list[list[float]]:
    place = element.attrib[PLACE]
    [degrees] = parse_numbers(place, ["rotation"], [element.get("rotation", "0")])
    if element.tag == "box":
        return [rotated(attribute_numbers(element, "xtl", "ytl", "xbr", "ybr"), degrees)]
    if element.tag == "mask":
        return [_mask_bounds(element)]
    if element.tag == "ellipse":
        x, y, radius_x, radius_y = attribute_numbers(element, "cx", "cy", "rx", "ry")
        cos = math.cos(math.radians(degrees))
        sin = math.sin(math.radians(degrees))
        half_width = math.hypot(radius_x * cos, radius_y * sin)
        half_height = math.hypot(radius_x * sin, radius_y * cos)
        return [[x - half_width, y - half_height, x + half_width, y + half_height]]
    if element.tag == "cuboid":
        return [attribute_numbers(element, *CUBOID)]
    if element.tag not in ("points", "polygon", "polyline"):
        raise InputError(f"{place}: <{element.tag}> is not one of CVAT's shapes")
    xy = parse_numbers(place, repeat("a coordinate"), re.split("[,;]", element.get("points", "")))
    if len(xy) % 2:
        raise InputError(f"{place}: a point lacks its y")
    return [xy[i : i + 2] for i in range(0, len(xy), 2)] if element.tag == "points" else [xy]


def _mask_bounds(mask: Element) -> list[float]:
    """Its `rle` counts unset and set pixels in turn, along the rows of its rectangle."""
    place = mask.attrib[PLACE]
    left, top, width, height = attribute_numbers(mask, "left", "top", "width", "height")
    runs = np.array(parse_numbers(place, repeat("a run's length"), mask.get("rle", "").split(",")))
    if (runs < 0).any() or not runs[1::2].any() or runs.sum() > width * height or width < 1:
        raise InputError(f"{place}: the mask is empty, or does not fit its width and height")
    filled = runs[1::2] > 0
    ends = runs.cumsum()[1::2][filled]
    first_row, first_column = np.divmod(ends - runs[1::2][filled], width)
    last_row, last_column = np.divmod(ends - 1, width)
    wraps = (last_row > first_row).any()
    start, stop = (0, width) if wraps else (first_column.min(), last_column.max() + 1)
    return [left + start, top + first_row[0], left + stop, top + last_row[-1] + 1]
