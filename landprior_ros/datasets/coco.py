"""COCO boxes: `<split>.json` beside a folder of images."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, FiniteFloat, NonNegativeFloat

from landprior_ros.datasets.samples import DONT_CARE, Labels, Sample
from landprior_ros.errors import InputError
from landprior_ros.files import read_text
from landprior_ros.schema import parse_json


class _Image(BaseModel):
    id: int | str
    file_name: str
    scene: int | str | None = None


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int
    bbox: tuple[FiniteFloat, FiniteFloat, NonNegativeFloat, NonNegativeFloat]
    iscrowd: bool = False
    attributes: Any = None


class _Category(BaseModel):
    id: int
    name: str


class _File(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def read_coco(path: Path, attribute: str | None = None) -> list[Sample]:
    """With `attribute`, objects are named by that entry of their `attributes`."""
    file = parse_json(_File, read_text(path), str(path))
    categories = {category.id: category.name for category in file.categories}
    image_ids = {image.id for image in file.images}
    by_image = defaultdict(list)
    for index, entry in enumerate(file.annotations):
        if entry.category_id not in categories or entry.image_id not in image_ids:
            raise InputError(f"{path}: annotations.{index} names an unlisted image or category")
        by_image[entry.image_id].append(entry)

    folder = path.parent / "images" if (path.parent / "images").is_dir() else path.parent
    samples = []
    for image in file.images:
        entries, source = by_image[image.id], folder / image.file_name.replace("\\", "/")
        names = [DONT_CARE if e.iscrowd else categories[e.category_id] for e in entries]
        names = [e.attributes[attribute] for e in entries] if attribute else names
        xywh = np.reshape([entry.bbox for entry in entries], (-1, 4))
        labels = Labels(np.array(names), np.c_[xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])
        samples.append(Sample(source.stem, source, labels, str(image.scene or image.file_name)))
    return samples
