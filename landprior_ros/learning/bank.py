"""A bank of linear templates over the CNN's feature maps.

A template is CELLS×CELLS cells, 16 pixels apart. A cell holds the channels of the neck (stride 8)
followed by those of the trunk (stride 16), and the heads read the middle cell.
"""

from dataclasses import dataclass

import numpy as np

from landprior_ros.perception.arrays import Array

STRIDE = 8
CELLS = 3


@dataclass(frozen=True, eq=False)
class Weights:
    """All that one category owns."""

    templates: Array  # view × cell row × cell column × channel
    biases: Array  # view; scores are logits, so these also hold the calibration
    heads: Array  # channel × output
    head_biases: Array  # output


def anchors_of(width: int, height: int) -> Array:
    """Row × column × (x, y, unit) for the cells of an image whose sides the stride divides."""
    x, y = np.meshgrid(np.arange(STRIDE / 2, width, STRIDE), np.arange(STRIDE / 2, height, STRIDE))
    return np.stack([x, y, np.full_like(x, STRIDE)], axis=-1)
