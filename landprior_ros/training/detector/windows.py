"""Cutting scaled and mirrored windows out of labelled images."""

from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.model.card import ANY_OBJECT, VIEWS
from landprior_ros.perception import boxes
from landprior_ros.perception.image_plane import flipped, moved
from landprior_ros.perception.viewpoint import mirrored, view_of
from landprior_ros.samples import DONT_CARE, Sample
from landprior_ros.training.detector.mix import MixPart, Targets, Vocabulary
from landprior_ros.training.photometric import is_dark

CACHED_IMAGES = 2000
ALIASING_ZOOM = 0.6  # below it, bilinear sampling skips pixels
STRETCH = 0.02  # the deviation of the log of a window's aspect ratio; more would hide range
MIN_SHOWN = 0.2  # an object that a window's edge leaves less of no longer counts
OTHERS_WEIGHT = 0.3  # how often a window is on a thing of no category
LARGE = 300  # pixels a side; up to this, a close-up favours an object by its area
MIN_CUT_OUT = 40  # pixels high
BLACK = 12  # grey levels, of a cut-out's surround
# A vehicle's body and cabin: forward, sideways and down, as shares of its size.
HULL = np.array(
    [
        *product((-0.5, 0.5), (-0.5, 0.5), (0.5, 0.92)),
        *product((-0.33, 0.12), (-0.37, 0.37), [0]),
        *product((-0.33, 0.33), (-0.5, 0.5), [1]),
    ]
)


class Window(NamedTuple):
    image: Image
    labels: Targets


class Source:
    """A data set to cut windows from. Rare names and views come up more, and tiny objects less."""

    def __init__(self, data: MixPart, vocabulary: Vocabulary, max_pixels: int) -> None:
        self.spec = data.spec
        self.samples = data.samples
        self.labelled = data.labelled(vocabulary)
        self._max_pixels = max_pixels
        rows = [np.flatnonzero(sample.labels.category != DONT_CARE) for sample in self.samples]
        self.objects = np.array([(i, row) for i, own in enumerate(rows) for row in own], int)
        labels = data.labels
        labels = labels[labels.category != DONT_CARE]

        favour = np.ones(len(self.samples))
        if self.spec.dark_weight != 1:
            favour[[is_dark(sample.image()) for sample in self.samples]] = self.spec.dark_weight
        self._images = np.cumsum(favour)
        view = np.where(np.isnan(labels.alpha), len(VIEWS), view_of(np.nan_to_num(labels.alpha)))
        name = np.unique(labels.category, return_inverse=True)[1]
        weights = np.clip(boxes.heights(labels.xyxy), 1, 60) * np.repeat(
            favour, list(map(len, rows))
        )
        weights /= (np.bincount(view)[view] * np.bincount(name)[name]) ** 0.3
        weights[labels.category == ANY_OBJECT] *= OTHERS_WEIGHT
        weights[vocabulary.group_indices(labels) == 0] *= 2  # the recipe's first concern
        self._objects = np.cumsum(weights)
        self._large = np.cumsum(weights * boxes.areas(labels.xyxy).clip(1, LARGE**2))

        whole = (labels.occlusion == 0) & (labels.truncation == 0) & np.isfinite(labels.alpha)
        outlined = np.isfinite(labels.size_lwh[:, 0]) | (self.spec.boxes == "cut_out")
        sharp = (vocabulary.group_indices(labels) == 0) & (boxes.heights(labels.xyxy) > MIN_CUT_OUT)
        self.clear = np.flatnonzero(whole & outlined & sharp)  # the objects that can be cut out
        self._alphas = np.r_[labels.alpha[self.clear], mirrored(labels.alpha[self.clear])]

    def image(self, index: int) -> Window:
        return _load(self.samples[index], self._max_pixels)

    def any_image(self, rng: np.random.Generator) -> Window:
        return self.image(draw(self._images, rng))

    def any_object(self, rng: np.random.Generator, large: bool = False) -> tuple[Window, int]:
        """An image, and a row of its labels."""
        index, row = self.objects[draw(self._large if large else self._objects, rng)]
        return self.image(index), row

    def cut_out(
        self, height: float, along: float | None, rng: np.random.Generator
    ) -> tuple[Window, Array]:
        """One clear object that lies `along` that angle, facing either way, and its opacity."""
        alphas = self._alphas
        chances = np.exp(0 * alphas if along is None else 8 * np.cos(2 * (alphas - along)))
        mirror, pick = divmod(draw(np.cumsum(chances), rng), len(self.clear))
        index, row = self.objects[self.clear[pick]]
        image, labels = self.image(index)
        label = labels[row]
        if self.spec.boxes == "cut_out":
            mask = _not_black(image)
            x, y, width, rows = cv2.boundingRect(mask)
            label = replace(label, xyxy=[x, y, x + max(width, 1), y + max(rows, 1)])
        else:
            mask = _hull(label, image.shape[:2])
        box = boxes.clipped(label.xyxy[0], *image.shape[1::-1]).round().astype(int)
        size = np.maximum(boxes.sizes(box) * height / boxes.heights(box), 2).astype(int)
        scale = size / boxes.sizes(box)
        region = np.s_[box[1] : box[3], box[0] : box[2]]
        pixels, mask = (_resized(plane[region], size, scale[1]) for plane in (image, mask))
        window = Window(pixels, moved(label, tuple(scale), tuple(-box[:2] * scale)))
        opacity = mask * np.float32(1 / 255)
        return (Window(*flipped(*window)), opacity[:, ::-1]) if mirror else (window, opacity)


