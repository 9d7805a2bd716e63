"""Views with their targets, as tensors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from landprior_ros.arrays import Array
from landprior_ros.model.card import Zoom
from landprior_ros.perception import warps
from landprior_ros.perception.table import NONE
from landprior_ros.samples import Sample
from landprior_ros.synthetic.street import training_streets
from landprior_ros.training.landmarks.pasting import with_pasted
from landprior_ros.training.landmarks.views import Shares, Views
from landprior_ros.training.photometric import degraded, recoloured
from landprior_ros.training.recipe import LandmarkRecipe

SLACK = 0.6  # of the tolerance: how far from a large landmark a cell may answer for it
JITTER = (0.8, 4.0)  # pixels: the deviation of a second look from its landmark
CONTEXT_SHARE = 0.6  # of second looks get the first one's features, so that they need not
WASHED_OUT = 0.15  # a share of newly white pixels, in which a landmark may have vanished
NOWHERE = -1e4


class Batch(NamedTuple):
    """Images with fewer points or regions than the others are padded. Lengths are the canvas's."""

    pixels: Tensor  # image × height × width × 3, uint8
    points: Tensor  # image × point × 2
    kinds: Tensor  # image × point; NONE for padding
    slack: Tensor  # image × point, in pixels
    sizes: Tensor  # image × point × 2; NaN for a landmark that has no box
    jitter: Tensor  # image × point × 2
    unsure: Tensor  # image × region × 4
    with_context: Tensor  # image


class Examples:
    def __init__(
        self, samples: Sequence[Sample], recipe: LandmarkRecipe, shares: Shares = ()
    ) -> None:
        rendered = training_streets(recipe.rendered_streets if recipe.rendered_share else 0)
        self.recipe = recipe
        self.views = Views(samples, recipe, shares)
        self.rendered = Views(rendered, recipe)

    def __call__(self, step: int, generators: Sequence[np.random.Generator]) -> tuple[Array, ...]:
        """The columns of a Batch, with an image from each generator."""
        sizes = [self.recipe.view, *self.recipe.other_canvases]
        zoom = self.recipe.zoom if step % 2 else None
        examples = [self._example(sizes[step % len(sizes)], zoom, rng) for rng in generators]
        images, *columns, context = zip(*examples, strict=True)
        padded = map(_padded, columns, (NOWHERE, NONE, 1, 1, 0, NOWHERE))
        return np.stack(images), *padded, np.array(context)

    def _example(
        self, size: tuple[int, int], zoom: Zoom | None, rng: np.random.Generator
    ) -> tuple[Array, ...]:
        recipe = self.recipe
        rendered = rng.random() < recipe.rendered_share and self.rendered.landmarks
        views = self.rendered if rendered else self.views
        if zoom:
            view = views.zoomed(zoom, rng)
        else:
            view = views.crop(rng) if recipe.within else views.window(size, rng)
        if recipe.pasted or recipe.plates:
            view = with_pasted(view, self.views, rng)
        if rng.random() < recipe.inverted_share:
            view = view._replace(image=255 - view.image)
        image = recoloured(view.image, rng)
        points = view.points.mapped(warps.scaling((1 / recipe.detail,) * 2, (0, 0)))
        washed_out = (
            np.mean(image[::4, ::4] == 255) > np.mean(view.image[::4, ::4] == 255) + WASHED_OUT
        )
        jitter = rng.normal(0, rng.uniform(*JITTER, (len(points), 1)), (len(points), 2))
        return (
            degraded(view.image if washed_out else image, rng),
            points.xy.astype(np.float32),
            np.argmax([points.named(name) for name in recipe.categories], axis=0),
            (SLACK * recipe.tolerance * points.unit / recipe.detail).astype(np.float32),
            points.size_xy.clip(1).astype(np.float32),
            jitter.astype(np.float32),
            (view.unsure / recipe.detail).astype(np.float32),
            np.array(rng.random() < CONTEXT_SHARE),
        )


def _padded(arrays: Sequence[Array], value: float) -> Array:
    rows = max(1, *map(len, arrays))
    result = np.full((len(arrays), rows, *arrays[0].shape[1:]), value, arrays[0].dtype)
    for padded, array in zip(result, arrays, strict=True):
        padded[: len(array)] = array
    return result
