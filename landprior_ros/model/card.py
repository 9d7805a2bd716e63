"""What a model file says about itself."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from landprior_ros.errors import InputError
from landprior_ros.model.migrations import migrated
from landprior_ros.model.uncertainty import ErrorModel
from landprior_ros.schema import parse_json, validate

FORMAT_VERSIONS = {"detector": 2, "landmarks": 2}
METADATA_KEY = "landprior"
DEFAULT_MAX_PIXELS = 1280 * 512
ANY_OBJECT = "any object"  # the dense templates that propose things of every kind
MAX_STEPS = 3  # of a chain
# Named for the side that the camera sees. View i is centred on alpha = i·45°.
VIEWS = ("right", "front-right", "front", "front-left", "left", "rear-left", "rear", "rear-right")

FeatureKind = Literal["pyramid", "cnn", "hog", "hog_parts"]
Unit = Literal["height", "longer_side"]
Share = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=64, le=2048, multiple_of=32)]


class Category(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str = Field(min_length=1)
    threshold: float = Field(0.5, ge=0, le=1)
    group: str = ""  # whose dense templates propose it, if it has none of its own
    on_request: bool = False  # it is reported only when it is asked for
    has_heading: bool  # false if its labels gave none; then none is published
    has_size: bool  # likewise for its size and distance in metres
    prior: str | None = None  # that it was taught under; none if it was trained with the extractor
    examples: tuple[int, ...] = ()  # that it was taught from, in each view
    scores: dict[str, float] = {}  # measured; each name says what, and on which data
    # If the taught stage names it: the slope and shift from that stage's score to a logit.
    calibration: tuple[float, float] | None = None
    size_lwh: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None  # of a kind

    @property
    def bank(self) -> str:
        return self.group or self.name

    @property
    def is_kind(self) -> bool:
        """Whether it is only a finer name for objects that a trained bank finds."""
        return bool(self.calibration and self.group)

    def describe(self) -> str:
        gives = ["box"] + ["heading"] * self.has_heading + ["size"] * self.has_size
        title = f"{self.name}, on request" if self.on_request else self.name
        lines = [f"{title}: threshold {self.threshold:g}; gives {', '.join(gives)}"]
        if self.is_kind:
            lines.append(f"taught as a kind of {self.group}; {sum(self.examples)} examples")
        elif self.prior and self.has_heading:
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


class LandmarkCategory(BaseModel):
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

    format_version: int
    kind: str
    categories: tuple[Category, ...] | tuple[LandmarkCategory, ...] = ()
    max_pixels: int = Field(gt=0)  # larger images are shrunk to this before the graph sees them
    training_data: str = ""
    licence: str = "not stated"
    set_aside: tuple[str, ...] = ()  # the samples not trained on, if its data had no split

    @property
    def names(self) -> list[str]:
        return [category.name for category in self.categories]

    @property
    def thresholds(self) -> dict[str, float]:
        return {category.name: category.threshold for category in self.categories}

    @property
    def title(self) -> str:
        return self.kind

    def describe(self) -> str:
        title = f"{self.title}, model format {self.format_version}"
        credit = f"training data: {self.training_data}", f"licence: {self.licence}"
        return "\n".join([title, *(category.describe() for category in self.categories), *credit])


class Suppression(BaseModel):
    """How candidates become objects. Overlaps are IoU."""

    model_config = ConfigDict(frozen=True)

    overlap: Share = 0.5  # above which the weaker of two boxes of one bank goes
    cross_class_overlap: Share = 0.5  # likewise for two categories
    taught_score: Share = 0.5  # from which a taught category beats a trained one of any score
    voter_score: Share = 0.5  # a candidate is averaged in if it has this share of the best score,
    voter_margin: Share = 0.1  # and this much more overlap than would suppress it


class Cropping(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    side: Side = 96  # pixels of a crop
    margin: Share = 0.15  # of a box's size, on each side


class CropStage(Cropping):
    """The per-object stage, and how its answers are joined with the dense stage's."""

    categories: tuple[str, ...] = Field(min_length=1)  # in the order of its outputs
    banks: tuple[str, ...]  # the dense bank that each of them was trained behind
    proposals: int = Field(64, ge=1, le=1000)  # at most, from each bank
    # The dense stage's shares of the logarithm of the score, of the box, and of what is metric.
    dense_score: float = Field(0.5, gt=0, le=1)
    dense_box: Share = 0.1
    dense_metres: Share = 0.3
    settled: Share = 0.9  # the IoU with its proposal below which a box is refined again,
    recrop_height: float = Field(0, ge=0)  # if it is this high, in the shrunk image
    view_weights: tuple[float, float] = (0.7, 0.5)  # of the crop's and the dense stage's logits
    # The slope and shift that calibrate the logit of a heading's confidence; and on a given box.
    confidence: tuple[float, float] = (1, 0)
    confidence_alone: tuple[float, float] = (1, 0)
    name_shifts: dict[str, float] = {}  # added to their logits, as training draws rare names more
    unknown_below: Share = 0.1  # a given box that scores less gets no name


