"""COCO boxes and keypoints: a `.json` file beside or above its images."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, FiniteFloat, NonNegativeFloat

from landprior_ros.datasets.samples import DONT_CARE, Sample
from landprior_ros.datasets.shapes import Pictures, Shape, sample_of
from landprior_ros.errors import InputError, Problems
from landprior_ros.files import read_text
from landprior_ros.perception.table import NONE
from landprior_ros.schema import parse_json

Box = tuple[FiniteFloat, FiniteFloat, NonNegativeFloat, NonNegativeFloat]


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None
    scene: int | str | None = None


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
                samples.append(sample_of(source, shapes[str(image.id)], size, scene, split))
    return samples


def _shapes(
    place: str, entry: _Annotation, category: _Category, row: int, attribute: str | None
) -> list[Shape]:
    name = entry.attributes[attribute] if attribute else category.name
    shapes = []
    if entry.bbox:
        x, y, width, height = entry.bbox
        shapes.append(
            Shape(place, DONT_CARE if entry.iscrowd else name, (x, y, x + width, y + height))
        )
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
