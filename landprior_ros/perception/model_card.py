"""What a model file says about itself."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from landprior_ros.errors import InputError
from landprior_ros.perception.viewpoint import VIEWS
from landprior_ros.schema import parse_json

FORMAT_VERSION = 1
METADATA_KEY = "landprior"
DEFAULT_MAX_PIXELS = 1280 * 512

FeatureKind = Literal["cnn", "hog", "hog_parts"]


class Category(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str = Field(min_length=1)
    threshold: float = Field(0.5, ge=0, le=1)
    has_heading: bool  # false if its labels gave none; then none is published
    has_size: bool  # likewise for its size and distance in metres
    prior: str | None = None  # that it was taught under; none if it was trained with the extractor
    examples: tuple[int, ...] = ()  # that it was taught from, in each view
    scores: dict[str, float] = {}  # measured; each name says what, and on which data

    def describe(self) -> str:
        gives = ["box"] + ["heading"] * self.has_heading + ["size"] * self.has_size
        lines = [f"{self.name}: threshold {self.threshold:g}; gives {', '.join(gives)}"]
        if self.prior and self.has_heading:
            shown = [
                f"{view} {count}"
                for view, count in zip(VIEWS, self.examples, strict=False)
                if count
            ]
            empty = [view for view, count in zip(VIEWS, self.examples, strict=False) if not count]
            fate = "left untaught" if self.prior == "none" else "filled in by the prior"
            lines.append(f"taught with prior {self.prior}; examples: {', '.join(shown)}")
            lines += [f"views {fate}: {', '.join(empty)}"] if empty else []
        elif self.prior:
            lines.append(
                f"taught with prior {self.prior}; {sum(self.examples)} examples, views latent"
            )
        return "\n  ".join([*lines, *(f"{name}: {score:g}" for name, score in self.scores.items())])


class ModelCard(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    kind: Literal["detector"] = "detector"
    features: FeatureKind
    categories: tuple[Category, ...] = ()
    views: tuple[str, ...] = VIEWS
    max_pixels: int = Field(gt=0)  # larger images are shrunk to this before the graph sees them
    training_data: str = ""
    licence: str = "not stated"

    @property
    def names(self) -> list[str]:
        return [category.name for category in self.categories]

    def describe(self) -> str:
        title = f"{self.kind} on {self.features} features, model format {self.format_version}"
        credit = f"training data: {self.training_data}", f"licence: {self.licence}"
        return "\n".join([title, *(category.describe() for category in self.categories), *credit])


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