def draw(cumulative: Array, rng: np.random.Generator) -> int:
    """An index, by the running sum of its weights."""
    return int(np.searchsorted(cumulative, rng.random() * cumulative[-1], side="right"))


def cut(whole: Window, focus: Array, zoom: float, size: Array, rng: np.random.Generator) -> Window:
    """At most `size` pixels, as near `focus` as the image allows. Its edge truncates objects."""
    limit = np.array(whole.image.shape[1::-1])
    scale = zoom * np.exp(rng.normal(0, STRETCH / 2) * np.array([1, -1]))
    span = np.clip(np.ceil(size / scale), 1, limit).astype(int)
    corner = np.clip(focus - span / 2, 0, limit - span).astype(int)
    size = np.clip(np.round(span * scale), 1, size).astype(int)
    region = whole.image[corner[1] : corner[1] + span[1], corner[0] : corner[0] + span[0]]
    pixels = _resized(region, size, zoom)
    scale = size / span
    shift = -corner * scale
    if rng.random() < 0.5:
        pixels = cv2.flip(pixels, 1)
        scale[0] *= -1
        shift[0] = size[0] - shift[0]
    return Window(pixels, truncated(moved(whole.labels, tuple(scale), tuple(shift)), size))


def truncated(labels: Targets, size: Array) -> Targets:
    xyxy = boxes.clipped(labels.xyxy, *size)
    shown = boxes.areas(xyxy) / np.maximum(boxes.areas(labels.xyxy), boxes.TINY)
    truncation = 1 - shown * (1 - labels.truncation)
    names = np.where((shown < 0.9) & (truncation > 1 - MIN_SHOWN), DONT_CARE, labels.category)
    return replace(labels, category=names, xyxy=xyxy, truncation=truncation)[shown > 0]


@lru_cache(CACHED_IMAGES)
def _load(sample: Sample, max_pixels: int) -> Window:
    image, labels = sample.as_seen(max_pixels)
    assert isinstance(labels, Targets)
    return Window(image, labels)


def _resized(image: Image, size: Array, zoom: float) -> Image:
    while zoom < ALIASING_ZOOM and min(image.shape[:2]) > 3:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
        zoom *= 2
    return cv2.resize(image, size.tolist())


def _not_black(image: Image) -> Array:
    """The largest shape on black. Its lower half is made convex, for tyres and shadow."""
    bright = cv2.compare(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), BLACK, cv2.CMP_GT)
    bright = cv2.morphologyEx(bright, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    outlines = cv2.findContours(bright, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    mask = np.zeros_like(bright)
    if outlines:
        outline = max(outlines, key=cv2.contourArea)
        lower = outline[outline[:, 0, 1] >= np.median(outline[:, 0, 1])]
        cv2.fillConvexPoly(cv2.fillPoly(mask, [outline], 255), cv2.convexHull(lower), 255)
    return cv2.blur(cv2.erode(mask, np.ones((3, 3), np.uint8)), (3, 3))


def _hull(vehicle: Targets, shape: tuple[int, ...]) -> Array:
    """A vehicle's likely outline, from its size and heading."""
    length, width, _ = vehicle.size_lwh[0]
    x = HULL[:, :2] @ [length * np.cos(vehicle.alpha[0]), width * np.sin(vehicle.alpha[0])]
    shares = np.c_[(x - x.min()) / np.ptp(x), HULL[:, 2]]
    outline = vehicle.xyxy[0, :2] + shares * boxes.sizes(vehicle.xyxy[0])
    hull = cv2.convexHull(outline.round().astype(np.int32))
    return cv2.fillConvexPoly(np.zeros(shape, np.uint8), hull, 255, cv2.LINE_AA)
