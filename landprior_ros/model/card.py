"""What a model file says about itself."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from landprior_ros.errors import InputError
from landprior_ros.schema import parse_json

FORMAT_VERSION = 1
METADATA_KEY = "landprior"
DEFAULT_MAX_PIXELS = 1280 * 512
MAX_STEPS = 3  # of a chain
# Named for the side that the camera sees. View i is centred on alpha = i·45°.
VIEWS = ("right", "front-right", "front", "front-left", "left", "rear-left", "rear", "rear-right")

FeatureKind = Literal["cnn", "hog", "hog_parts"]
Unit = Literal["height", "longer_side"]
Side = Annotated[int, Field(ge=64, le=2048, multiple_of=32)]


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


class Kind(BaseModel):
    """A category of landmark."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    name: str = Field(min_length=1)
    threshold: float = Field(0.5, ge=0, le=1)
    # The slope and shift from the graph's logit to a calibrated one, and the covariance's factor.
    calibration: tuple[float, float, PositiveFloat] = (1, 0, 1)
    scores: dict[str, float] = {}

    def describe(self) -> str:
        scores = (f"{name}: {score:g}" for name, score in self.scores.items())
        return "\n  ".join([f"{self.name}: threshold {self.threshold:g}", *scores])


class Card(BaseModel):
    """What every kind of model says."""

    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    kind: str
    categories: tuple[Category, ...] | tuple[Kind, ...] = ()
    max_pixels: int = Field(gt=0)  # larger images are shrunk to this before the graph sees them
    training_data: str = ""
    licence: str = "not stated"
    set_aside: tuple[
        str, ...
    ] = ()  # the samples that it did not train on, if its data had no split

    @property
    def names(self) -> list[str]:
        return [category.name for category in self.categories]

    @property
    def title(self) -> str:
        return self.kind

    def describe(self) -> str:
        title = f"{self.title}, model format {self.format_version}"
        credit = f"training data: {self.training_data}", f"licence: {self.licence}"
        return "\n".join([title, *(category.describe() for category in self.categories), *credit])


class DetectorCard(Card):
    kind: Literal["detector"] = "detector"
    features: FeatureKind
    categories: tuple[Category, ...] = ()
    views: tuple[str, ...] = VIEWS

    @property
    def title(self) -> str:
        return f"detector on {self.features} features"


class LandmarkCard(Card):
    """The settings are those of the recipe that it was trained from."""

    kind: Literal["landmarks"] = "landmarks"
    categories: tuple[Kind, ...] = Field(min_length=1)
    within: tuple[str, ...] = ()
    crop: tuple[Side, Side]  # what a box is scaled to
    min_height: float = Field(1, ge=1)
    steps: int = Field(0, ge=0, le=MAX_STEPS)  # of its chain
    on_side: bool = False
    on_wall: bool = False
    unit: Unit = "height"
    tolerance: PositiveFloat

    @property
    def title(self) -> str:
        return f"landmarks in each {', '.join(self.within) or 'image'}"


class _Versioned(BaseModel):
    format_version: int
    kind: str = "detector"


def card_from(metadata: Mapping[str, str], origin: str) -> Card:
    if METADATA_KEY not in metadata:
        raise InputError(f"{origin}: an ONNX file, but not a landprior model: it has no model card")
    text, place = metadata[METADATA_KEY], f"{origin}: damaged model card"
    head = parse_json(_Versioned, text, place)
    if (version := head.format_version) > FORMAT_VERSION:
        raise InputError(
            f"{origin}: model format {version} is newer than this release's {FORMAT_VERSION}; "
            "upgrade landprior_ros"
        )
    schema: type[Card] = LandmarkCard if head.kind == "landmarks" else DetectorCard
    return parse_json(schema, text, place)


def check_threshold(threshold: float | None) -> float | None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"threshold is {threshold}; give a score from 0 to 1")
    return threshold
