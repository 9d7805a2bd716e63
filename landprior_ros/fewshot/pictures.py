"""Pictures of a model's templates, and of its prior on the 3D shape."""

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.fewshot.features.hog import Hog
from landprior_ros.fewshot.features.hog_parts import REACH, SIDE, HogParts, filters_of, left_edges
from landprior_ros.fewshot.features.hog_pyramid import SIGNED, UNSIGNED
from landprior_ros.fewshot.features.interface import Features, Layout
from landprior_ros.fewshot.model import Model
from landprior_ros.fewshot.priors.prior import Prior
from landprior_ros.fewshot.priors.shape import Viewer, cell_at, cell_centre
from landprior_ros.model.card import VIEWS

GLYPH = 20  # pixels
MAX_CATEGORIES_DRAWN = 20
FRONT_LEFT = VIEWS.index("front-left")


def template_picture(model: Model) -> Figure:
    """A row for each category, and another for its parts; a column for each view."""
    features = model.features
    rows = []
    for name, weights in list(zip(model.card.banks, model.bank, strict=True))[
        :MAX_CATEGORIES_DRAWN
    ]:
        roots = features.roots(weights.templates)
        rows.append(
            (name, [_glyphs(root) if isinstance(features, Hog) else _tiles(root) for root in roots])
        )
        if isinstance(features, HogParts):
            placed = zip(filters_of(weights.templates), left_edges(weights.widths), strict=True)
            rows.append(("its parts", [_glyphs(_at_rest(*parts, features)) for parts in placed]))
    figure = Figure(figsize=(2 * len(VIEWS), 0.4 + 1.4 * len(rows)), layout="constrained")
    for axes_row, (name, images) in zip(
        figure.subplots(len(rows), len(VIEWS), squeeze=False), rows, strict=True
    ):
        limit = np.quantile(np.abs(images), 0.998)
        style = (
            {"cmap": "gray", "vmin": 0}
            if isinstance(features, Hog)
            else {"cmap": "RdBu_r", "vmin": -limit}
        )
        for axes, image in zip(axes_row, images, strict=True):
            axes.imshow(image, vmax=limit, **style)
            axes.set(xticks=[], yticks=[])
        axes_row[0].set_ylabel(name, parse_math=False)
    for axes, view in zip(figure.axes, VIEWS, strict=False):
        axes.set_title(view)
    return figure


def prior_picture(features: Layout, prior: Prior, cell: tuple[int, int, int] | None) -> Figure:
    """How strongly SVM-Σ ties each cell to a reference cell, painted on the shape in every view."""
    used = features.roots(features.mask(prior.mean.widths))[..., 0]
    view, row, column = cell or (FRONT_LEFT, used.shape[1] * 2 // 3, used.shape[2] // 2)
    if [view, row, column] not in np.argwhere(used).tolist():
        views, rows, columns = used.shape
        raise InputError(
            f"no such cell: there are {views} views of at most {rows}×{columns}, counted from 0"
        )
    cells = np.stack([features.roots(source.templates) for source in prior.sources])
    reference = cells[:, view, row, column]
    # The Frobenius norm of Σ's block for two cells, from the sources' inner products.
    strength = np.sqrt(
        np.einsum("mn,mvrcf,nvrcf->vrc", reference @ reference.T, cells, cells, optimize=True).clip(
            0
        )
    )
    point = Viewer(prior.shape, view).back_project(cell_centre(row, column, used[view]))

    figure = Figure(figsize=(12, 4.6), layout="constrained")
    figure.suptitle(
        f"Σ between each cell and row {row}, column {column} of the {VIEWS[view]} view (■)"
    )
    for index, axes in enumerate(figure.subplots(2, len(VIEWS) // 2).ravel()):
        viewer = Viewer(prior.shape, index)
        _paint(axes, viewer, prior.shape, strength[index] / strength.max(), used[index])
        if np.isfinite(point).all() and viewer.sees(point):
            axes.plot(*viewer.project(point), "s", color="red" if index == view else "black")
        axes.set_title(VIEWS[index])
    return figure


def _paint(axes: Axes, viewer: Viewer, shape: Array, strength: Array, used: Array) -> None:
    triangles = shape[np.argsort(-viewer.depths())]
    corners = viewer.project(triangles)
    indices = np.arange(corners.size // 2).reshape(-1, 3)
    colours = strength[cell_at(corners.mean(axis=1), used)]
    axes.tripcolor(
        *corners.reshape(-1, 2).T, indices, facecolors=colours, vmin=0, vmax=1, cmap="viridis"
    )
    axes.set(xlim=(0, 1), ylim=(1, 0), aspect=viewer.extent[1] / viewer.extent[0])
    axes.set_axis_off()


def _glyphs(cells: Array) -> Array:
    """The usual HOG picture: a stroke along each edge direction, as bright as its weight."""
    strokes = np.zeros((UNSIGNED, GLYPH, GLYPH), np.uint8)
    for stroke, angle in zip(strokes, np.arange(UNSIGNED) * np.pi / UNSIGNED, strict=True):
        ends = GLYPH / 2 * (1 + np.outer([-1, 1], [-np.sin(angle), np.cos(angle)]))
        start, end = ends.astype(int).tolist()
        cv2.line(stroke, start, end, (255,), 1, cv2.LINE_AA)
    weights = cells[..., : SIGNED + UNSIGNED].reshape(*cells.shape[:2], 3, UNSIGNED).sum(axis=2)
    picture = np.einsum("rco,oyx->rycx", weights.clip(0), strokes)
    return picture.reshape(GLYPH * len(cells), -1)


def _tiles(cells: Array) -> Array:
    """Each cell's channels as a square tile."""
    rows, columns, channels = cells.shape
    side = int(np.ceil(channels**0.5))
    tiles = np.pad(cells, [(0, 0), (0, 0), (0, side * side - channels)]).reshape(
        rows, columns, side, side
    )
    return (
        np.pad(tiles, [(0, 0), (0, 0), (0, 1), (0, 1)])
        .swapaxes(1, 2)
        .reshape(rows * (side + 1), -1)
    )


def _at_rest(filters: Array, edges: Array, features: Features) -> Array:
    rows, columns, channels = features.grid
    cells = np.zeros((2 * rows, 2 * columns, channels))
    for lower, right in np.ndindex(2, 2):
        top = lower * SIDE
        left = edges[right] + REACH
        cells[top : top + SIDE, left : left + SIDE] += filters[lower, right]
    return cells
