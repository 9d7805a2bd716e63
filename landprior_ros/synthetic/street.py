"""A street with parked cars, seen from a vehicle that drives along it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.perception import boxes, cuboids
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.viewpoint import bearing, body_axes, wrap
from landprior_ros.samples import Keypoints, Labels, Sample
from landprior_ros.synthetic.car import Car, random_car
from landprior_ros.synthetic.raster import NEAR, Canvas, Face
from landprior_ros.synthetic.roadside import houses, road

WIDTH = 1248
HEIGHT = 384
CAMERA = Camera(np.array([[720.0, 0, 623.5], [0, 720, 175.5], [0, 0, 1]]))
CAMERA_HEIGHT = 1.65  # metres above the road
CAMERA_LANE = 1.0  # metres right of its centre line
LENGTH = 70.0  # metres of street that have cars
FIRST_TRAINING_SEED = 1000  # lower ones are left for the demo and the tests
OCCLUSION_LEVELS = (0.1, 0.5)  # hidden shares at which a car is partly, then largely, occluded


@dataclass(frozen=True, eq=False)
class Rendering:
    """An image and its exact ground truth. Rows of `handles_xyz` are those of `labels`."""

    image: Image
    depth: Array  # metres along z
    labels: Labels
    handles_xyz: Array  # N×3: the front handle on the camera's side; NaN where it is not seen


class Street:
    """The same seed gives the same street.

    A car of `traffic` is metres right of the centre line, metres ahead, and m/s along the street.
    """

    def __init__(self, seed: int, traffic: Sequence[tuple[float, float, float]] = ()) -> None:
        self._seed = seed
        rng = np.random.default_rng(seed)
        self._scenery = [*road(rng, LENGTH + 30), *houses(rng, LENGTH + 30)]
        self._sun = np.array([rng.uniform(-1, 1), -1, rng.uniform(-1, 0.3)])
        zenith = rng.uniform((215, 150, 100), (255, 215, 190))
        horizon = np.full(3, 240)
        column = np.linspace(zenith, 2 * horizon - zenith, HEIGHT).clip(0, 255).astype(np.uint8)
        self._sky = np.repeat(column[:, None], WIDTH, axis=1)
        self._cars: list[tuple[Car, Array, float]] = []  # each with its place and rotation_y
        for left, right in ((-6.5, -3.6), (5.0, 7.0)):
            for z in np.arange(rng.uniform(8, 14), LENGTH, 12.0):
                place = np.array([rng.uniform(left, right), 0, z])
                place[2] += rng.uniform(-1.5, 1.5)
                self._cars.append((random_car(rng), place, rng.uniform(-np.pi, np.pi)))
        self._velocities = np.zeros((len(self._cars) + len(traffic), 3))
        for x, z, speed in traffic:
            self._velocities[len(self._cars), 2] = speed
            self._cars.append(
                (random_car(rng), np.array([x, 0, z]), -np.copysign(np.pi / 2, speed))
            )

    def render(self, distance: float = 0.0, seconds: float = 0.0) -> Rendering:
        """The view after driving `distance` metres, when the traffic has driven for `seconds`."""
        eye = np.array([CAMERA_LANE, -CAMERA_HEIGHT, distance])
        canvas = Canvas(CAMERA, self._sky, self._sun)
        for face in self._scenery:
            canvas.draw(face._replace(vertices=face.vertices - eye))
        places = np.array([place for _, place, _ in self._cars]) + seconds * self._velocities - eye
        far_first = np.argsort(-np.linalg.norm(places, axis=1))  # so that each is drawn whole
        rows = far_first[places[far_first, 2] > 0]
        ahead = [(self._cars[row][0], places[row], self._cars[row][2]) for row in rows]
        drawn = [_draw_car(canvas, owner, *entry) for owner, entry in enumerate(ahead)]

        labels = Labels.concatenate([label for label, _, _ in drawn])
        whole = np.array([pixels for _, _, pixels in drawn])
        shown = np.bincount(canvas.owner.ravel() + 1, minlength=len(drawn) + 1)[1:]
        hidden = 1 - shown / np.maximum(whole, 1)
        occlusion = np.digitize(hidden, OCCLUSION_LEVELS)
        labels = replace(
            labels, occlusion=occlusion, track=rows, velocity_xyz=self._velocities[rows]
        )
        handles = np.reshape([_if_seen(canvas, handle) for _, handle, _ in drawn], (-1, 3))
        seen = hidden < 0.9
        return Rendering(self._develop(canvas.image), canvas.depth, labels[seen], handles[seen])

    def sample(self, distance: float = 0.0) -> Sample:
        view = self.render(distance)
        scene = f"street{self._seed}"
        rows = np.flatnonzero(np.isfinite(view.handles_xyz[:, 0]))
        xyz = view.handles_xyz[rows]
        handles = Keypoints(
            ["door_handle"] * len(rows), CAMERA.project(xyz), box_index=rows, xyz=xyz
        )
        return Sample(f"{scene}_{distance:g}", view.image, view.labels, scene, CAMERA, handles)

    def _develop(self, image: Image) -> Image:
        """Soften and grain the flat faces, as a lens and a sensor would."""
        grain = np.random.default_rng(self._seed).integers(0, 9, image.shape, dtype=np.uint8)
        return cv2.add(cv2.GaussianBlur(image, (0, 0), 0.7), grain)


def training_streets(count: int) -> list[Sample]:
    return [Street(FIRST_TRAINING_SEED + index).sample(index % 9) for index in range(count)]


def _draw_car(
    canvas: Canvas, owner: int, car: Car, place: Array, rotation_y: float
) -> tuple[Labels, Array, int]:
    """Draw a car; return its label, its nearer handle and how many pixels it took."""
    axes = body_axes(np.array(rotation_y))
    footprint = cuboids.UNIT_CORNERS[cuboids.FOOTPRINT] * car.size_lwh * (1.04, 1.1, 0)
    canvas.draw(Face((footprint + np.array([0, 0, 0.01])) @ axes.T + place, (32, 30, 30)))
    faces = [face._replace(vertices=face.vertices @ axes.T + place) for face in car.faces]
    for face in faces:
        canvas.draw(face, owner)

    vertices = np.concatenate([face.vertices for face in faces])
    outline = CAMERA.project(np.maximum(vertices, (-np.inf, -np.inf, NEAR)))
    whole = np.r_[outline.min(axis=0), outline.max(axis=0)]
    xyxy = boxes.clipped(whole, WIDTH, HEIGHT)
    label = Labels(
        np.array(["car"]),
        xyxy,
        alpha=wrap(rotation_y - bearing(place)),
        size_lwh=car.size_lwh,
        centre_xyz=place - (0, car.size_lwh[2] / 2, 0),
        rotation_y=np.array(rotation_y),
        truncation=1 - boxes.areas(xyxy) / boxes.areas(whole),
    )
    handle = min(car.handles @ axes.T + place, key=lambda point: float(np.linalg.norm(point)))
    return CAMERA.observe(label), handle, int(np.count_nonzero(canvas.owner == owner))


def _if_seen(canvas: Canvas, point: Array) -> Array:
    x, y = CAMERA.project(point[None])[0]
    in_image = 0 <= x < WIDTH and 0 <= y < HEIGHT
    seen = in_image and abs(canvas.nearness[int(y), int(x)] * point[2] - 1) < 0.01
    return point if seen else np.full(3, np.nan)
