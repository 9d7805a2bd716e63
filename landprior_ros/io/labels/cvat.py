"""CVAT's own XML, of images or of a video's frames."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from xml.etree.ElementTree import Element

from landprior_ros.errors import InputError, Problems
from landprior_ros.io.labels.kitti_labels import parse_numbers
from landprior_ros.io.labels.shapes import Pictures, Shape, sample_of
from landprior_ros.io.labels.splits import SPLITS, split_name
from landprior_ros.io.labels.xml_files import PLACE, read_xml
from landprior_ros.samples import Sample


def read_cvat(path: Path, split: str = "") -> list[Sample]:
    root, pictures, samples = read_xml(path), Pictures(path.parent), []
    if root.tag != "annotations":
        raise InputError(f"{path}: not CVAT's XML, which starts with <annotations>")
    with Problems() as problems:
        for image in (*root.findall("image"), *_frames(root, problems)):
            shapes: list[Shape] = []
            for element in image:
                with problems.noted():
                    shapes += _shapes(element)
            with problems.noted():
                source = pictures.find(image.attrib[PLACE], image.get("name", ""))
                size = _numbers(image, "width", "height") if "width" in image.attrib else (0, 0)
                subset = split_name(image.get("subset", ""))
                own = subset if subset in SPLITS else split
                samples.append(sample_of(source, shapes, (size[0], size[1]), split=own))
    return samples


def _frames(root: Element, problems: Problems) -> list[Element]:
    """A video's tracks as the images that they are seen in."""
    frames: dict[int, list[Element]] = defaultdict(list)
    for track in root.findall("track"):
        for element in track:
            element.set("label", track.get("label", ""))
            with problems.noted():
                frames[int(_numbers(element, "frame")[0])].append(element)
    images = []
    for number, elements in sorted(frames.items()):
        images.append(
            Element("image", {"name": f"frame_{number:06d}", PLACE: elements[0].attrib[PLACE]})
        )
        images[-1].extend(elements)
    return images


def _shapes(element: Element) -> Iterator[Shape]:
    place, name = element.attrib[PLACE], element.get("label", "")
    if element.get("outside") == "1" or element.tag == "tag":
        return
    if element.tag == "box":
        if "rotation" in element.attrib and _numbers(element, "rotation")[0] % 180:
            raise InputError(f"{place}: the box is rotated; draw it upright")
        yield Shape(place, name, _numbers(element, "xtl", "ytl", "xbr", "ybr"))
    elif element.tag == "skeleton":
        for joint in element.findall("points"):
            yield from _shapes(joint)
    elif element.tag in ("points", "polygon", "polyline"):
        xy = parse_numbers(
            place, repeat("a coordinate"), re.split("[,;]", element.get("points", ""))
        )
        if len(xy) % 2:
            raise InputError(f"{place}: a point lacks its y")
        outlines = zip(xy[::2], xy[1::2], strict=True) if element.tag == "points" else [xy]
        yield from (Shape(place, name, outline) for outline in outlines)
    else:
        raise InputError(f"{place}: cannot use <{element.tag}>; draw boxes, polygons or points")


def _numbers(element: Element, *names: str) -> list[float]:
    return parse_numbers(element.attrib[PLACE], names, [element.get(name, "") for name in names])
