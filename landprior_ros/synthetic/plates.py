"""Light switches, and what else hangs on a wall and resembles them.

Designs are drawn in plate heights, from their middle.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from landprior_ros.arrays import Array

DETAIL = (48, 200)  # pixels a plate height, before a design is resized
MIN_SOCKET = 22  # pixels; a smaller socket cannot be told from a switch

Shade = float | Array


class Plate(NamedTuple):
    tint: Array  # H×W×3 floats that multiply a wall's colour, with the object in the middle
    size_xy: Array  # pixels of its box


class Sketch:
    def __init__(self, width: float, height: float, rng: np.random.Generator) -> None:
        """It will be shown `height` pixels high."""
        self.width = width
        self._height = height
        self._detail = int(np.clip(height, *DETAIL))
        cells = 2 * (self._detail * (np.array([width, 1]) * 0.6 + 0.15)).astype(int)
        self._size = cells / self._detail
        self._pixels = np.ones((cells[1], cells[0], 3), np.float32)
        self._light = rng.uniform((-0.04, -0.01), (0.04, 0.05)) * rng.uniform(0.2, 1)
        self._shadow = rng.uniform(0.45, 0.92)
        self._line = rng.uniform(0.012, 0.04)
        self._corner = rng.choice([0, 0.02, 0.05, 0.1])

    def block(self, x: float, y: float, width: float, height: float, shade: Shade) -> None:
        radius = min(self._corner, width / 4, height / 4)
        half = np.array([width, height]) / 2
        for inset in radius * np.eye(2):
            corners = (self._size / 2 + (x, y) + np.outer([-1, 1], half - inset)) * self._detail
            (left, top), (right, bottom) = corners.round().astype(int)
            self._pixels[top : max(bottom, top + 1), left : max(right, left + 1)] = shade
        for sides in ((-1, -1), (-1, 1), (1, -1), (1, 1)) if radius else ():
            right, down = (half - radius) * sides
            self.disc(x + right, y + down, radius, shade)

    def raised(
        self, x: float, y: float, width: float, height: float, shade: Shade, on: Shade
    ) -> None:
        right, down = self._light * min(1, 1.5 * height)
        self.block(x + right, y + down, width + self._line, height + self._line, on * self._shadow)
        self.block(x, y, width, height, shade)

    def disc(self, x: float, y: float, radius: float, shade: Shade) -> None:
        middle = ((self._size / 2 + (x, y)) * self._detail).astype(int).tolist()
        colour = (np.ones(3) * shade).tolist()
        cv2.circle(self._pixels, middle, int(radius * self._detail), colour, -1)

    def seen(self, rng: np.random.Generator) -> Plate:
        """From some side, through a soft lens."""
        squeeze = np.cos(rng.uniform(0, 1.2))
        slant = rng.normal(0, (0.04, 0.04 + 0.25 * (1 - squeeze))) * (1, squeeze / self.width**0.5)
        shear = np.array([[1, slant[0]], [slant[1], 1]])
        size = self._pixels.shape[1::-1]
        middle = np.array(size) / 2 - 0.5
        slanted = cv2.warpAffine(
            self._pixels, np.c_[shear, middle - shear @ middle], size, borderValue=(1.0, 1.0, 1.0)
        )
        scale = np.array([squeeze, 1]) * self._height
        small = np.maximum(self._size * scale, 3).round().astype(int).tolist()
        tint = cv2.resize(slanted, small, interpolation=cv2.INTER_AREA)
        blur = rng.uniform(0.5, 1.1) * max(1, self._height / 30) ** rng.random()
        return Plate(cv2.GaussianBlur(tint, (0, 0), blur), np.abs(shear) @ (self.width, 1) * scale)


def switch(height: float, rng: np.random.Generator) -> Plate:
    """An upright plate with toggles or rockers, or a square one with wide, small or round keys."""
    gangs = rng.choice([1, 2, 3, 4], p=[0.55, 0.27, 0.12, 0.06])
    style = rng.choice(
        ["toggle", "rocker", "wide", "small", "round"], p=[0.34, 0.3, 0.22, 0.1, 0.04]
    )
    upright = style in ("toggle", "rocker")
    sketch, plate = _plate(0.22 + 0.4 * gangs if upright else 1, height, rng)
    key = plate * rng.uniform(0.9, 1.1)
    if rng.random() < (0.6 if plate.mean() < 0.8 else 0.1):
        key = np.full(3, rng.triangular(0.2, 1.1, 1.4))
    field = rng.uniform(0.55, 0.92)
    pitch = 0.4 if upright else field / gangs if style == "wide" else 0.2
    mark = rng.choice([0, -0.35, 0.35]) * field
    for x in pitch * (np.arange(gangs) - (gangs - 1) / 2):
        if style == "toggle":
            sketch.block(x, 0, 0.1, 0.22, plate * rng.uniform(0.4, 0.9))
            sketch.raised(x, rng.choice([-0.05, 0.05]), 0.08, 0.13, key, plate * 0.8)
        elif style == "round":
            sketch.disc(0, 0, 0.34, plate * 0.6)
            sketch.disc(0, 0, 0.32, key)
        else:
            width, length = {"rocker": (0.28, 0.57), "small": (0.14, 0.3)}.get(
                style, (pitch - 0.015, field)
            )
            sketch.raised(x, 0, width, length, key, plate)
            tilted = key * rng.uniform(0.9 if upright else 0.96, 1)
            sketch.block(x, rng.choice([-0.25, 0.25]) * length, width, length / 2, tilted)
            if style == "wide" and mark:
                sketch.block(x, mark, 0.07, 0.02, key * 0.6)
        if style == "toggle":
            for y in (-0.26, 0.26):
                sketch.disc(x, y, 0.025, plate * rng.uniform(0.6, 1))
    return sketch.seen(rng)


def decoy(height: float, rng: np.random.Generator) -> Plate:
    designs: list[Callable[[float, np.random.Generator], Sketch]]
    designs = [_picture, _picture, _knob, _notice]
    designs += [_socket, _socket, _round_socket, _panel] * (height >= MIN_SOCKET)
    return designs[rng.integers(len(designs))](height, rng).seen(rng)


def _plate(width: float, height: float, rng: np.random.Generator) -> tuple[Sketch, Array]:
    brightness = rng.uniform(0.1, 0.8) if rng.random() < 0.3 else 0.97 + rng.exponential(0.22)
    plate = min(brightness, 2) * np.exp(rng.normal(0, 0.08) * np.array([1, 0.2, -0.4]))
    sketch = Sketch(width, height, rng)
    sketch.raised(0, 0, width, 1, plate, 1)
    return sketch, plate


def _socket(height: float, rng: np.random.Generator) -> Sketch:
    sketch, plate = _plate(rng.choice([0.62, 0.62, 1]), height, rng)
    for y in (-0.18, 0.18):
        sketch.disc(0, y, 0.15, plate * rng.uniform(0.8, 1))
        for x, drop, length in ((-0.055, -0.03, 0.08), (0.055, -0.03, 0.08), (0, 0.08, 0.04)):
            sketch.block(x, y + drop, 0.035, length, 0.15)
    return sketch


def _round_socket(height: float, rng: np.random.Generator) -> Sketch:
    sketch, plate = _plate(1, height, rng)
    sketch.raised(0, 0, 0.68, 0.68, plate, plate)
    sketch.disc(0, 0, 0.25, plate * rng.uniform(0.55, 0.8))
    sketch.disc(0.02, 0.02, 0.22, plate * rng.uniform(0.75, 0.95))
    for x in (-0.115, 0.115):
        sketch.disc(x, 0, 0.035, 0.1)
    return sketch


def _panel(height: float, rng: np.random.Generator) -> Sketch:
    """A thermostat: a display, and buttons below it."""
    width = rng.uniform(0.9, 1.4)
    sketch, plate = _plate(width, height, rng)
    display = rng.uniform(0.08, 0.6) * np.exp(rng.normal(0, 0.2, 3))
    sketch.block(0, -0.1, width * rng.uniform(0.5, 0.8), rng.uniform(0.3, 0.55), display)
    for x in (-0.08, 0.08):
        sketch.block(x, -0.1, 0.1, 0.2, display * rng.uniform(0.3, 3))
    for x in np.linspace(-0.3, 0.3, rng.integers(2, 6)):
        sketch.disc(x, 0.33, 0.035, plate * 0.7)
    return sketch


def _picture(height: float, rng: np.random.Generator) -> Sketch:
    width = rng.uniform(0.7, 1.4)
    sketch = Sketch(width, height, rng)
    sketch.raised(0, 0, width, 1, rng.uniform(0.1, 1.1) * np.exp(rng.normal(0, 0.15, 3)), 1)
    sketch.block(0, 0, width - 0.16, 0.84, np.exp(rng.normal(-0.1, 0.3, 3)))
    for _ in range(6):
        place = rng.uniform(-0.2, 0.2, 2)
        colour = rng.uniform(0.15, 1.2, 3)
        sketch.disc(place[0] * width, place[1], rng.uniform(0.06, 0.17), colour)
    return sketch


def _knob(height: float, rng: np.random.Generator) -> Sketch:
    sketch = Sketch(1, height, rng)
    shade = rng.uniform(0.3, 1.4) * np.exp(rng.normal(0, 0.1, 3))
    sketch.disc(0.03, 0.05, 0.42, 0.7)
    sketch.disc(0, 0, 0.42, shade)
    sketch.disc(-0.08, -0.08, rng.uniform(0.05, 0.25), shade * rng.uniform(0.6, 1.6))
    return sketch


def _notice(height: float, rng: np.random.Generator) -> Sketch:
    """A coloured note or a vent: lines across it."""
    width = rng.uniform(0.8, 1.8)
    sketch = Sketch(width, height, rng)
    paper = np.exp(rng.normal(0, 0.25, 3))
    sketch.block(0, 0, width, 1, paper)
    for y in np.linspace(-0.35, 0.35, rng.integers(3, 7)):
        sketch.block(0, y, width * rng.uniform(0.6, 0.85), 0.06, paper * 0.4)
    return sketch
