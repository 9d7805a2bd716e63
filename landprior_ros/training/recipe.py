"""What a recipe file may say. The comments here are the reference for each setting."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat, model_validator

from landprior_ros.errors import InputError
from landprior_ros.files import read_text
from landprior_ros.model.card import DEFAULT_MAX_PIXELS, MAX_STEPS, Side, Unit, Zoom
from landprior_ros.schema import parse_yaml, validate

Share = Annotated[float, Field(ge=0, le=0.5)]
NAME_LISTS = ("categories", "within", "auxiliary", "ignore", "on_request", "decoys")
IGNORE = "ignore"
SHIPPED_AS = (Path(), Path("training/recipes"))


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


class DataSet(BaseModel):
    """One part of a model's training data, and what its labels mean.

    Landmarks use its path, share, labels, holdout, credit, and the names that it ignores.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    path: Path  # within a `--data` folder
    share: float = Field(ge=0)  # of the dense stage's windows, against the other sets' shares
    crop_share: float | None = Field(None, ge=0)  # likewise of crops; by default the same
    labels: Path | None = None  # a CSV file of further boxes on its images, beside the recipe
    # Its names in our words: a category, several that it may be, `ignore` or `background`.
    names: dict[str, Annotated[list[str], BeforeValidator(_listed), Field(min_length=1)]] = {}
    unlabelled: list[str] = []  # groups or categories that it shows without labelling them all
    ridden: list[str] = []  # a person on one of these makes a cyclist, with one box for both
    # Where a photo's one box comes from: its outline on black, or the finished dense stage.
    boxes: Literal["labelled", "cut_out", "detected"] = "labelled"
    heading_error: float = Field(0, ge=0, le=45)  # degrees
    dark_weight: float = Field(1, gt=0)  # how much more often its night images are drawn
    holdout: Share | None = None  # by default the recipe's
    calibrates: bool = True  # thresholds and confidences are chosen on its holdout
    credit: str = ""  # for the model card; by default the folder's name
    licence: str = ""


