"""LabelMe: a `.json` file for each image."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from landprior_ros.files import read_text
from landprior_ros.io.labels.shapes import Pictures, Shape, sample_of
from landprior_ros.samples import Sample
from landprior_ros.schema import parse_json


class _Shape(BaseModel):
    label: str
    points: list[tuple[FiniteFloat, FiniteFloat]] = Field(min_length=1)
    shape_type: str = "polygon"


class _File(BaseModel):
    shapes: list[_Shape]
    image: str = Field(alias="imagePath")
    width: float | None = Field(None, alias="imageWidth")
    height: float | None = Field(None, alias="imageHeight")


def read_labelme(path: Path, pictures: Pictures, split: str) -> Sample:
    file, shapes = parse_json(_File, read_text(path), str(path)), []
    for index, shape in enumerate(file.shapes):
        points = np.array(shape.points)
        if shape.shape_type == "circle":  # its middle, and a point on it
            points = points[0] + np.linalg.norm(points[-1] - points[0]) * np.array([[-1], [1]])
        outlines = points if shape.shape_type == "points" else [points.ravel()]
        shapes += [Shape(f"{path}: shapes.{index}", shape.label, xy) for xy in outlines]
    source = pictures.find(str(path), f"{path.parent.relative_to(pictures.folder)}/{file.image}")
    return sample_of(source, shapes, (file.width, file.height), split=split)
