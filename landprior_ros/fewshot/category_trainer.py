"""Learning one category from its examples' features, under one prior."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.fewshot.calibration import Scores
from landprior_ros.fewshot.examples import LATENT, Bag
from landprior_ros.fewshot.features.interface import Features
from landprior_ros.fewshot.head_fit import fit_heads
from landprior_ros.fewshot.latent_svm import LatentSvm
from landprior_ros.fewshot.negatives import Negatives
from landprior_ros.fewshot.priors.catalogue import regularisers
from landprior_ros.fewshot.priors.prior import Prior
from landprior_ros.fewshot.regulariser import Regulariser
from landprior_ros.fewshot.weights import Weights
from landprior_ros.model.card import VIEWS
from landprior_ros.perception import heads
from landprior_ros.perception.viewpoint import orientation_similarity

FOLDS = 3
PER_COMPONENT = 10  # examples with no view that it takes to start another template
GUIDE_BAGS = 3  # how many bags the source's aspect ratio counts for
CLEARLY_BETTER = 1.08  # times the held-out merit, to displace an earlier regulariser


class CategoryTrainer:
    """`improve` as often as there are new negatives, `choose_strength`, and take the `weights`."""

    def __init__(
        self, features: Features, bags: Sequence[Bag], prior_name: str, prior: Prior | None
    ) -> None:
        self.features = features
        self.bags = bags
        self._source = prior.mean if prior and prior_name != "none" else None
        self.views = _first_views(features, bags, self._source)
        self.svm = LatentSvm(features, _widths(features, bags, self.views, self._source))
        self._offered = regularisers(
            prior_name, prior, self.svm, np.isin(range(len(VIEWS)), self.views)
        )
        # Until one is chosen, both extremes are fitted and mine, or the choice would be unfair.
        extremes = (self._offered[0], self._offered[-1])
        self._fits = {regulariser: self.svm.start_for(regulariser) for regulariser in extremes}
        self._fold = _folds(bags)
        self._fold_of_scene = {bag.scene: fold for bag, fold in zip(bags, self._fold, strict=True)}
        self._heads: tuple[Array, Array] | None = None
        self._started = False

    @property
    def templates(self) -> Array:
        return next(iter(self._fits.values()))

    def weights(self) -> Weights:
        """On the SVM's scale."""
        self._heads = self._heads or fit_heads(
            self.features, self.bags, self.views, self._fold, self._source
        )
        return Weights(self.templates, self.svm.widths, *self._heads)

    def contenders(self) -> list[Weights]:
        return [replace(self.weights(), templates=templates) for templates in self._fits.values()]

    def improve(self, negatives: Negatives) -> None:
        guessed = [replace(bag, view=view) for bag, view in zip(self.bags, self.views, strict=True)]
        bags = self.bags if self._started else guessed
        self._started = True
        self._fits = {r: self.svm.fit(bags, negatives, r, start) for r, start in self._fits.items()}
        if any(bag.view == LATENT for bag in self.bags):
            self.views = self.svm.choose(self.bags, self.templates).view
            self._heads = None

    def choose_strength(self, negatives: Negatives) -> Scores:
        """Keep the regulariser that does best on scenes that it was not fitted to.

        Returns its scores there.
        """
        trials = [self._cross_validate(regulariser, negatives) for regulariser in self._offered]
        merits = np.array([self._merit(scores, negatives) for scores in trials])
        best = int(np.argmax(CLEARLY_BETTER * merits >= merits.max()))
        chosen = self._offered[best]
        self._fits = {chosen: self._fits.get(chosen, self.templates)}
        self.improve(negatives)
        return trials[best]

    def without(self, scene: str, negatives: Negatives) -> Weights:
        """The weights as they would be had that scene not been seen."""
        kept = np.array([bag.scene != scene for bag in self.bags])
        if not kept.any():
            return self.weights()
        bags = list(np.array(self.bags)[kept])
        [(regulariser, start)] = self._fits.items()
        templates = self.svm.fit(bags, negatives[negatives.scene != scene], regulariser, start)
        fitted = fit_heads(self.features, bags, self.views[kept], self._fold[kept], self._source)
        return Weights(templates, self.svm.widths, *fitted)

    def scores(self, negatives: Negatives) -> Scores:
        """On what the templates were fitted to."""
        return self._scores(self.templates, negatives)

    def _cross_validate(self, regulariser: Regulariser, negatives: Negatives) -> Scores:
        start = self._fits.get(regulariser, self.templates)
        bags = np.array(self.bags)
        folds = self._fold.max() + 1
        if folds == 1:  # a lone example
            return self._scores(self.svm.fit(self.bags, negatives, regulariser, start), negatives)
        scenes, scene = np.unique(negatives.scene, return_inverse=True)
        scene_fold = np.array([self._fold_of_scene.get(s, i % folds) for i, s in enumerate(scenes)])
        negative_fold = scene_fold[scene] if len(scenes) >= folds else np.arange(len(scene)) % folds
        scores = self._scores(start, negatives)
        for fold in range(folds):
            held = self._fold == fold
            unseen = negative_fold == fold
            templates = self.svm.fit(list(bags[~held]), negatives[~unseen], regulariser, start)
            scores.of_examples[held] = self._view_scores(list(bags[held]), templates)
            scores.of_negatives[unseen] = negatives[unseen].scores(templates)
        return scores

    def _scores(self, templates: Array, negatives: Negatives) -> Scores:
        examples = [bag.example for bag in self.bags]
        shares = 1 / np.bincount(examples)[examples]
        return Scores(self._view_scores(self.bags, templates), shares, negatives.scores(templates))

    def _merit(self, scores: Scores, negatives: Negatives) -> float:
        """Like AOS: how well the examples rank, times how well their views are told.

        Ranking above the background counts most: a few examples tell little about look-alikes.
        """
        background = scores._replace(of_negatives=scores.of_negatives[~negatives.confuser])
        ranking = (
            np.average([s.average_precision() for s in (background, scores)], weights=(3, 1)) / 100
        )
        labelled = np.array([bag.view for bag in self.bags])
        turns = (scores.of_examples.argmax(axis=1) - labelled) * 2 * np.pi / len(VIEWS)
        similarity = np.where(labelled == LATENT, 1, orientation_similarity(turns, 0))
        return float(ranking * np.average(similarity, weights=scores.weight))

    def _view_scores(self, bags: Sequence[Bag], templates: Array) -> Array:
        windows, view = self.svm.choose(bags, templates, any_view=True)
        applies = self.features.rigid | (view[:, None] == np.arange(len(VIEWS)))
        return np.where(applies, windows @ templates.T, -np.inf)


