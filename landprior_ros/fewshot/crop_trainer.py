"""One category's templates and heads on general crop features.

A box's score should tell how well it overlaps an example: 1 on it, 0 at an IoU of a half, and -1
away from it. So the better of two boxes on one object wins.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.linalg import solve as solve_linear

from landprior_ros.arrays import Array
from landprior_ros.fewshot.crop_set import CropSet
from landprior_ros.fewshot.features.general import GeneralFeatures
from landprior_ros.fewshot.latent_svm import LatentSvm, picks, view_leads
from landprior_ros.fewshot.priors.catalogue import regularisers
from landprior_ros.fewshot.priors.prior import Prior
from landprior_ros.fewshot.regulariser import Regulariser
from landprior_ros.fewshot.svm import Problem, solve
from landprior_ros.fewshot.weights import Weights
from landprior_ros.model.card import ANY_OBJECT, VIEWS
from landprior_ros.perception import heads
from landprior_ros.perception.viewpoint import VIEW_CENTRES, VIEW_WIDTH, view_of

MATCHING = 0.5  # IoU
HEADED = 0.6  # from this IoU, a box shows its example's view
REFITTED = 0.3  # and from this, where its sides are
REFERENCE_COST = 0.3  # of one of a source's stored examples, as a negative
VIEW_COST_ALONE = 1.0
VIEW_COST_BESIDE_SOURCE = 0.3
KIND_CELLS = 3.0  # what a cell's weight costs a kind, whose one template serves every view
COMMON_STIFFNESS = 100.0
MIN_AGREEMENT = 0.1  # the mean cosine of a source's heading errors; less is a guess
MAX_HEAD_ROWS = 4000
# Few examples tell more about a box's sides than about angles and metres.
RIDGES = ((heads.SIDES, 1.0), (heads.TURNS, 30.0), *((part, 10.0) for part in heads.METRIC))


@dataclass(frozen=True, eq=False)
class CropTrainer:
    features: GeneralFeatures
    name: str
    prior_name: str
    priors: Sequence[Prior]  # on these features
    is_kind: bool = False  # its views and heads are its parent's
    # Under `auto`: enough to pick the view, and too little to change a score.
    contrast: float = 1e-3

    def fit(self, data: CropSet, references: Array) -> Weights:
        """`references` are windows of other things."""
        crops = data.crops
        overlap = crops.overlap * (crops.category == self.name)
        alpha = np.where((overlap >= MATCHING) & (not self.is_kind), crops.alpha, np.nan)
        source = self._source(data.windows, np.where(overlap >= HEADED, alpha, np.nan))
        # Learned together, the views that have examples would win on every object.
        apart = self.prior_name == "auto"
        together = np.full(len(alpha), np.nan) if apart else alpha
        regulariser = self._regulariser(source, together)
        problem = self._problem(data.windows, references, overlap, together)
        start = np.zeros(problem.mask.shape, np.float32) + regulariser.mean
        templates = solve(problem, regulariser, start)
        templates = np.tile(templates, (len(VIEWS) // len(templates), 1))
        if apart and (headed := np.isfinite(alpha) & (overlap >= HEADED)).any():
            templates += self.contrast * self._contrasts(
                data.windows[headed], alpha[headed], source
            )
        weights = replace(self.features.blank(), templates=templates)
        if self.is_kind:
            return weights
        return replace(weights, heads=self._heads(data[overlap >= REFITTED], source))

    def _source(self, windows: Array, alpha: Array) -> Prior | None:
        """`auto` takes the first that is about best at the examples' headings, if any is good."""
        if self.prior_name != "auto":
            return self.priors[0] if self.priors and self.prior_name != "none" else None
        headed = np.isfinite(alpha)
        if not (headed.any() and self.priors):
            return None
        views = [(windows[headed] @ p.mean.templates.T).argmax(axis=1) for p in self.priors]
        # Front and back may look alike, so the axis counts as much as the direction.
        turns = VIEW_CENTRES[np.array(views)] - alpha[headed]
        agreement = (np.cos(turns) + np.cos(2 * turns)).mean(axis=1) / 2
        good = agreement >= max(MIN_AGREEMENT, 0.8 * agreement.max())
        return self.priors[good.argmax()] if good.any() else None

    def _regulariser(self, source: Prior | None, alpha: Array) -> Regulariser:
        if self.is_kind:
            stiffness = np.ones((1, self.features.length), np.float32)
            self.features.roots(stiffness)[:] = KIND_CELLS
            return Regulariser(lambda w: stiffness * w)
        svm = LatentSvm(self.features, self.features.blank().widths)
        headed = np.isfinite(alpha)
        has_data = np.isin(range(len(VIEWS)), view_of(alpha[headed])) | (not headed.any())
        name = "dense" if self.prior_name == "auto" else self.prior_name
        [papers] = regularisers(name if source else "none", source, svm, has_data)
        return papers if headed.any() else _tied(papers)

    def _contrasts(self, windows: Array, alpha: Array, source: Prior | None) -> Array:
        """How each view's template differs from their mean: as in the source, as far as may be."""
        mask = np.ones((len(VIEWS), self.features.length), bool)
        mask[:, -1] = False  # how many examples a view has says nothing
        view = view_of(alpha)
        counts = np.bincount(view)
        costs = np.sqrt(counts.max() / counts[view])
        lead, costs = view_leads(np.arange(len(view)), view, costs, len(view) * len(VIEWS))
        cost = self.features.cost * (VIEW_COST_BESIDE_SOURCE if source else VIEW_COST_ALONE)
        problem = Problem(windows, lead, np.ones(len(costs)), cost * costs, mask)
        mean = (source.mean if source else self.features.blank()).templates
        mean = mean - mean.mean(axis=0)
        # What all examples share must not favour the views that happen to have some.
        common = windows.mean(axis=0) * mask[0]
        common /= np.linalg.norm(common)
        stiffness = np.float32(COMMON_STIFFNESS * (len(set(view)) < len(VIEWS)))
        regulariser = Regulariser(lambda w: w + stiffness * np.outer(w @ common, common), mean)
        return solve(problem, regulariser, mean)

    def _problem(self, windows: Array, references: Array, overlap: Array, alpha: Array) -> Problem:
        views = len(VIEWS) if np.isfinite(alpha).any() else 1
        overlap = np.r_[overlap, np.zeros(len(references))]
        alpha = np.r_[alpha, np.full(len(references), np.nan)]
        cost = np.r_[np.ones(len(windows)), np.full(len(references), REFERENCE_COST)]
        view = view_of(np.nan_to_num(alpha))
        sign = np.where(overlap >= MATCHING, 1.0, -1.0)
        wanted = np.where(self.is_kind, 1, np.abs(2 * overlap - 1))

        # A box that shows no known view speaks to all of them.
        applies = np.isnan(alpha)[:, None] | (view[:, None] == np.arange(views))
        row = np.nonzero(applies)[0]
        margins = [picks(np.flatnonzero(applies), applies.size, sign[row])]
        costs = (cost / np.sqrt(applies.sum(axis=1)))[row]
        wanted = wanted[row]
        if len(ranked := np.flatnonzero(np.isfinite(alpha) & (overlap >= HEADED))):
            lead, lead_costs = view_leads(ranked, view[ranked], cost[ranked], applies.size)
            margins.append(lead)
            costs = np.r_[costs, lead_costs]
            wanted = np.r_[wanted, np.ones(len(lead_costs))]
        return Problem(
            np.concatenate([windows, references], dtype=np.float32),
            sparse.vstack(margins, format="csr"),
            wanted,
            self.features.cost * costs,
            np.ones((views, self.features.length), bool),
        )

    def _heads(self, data: CropSet, source: Prior | None) -> Array:
        """By ridge regression, from the source's angles and from how "any object" is boxed."""
        data = data[np.isfinite(data.crops.targets[:, heads.SIDES]).all(axis=1)]
        data = data[np.arange(0, len(data.windows), 1 + len(data.windows) // MAX_HEAD_ROWS)]
        fitted = self.features.blank().heads.copy()
        if source:
            fitted[:, heads.TURNS] = source.mean.heads[:, heads.TURNS]
        for prior in self.priors if self.prior_name != "none" else ():
            if prior.category == ANY_OBJECT:
                fitted[:, heads.SIDES] = prior.mean.heads[:, heads.SIDES]
        targets = data.crops.targets.copy()
        targets[:, heads.TURNS][np.abs(targets[:, heads.TURNS]) > VIEW_WIDTH] = np.nan
        residuals = targets - data.windows @ fitted
        gram = data.windows @ data.windows.T
        for part, ridge in RIDGES:
            columns = np.arange(heads.OUTPUTS)[part]
            for own in columns[:, None] if part is heads.TURNS else [columns]:
                rows = np.flatnonzero(np.isfinite(residuals[:, own]).all(axis=1))
                if len(rows):
                    kernel = gram[np.ix_(rows, rows)] + ridge * np.eye(len(rows))
                    dual = solve_linear(kernel, residuals[np.ix_(rows, own)], assume_a="pos")
                    fitted[:, own] += data.windows[rows].T @ dual.astype(np.float32)
        return fitted


def _tied(regulariser: Regulariser) -> Regulariser:
    """For one template that serves every view."""

    def k(w: Array) -> Array:
        return regulariser.k(np.tile(w, (len(VIEWS), 1))).mean(axis=0, keepdims=True)

    mean = regulariser.mean
    return Regulariser(
        k, mean.mean(axis=0, keepdims=True) if isinstance(mean, np.ndarray) else mean
    )
