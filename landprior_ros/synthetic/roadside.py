"""The road and its houses, in metres: x right, y down, z along the road, from its centre line."""

from collections.abc import Iterator

import numpy as np

from landprior_ros.synthetic.raster import Colour, Face

# Metres from the centre line.
KERB = 9.0
HOUSE_FRONT = 12.0
FAR = 400.0


def on_ground(
    left: float, right: float, near: float, far: float, lift: float, colour: Colour
) -> Face:
    outline = [(left, near), (right, near), (right, far), (left, far)]
    return Face(np.array([(x, -lift, z) for x, z in outline]), colour)


def road(rng: np.random.Generator, length: float) -> Iterator[Face]:
    yield on_ground(-KERB, KERB, 0, FAR, 0, np.full(3, rng.uniform(85, 135)))
    paving = rng.uniform(130, 175) + rng.uniform(-12, 12, 3)
    for side in (-1, 1):
        yield on_ground(side * KERB, side * FAR, 0, FAR, 0, paving)
    for z in np.arange(0, length, 6):
        yield on_ground(-0.07, 0.07, z, z + 3, 0.005, (230, 230, 230))


def houses(rng: np.random.Generator, length: float) -> Iterator[Face]:
    def wall(a: tuple[float, float], b: tuple[float, float], low: float, high: float) -> np.ndarray:
        return np.array([(x, -y, z) for (x, z), y in ((a, low), (b, low), (b, high), (a, high))])

    for side in (-1, 1):
        near = 0.0
        while near < length:
            x = side * (HOUSE_FRONT + rng.uniform(0, 3))
            far = near + rng.uniform(9, 18)
            height = rng.uniform(5, 11)
            plaster = rng.uniform(110, 225) + rng.uniform(-25, 25, 3)
            yield Face(wall((x, near), (x, far), 0, height), plaster)
            yield Face(wall((x, near), (x + side * 10, near), 0, height), plaster)
            for z in np.arange(near + 1.2, far - 2, 3.2):
                for low in np.arange(1.1, height - 2, 3):
                    pane = x - side * 0.03
                    yield Face(wall((pane, z), (pane, z + 1.4), low, low + 1.4), (85, 70, 60))
            near = far + rng.uniform(0, 5)
