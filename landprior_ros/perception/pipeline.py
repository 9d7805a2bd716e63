"""The way of a frame, from pixels to tracked objects and landmarks. There is no ROS in it."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np

from landprior_ros import load
from landprior_ros.arrays import Array, Image
from landprior_ros.cores import serial_blas
from landprior_ros.errors import InputError
from landprior_ros.model.uncertainty import ErrorModel
from landprior_ros.perception import boxes, cuboid_fit, cuboids, drawing, frustums
from landprior_ros.perception.covariance import with_covariance, with_reversal
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.detector import Detector
from landprior_ros.perception.frame import Frame, Scan
from landprior_ros.perception.landmark_map import LandmarkMap
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.locator import Locator
from landprior_ros.perception.mapping import Mapper
from landprior_ros.perception.placement import landmarks_in, placed
from landprior_ros.perception.tracking import Tracker
from landprior_ros.perception.upright import UprightView

Model = str | Path | Detector | Locator

SKYWARD = np.sin(np.radians(45))


@dataclass(frozen=True, eq=False)
class Result:
    """Pixels are those of the frame's image, and metres are in its camera's optical frame."""

    frame: Frame
    detections: Detections
    landmarks: Landmarks  # `box_index` is a row of `detections`
    over_ground: bool  # velocities are; otherwise they are relative to the camera
    problems: dict[str, str]  # why a part of the frame, such as "depth", was of no use
    landmark_map: LandmarkMap  # in the fixed frame, not the camera's
    map_frame: str | None  # that frame's name, once there has been a pose

    def annotated(self) -> Image:
        """A copy of the image with the results drawn on it."""
        camera = self.frame.camera
        return drawing.annotated(self.frame.image, self.detections, self.landmarks, camera)


class _Ranging:
    """A frame's scan and depth, read once and as late as can be. What is wrong is only noted."""

    def __init__(self, frame: Frame, problems: dict[str, str]) -> None:
        self._frame = frame
        self._problems = problems
        for name in ("points", "depth"):
            if getattr(frame, name) is not None and not frame.camera:
                problems[name] = "of no use without the camera's calibration"

    @cached_property
    def scan(self) -> Scan | None:
        return self._read("points", self._frame.read_scan)

    @cached_property
    def depth(self) -> Array | None:
        return self._read("depth", self._frame.read_depth)

    def _read(self, name: str, read: Callable[[], Any]) -> Any:
        try:
            return read() if self._frame.camera else None
        except InputError as error:
            self._problems[name] = str(error)
            return None


