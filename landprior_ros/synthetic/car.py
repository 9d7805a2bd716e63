"""Simple 3D cars, in metres: x forward, y left, z up, from the ground below the middle."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.synthetic.raster import Colour, Face

DARK = (22, 22, 22)
GLASS = (48, 42, 36)
HUB = (175, 175, 175)
PLATE = (235, 235, 235)
HEAD_LAMP = (245, 245, 235)
TAIL_LAMP = (25, 25, 205)
# fmt: off
PAINTS = ((225, 225, 225), (170, 170, 170), (95, 92, 90), (45, 42, 40),
          (140, 70, 30), (40, 40, 165), (70, 95, 55), (60, 175, 215))
# Where the cabin's base and roof begin and end, as shares of the length from the middle.
CABINS = ((-0.36, -0.22, 0.07, 0.24),  # saloon
          (-0.48, -0.37, 0.06, 0.26),  # hatchback
          (-0.49, -0.43, 0.08, 0.24))  # estate
# fmt: on
SILL = 0.2
WHEEL_RADIUS = 0.32
PROUD = 0.008  # how far lamps, windows and handles stand out from their panel


@dataclass(frozen=True, eq=False)
class Car:
    size_lwh: Array
    faces: list[Face]
    handles: Array  # 2×3: the middle of the left and of the right front door's handle


def random_car(rng: np.random.Generator) -> Car:
    size = rng.uniform((3.6, 1.58, 1.4), (4.6, 1.8, 1.62))
    paint = np.clip(PAINTS[rng.integers(len(PAINTS))] + rng.normal(0, 10, 3), 0, 255)
    cabin = (np.array(CABINS[rng.integers(len(CABINS))]) + rng.uniform(-0.01, 0.02, 4)) * size[0]
    waist = size[2] * rng.uniform(0.6, 0.66)
    handle = np.array([-0.02 * size[0], size[1] / 2 + PROUD, waist - 0.17])
    left_half = [
        *_body(size, waist, paint),
        *_cabin(size, waist, cabin, paint),
        *_wheels(size),
        *_trim(size, waist),
        Face(
            handle + np.array([(-1, 0, -1), (1, 0, -1), (1, 0, 1), (-1, 0, 1)]) * (0.1, 0, 0.02),
            DARK,
        ),
    ]
    mirror = np.array([1, -1, 1])
    right_half = [face._replace(vertices=face.vertices * mirror) for face in left_half]
    return Car(size, left_half + right_half, np.array([handle, handle * mirror]))


def _skin(sections: list[Array], colour: Colour, gloss: float = 0.0) -> Iterator[Face]:
    """Quadrilaterals that join the like points of successive cross-sections."""
    for a, b in pairwise(sections):
        for i in range(len(a) - 1):
            yield Face(np.array([a[i], a[i + 1], b[i + 1], b[i]]), colour, gloss)


def _body(size: Array, waist: float, paint: Colour) -> Iterator[Face]:
    # From tail to nose: the place, and the shares of the full width and of the waist's height.
    stations = [(-0.5, 0.88, 0.93), (-0.43, 1, 1), (0.25, 1, 1), (0.43, 1, 0.9), (0.5, 0.84, 0.78)]
    sections = []
    for along, wide, high in stations:
        x = along * size[0]
        y = wide * size[1] / 2
        z = high * waist
        outline = [(0, SILL), (y - 0.05, SILL), (y, 0.42), (y, z - 0.1), (y - 0.08, z), (0, z)]
        sections.append(np.array([(x, *point) for point in outline]))
    yield from _skin(sections, paint, gloss=0.3)
    yield from (Face(sections[0], paint), Face(sections[-1], paint))


def _cabin(size: Array, waist: float, cabin: Array, paint: Colour) -> Iterator[Face]:
    def ring(rear: float, front: float, y: float, z: float) -> Array:
        return np.array([(rear, 0, z), (rear, y, z), (front, y, z), (front, 0, z)])

    base = ring(cabin[0], cabin[3], size[1] / 2 - 0.08, waist - 0.01)
    roof = ring(cabin[1], cabin[2], size[1] / 2 - 0.26, size[2])
    rear, side, front = _skin([base, roof], paint, gloss=0.3)
    yield from (rear, side, front, Face(roof, paint, gloss=0.3))
    windows = [(rear, 0, 0.88), (side, 0.07, 0.46), (side, 0.5, 0.95), (front, 0.08, 1)]
    for panel, start, end in windows:
        low_a, low_b, high_b, high_a = panel.vertices
        outward = np.cross(high_a - low_a, low_b - low_a)
        corners = [
            (1 - v) * ((1 - u) * low_a + u * low_b) + v * ((1 - u) * high_a + u * high_b)
            for u, v in ((start, 0.1), (end, 0.1), (end, 0.88), (start, 0.88))
        ]
        yield Face(corners + PROUD * outward / np.linalg.norm(outward), GLASS, gloss=0.35)


def _wheels(size: Array) -> Iterator[Face]:
    turn = np.linspace(0, 2 * np.pi, 11) + np.pi / 2
    circle = np.c_[np.cos(turn), 0 * turn, -np.sin(turn)] * WHEEL_RADIUS
    for x in (-0.3 * size[0], 0.31 * size[0]):
        hub = np.array([x, size[1] / 2 + PROUD, WHEEL_RADIUS])
        tread = circle[[8, 0, 2]] + hub  # the rest is inside the body
        yield from _skin([tread, tread - (0, 0.22, 0)], DARK)
        yield Face(circle[:-1] + hub, DARK)
        yield Face(0.6 * circle[:-1] + hub + (0, PROUD, 0), HUB)


def _trim(size: Array, waist: float) -> Iterator[Face]:
    nose = 0.78 * waist
    tail = 0.93 * waist
    # The end, the shares of half the width that it spans, its bottom and top, and its colour.
    parts = [
        (1, 0.42, 0.82, nose - 0.17, nose - 0.04, HEAD_LAMP),
        (1, 0, 0.38, nose - 0.18, nose - 0.05, DARK),
        (1, 0, 0.7, 0.23, 0.36, DARK),
        (1, 0, 0.3, 0.38, 0.48, PLATE),
        (-1, 0.5, 0.87, tail - 0.24, tail - 0.08, TAIL_LAMP),
        (-1, 0, 0.3, tail - 0.3, tail - 0.19, PLATE),
        (-1, 0, 0.82, 0.21, 0.34, DARK),
    ]
    for end, inner, outer, low, high, colour in parts:
        outline = [(inner, low), (outer, low), (outer, high), (inner, high)]
        x = end * (size[0] / 2 + PROUD)
        yield Face(np.array([(x, y * size[1] / 2, z) for y, z in outline]), colour)
