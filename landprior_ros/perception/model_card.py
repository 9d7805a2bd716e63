"""What a model file says about itself."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from landprior_ros.errors import InputError
from landprior_ros.perception.viewpoint import VIEWS
from landprior_ros.schema import parse_json

FORMAT_VERSION = 1
METADATA_KEY = "landprior"


class Category(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str = Field(min_length=1)
    threshold: float = Field(0.5, ge=0, le=1)
    has_heading: bool  # false if its labels gave none; then none is published
    has_size: bool  # likewise for its size and distance in metres


class ModelCard(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    kind: Literal["detector"] = "detector"
    categories: tuple[Category, ...] = Field(min_length=1)
    views: tuple[str, ...] = VIEWS
    max_pixels: int = Field(gt=0)  # larger images are shrunk to this before the graph sees them
    training_data: str
    licence: str
    scores: dict[str, float] = {}  # measured on this file; each name says what and on which data

    @property
    def names(self) -> list[str]:
        return [category.name for category in self.categories]

    def describe(self) -> str:
        lines = [f"{self.kind}, model format {self.format_version}, {len(self.views)} views"]
        for category in self.categories:
            gives = ["box"] + ["heading"] * category.has_heading + ["size"] * category.has_size
            lines.append(
                f"{category.name}: threshold {category.threshold:g}; gives {', '.join(gives)}"
            )
        lines += [f"{name}: {score:g}" for name, score in self.scores.items()]
        return "\n".join(
            [*lines, f"training data: {self.training_data}", f"licence: {self.licence}"]
        )


class _Versioned(BaseModel):
    format_version: int


def card_from(metadata: Mapping[str, str], origin: str) -> ModelCard:
    if METADATA_KEY not in metadata:
        raise InputError(f"{origin}: an ONNX file, but not a landprior model: it has no model card")
    text, place = metadata[METADATA_KEY], f"{origin}: damaged model card"
    version = parse_json(_Versioned, text, place).format_version
    if version > FORMAT_VERSION:
        raise InputError(
            f"{origin}: model format {version} is newer than this release's {FORMAT_VERSION}; "
            "upgrade landprior_ros"
        )
    return parse_json(ModelCard, text, place)
