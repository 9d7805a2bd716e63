"""Night, fog and glare, painted over daylight."""

import cv2
import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.perception import boxes
from landprior_ros.samples import Labels
from landprior_ros.training.photometric import LEVELS, is_dark, log_uniform

# BGR
STREET_LIGHTS = np.array([[1, 1, 1], [0.5, 0.8, 1.1], [0.75, 0.95, 1.05], [1.05, 1, 0.8]])
HEAD_LAMP = (0.95, 1, 1)
TAIL_LAMP = (0.12, 0.2, 1)
OTHER_LAMPS = (HEAD_LAMP, HEAD_LAMP, TAIL_LAMP, (0.3, 0.7, 1), (0.7, 1, 0.2))
LIT_SHARE = 0.65  # of vehicles have their lamps on

_RADIUS = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, 48)] * 2))[..., None]
CORE = np.exp(-((_RADIUS / 0.16) ** 4)).astype(np.float32)
HALO = (np.clip(1 - _RADIUS, 0, 1) ** 2 / (0.35 + 3 * _RADIUS)).astype(np.float32)


def in_bad_weather(image: Image, vehicles: Labels, rng: np.random.Generator) -> Image:
    if is_dark(image):
        return _with_glare(image, rng)
    kind = rng.random()
    if kind < 0.7:
        return _at_night(image, vehicles, rng)
    return _in_fog(image, rng) if kind < 0.85 else _with_glare(image, rng)


def _at_night(image: Image, vehicles: Labels, rng: np.random.Generator) -> Image:
    """Dark, most of all where the sky was, with pools of light, lamps on vehicles, and others."""
    curve = LEVELS ** rng.uniform(0.7, 1.4) * STREET_LIGHTS[rng.integers(len(STREET_LIGHTS))]
    curve *= 1 - rng.uniform(0.3, 0.9) * np.clip((LEVELS - 0.6) / 0.35, 0, 1)
    image = cv2.LUT(image, np.clip(255 * curve, 0, 255).astype(np.uint8)[None])
    light = log_uniform(0.25, 0.8, rng) * np.exp(rng.normal(0, 0.45, (3, 4, 1)))
    light *= np.array([0.5, 1, 1])[:, None, None]
    image = cv2.multiply(image, _field(100 * light * np.ones(3), image), scale=0.01)

    for box, alpha in zip(vehicles.xyxy, vehicles.alpha, strict=True):
        if rng.random() < LIT_SHARE:
            _light_up(image, box, alpha, rng)
    size = np.array(image.shape[1::-1])
    for _ in range(rng.poisson(size.prod() / 12_000)):
        colour = OTHER_LAMPS[rng.integers(len(OTHER_LAMPS))]
        _glow(image, rng.uniform(0, size * [1, 0.7]), log_uniform(5, 40, rng), colour)
    return image


def _light_up(image: Image, box: Array, alpha: float, rng: np.random.Generator) -> None:
    """A pair of lamps on the end that faces us. With no heading, only if it looks end-on."""
    width, height = boxes.sizes(box)
    if np.isnan(alpha):
        if width > 1.5 * height:
            return
        alpha = np.pi / 2 * (1 if rng.random() < 0.3 else -1)
    end = abs(np.sin(alpha)) / (abs(np.sin(alpha)) + 2.4 * abs(np.cos(alpha)))  # of the width
    front = np.sin(alpha) > 0
    along = end * np.array([0.14, 0.86])
    x = box[0] + width * (1 - along if (np.cos(alpha) > 0) == front else along)
    y = box[1] + height * (rng.uniform(0.52, 0.62) if front else rng.uniform(0.4, 0.52))
    radius = height * (log_uniform(0.3, 0.9, rng) if front else log_uniform(0.2, 0.6, rng))
    for own in x:
        _glow(image, np.array([own, y]), radius, HEAD_LAMP if front else TAIL_LAMP)


def _in_fog(image: Image, rng: np.random.Generator) -> Image:
    density = np.clip(rng.uniform(0.3, 0.7) + rng.normal(0, 0.1, (3, 3, 1)), 0, 0.85) * np.ones(3)
    clear = cv2.multiply(image, _field(255 * (1 - density), image), scale=1 / 255)
    return cv2.add(clear, _field(rng.uniform(130, 240) * density, image))


def _with_glare(image: Image, rng: np.random.Generator) -> Image:
    size = np.array(image.shape[1::-1])
    colour = OTHER_LAMPS[rng.integers(len(OTHER_LAMPS))]
    _glow(image, rng.uniform(0, size), size.min() * rng.uniform(0.2, 0.7), colour)
    return image


def _field(coarse: Array, image: Image) -> Image:
    return cv2.resize(np.clip(coarse, 0, 255).astype(np.uint8), image.shape[1::-1])


def _glow(image: Image, centre: Array, radius: float, colour: tuple[float, ...]) -> None:
    side = int(2 * radius) + 2
    corner = (centre - side / 2).astype(int)
    left, top = np.maximum(corner, 0)
    right, bottom = np.minimum(corner + side, image.shape[1::-1])
    if left < right and top < bottom:
        sprite = cv2.convertScaleAbs(HALO * np.float32(colour) + 0.35 * CORE, alpha=230)
        x = left - corner[0]
        y = top - corner[1]
        sprite = cv2.resize(sprite, (side, side))[y : y + bottom - top, x : x + right - left]
        image[top:bottom, left:right] = cv2.add(image[top:bottom, left:right], sprite)