class Recipe(BaseModel):
    """What both kinds have."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    categories: list[str] = Field(min_length=1, max_length=100)

    backbone: str = "mobilenetv4_conv_small.e2400_r224_in1k"  # one of timm's MobileNetV4s
    pretrained: bool = True
    drop_path: Share = 0.0  # the chance that training skips the last residual block
    neck_channels: int = Field(48, ge=8, le=512)
    # Larger images are shrunk to this.
    max_pixels: int = Field(DEFAULT_MAX_PIXELS, ge=64 * 64, le=16_000_000)

    canvas: tuple[Side, Side] = (576, 256)  # width and height of a training image
    other_canvases: list[tuple[Side, Side]] = []  # steps take these and `canvas` in turn
    sets: list[DataSet] = Field([], max_length=100)
    extra_share: Share = 0.15  # of windows, from the `--data` after the first that `sets` lacks
    rendered_share: Share = 0.0  # of examples, from rendered streets: `car` and its `door_handle`
    rendered_streets: int = Field(200, ge=1, le=5000)

    steps: int = Field(2000, ge=1, le=10_000_000)
    batch: int = Field(6, ge=2, le=1024)  # for all processes together
    # Each batch is trained on this often, for a GPU that would wait for the images. Each further
    # use keeps 49 batches in its memory.
    echo: int = Field(1, ge=1, le=16)
    learning_rate: float = Field(2e-3, gt=0, le=1)
    trunk_rate: float = Field(0.3, ge=0, le=1)  # the trunk's learning rate, as a share
    weight_decay: float = Field(0.05, ge=0)
    optimiser: Literal["adamw", "muon"] = "adamw"
    # Going on from a model of the same categories, this share of its weights is mixed back in at
    # the end, so that it forgets less (Wortsman et al. 2022).
    keep: float = Field(0, ge=0, lt=1)
    quantise: bool = False  # end the training in INT8, and export that
    int8_share: Share = 0.04  # further steps, for that
    holdout: Share = 0.06  # of the objects, in whole scenes, to choose thresholds on
    # A threshold is raised until it has this precision on the holdout.
    precision: float | None = Field(None, gt=0, lt=1)
    seed: int = Field(0, ge=0, lt=2**32)

    training_data: str = ""  # credit, for the model card; by default the folders' names
    licence: str = "not stated"


class DetectorRecipe(Recipe):
    kind: Literal["detector"] = "detector"
    # Categories that share their dense templates, and that the per-object stage tells apart.
    groups: dict[str, list[str]] = {}
    on_request: list[str] = []  # categories that are reported only when they are asked for
    # Usual length, width and height in metres, for a category whose labels give none.
    sizes: dict[str, tuple[PositiveFloat, PositiveFloat, PositiveFloat]] = {}
    auxiliary: list[str] = []  # learned to keep the features general, and not exported
    any_object: bool = False  # also learn to propose every labelled thing, for teaching
    ignore: list[str] = []  # neither object nor background

    patches: int = Field(4, ge=0, le=32)  # a mosaic has up to this many windows, and one more
    occluders: int = Field(0, ge=0, le=32)  # at most so many are pasted in front of vehicles
    weather_share: Share = 0.0  # of windows are turned into night, fog or glare
    template_decay: float = Field(1e-3, ge=0)  # the weight of the templates' squared length

    # The per-object stage's steps and batch, as multiples of `steps` and `batch`.
    crop_steps: float = Field(0.6, gt=0, le=100)
    crop_batch: int = Field(16, ge=1, le=256)


class LandmarkRecipe(Recipe):
    """`categories` name keypoints, or boxes whose centres serve. `backbone` may be `paper`."""

    kind: Literal["landmarks"] = "landmarks"
    # The objects whose boxes are cropped to the canvas. With none, whole images are searched.
    within: list[str] = []
    min_height: float = Field(1, ge=1)  # pixels; lower boxes get no landmark
    on_side: bool = False  # it is on a vehicle's side, and placed there when there is no depth
    on_wall: bool = False  # the surface's normal is its orientation
    unit: Unit = "height"  # of its box, which errors are divided by
    tolerance: float = Field(0.5, gt=0)  # the error, in units, that counts as found
    point_weight: float = Field(6, gt=0)  # in the loss, of a heat map's error of one stride
    # In choosing the threshold: a false alarm in 1% of the empty places, against 1% missed.
    false_alarm_cost: float = Field(0.5, gt=0)

    # What gives the point: regression from the whole `image`, the last step of the `chain`, or a
    # heat `map` with direct supervision, to which a chain is then a hint.
    answer: Literal["image", "chain", "map"] = "map"
    pyramid: bool = False  # the heat map lies on a detector's feature pyramid, for every size
    chain: int = Field(0, ge=0, le=MAX_STEPS)  # steps
    chain_channels: int = Field(32, ge=4, le=512)
    chain_stride: Literal[8, 16] = 16  # pixels between its locations
    reach: float = Field(50, gt=0)  # pixels that the 5×5 grid of offsets spans to each side
    carry: bool = False  # each step also gets the features of the one before
    second_look: int = Field(0, ge=0, le=256)  # pixels a side, seen again around each candidate
    zoom: Zoom | None = None  # the same for a `pyramid`; every second step trains it
    recheck: bool = False  # the best points are scored again, mirrored and magnified
    detail: float = Field(
        1, ge=1, le=4
    )  # the second look sees a crop this much finer than the canvas

    canvas: tuple[Side, Side] = (192, 160)
    batch: int = Field(16, ge=2, le=1024)
    holdout: Share = 0.15
    distant_share: Share = 0.0  # of crops are made as coarse as a far object's, or cut off
    # Of crops show only a part of the object. Then images with no object are used too, and the
    # model is also given whole frames.
    close_share: Share = 0.0
    inverted_share: Share = 0.0  # of views are negatives: dark plates, and new things to reject
    decoys: list[str] = []  # names of boxes around look-alikes, which windows are also aimed at
    pasted: float = Field(0, ge=0, le=4)  # labelled landmarks pasted on smooth places, per window
    plates: float = Field(0, ge=0, le=4)  # rendered light switches, likewise, and as many decoys

    @property
    def view(self) -> tuple[int, int]:
        """The size of what the network is given."""
        return round(self.canvas[0] * self.detail), round(self.canvas[1] * self.detail)

    @model_validator(mode="after")
    def _is_coherent(self) -> "LandmarkRecipe":
        rules = {
            "`answer: chain` needs a `chain` of 1 or more": self.answer != "chain" or self.chain,
            "the `paper` backbone has stride 16": self.backbone != "paper"
            or self.chain_stride == 16,
            "`answer: image` needs `within`": self.answer != "image" or self.within,
            "`answer: image` takes no `chain`": self.answer != "image" or not self.chain,
            "`second_look` needs `answer: map`": self.answer == "map" or not self.second_look,
            "`recheck` needs `answer: map` and no `within`": not self.recheck
            or (self.answer == "map" and not self.within),
            "`pyramid` is a heat map, and nothing else": not self.pyramid
            or not (self.chain or self.second_look or self.detail > 1),
            "`zoom` needs `pyramid` and `within`": not self.zoom or (self.pyramid and self.within),
            "`other_canvases` are for whole images": not (self.within and self.other_canvases),
            "`close_share` needs `within` and `answer: map`": not self.close_share
            or (self.within and self.answer == "map"),
            "`quantise` and `other_canvases` need `pyramid`": self.pyramid
            or not (self.quantise or self.other_canvases),
            "`detail` needs `within`": self.within or self.detail == 1,
            "`detail` times `canvas` must be multiples of 32": not any(s % 32 for s in self.view),
            "`on_side` needs `within`": self.within or not self.on_side,
        }
        if broken := [rule for rule, kept in rules.items() if not kept]:
            raise ValueError("; ".join(broken))
        return self


def read_recipe(path: Path, changes: Sequence[str] = ()) -> DetectorRecipe | LandmarkRecipe:
    """A file, or a shipped recipe by its name. Each change is `name=value`, in YAML."""
    path = path if path.is_file() else _shipped(path)
    values = parse_yaml(read_text(path), str(path))
    if not isinstance(values, dict):
        raise InputError(f"{path}: a recipe is lines of `name: value`")
    for change in changes:
        name, equals, text = change.partition("=")
        if not equals:
            raise InputError(f"--set {change}: give NAME=VALUE")
        value = parse_yaml(text, f"--set {change}")
        name = name.strip()
        values[name] = value.split(",") if name in NAME_LISTS and isinstance(value, str) else value
    kind = values["kind"] = str(values.get("kind", "detector")).casefold()
    if kind not in ("detector", "landmarks"):
        raise InputError(f"{path}: kind is {kind[:40]!r}, not detector or landmarks")
    recipe: DetectorRecipe | LandmarkRecipe = (
        validate(LandmarkRecipe, values, str(path))
        if kind == "landmarks"
        else validate(DetectorRecipe, values, str(path))
    )
    beside = [{"labels": path.parent / spec.labels} if spec.labels else {} for spec in recipe.sets]
    sets = [spec.model_copy(update=own) for spec, own in zip(recipe.sets, beside, strict=True)]
    return recipe.model_copy(update={"sets": sets})


def _shipped(name: Path) -> Path:
    """In the checkout, or where pip or colcon installed them."""
    package = Path(__file__).parents[1]
    folders = [package.parent / "training/recipes"]
    folders += [prefix / "share" / package.name / "recipes" for prefix in package.parents]
    shipped = {path.stem: path for folder in reversed(folders) for path in folder.glob("*.yaml")}
    if name.name.removesuffix(".yaml") not in shipped or name.parent not in SHIPPED_AS:
        raise InputError(
            f"{name}: no such file; the shipped recipes are {', '.join(sorted(shipped))}"
        )
    return shipped[name.name.removesuffix(".yaml")]
