"""`landprior run` on one input: its frames through the pipeline, and into an output."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np

from landprior_ros.arrays import Image
from landprior_ros.errors import InputError
from landprior_ros.files import check_output
from landprior_ros.io.recordings.inputs import is_bag, open_input
from landprior_ros.io.recordings.outputs import open_output
from landprior_ros.io.recordings.stream import Reading, RecordedFrame, Stream, say_once
from landprior_ros.io.recordings.transform_tree import TransformTree
from landprior_ros.messages.camera_info import Rectification
from landprior_ros.messages.common import NANOSECONDS
from landprior_ros.messages.transforms import pose_and_up, scan_to_camera
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.detector import Detector
from landprior_ros.perception.frame import Frame, Scan
from landprior_ros.perception.locator import Locator
from landprior_ros.perception.options import ALL, named_in
from landprior_ros.perception.pipeline import Pipeline
from landprior_ros.perception.viewpoint import up_from

Item = TypeVar("Item")


@dataclass(frozen=True)
class Run:
    """The options of `landprior run`."""

    models: Sequence[str] = ("cars",)
    threshold: float | None = None
    thresholds: Mapping[str, float] = field(default_factory=dict)  # of single categories
    categories: Sequence[str] = ()
    max_pixels: int | None = None
    calib: Path | None = None
    rectification: Rectification = "auto"
    topic: str | None = None
    depth: str | None = None
    points: str | None = None
    attitude: tuple[float, float] | None = None  # pitch and roll, in degrees
    fixed_frame: str | None = None
    track: bool = True
    threads: int | None = None
    device: str = "auto"

    def __call__(self, source: Path, out: Path, suffix: str = "") -> tuple[int, int]:
        """Write one input's results, and return how many frames were good and bad.

        `suffix` is the format, if `out` is a folder for a file of each frame.
        """
        suffix = suffix or out.suffix.lower()
        if suffix == ".mcap" and is_bag(source) and out.resolve().parent == source.resolve():
            raise InputError(f"{out}: this is inside the input's bag; choose another output")
        stream = self.open(source)
        if out.is_file():
            check_output(out, source, *stream.files, own=Path.is_file)
        pipeline = self.pipeline()
        reading = Reading(stream)
        warn = say_once()
        with open_output(out, suffix, stream, pipeline) as write:
            for recorded, image, camera in _read_ahead(reading):
                result = pipeline.process(self.frame(stream, recorded, image, camera))
                for part, problem in result.problems.items():
                    warn(f"{source}: {part} left out: {problem}")
                write(recorded, result)
        return reading.good, reading.bad

    def open(self, source: Path) -> Stream:
        topics = self.topic, self.depth, self.points
        return open_input(source, *topics, self.calib, self.rectification)

    def pipeline(self) -> Pipeline:
        """Each model takes the options that name its own categories."""
        pipeline = Pipeline(
            *self.models, track=self.track, threads=self.threads, device=self.device
        )
        models: list[Detector | Locator] = [*pipeline.detectors, *pipeline.locators]
        for name in (*self.thresholds, *self.categories):
            if name.lower() != ALL and not any(named_in(own.card, name) for own in models):
                known = ", ".join(name for own in models for name in own.card.names)
                raise InputError(f"no model has a category {name!r}; they have {known}")
        # A detector that only came along is not one of the models that `threshold` is for.
        along = len(models) - len(self.models)
        pipeline.use(*(self._with_options(own, n >= along) for n, own in enumerate(models)))
        return pipeline

    def _with_options(self, model: Detector | Locator, is_named: bool) -> Detector | Locator:
        card = model.card
        common = self.threshold if is_named else None
        thresholds = {} if common is None else dict.fromkeys(card.names, common)
        thresholds |= {own: t for n, t in self.thresholds.items() if (own := named_in(card, n))}
        categories = [n for n in self.categories if n.lower() == ALL or named_in(card, n)]
        return type(model)(model.model, thresholds, categories or None, self.max_pixels)

    def frame(
        self, stream: Stream, recorded: RecordedFrame, image: Image, camera: Camera | None
    ) -> Frame:
        """What the pipeline takes: all in the camera's own frame."""
        stamp_ns = recorded.stamp_ns
        tree = TransformTree([*recorded.transforms, *stream.static_transforms])
        fixed, base = tree.fixed_and_base(recorded.frame_id, stamp_ns)
        fixed = (self.fixed_frame or fixed).lstrip("/")
        pose, up = pose_and_up(tree.lookup, recorded.frame_id, stamp_ns, fixed, base)

        def scan() -> Scan | None:
            if not recorded.scan:
                return None
            xyz = recorded.scan()[:, :3]
            frames = stream.scan_frame, stamp_ns, recorded.frame_id, stamp_ns
            motion = scan_to_camera(tree.lookup, *frames).astype(np.float32)
            return Scan(xyz @ motion[:3, :3].T + motion[:3, 3], recorded.scan_age)

        return Frame(
            image,
            stamp_ns / NANOSECONDS if stream.continuous else None,
            camera,
            pose,
            up_from(*np.radians(self.attitude)) if self.attitude else up,
            recorded.depth,
            scan if recorded.scan else None,
            fixed_frame=fixed,
        )


def read_frames(source: Path) -> Iterator[tuple[str, Frame]]:
    """Any input's frames by name, as `landprior run` gives them to the pipeline."""
    run = Run()
    stream = run.open(source)
    for recorded, image, camera in Reading(stream, shown=False):
        yield recorded.name, run.frame(stream, recorded, image, camera)


def _read_ahead(items: Iterable[Item]) -> Iterator[Item]:
    """The next frame is decoded while this one is worked on."""
    iterator = iter(items)
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, iterator, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, iterator, None)
            yield item