class Pipeline:
    """Models, and one camera's tracks and map. Pipelines of several cameras may share models.

    A model is a name, a file, or what `load` returns; `threads` and `device` are for the first
    two. The default is `cars`, which also comes along with a model of cars' parts, unless `detect`
    is false: then frames bring their own `detections`.
    """

    def __init__(
        self,
        *models: Model,
        track: bool = True,
        detect: bool = True,
        threads: int | None = None,
        device: str = "auto",
    ) -> None:
        self._detects = detect
        self._threads = threads
        self._device = device
        self._tracker = Tracker(track)
        self._mapper = Mapper(track)
        self.use(*models or ["cars"])

    @serial_blas()
    def process(self, frame: Frame) -> Result:
        problems: dict[str, str] = {}
        frame = _plausible(frame, problems)
        ranging = _Ranging(frame, problems)
        given = frame.boxes is not None or frame.detections is not None
        view = UprightView(frame.image, frame.vertical, keep_boxes=given)

        if frame.detections is None:
            in_view = self._detect(frame, view)
            objects = self._place(view.objects_in_original(in_view), frame)
            objects, scan_age = self._fit(objects, frame, ranging)
            objects = self._tracker(objects, frame.image, frame.stamp, frame.pose, scan_age)
            objects = with_reversal(objects)
            xyxy_in_view = in_view.xyxy
        else:
            objects = frame.detections
            xyxy_in_view = view.boxes_from_original(objects.xyxy)
        landmarks = self._locate(replace(objects, xyxy=xyxy_in_view), frame, view, ranging)
        mapper = self._mapper
        if self.locators:
            sought = [name for locator in self.locators for name in locator.names]
            landmarks = mapper(landmarks, objects, frame, sought, lambda: ranging.depth)
        over_ground = self._tracker.over_ground
        return Result(
            frame, objects, landmarks, over_ground, problems, mapper.map, mapper.fixed_frame
        )

    def use(self, *models: Model) -> None:
        """Change the models and keep the tracks. Not while `process` runs in another thread."""
        loaded = [self._loaded(model) for model in models]
        detectors = [model for model in loaded if isinstance(model, Detector)]
        locators = [model for model in loaded if isinstance(model, Locator)]
        of_parts = [locator for locator in locators if locator.card.within]
        if of_parts and self._detects:
            detectors = detectors or [cast(Detector, self._loaded("cars"))]
            offered = Detections([name for model in detectors for name in _with_parents(model)])
            for locator in of_parts:
                if not offered.named(*locator.card.within).any():
                    wanted = locator.card.within[0]
                    raise InputError(f"{locator.model.origin} needs a model that finds a {wanted}")
        self.detectors = detectors
        self.locators = locators

    def reset(self) -> None:
        """End all tracks and empty the map, as between two recordings. Ids are not used again."""
        self._tracker.reset()
        self._mapper.reset()

    def _loaded(self, model: Model) -> Detector | Locator:
        if isinstance(model, Detector | Locator):
            return model
        return load(model, threads=self._threads, device=self._device)

    @property
    def _errors(self) -> ErrorModel:
        """Those of the least exact detector."""
        models = (model.card.errors for model in self.detectors)
        return max(models, key=lambda errors: errors.range, default=ErrorModel())

    def _detect(self, frame: Frame, view: UprightView) -> Detections:
        if frame.boxes is None:
            detectors = (_enlarged(detector, view.padding) for detector in self.detectors)
            return Detections.concatenate([detect(view.image) for detect in detectors])
        if not self.detectors:
            raise InputError("boxes need a detector to name them; give finished detections instead")
        xyxy = view.boxes_from_original(boxes.checked(frame.boxes))
        return self.detectors[0](view.image, boxes=xyxy)

    def _place(self, objects: Detections, frame: Frame) -> Detections:
        objects = replace(objects, up=np.tile(frame.vertical, (len(objects), 1)))
        if frame.camera:
            share = min((model.card.width_share for model in self.detectors), default=0)
            objects = cuboids.located(objects, frame.camera, frame.size, share)
        return with_covariance(objects, frame.size, self._errors)

    def _fit(
        self, objects: Detections, frame: Frame, ranging: _Ranging
    ) -> tuple[Detections, float]:
        """The objects on the scan's points, or else the depth image's; and those points' age."""
        if not (frame.camera and len(objects)):
            return objects, 0.0
        if scan := ranging.scan:
            points = frustums.from_scan(scan.xyz, objects.xyxy, frame.camera)
        elif ranging.depth is not None:
            points = frustums.from_depth(ranging.depth, frame.size, objects.xyxy, frame.camera)
        else:
            return objects, 0.0
        errors = self._errors
        objects = cuboid_fit.fitted(objects, points, errors.size * errors.factor_for(frame.size))
        return cuboid_fit.measured(objects, points, frame.camera), scan.age if scan else 0.0

    def _locate(
        self, objects: Detections, frame: Frame, view: UprightView, ranging: _Ranging
    ) -> Landmarks:
        """The objects' boxes are those in the view."""
        parts = []
        for locator in self.locators:
            found = view.landmarks_in_original(landmarks_in(locator, view.image, objects))
            depth = ranging.depth if len(found) else None
            scan = ranging.scan if len(found) and locator.card.on_side else None
            parts.append(placed(found, locator, objects, frame, depth, scan))
        return Landmarks.concatenate(parts)


def _with_parents(detector: Detector) -> list[str]:
    """The names that it reports, and those that its kinds replace."""
    categories = detector.card.categories
    banks = {c.bank for c in categories if c.is_kind and c.name in detector.names}
    return [c.name for c in categories if c.name in detector.names or c.bank in banks]


def _enlarged(detector: Detector, factor: float) -> Detector:
    """The empty corners of a turned image do not count toward `max_pixels`."""
    detector = copy(detector)
    detector.max_pixels = round(detector.max_pixels * factor)
    return detector


def _plausible(frame: Frame, problems: dict[str, str]) -> Frame:
    """A `camera_link`, whose z is up, looks at the sky if it is taken for the optical frame."""
    if frame.vertical[2] <= SKYWARD:
        return frame
    problems["pose"] = (
        "by its pose the camera looks at the sky, so it is taken to be level; "
        "is the images' frame an optical one, with z forward?"
    )
    return replace(frame, pose=None, up=None)
