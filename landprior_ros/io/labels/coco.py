"""COCO boxes and keypoints: a `.json` file beside or above its images."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, FiniteFloat, NonNegativeFloat

from landprior_ros.errors import InputError, Problems
from landprior_ros.files import read_text
from landprior_ros.io.labels.shapes import Pictures, Shape, sample_of, size_of
from landprior_ros.perception.table import NONE
from landprior_ros.samples import DONT_CARE, Sample
from landprior_ros.schema import parse_json

Box = tuple[FiniteFloat, FiniteFloat, NonNegativeFloat, NonNegativeFloat]
POSES = {"right": 0.0, "frontal": math.pi / 2, "left": -math.pi, "rear": -math.pi / 2}  # VOC's
WHOLE_IMAGE = "object"  # the name of what an image with an `alpha` and no box shows


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None
    scene: int | str | None = None
    alpha: FiniteFloat | None = None


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int
    bbox: Annotated[Box | None, BeforeValidator(lambda box: box or None)] = None  # [] is none
    keypoints: list[FiniteFloat] = []
    iscrowd: bool = False
    attributes: Any = None


class _Category(BaseModel):
    id: int
    name: str
    keypoints: list[str] = []


class _File(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def read_coco(path: Path, split: str = "", attribute: str | None = None) -> list[Sample]:
    """With `attribute`, objects are named by that entry of their `attributes`."""
    file = parse_json(_File, read_text(path), str(path))
    categories = {category.id: category for category in file.categories}
    image_ids, samples = {str(image.id) for image in file.images}, []
    shapes: dict[str, list[Shape]] = defaultdict(list)
    pictures = Pictures(path.parent.parent if path.parent.name == "annotations" else path.parent)
    with Problems() as problems:
        for index, entry in enumerate(file.annotations):
            place = f"{path}: annotations.{index}"
            with problems.noted():
                if entry.category_id not in categories or str(entry.image_id) not in image_ids:
                    raise InputError(f"{place} names an unlisted image or category")
                own = shapes[str(entry.image_id)]
                row = sum(len(shape.xy) > 2 for shape in own) if entry.keypoints else NONE
                own += _shapes(place, entry, categories[entry.category_id], row, attribute)
        for index, image in enumerate(file.images):
            with problems.noted():
                source = pictures.find(f"{path}: images.{index}", image.file_name)
                size, scene = (image.width, image.height), str(image.scene or "")
                own = shapes[str(image.id)]
                if image.alpha is not None and not own:
                    whole = (0, 0, *size_of(source))
                    own = [Shape(f"{path}: images.{index}", WHOLE_IMAGE, whole, alpha=image.alpha)]
                samples.append(sample_of(source, own, size, scene, split))
    return samples


def _shapes(
    place: str, entry: _Annotation, category: _Category, row: int, attribute: str | None
) -> list[Shape]:
    name = entry.attributes[attribute] if attribute else category.name
    shapes = []
    if entry.bbox:
        x, y, width, height = entry.bbox
        pose = entry.attributes.get("pose") if isinstance(entry.attributes, dict) else None
        alpha = POSES.get(str(pose).casefold(), math.nan)
        corners = (x, y, x + width, y + height)
        shapes.append(Shape(place, DONT_CARE if entry.iscrowd else name, corners, alpha=alpha))
    elif not entry.keypoints:
        raise InputError(f"{place} has neither a bbox nor keypoints")
    if len(entry.keypoints) not in (0, 3 * len(category.keypoints)):
        raise InputError(
            f"{place} has {len(entry.keypoints)} keypoint numbers, but its category names "
            f"{len(category.keypoints)} keypoints of 3 each"
        )
    for index in range(0 if entry.iscrowd else len(entry.keypoints) // 3):
        x, y, labelled = entry.keypoints[3 * index : 3 * index + 3]
        if labelled:
            shapes.append(
                Shape(place, category.keypoints[index], (x, y), row if entry.bbox else None)
            )
    return shapes
