"""What a recipe file may say. The comments here are the reference for each setting."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from landprior_ros.perception.model_card import DEFAULT_MAX_PIXELS

Share = Annotated[float, Field(ge=0, le=0.5)]
Side = Annotated[int, Field(ge=64, le=2048, multiple_of=32)]


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    kind: Literal["detector"] = "detector"
    categories: list[str] = Field(min_length=1, max_length=100)
    auxiliary: list[str] = []  # learned to keep the features general, and not exported
    ignore: list[str] = []  # neither object nor background

    backbone: str = "mobilenetv4_conv_small.e2400_r224_in1k"  # one of timm's MobileNetV4s
    pretrained: bool = True
    neck_channels: int = Field(48, ge=8, le=512)
    max_pixels: int = Field(
        DEFAULT_MAX_PIXELS, ge=64 * 64, le=16_000_000
    )  # larger images are shrunk to this

    canvas: tuple[Side, Side] = (576, 256)  # width and height of a training collage
    patches: int = Field(4, ge=0, le=32)  # windows pasted on each collage
    extra_share: Share = 0.15  # of windows, from the data sets after the first
    rendered_share: Share = 0.0  # of windows, from rendered streets; their category is `car`
    rendered_streets: int = Field(200, ge=1, le=5000)

    steps: int = Field(2000, ge=1, le=10_000_000)
    batch: int = Field(6, ge=2, le=1024)
    learning_rate: float = Field(2e-3, gt=0, le=1)
    trunk_rate: float = Field(0.3, ge=0, le=1)  # the trunk's learning rate, as a share
    weight_decay: float = Field(0.05, ge=0)
    template_decay: float = Field(1e-3, ge=0)  # the weight of wᵀKw beside the losses
    holdout: Share = 0.06  # of the objects, in whole scenes, to choose thresholds on
    seed: int = Field(0, ge=0, lt=2**32)

    training_data: str = ""  # credit, for the model card; by default the folders' names
    licence: str = "not stated"

    @property
    def learned(self) -> list[str]:
        return [*self.categories, *self.auxiliary]
