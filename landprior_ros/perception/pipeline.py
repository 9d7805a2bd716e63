"""The way of a frame, from pixels to tracked objects and landmarks. There is no ROS in it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from landprior_ros import load
from landprior_ros.arrays import Image
from landprior_ros.errors import InputError
from landprior_ros.perception import boxes, drawing
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.detector import Detector
from landprior_ros.perception.frame import Frame
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.locator import Locator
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

    def annotated(self) -> Image:
        """A copy of the image with the results drawn on it."""
        return drawing.annotated(self.frame.image, self.detections, self.landmarks)


class Pipeline:
    """Models, and the tracks of one camera. Pipelines of several cameras may share loaded models.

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
        self._detect = detect
        self._threads = threads
        self._device = device
        self._tracker = Tracker(track)
        self.use(*models or ["cars"])

    def process(self, frame: Frame) -> Result:
        problems: dict[str, str] = {}
        frame = _plausible(frame, problems)
        given = frame.boxes is not None or frame.detections is not None
        view = UprightView(frame.image, frame.vertical, keep_boxes=given)
        if frame.detections is None:
            upright = self._detected(frame, view)
            objects = view.objects_in_original(upright)
            objects = self._placed(objects, frame)
            objects = self._tracker(objects, frame.image, frame.stamp or 0.0)
            upright = replace(objects, xyxy=upright.xyxy)
        else:
            objects = frame.detections
            upright = replace(objects, xyxy=view.boxes_from_original(objects.xyxy))
        landmarks = self._landmarks(frame, view, upright, problems)
        return Result(frame, objects, landmarks, frame.pose is not None, problems)

    def use(self, *models: Model) -> None:
        """Change the models and keep the tracks. Not while `process` runs in another thread."""
        loaded = [self._loaded(model) for model in models]
        detectors = [model for model in loaded if isinstance(model, Detector)]
        locators = [model for model in loaded if isinstance(model, Locator)]
        of_parts = [locator for locator in locators if locator.card.within]
        if of_parts and self._detect:
            detectors = detectors or [self._loaded("cars")]  # type: ignore[list-item]
            offered = Detections([name for model in detectors for name in model.card.names])
            for locator in of_parts:
                if not offered.named(*locator.card.within).any():
                    wanted = locator.card.within[0]
                    raise InputError(f"{locator.model.origin} needs a model that finds a {wanted}")
        self.detectors = detectors
        self.locators = locators

    def reset(self) -> None:
        """End all tracks, as between two recordings. Ids are not used again."""
        self._tracker.reset()

    def _loaded(self, model: Model) -> Detector | Locator:
        if isinstance(model, Detector | Locator):
            return model
        return load(model, threads=self._threads, device=self._device)

    def _detected(self, frame: Frame, view: UprightView) -> Detections:
        if frame.boxes is None:
            return Detections.concatenate([detect(view.image) for detect in self.detectors])
        if not self.detectors:
            raise InputError("boxes need a detector to name them; give finished detections instead")
        xyxy = view.boxes_from_original(boxes.checked(frame.boxes))
        return self.detectors[0](view.image, boxes=xyxy)  # type: ignore[call-arg]

    def _placed(self, objects: Detections, frame: Frame) -> Detections:
        objects = replace(objects, up=np.tile(frame.vertical, (len(objects), 1)))
        return frame.camera.locate(objects) if frame.camera else objects

    def _landmarks(
        self, frame: Frame, view: UprightView, objects: Detections, problems: dict[str, str]
    ) -> Landmarks:
        parts = []
        for locator in self.locators:
            found = view.landmarks_in_original(landmarks_in(locator, view.image, objects))
            try:
                if frame.depth is not None and not frame.camera:
                    raise InputError("depth needs a calibration")
                found = placed(found, locator, objects, frame.size, frame.camera, None)
                depth = frame.read_depth()
                found = placed(found, locator, objects, frame.size, frame.camera, depth)
            except InputError as error:
                problems["depth"] = str(error)
            parts.append(found)
        return Landmarks.concatenate(parts)


def _plausible(frame: Frame, problems: dict[str, str]) -> Frame:
    """A `camera_link`, whose z is up, looks at the sky if it is taken for the optical frame."""
    if frame.vertical[2] <= SKYWARD:
        return frame
    problems["pose"] = (
        "by its pose the camera looks at the sky, so it is taken to be level; "
        "is the images' frame an optical one, with z forward?"
    )
    return replace(frame, pose=None, up=None)
