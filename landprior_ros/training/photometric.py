"""Other light, other paint and other cameras."""

import cv2
import numpy as np

from landprior_ros.arrays import Image

CACHED_IMAGES = 4096  # decoded ones that a process keeps
DARK = 55  # mean grey level
LEVELS = np.arange(256)[:, None] / 255


def is_dark(image: Image) -> bool:
    return bool(image[::8, ::8].mean() < DARK)


def recoloured(image: Image, rng: np.random.Generator, strength: float = 1) -> Image:
    """Change saturation, exposure and white balance. Hue stays: red lamps mean the rear."""
    saturation = 0.0 if rng.random() < 0.08 else rng.uniform(0.5, 1.5)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.114, 0.587, 0.299])
    gain = np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.05, 3) * (saturation > 0))
    if rng.random() < 0.04:
        gain *= rng.uniform(0.3, 0.6)  # dusk
    curve = gain * LEVELS ** np.exp(rng.normal(-0.1, 0.2)) + rng.uniform(-0.01, 0.05)
    curve = LEVELS + strength * (curve - LEVELS)
    table = np.clip(255 * curve, 0, 255).astype(np.uint8)[None]
    return cv2.LUT(cv2.transform(image, mixing), table)


def degraded(image: Image, rng: np.random.Generator) -> Image:
    """Now and then add blur, sensor noise or JPEG artefacts."""
    if rng.random() < 0.1:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 1.5))
    if rng.random() < 0.05:
        image = cv2.blur(image, (2 * int(rng.integers(1, 4)) + 1, 1))  # motion
    if rng.random() < 0.1:
        noise = rng.integers(0, rng.integers(6, 40), image.shape, np.uint8)
        image = cv2.addWeighted(image, 1, noise, 1, -float(noise.max()) / 2)
    if rng.random() < 0.1:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(20, 80))]
        image = np.asarray(cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_COLOR))
    return image


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