class TaughtStage(BaseModel):
    """The general crop features, and how the categories that were taught on them are found."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    of_others: Cropping = Cropping(side=160, margin=0.1)
    of_kinds: Cropping = Cropping(side=192, margin=0.04)  # which need detail, and no better box
    preview_side: Side | None = None  # of a cheap crop, which says what to give a full one first
    kind_batch: PositiveInt = 2  # of a parent's objects get one at a time,
    promising_kind: float = -0.8  # until all of a batch score less than this
    parent_score: Share = 0.3  # from which a trained bank's object may get a kind's name
    proposals: int = Field(30, ge=1, le=1000)  # at most
    batch: PositiveInt = 6  # of them are cropped at a time, until the last
    patience: PositiveInt = 4  # have all scored
    promising: float = -0.5  # less than this
    refits: int = Field(4, ge=0, le=100)  # so many promising ones are cropped again once refitted
    support_weight: float = 0.04  # of the logit of the proposal's score, beside the crop's score
    overlap: Share = 0.4  # IoU above which the weaker of two boxes goes

    def cropping(self, of_kinds: bool, preview: bool = False) -> Cropping:
        full = self.of_kinds if of_kinds else self.of_others
        return full.model_copy(update={"side": self.preview_side}) if preview else full


class CloseUps(BaseModel):
    """A pass over a small copy of the image, for a CNN that has no pyramid."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    largest: PositiveFloat  # pixels of height that the first pass can see
    smallest: PositiveFloat  # that this one is asked for
    side: PositiveFloat  # the copy's shorter side,
    scale: Share  # and its greatest scale
    power: PositiveFloat  # that its scores are raised to
    part: Share  # a box that lies in a close-up by this share is a part of it
    # An image this wide for its height skips the pass, unless a candidate of this score
    # fills this share of its height.
    strip: tuple[PositiveFloat, Share, Share]


class DetectorCard(Card):
    format_version: int = FORMAT_VERSIONS["detector"]
    kind: Literal["detector"] = "detector"
    features: FeatureKind
    categories: tuple[Category, ...] = ()
    views: tuple[str, ...] = VIEWS
    suppression: Suppression = Suppression()
    crops: CropStage | None = None
    taught: TaughtStage | None = None
    any_object: bool = False  # it has dense templates for things of every kind
    close_ups: CloseUps | None = None
    width_share: Share = 0  # of a vehicle's range that comes from its box's width, not its height
    errors: ErrorModel = ErrorModel()

    @property
    def banks(self) -> list[str]:
        """The dense stage's sets of templates, in the order of its outputs."""
        return list(dict.fromkeys(category.bank for category in self.categories))

    @property
    def on_crops(self) -> list[Category]:
        """The categories of the taught stage, in the order of its outputs."""
        return [category for category in self.categories if category.calibration]

    @property
    def proposes_any_object(self) -> bool:
        """Whether the dense stage's outputs end with that bank."""
        return self.any_object and not all(category.is_kind for category in self.on_crops)

    @property
    def title(self) -> str:
        return f"detector on {self.features} features"


class Zoom(BaseModel):
    """A second pass, on a magnified window around each point of a box, for the last pixels."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    canvas: tuple[Side, Side]
    height: PositiveFloat = 0.4  # of the window, in the box's
    reach: Share = 0.2  # of the window's height: how far the point may move


class Recheck(BaseModel):
    """Test-time augmentation: an image's best points are scored again, mirrored and magnified."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    side: Side = 128  # of a window
    scale: PositiveFloat = 1.4
    share: Share = 0.6  # of the side; a landmark that would span more is left as it is
    most: int = Field(6, ge=1, le=200)
    min_logit: float = -2


class LandmarkCard(Card):
    """The settings are those of the recipe that it was trained from."""

    format_version: int = FORMAT_VERSIONS["landmarks"]
    kind: Literal["landmarks"] = "landmarks"
    categories: tuple[LandmarkCategory, ...] = Field(min_length=1)
    within: tuple[str, ...] = ()
    crop: tuple[Side, Side]  # what a box is scaled to
    min_height: float = Field(1, ge=1)
    steps: int = Field(0, ge=0, le=MAX_STEPS)  # of its chain
    pyramid: bool = False
    zoom: Zoom | None = None
    rechecks: Recheck | None = None
    close_views: bool = False  # it also takes a frame that the object overflows, with no box
    has_size: bool = False  # its graph also gives each landmark's box
    on_side: bool = False
    on_wall: bool = False
    unit: Unit = "height"
    tolerance: PositiveFloat

    @property
    def title(self) -> str:
        return f"landmarks in each {', '.join(self.within) or 'image'}"


class _Versioned(BaseModel):
    model_config = ConfigDict(extra="allow")

    format_version: int
    kind: str = "detector"


def card_from(metadata: Mapping[str, str], origin: str) -> Card:
    """In this release's format, whichever it was stored in."""
    if METADATA_KEY not in metadata:
        raise InputError(f"{origin}: an ONNX file, but not a landprior model: it has no model card")
    place = f"{origin}: damaged model card"
    stored = parse_json(_Versioned, metadata[METADATA_KEY], place)
    newest = FORMAT_VERSIONS.get(stored.kind, 0)
    if stored.format_version > newest:
        raise InputError(
            f"{origin}: {stored.kind[:40]} format {stored.format_version} is newer than this "
            "release; upgrade landprior_ros"
        )
    schema: type[Card] = LandmarkCard if stored.kind == "landmarks" else DetectorCard
    return validate(schema, migrated(stored.model_dump()), place)
