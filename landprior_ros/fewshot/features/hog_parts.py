"""The deformable part model: a root, and four parts at twice its resolution that may shift.

The parts rest at the middle of the root's four quarters, so they correspond between any two
templates and priors carry over to them. Lengths here are in part cells.
"""

from collections.abc import Iterator

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.fewshot.features.hog import COLUMNS, ROWS, Hog
from landprior_ros.fewshot.features.hog_pyramid import CHANNELS, Margins
from landprior_ros.fewshot.features.interface import Maps
from landprior_ros.model.builder import END, Builder, Tensor

# A part is SIDE×SIDE cells, and shifts by up to REACH.
PARTS = 4
SIDE = 6
REACH = 3
SHIFTS = np.arange(-REACH, REACH + 1)
DEFORMATION = -0.3 * SHIFTS**2  # the feature that a part's stiffness is multiplied with
MIN_STIFFNESS = 0.02
ROAM = SIDE + 2 * REACH  # the side of the square that a part stays in
REGION = (SIDE + ROAM, COLUMNS + ROAM)  # that all parts of the widest template stay in
PART_MARGINS: Margins = (REGION[0] // 2, REGION[1] // 2, REGION[0] // 2 - 1, REGION[1] // 2 - 1)

ROOT_END = ROWS * COLUMNS * CHANNELS
FILTERS = slice(ROOT_END, ROOT_END + PARTS * SIDE * SIDE * CHANNELS)
STIFFNESS = slice(FILTERS.stop, FILTERS.stop + 2 * PARTS)  # along y and x


def filters_of(templates: Array) -> Array:
    """Template × upper or lower × left or right × row × column × channel."""
    return templates[:, FILTERS].reshape(-1, 2, 2, SIDE, SIDE, CHANNELS)


def stiffness_of(templates: Array) -> Array:
    return templates[:, STIFFNESS].reshape(-1, 2, 2, 2)


def left_edges(widths: Array) -> Array:
    """Template × left or right: where in the region a part's square begins."""
    return COLUMNS // 2 + widths[:, None] // 2 * np.array([-1, 1])


class HogParts(Hog):
    kind = "hog_parts"
    length = STIFFNESS.stop + 1
    rigid = False
    mining_rounds = 5

    def patches(self, maps: Maps, positions: Array) -> Array:
        return np.c_[
            super().patches(maps, positions), self._cut(maps, positions, "part", 2, REGION)
        ]

    def windows(self, patches: Array, template: Array, width: int) -> Array:
        """With each part where it scores best: the latent variables of the latent SVM."""
        region = patches[:, ROOT_END + 1 :].reshape(-1, *REGION, CHANNELS)
        rows = np.arange(len(patches))[:, None, None]
        span = np.arange(SIDE)
        cells = []
        deformations = []
        for lower, right in np.ndindex(2, 2):
            top = lower * SIDE
            left = left_edges(np.array([width]))[0, right]
            square = region[:, top : top + ROAM, left : left + ROAM]
            products = np.tensordot(filters_of(template[None])[0, lower, right], square, (2, 3))
            places = len(SHIFTS)
            response = sum(
                products[y, x, :, y : y + places, x : x + places] for y, x in np.ndindex(SIDE, SIDE)
            )
            along_y, along_x = stiffness_of(template[None])[0, lower, right, :, None] * DEFORMATION
            y, x = np.divmod(
                (response + along_y[:, None] + along_x).reshape(-1, places**2).argmax(1), places
            )
            placed = square[rows, y[:, None, None] + span[:, None], x[:, None, None] + span]
            cells.append(placed.reshape(-1, SIDE * SIDE * CHANNELS))
            deformations.append(np.c_[DEFORMATION[y], DEFORMATION[x]].astype(np.float32))
        return np.hstack([patches[:, :ROOT_END], *cells, *deformations, patches[:, ROOT_END, None]])

    def feasible(self, templates: Array) -> Array:
        stiff = templates.copy()
        stiff[:, STIFFNESS] = np.maximum(stiff[:, STIFFNESS], MIN_STIFFNESS)
        return stiff

    def _level_scores(self, g: Builder, templates: Array, widths: Array) -> Iterator[Tensor]:
        # Channels are all the templates' left parts, then all their right ones.
        filters = (
            filters_of(templates).transpose(1, 2, 0, 5, 3, 4).reshape(2, -1, CHANNELS, SIDE, SIDE)
        )
        stiffness = stiffness_of(templates).transpose(1, 3, 2, 0).reshape(2, 2, -1, 1, 1)
        upper_and_lower = [g.constant(row) for row in filters]
        edges = left_edges(widths).T.reshape(-1, 1, 1)
        for level, total in enumerate(super()._level_scores(g, templates, widths)):
            rows = g.side(total, 2)
            columns = g.Add(g.Mul(g.count_to(g.side(total, 3)), 2), edges)
            resting = g.Expand(columns, g.Mul(g.Shape(total), [1, 2, 1, 1]))
            summands = [total]
            for lower, row_filters in enumerate(upper_and_lower):
                responses = g.Conv(f"part{level}", row_filters)
                best = _distance_transform(g, responses, stiffness[lower], lower * SIDE, rows)
                summands += g.Split(
                    g.GatherElements(best, resting, axis=3), axis=1, num_outputs=2, results=2
                )
            yield g.Sum(*summands)


def _distance_transform(
    g: Builder, responses: Tensor, stiffness: Array, top: int, rows: Tensor
) -> Tensor:
    """The best response less its deformation cost: along y, at the root's rows, then x."""
    along_y = [
        g.Add(
            g.Slice(responses, [top + i], g.Add(g.Mul(rows, 2), top + i), [2], [2]),
            stiffness[0] * deformation,
        )
        for i, deformation in enumerate(DEFORMATION)
    ]
    best = g.Max(*along_y)
    along_x = [
        g.Add(g.Slice(best, [i], [i - 2 * REACH or END], [3]), stiffness[1] * deformation)
        for i, deformation in enumerate(DEFORMATION)
    ]
    return g.Max(*along_x)
