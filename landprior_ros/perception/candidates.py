"""What a model's graph returns."""

from typing import Any, NamedTuple

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.perception import heads as head_outputs
from landprior_ros.perception.detections import Detections


class Candidates(NamedTuple):
    """Each category's best positions, best first. All arrays start category × candidate."""

    score: Array
    position: Array
    view: Array
    anchor: Array
    heads: Array

    def detections(self, category: int, name: str, min_score: float = 0.0) -> Detections:
        rows: Any = category, self.score[category] >= min_score
        names = np.full(len(self.score[rows]), name)
        return head_outputs.decode(
            self.heads[rows], self.anchor[rows], self.view[rows], names, self.score[rows]
        )
