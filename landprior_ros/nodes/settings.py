"""The nodes' parameters. A frozen one is fixed at start-up; the others can change at any time."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from landprior_ros.io.recordings.stream import RENDERED
from landprior_ros.messages.camera_info import Rectification
from landprior_ros.model.session import MAX_THREADS

MODELS_OWN = -1.0  # a parameter cannot be unset


Reliability = Literal["auto", "reliable", "best_effort"]
Namespace = Annotated[str, Field(pattern=r"^(/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*/?)?$")]


class NodeSettings(BaseModel):
    model: str = Field("cars", description="A shipped model's name, or an .onnx file.")
    threshold: float = Field(
        MODELS_OWN, ge=-1, le=1, description="Lowest score, 0 to 1; negative takes the model's own."
    )
    device: Literal["auto", "cpu", "cuda", "tensorrt"] = Field(
        "auto", description="auto, cpu, cuda or tensorrt. A GPU that cannot load is an error."
    )
    threads: int = Field(0, ge=0, le=MAX_THREADS, description="CPU threads; 0 takes up to 4.")
    queue: int = Field(
        1, ge=1, le=10_000, frozen=True, description="Images that may wait; with 1 the newest wins."
    )
    rectification: Rectification = Field(
        "auto", frozen=True, description="Whether the images are raw or rectified; or auto."
    )
    reliability: Reliability = Field(
        "auto", frozen=True, description="Of the images: auto, reliable or best_effort."
    )
    cameras: list[Namespace] = Field(
        [""], min_length=1, max_length=32, frozen=True, description="Each camera's namespace."
    )
    target_frame: str = Field("", frozen=True, description="The TF frame of the 3D results.")
    autostart: bool = Field(True, frozen=True, description="Configure and activate at once.")


class DetectorSettings(NodeSettings):
    track: bool = Field(True, frozen=True, description="Give lasting ids, and smooth headings.")


class LocatorSettings(NodeSettings):
    model: str = Field("door_handles", description="A shipped model's name, or an .onnx file.")
    detector: str = Field(
        "cars", frozen=True, description="Finds the boxes while nobody publishes `detections`."
    )


class ReplaySettings(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    input: str = Field(RENDERED, frozen=True, description="What `landprior run` takes.")
    topic: str = Field("", frozen=True, description="The image topic, if the bag has several.")
    rate: float = Field(1.0, ge=0.01, le=1000, description="Speed, as a multiple of real time.")
    delay: float = Field(
        2.0, ge=0, le=3600, description="Seconds for other nodes to connect first."
    )
    landmarks: str = Field("", frozen=True, description="If set, also wait for the locator.")
    loop: bool = Field(False, description="Start again at the end.")
    video: str = Field("", frozen=True, description="An .mp4 file to record `debug_image` to.")
