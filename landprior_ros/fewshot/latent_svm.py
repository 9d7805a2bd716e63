"""The latent SVM: choose each example's position, view and parts, solve, and repeat."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from landprior_ros.arrays import Array
from landprior_ros.fewshot.examples import LATENT, Bag
from landprior_ros.fewshot.features.interface import Layout
from landprior_ros.fewshot.negatives import Negatives
from landprior_ros.fewshot.regulariser import Regulariser
from landprior_ros.fewshot.svm import Problem, solve
from landprior_ros.fewshot.weights import rescaled
from landprior_ros.model.card import VIEWS

POSITIVE_COST = 10.0  # of one example, in negatives
LOOK_ALIKE = 0.0  # the score that an object of the source category may keep
VIEW_COST = 0.3  # of one wrong view that comes too close to the right one, in examples
VIEW_MARGINS = np.array([0, 0.25, 1, 1, 1, 1, 1, 0.25])  # by which the right view leads, by turn


class Choice(NamedTuple):
    """The latent variables of each bag, and the window that they give."""

    windows: Array
    view: Array


@dataclass(frozen=True, eq=False)
class LatentSvm:
    features: Layout
    widths: Array

    def blank(self) -> Array:
        """Templates that find nothing, and leave every negative just outside the margin."""
        zero = np.zeros((len(VIEWS), self.features.length), np.float32)
        return self.features.feasible(rescaled(zero, 1, -1))

    def choose(self, bags: Sequence[Bag], templates: Array, any_view: bool = False) -> Choice:
        """The best scoring window of each bag; a tie goes to the best placed."""
        windows = []
        views = []
        for bag in bags:
            allowed = range(len(VIEWS)) if any_view or bag.view == LATENT else [bag.view]
            seen = [
                self.features.windows(bag.patches, templates[v], self.widths[v]) for v in allowed
            ]
            scores = np.array([x @ templates[v] for x, v in zip(seen, allowed, strict=True)])
            which, position = np.unravel_index(scores.argmax(), scores.shape)
            windows.append(seen[which][position])
            views.append(allowed[which])
        return Choice(np.array(windows), np.array(views))

    def start_for(self, regulariser: Regulariser) -> Array:
        return regulariser.mean if isinstance(regulariser.mean, np.ndarray) else self.blank()

    def fit(
        self, bags: Sequence[Bag], negatives: Negatives, regulariser: Regulariser, start: Array
    ) -> Array:
        """One round: the latent variables are chosen by `start`."""
        problem = self._problem(bags, self.choose(bags, start), negatives, regulariser)
        return self.features.feasible(solve(problem, regulariser, start))

    def _problem(
        self, bags: Sequence[Bag], choice: Choice, negatives: Negatives, regulariser: Regulariser
    ) -> Problem:
        count = len(bags)
        views = len(VIEWS)
        _, example, showings = np.unique(
            [b.example for b in bags], return_inverse=True, return_counts=True
        )
        positive_cost = POSITIVE_COST / showings[example]
        own = np.arange(count) * views + choice.view
        against = count * views + np.flatnonzero(negatives.applies)

        # A labelled view must lead the others too, unless they need windows of their own.
        ranked = np.flatnonzero([self.features.rigid and bag.view != LATENT for bag in bags])
        total = (count + len(negatives)) * views
        lead, lead_costs = view_leads(ranked, choice.view[ranked], positive_cost[ranked], total)
        return Problem(
            np.concatenate([choice.windows, negatives.windows]),
            sparse.vstack([picks(own, total), picks(against, total, -1.0), lead], format="csr"),
            np.r_[
                np.ones(count),
                -_ceilings(negatives, regulariser)[negatives.applies],
                np.ones(len(lead_costs)),
            ],
            self.features.cost * np.r_[positive_cost, np.ones(len(against)), lead_costs],
            self.features.mask(self.widths),
        )


def picks(columns: Array, total: int, factor: Array | float = 1.0) -> sparse.csr_matrix:
    """Margins that are each one of the `total` scores, which are by window and then by view."""
    entries = np.broadcast_to(factor, len(columns)), columns, np.arange(len(columns) + 1)
    return sparse.csr_matrix(entries, (len(columns), total), copy=True)


def view_leads(
    windows: Array, views: Array, costs: Array, total: int
) -> tuple[sparse.csr_matrix, Array]:
    """The margins by which each of these windows' view leads each other view, and their costs."""
    count = len(VIEWS)
    row = np.repeat(np.arange(len(windows)), count - 1)
    turn = np.tile(np.arange(1, count), len(windows))
    right, wrong = (
        picks(windows[row] * count + view % count, total, 1 / VIEW_MARGINS[turn])
        for view in (views[row], views[row] + turn)
    )
    return right - wrong, VIEW_COST * costs[row] * VIEW_MARGINS[turn] ** 2


def _ceilings(negatives: Negatives, regulariser: Regulariser) -> Array:
    """Window × view: the most that a negative may score, which is -1 except for look-alikes.

    To push a car as far below a van as the road is would cost all that the source knows of roads.
    So a labelled object on which the prior's mean fires need only stay below the examples.
    """
    ceilings = np.full(negatives.applies.shape, -1.0)
    if isinstance(regulariser.mean, np.ndarray):
        by_mean = negatives.windows[negatives.confuser] @ regulariser.mean.T
        ceilings[negatives.confuser] = np.clip(by_mean, -1, LOOK_ALIKE)
    return ceilings
