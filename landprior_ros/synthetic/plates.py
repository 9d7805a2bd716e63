"""Light switches, and what else hangs on a wall and resembles them.

Each is a *tint*: H×W×3 floats that multiply a wall's colour, with the object in the middle.
Designs are drawn in plate heights, from their middle.
"""

from collections.abc import Callable

import cv2
import numpy as np

from landprior_ros.arrays import Array

DETAIL = 48  # pixels a plate height, before a design is shrunk
MIN_SOCKET = 22  # pixels; a smaller socket cannot be told from a switch

Shade = float | Array


class Sketch:
    def __init__(self, width: float, rng: np.random.Generator) -> None:
        self.size = np.array([width, 1]) * 1.3 + 0.3
        self.pixels = np.ones((*(DETAIL * self.size[::-1]).astype(int), 3), np.float32)
        self._light = rng.uniform((-0.06, 0), (0.06, 0.06))
        self._shadow = rng.uniform(0.5, 0.92)

    def block(self, x: float, y: float, width: float, height: float, shade: Shade) -> None:
        middle = (self.size / 2 + (x, y)) * DETAIL
        half = np.array([width, height]) * DETAIL / 2
        (left, top), (right, bottom) = np.round([middle - half, middle + half]).astype(int)
        self.pixels[top : max(bottom, top + 1), left : max(right, left + 1)] = shade

    def raised(
        self, x: float, y: float, width: float, height: float, shade: Shade, on: Shade
    ) -> None:
        self.block(
            x + self._light[0], y + self._light[1], width + 0.03, height + 0.03, on * self._shadow
        )
        self.block(x, y, width, height, shade)

    def disc(self, x: float, y: float, radius: float, shade: Shade) -> None:
        middle = ((self.size / 2 + (x, y)) * DETAIL).astype(int).tolist()
        cv2.circle(self.pixels, middle, int(radius * DETAIL), (np.ones(3) * shade).tolist(), -1)

    def seen(self, height: float, rng: np.random.Generator) -> Array:
        """From some side, `height` pixels high, through a soft lens."""
        squeeze = np.cos(rng.uniform(0, 1.2))
        slant = rng.normal(0, (0.05, 0.05 + 0.3 * (1 - squeeze)))
        middle = np.array(self.pixels.shape[1::-1]) / 2 - 0.5
        shear = np.array([[1, slant[0]], [slant[1] * squeeze, 1]])
        size = self.pixels.shape[1::-1]
        wall = (1.0, 1.0, 1.0)
        slanted = cv2.warpAffine(
            self.pixels, np.c_[shear, middle - shear @ middle], size, borderValue=wall
        )
        small = np.maximum(self.size * (squeeze, 1) * height, 3).round().astype(int).tolist()
        tint = cv2.resize(slanted, small, interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(tint, (0, 0), rng.uniform(0.5, 1.1) * max(1, height / 50))


def switch(height: float, rng: np.random.Generator) -> Array:
    gangs = rng.choice([1, 2, 3, 4], p=[0.6, 0.27, 0.09, 0.04])
    square = rng.random() < 0.15
    sketch, plate = _plate(1 if square else 0.22 + 0.4 * gangs, rng)
    rocker = rng.random() < 0.45
    key = plate * rng.uniform(0.9, 1.1)
    key = (
        np.full(3, rng.uniform(0.2, 1.3))
        if rng.random() < (0.5 if plate.mean() < 0.8 else 0.1)
        else key
    )
    gangs = min(gangs, 2) if square else gangs
    for x in 0.4 * (np.arange(gangs) - (gangs - 1) / 2):
        if square:
            sketch.raised(x, 0, 0.68 / gangs, 0.68, key, plate)
        elif rocker:
            sketch.raised(x, 0, 0.28, 0.57, key, plate)
            sketch.block(x, rng.choice([-0.14, 0.14]), 0.28, 0.28, key * rng.uniform(0.88, 1))
        else:
            sketch.block(x, 0, 0.1, 0.22, plate * rng.uniform(0.4, 0.9))
            sketch.raised(x, rng.choice([-0.05, 0.05]), 0.08, 0.13, key, plate * 0.8)
            for y in (-0.26, 0.26):
                sketch.disc(x, y, 0.025, plate * rng.uniform(0.6, 1))
    return sketch.seen(height, rng)


def decoy(height: float, rng: np.random.Generator) -> Array:
    designs: list[Callable[[np.random.Generator], Sketch]] = [_picture, _picture, _knob, _notice]
    designs += [_socket] * 2 * (height >= MIN_SOCKET)
    return designs[rng.integers(len(designs))](rng).seen(height, rng)


def _plate(width: float, rng: np.random.Generator) -> tuple[Sketch, Array]:
    brightness = rng.uniform(0.1, 0.8) if rng.random() < 0.22 else 1 + rng.exponential(0.22)
    plate = min(brightness, 2) * np.exp(rng.normal(0, 0.08) * np.array([1, 0.2, -0.4]))
    sketch = Sketch(width, rng)
    sketch.raised(0, 0, width, 1, plate, 1)
    return sketch, plate


def _socket(rng: np.random.Generator) -> Sketch:
    sketch, plate = _plate(0.62, rng)
    for y in (-0.18, 0.18):
        sketch.disc(0, y, 0.15, plate * rng.uniform(0.8, 1))
        for x, drop, length in ((-0.055, -0.03, 0.08), (0.055, -0.03, 0.08), (0, 0.08, 0.04)):
            sketch.block(x, y + drop, 0.035, length, 0.15)
    return sketch


def _picture(rng: np.random.Generator) -> Sketch:
    width = rng.uniform(0.7, 1.4)
    sketch = Sketch(width, rng)
    sketch.raised(0, 0, width, 1, rng.uniform(0.1, 1.1) * np.exp(rng.normal(0, 0.15, 3)), 1)
    sketch.block(0, 0, width - 0.16, 0.84, np.exp(rng.normal(-0.1, 0.3, 3)))
    for _ in range(6):
        place = rng.uniform(-0.2, 0.2, 2)
        colour = rng.uniform(0.15, 1.2, 3)
        sketch.disc(place[0] * width, place[1], rng.uniform(0.06, 0.17), colour)
    return sketch


def _knob(rng: np.random.Generator) -> Sketch:
    sketch = Sketch(1, rng)
    shade = rng.uniform(0.3, 1.4) * np.exp(rng.normal(0, 0.1, 3))
    sketch.disc(0.03, 0.05, 0.42, 0.7)
    sketch.disc(0, 0, 0.42, shade)
    sketch.disc(-0.08, -0.08, rng.uniform(0.05, 0.25), shade * rng.uniform(0.6, 1.6))
    return sketch


def _notice(rng: np.random.Generator) -> Sketch:
    """A coloured note or a vent: lines across it."""
    width = rng.uniform(0.8, 1.8)
    sketch = Sketch(width, rng)
    paper = np.exp(rng.normal(0, 0.25, 3))
    sketch.block(0, 0, width, 1, paper)
    for y in np.linspace(-0.35, 0.35, rng.integers(3, 7)):
        sketch.block(0, y, width * rng.uniform(0.6, 0.85), 0.06, paper * 0.4)
    return sketch
