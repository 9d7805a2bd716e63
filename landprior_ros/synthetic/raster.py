"""A z-buffered renderer of flat convex faces."""

from typing import NamedTuple

import cv2
import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.perception.camera import HALF_PIXEL, Camera

NEAR = 0.3  # metres; what is closer is cut off
SUBPIXEL_BITS = 4
NOBODY = -1

Colour = Array | tuple[float, float, float]  # BGR, 0 to 255


class Face(NamedTuple):
    vertices: Array  # K×3, in order around the face
    colour: Colour
    gloss: float = 0.0  # how much of the sky it mirrors


class Canvas:
    """Colour, depth and owner of each pixel. Faces are given in the camera's optical frame."""

    def __init__(self, camera: Camera, sky: Image, sun: Array) -> None:
        self.camera = camera
        self.sun = sun / np.linalg.norm(sun)
        self.image = sky.copy()
        self.nearness = np.zeros(sky.shape[:2], np.float32)  # 1/z, which is linear on a face
        self.owner = np.full(sky.shape[:2], NOBODY, np.int16)
        self._to_ray = np.linalg.inv(camera.matrix)

    def draw(self, face: Face, owner: int = NOBODY) -> None:
        vertices = in_front(face.vertices)
        if len(vertices) < 3:
            return
        outline = self.camera.project(vertices) - HALF_PIXEL
        left, top = np.maximum(np.floor(outline.min(axis=0)), 0).astype(int)
        right, bottom = np.minimum(outline.max(axis=0) + 2, self.owner.shape[::-1]).astype(int)
        normal, distance = _plane(face.vertices)
        if left >= right or top >= bottom or distance < 1e-3:
            return

        inside = np.zeros((bottom - top, right - left), np.uint8)
        fixed_point = np.round((outline - (left, top)) * 2**SUBPIXEL_BITS).astype(np.int32)
        cv2.fillConvexPoly(inside, fixed_point, (1,), shift=SUBPIXEL_BITS)
        per_x, per_y, base = -normal @ self._to_ray / distance
        along_x = (per_x * np.arange(left, right)).astype(np.float32)
        along_y = (per_y * np.arange(top, bottom) + base).astype(np.float32)
        # Border pixels lie a little outside the face, where its plane may come much closer.
        nearness = np.minimum(along_x + along_y[:, None], np.float32(1 / vertices[:, 2].min()))

        window = np.s_[top:bottom, left:right]
        shown = inside.view(bool) & (nearness > self.nearness[window])
        np.copyto(self.nearness[window], nearness, where=shown)
        np.copyto(self.owner[window], owner, where=shown)
        pixels = self.image[window]
        for channel, value in enumerate(self._shade(face, normal)):
            np.copyto(pixels[..., channel], value, where=shown)

    @property
    def depth(self) -> Array:
        """Metres along z; infinite in the sky."""
        with np.errstate(divide="ignore"):
            return 1 / self.nearness

    def _shade(self, face: Face, normal: Array) -> Array:
        light = 0.62 + 0.45 * max(0.0, normal @ self.sun)
        sky = 150 * face.gloss * max(0.0, -normal[1])
        return np.clip(np.multiply(face.colour, light) + sky, 0, 255).astype(np.uint8)


def in_front(vertices: Array) -> Array:
    """The part of a convex polygon beyond the near plane."""
    if vertices[:, 2].min() >= NEAR:
        return vertices
    kept = []
    for a, b in zip(vertices, np.roll(vertices, -1, axis=0), strict=True):
        if a[2] >= NEAR:
            kept.append(a)
        if (a[2] >= NEAR) != (b[2] >= NEAR):
            kept.append(a + (b - a) * (NEAR - a[2]) / (b[2] - a[2]))
    return np.reshape(kept, (-1, 3))


def _plane(vertices: Array) -> tuple[Array, float]:
    """The unit normal that faces the camera, and the plane's distance from it."""
    middle = vertices.mean(axis=0)
    normal = np.linalg.svd(vertices - middle, full_matrices=False)[2][2]
    offset = float(normal @ middle)
    return -np.sign(offset) * normal, abs(offset)