def _first_views(features: Features, bags: Sequence[Bag], guide: Weights | None) -> Array:
    """Where labels give no view: the source's opinion, or else groups of like aspect ratio."""
    views = np.array([bag.view for bag in bags])
    latent = [bag for bag in bags if bag.view == LATENT]
    if latent and guide:
        views[views == LATENT] = (
            LatentSvm(features, guide.widths).choose(latent, guide.templates).view
        )
    elif latent:
        groups = min(len(VIEWS) // 2, 1 + len({bag.example for bag in latent}) // PER_COMPONENT)
        rank = np.argsort(np.argsort([-bag.aspect for bag in latent]))
        views[views == LATENT] = rank * groups // len(latent)
    return views


def _widths(features: Features, bags: Sequence[Bag], views: Array, guide: Weights | None) -> Array:
    """Each view's own aspect ratio, drawn toward the source's where it has few examples."""
    sides = np.exp(guide.head_biases[:, heads.SIDES]) if guide else np.ones((len(VIEWS), 4))
    usual = np.log(sides[:, ::2].sum(axis=1) / sides[:, 1::2].sum(axis=1))
    wider = np.log([bag.aspect for bag in bags]) - usual[views]
    overall = np.median(wider)
    own = np.bincount(views, wider - overall, len(VIEWS))
    counts = np.bincount(views, minlength=len(VIEWS)) + (GUIDE_BAGS if guide else 1e-6)
    return features.widths_for(np.exp(usual + overall + own / counts))


def _folds(bags: Sequence[Bag]) -> Array:
    """Each bag's fold: scenes are dealt out, the largest first, or with one scene the examples."""
    several = len({bag.scene for bag in bags}) > 1
    keys = [bag.scene if several else bag.example for bag in bags]
    _, group, sizes = np.unique(np.array(keys), return_inverse=True, return_counts=True)
    loads = np.zeros(FOLDS)
    folds = np.zeros(len(sizes), int)
    for index in np.argsort(-sizes, kind="stable"):
        folds[index] = loads.argmin()
        loads[folds[index]] += sizes[index]
    return folds[group]
