"""All that one category owns."""

from dataclasses import dataclass, field, fields, replace

import numpy as np

from landprior_ros.arrays import Array

BIAS = 10.0  # the last feature of every window, so that biases are learned and regularised too
SHARPNESS = 6.0  # scales an SVM's scores so that pooling them over views is nearly a maximum


@dataclass(frozen=True, eq=False)
class Weights:
    templates: Array  # view × feature: the paper's w
    widths: Array  # view: how many columns of cells its template uses
    heads: Array  # head input × output
    head_biases: Array  # view × output
    # The slope and shift from the views' pooled score to a logit.
    calibration: Array = field(default_factory=lambda: np.array([1.0, 0.0]))

    def arrays(self, prefix: str) -> dict[str, Array]:
        return {f"{prefix}.{spec.name}": getattr(self, spec.name) for spec in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], prefix: str) -> "Weights":
        return cls(*(arrays[f"{prefix}.{spec.name}"] for spec in fields(cls)))


def rescaled(templates: Array, scale: float, shift: float) -> Array:
    """The templates whose scores are `scale` times these ones' plus `shift`."""
    result = np.float32(scale) * templates
    result[:, -1] += shift / BIAS
    return result


def sharpened(weights: Weights) -> Weights:
    """From the SVM's scale to the one that a graph pools on."""
    return replace(weights, templates=rescaled(weights.templates, SHARPNESS, 0))
