"""Following objects from frame to frame: ids that last, and headings that do not flip."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

import cv2
import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.perception import boxes
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.viewpoint import wrap

FORGET_SECONDS = 1.0
SHORTEST_STEP = 0.01  # seconds, for cameras whose stamps stand still
MIN_AFFINITY = 0.1
REACH = 1.5  # box sizes that an object may be from where it was expected
ALIKE, SAME_LOOK = 0.2, 0.35  # correlations: to be matched, and to share a heading
THUMBNAIL = (8, 8)
MOTION_GAIN, HEADING_GAIN = 0.6, 0.6
# Scores add to or take from the conviction in a heading, which turns round when it is below -DOUBT.
MAX_CONVICTION, DOUBT = 3.5, 0.5


@dataclass
class Track:
    id: int
    xyxy: Array
    look: Array
    heading: float
    conviction: float
    seen_at: float
    velocity: Array | None = None  # of xyxy, per second

    def expected(self, now: float) -> Array:
        return (
            self.xyxy if self.velocity is None else self.xyxy + self.velocity * (now - self.seen_at)
        )

    def follow(self, xyxy: Array, look: Array, heading: float, score: float, now: float) -> None:
        velocity = (xyxy - self.xyxy) / max(now - self.seen_at, SHORTEST_STEP)
        if self.velocity is not None:
            velocity = self.velocity + MOTION_GAIN * (velocity - self.velocity)
        self._turn(heading, score, trusted=look @ self.look > SAME_LOOK)
        self.xyxy, self.look, self.velocity, self.seen_at = xyxy, look, velocity, now

    def _turn(self, heading: float, score: float, trusted: bool) -> None:
        turn = wrap(heading - self.heading)
        reversed_ = abs(turn) > np.pi / 2
        self.conviction = min(self.conviction + (-score if reversed_ else score), MAX_CONVICTION)
        if trusted and self.conviction > -DOUBT and np.isfinite(turn):
            self.heading = wrap(self.heading + HEADING_GAIN * wrap(turn + np.pi * reversed_))
        else:
            self.heading, self.conviction = heading, score


class Tracker:
    """Never withholds, adds or moves a detection. If not `enabled`, every id is a new one."""

    def __init__(self, enabled: bool = True) -> None:
        self.enabled, self._ids = enabled, count(1)
        self._tracks: list[Track] = []
        self._last: tuple[float, tuple[int, ...]] = (-np.inf, ())

    def reset(self) -> None:
        self._tracks = []

    def __call__(self, found: Detections, image: Image, seconds: float) -> Detections:
        """Tracks end when time jumps back or the image's size changes."""
        if not self.enabled:
            return replace(found, track=[next(self._ids) for _ in range(len(found))])
        goes_on = seconds >= self._last[0] and image.shape == self._last[1]
        self._last = seconds, image.shape
        tracks = [t for t in self._tracks if goes_on and seconds - t.seen_at <= FORGET_SECONDS]

        # rotation_y stands still while a parked car is passed; alpha does not.
        headings = np.where(np.isfinite(found.rotation_y), found.rotation_y, found.alpha)
        looks = np.reshape([_look(image, box) for box in found.xyxy], (-1, 3 * np.prod(THUMBNAIL)))
        matches = dict(_greedy(_affinity(found.xyxy, looks, tracks, seconds)))
        own = []
        for row, seen in enumerate(zip(found.xyxy, looks, headings, found.score, strict=True)):
            if row in matches:
                tracks[matches[row]].follow(*seen, seconds)
            else:
                tracks.append(Track(next(self._ids), *seen, seconds))
            own.append(tracks[matches.get(row, -1)])
        # Bounded, even if the stamps never advance.
        self._tracks = (
            own + [t for t in tracks if all(t is not o for o in own)][: 2 * len(own) + 50]
        )

        turn = np.array([track.heading for track in own]) - headings
        alpha, rotation_y = wrap(found.alpha + turn), wrap(found.rotation_y + turn)
        return replace(found, alpha=alpha, rotation_y=rotation_y, track=[t.id for t in own])


def _look(image: Image, box: Array) -> Array:
    """A thumbnail of unit length, whose dot products are correlations."""
    left, top, right, bottom = box.astype(int)
    step = max(1, min(right - left, bottom - top) // 24)
    region = image[top : bottom + 1 : step, left : right + 1 : step]
    look = cv2.resize(region, THUMBNAIL, interpolation=cv2.INTER_AREA).ravel().astype(float)
    look = look - look.mean() + 1e-3
    return look / np.linalg.norm(look)


def _affinity(xyxy: Array, looks: Array, tracks: list[Track], now: float) -> Array:
    """Detection × track."""
    if not tracks:
        return np.zeros((len(xyxy), 0))
    expected = np.array([track.expected(now) for track in tracks])
    likeness = looks @ np.array([track.look for track in tracks]).T
    sizes = np.maximum(boxes.sizes(expected), 1)
    apart = np.linalg.norm(
        (boxes.centres(xyxy)[:, None] - boxes.centres(expected)) / sizes, axis=-1
    )
    grown = np.abs(np.log(boxes.heights(xyxy)[:, None] / sizes[:, 1]))
    # Overlap decides where there is some; a fast or small object is caught by its look.
    near = np.clip(1 - apart / REACH - grown, 0, 1)
    return (boxes.iou(xyxy, expected) + near * likeness**2) * (likeness > ALIKE)


def _greedy(affinity: Array) -> Iterator[tuple[int, int]]:
    while affinity.max(initial=0) > MIN_AFFINITY:
        row, column = divmod(int(affinity.argmax()), affinity.shape[1])
        affinity[row], affinity[:, column] = 0, 0
        yield row, column
