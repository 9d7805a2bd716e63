"""LabelMe: a `.json` file for each image."""

from pathlib import Path, PureWindowsPath

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from landprior_ros.files import read_text
from landprior_ros.io.labels.image_index import ImageIndex, is_file
from landprior_ros.io.labels.shapes import Shape, sample_of
from landprior_ros.samples import Sample
from landprior_ros.schema import parse_json


class _LabelMeShape(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    label: str
    points: list[tuple[FiniteFloat, FiniteFloat]] = Field(min_length=1)
    shape_type: str | None = "polygon"


class _LabelMeFile(BaseModel):
    shapes: list[_LabelMeShape]
    image: str = Field(alias="imagePath")
    width: float | None = Field(None, alias="imageWidth")
    height: float | None = Field(None, alias="imageHeight")


def read_labelme(path: Path, index: ImageIndex) -> list[Sample]:
    file = parse_json(_LabelMeFile, read_text(path), str(path))
    shapes = []
    for number, shape in enumerate(file.shapes):
        points = np.array(shape.points)
        if shape.shape_type == "circle":  # its centre, and a point on it
            points = points[0] + np.linalg.norm(points[-1] - points[0]) * np.array([[-1], [1]])
        outlines = points if shape.shape_type == "points" else [points.ravel()]
        shapes += [Shape(f"{path}: shapes.{number}", shape.label, xy) for xy in outlines]
    return [sample_of(_image(path, file.image, index), shapes, (file.width, file.height))]


def _image(path: Path, written: str, index: ImageIndex) -> Path:
    """The path goes stale when the file is moved to its image, or into a folder of labels."""
    image = PureWindowsPath(written)
    moved_beside = is_file(path.parent / image.name) and not is_file(path.parent / image.as_posix())
    if len(image.parts) == 1 or moved_beside:
        return index.mirroring(path, image.name)
    return index.named(str(path), written, path.parent)
