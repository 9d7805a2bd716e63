"""Rendered walls with light switches, their exact depth, and data sets made of them."""

from typing import NamedTuple

import cv2
import numpy as np

from landprior_ros.perception.camera import Camera
from landprior_ros.synthetic import plates

SIZE = (640, 480)
CAMERA = Camera(np.array([[525.0, 0, 319.5], [0, 525, 239.5], [0, 0, 1]]))


class Wall(NamedTuple):
    image: np.ndarray
    depth: np.ndarray  # metres
    xy: np.ndarray  # the switch
    xyz: np.ndarray
    normal: np.ndarray


def plane_depth(normal, xyz):
    x, y = np.meshgrid(*(np.arange(side) + 0.5 for side in SIZE))
    rays = CAMERA.rays(np.c_[x.ravel(), y.ravel()])
    return (normal @ xyz / (rays @ normal)).reshape(x.shape).astype(np.float32)


def painted(size, places, height, rng):
    """A wall with a door's edge, and a switch around each place."""
    image = np.full((size[1], size[0], 3), rng.uniform((120, 135, 145), (150, 160, 170)))
    image *= np.linspace(1.05, 0.9, size[1])[:, None, None]
    image[:, : size[0] // 8] = (60, 80, 120)
    centres = []
    for place in places:
        tint = plates.switch(height, rng).tint
        while tint.max() < 1.15:  # one that stands out from its wall
            tint = plates.switch(height, rng).tint
        left, top = (np.array(place) - np.divide(tint.shape[1::-1], 2)).astype(int)
        image[top : top + tint.shape[0], left : left + tint.shape[1]] *= tint
        centres.append(np.divide(tint.shape[1::-1], 2) + np.array([left, top]))
    noisy = image + rng.normal(0, 1.5, image.shape)
    return noisy.clip(0, 255).astype(np.uint8), np.reshape(centres, (-1, 2))


def wall(seed=0, yaw=0.4, distance=2.0):
    image, [xy] = painted(SIZE, [(380, 210)], 24, np.random.default_rng(seed))
    normal = np.array([np.sin(yaw), 0, -np.cos(yaw)])
    xyz = CAMERA.rays(xy[None])[0] * distance
    return Wall(image, plane_depth(normal, xyz), xy, xyz, normal)


def write_yolo_rooms(root, name="handle", **counts):
    """`counts` gives each split's images; a split called `all` is no split."""
    rng = np.random.default_rng(0)
    size = np.array([160, 128])
    for split, count in counts.items():
        images, labels = (root / part / split.replace("all", "") for part in ("images", "labels"))
        images.mkdir(parents=True), labels.mkdir(parents=True)
        for index in range(count):
            places = [rng.uniform((50, 30), size - 30)] * (index % 5 != 4)
            image, centres = painted(size, places, 18, rng)
            cv2.imwrite(str(images / f"{index}.png"), image)
            lines = ["0 {} {} {} {}\n".format(*xy / size, *18 / size) for xy in centres]
            (labels / f"{index}.txt").write_text("".join(lines))
    (root / "data.yaml").write_text(f"names: [{name!r}]", encoding="utf-8")
    return root
