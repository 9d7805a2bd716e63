"""Taught categories, which templates on general crop features name.

A *kind* renames an object that a trained bank has found, and leaves the rest of it alone. Any
other category has proposals, boxes and headings of its own, and removes no known object.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from landprior_ros.arrays import Array, Image, sigmoid
from landprior_ros.model.card import Category, Cropping, DetectorCard, TaughtStage
from landprior_ros.model.session import OpenModel
from landprior_ros.model.stages import TAUGHT_STAGE
from landprior_ros.perception import boxes, crop_stage, heads
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.heads import Candidates
from landprior_ros.perception.suppression import nms

INPUTS = [f"{TAUGHT_STAGE}_{name}" for name in ("crops", "aspect")]
OUTPUTS = [f"{TAUGHT_STAGE}.{name}" for name in ("views", "heads")]  # crop × category × …
CANDIDATES = 120  # of all taught banks together
ANY_OBJECTS = 30  # candidates, likewise
SAME_OBJECT = 0.5  # IoU
SAME_BOX = 0.7
UNSUPPORTED = 0.5  # the share of a candidate's score that it lends to another bank's box
LEAST = 1e-4


def proposals(
    candidates: Candidates, card: DetectorCard, known: Array, settings: TaughtStage
) -> tuple[Array, Array]:
    """Boxes for the taught stage, best first, and each one's support for each of its categories.

    They are those of the categories' own dense templates, of "any object", and the `known` ones.
    """
    banks = np.array([card.banks.index(category.bank) for category in card.on_crops])
    own = np.flatnonzero([not category.is_kind for category in card.on_crops])
    scores = candidates.score[banks[own], :CANDIDATES]
    best = np.argsort(-scores, axis=None, kind="stable")[:CANDIDATES]
    which, place = np.unravel_index(best, scores.shape)
    rows = banks[own[which]], place
    xyxy = heads.boxes_of(candidates.heads[rows], candidates.anchor[rows])
    score = candidates.score[rows]

    winners = nms(xyxy, score, SAME_OBJECT)[: settings.proposals]
    votes = (boxes.iou(xyxy[winners], xyxy) > SAME_BOX) * score + boxes.TINY
    offered = [votes @ xyxy / votes.sum(axis=1, keepdims=True), known]
    if card.proposes_any_object:
        things = heads.boxes_of(
            *(x[-1, :ANY_OBJECTS] for x in (candidates.heads, candidates.anchor))
        )
        offered.append(things[nms(things, candidates.score[-1, : len(things)], SAME_OBJECT)])
    pool = np.concatenate(offered)
    lent = (boxes.iou(pool, xyxy) > SAME_OBJECT) * score
    lent[len(winners) :] *= UNSUPPORTED
    support = np.full((len(banks), len(pool)), LEAST)
    np.maximum.at(support, own[which], lent.T)

    kept = nms(pool, support.max(axis=0), SAME_BOX)[: settings.proposals]
    return pool[kept], support.T[kept]


def shared_score(scores: Array) -> Array:
    """From object × kind: that an object is one of them. A plain one scores -1 for each."""
    best = scores.max(axis=1)
    return best + np.maximum(scores + 1, 0).sum(axis=1) - np.maximum(best + 1, 0)


class TaughtStageRun:
    """On one image. `thresholds` has the names that are wanted."""

    def __init__(self, model: OpenModel, image: Image, thresholds: Mapping[str, float]) -> None:
        self._model = model
        self._image = image
        self._thresholds = thresholds
        self._card = model.card_as(DetectorCard)
        assert self._card.taught
        self._settings = self._card.taught
        self._categories = self._card.on_crops
        self._names = np.array([category.name for category in self._categories])
        self._groups = np.array([category.group for category in self._categories])
        self._lines = np.array([category.calibration for category in self._categories])

    def with_kinds(self, found: Detections, parents: Mapping[str, Detections]) -> Detections:
        """An object loses its own name only to one that the model itself would report."""
        for bank, proposed in parents.items():
            objects = proposed[proposed.score >= self._settings.parent_score]
            # One that is too weak to be reported is often a second box on an object.
            kept = objects.passing(self._card.thresholds)
            kept[nms(objects.xyxy, objects.score, self._settings.overlap)] = True
            if not kept.any():
                continue
            kinds = self._calibrated(self._likely_kinds(objects[kept], bank))
            kinds = kinds[kinds.passing(self._thresholds)]
            sure = kinds[kinds.passing(self._card.thresholds)]
            renamed = (found.xyxy[:, None] == sure.xyxy).all(axis=2).any(axis=1)
            found = Detections.concatenate([found[~renamed], kinds])
        return found

    def others(self, candidates: Candidates, known: Detections) -> Detections:
        """The objects of the categories that are no kinds."""
        settings = self._settings
        if not any(name in self._thresholds for name in self._names[self._groups == ""]):
            return Detections.empty()
        usual = known[known.passing(self._card.thresholds)]
        xyxy, support = proposals(candidates, self._card, usual.xyxy, settings)
        if settings.preview_side:
            order = np.argsort(-self._fitted(xyxy, support, preview=True).score, kind="stable")
            xyxy = xyxy[order]
            support = support[order]
        # Crops take the time, so more are looked at only while the last ones held something.
        count = settings.batch + (self._groups == "").sum() // 2
        found = self._fitted(xyxy[:count], support[:count])
        while (
            len(found) < len(xyxy) and found.score[-settings.patience :].max() >= settings.promising
        ):
            rows = slice(len(found), len(found) + settings.batch)
            found = Detections.concatenate([found, self._fitted(xyxy[rows], support[rows])])
        again = nms(found.xyxy, found.score, SAME_BOX)[: settings.refits]
        if len(again := again[found.score[again] >= settings.promising]):
            found = found.updated(again, self._fitted(found.xyxy[again], support[again]))
        found = self._calibrated(found[nms(found.xyxy, found.score, settings.overlap)])
        return found[found.passing(self._thresholds)]

    def renamed(self, given: Detections) -> Detections:
        """Someone else's boxes, as the per-object stage described them."""
        bank_of = {category.name: category.bank for category in self._card.categories}
        banks = np.array([bank_of.get(name, "") for name in given.category])
        rows = np.flatnonzero(np.isin(banks, self._groups) & (banks != ""))
        if len(rows):
            kinds = self._calibrated(self._as_kinds(given[rows], banks[rows]))
            passing = kinds.passing(self._thresholds)
            given = given.updated(rows[passing], kinds[passing])
        rows = np.flatnonzero((banks == "") & (boxes.areas(given.xyxy) > 0))
        if len(rows) and "" in self._groups:
            own = self._calibrated(self._fitted(given.xyxy[rows], np.full((len(rows), 1), 0.5)))
            passing = own.passing(self._thresholds)
            given = given.updated(rows[passing], own[passing])
        return given

    def _likely_kinds(self, objects: Detections, bank: str) -> Detections:
        """What a preview ranks behind plain objects gets no full crop, nor a higher score."""
        settings = self._settings

        def scored(rows: Array, preview: bool = False) -> Detections:
            return self._as_kinds(objects[rows], np.full(len(rows), bank), preview)

        rows = np.arange(len(objects))
        if not settings.preview_side or len(rows) <= settings.kind_batch + 1:
            return scored(rows)
        found = scored(rows, preview=True)
        rest = np.argsort(-found.score, kind="stable")
        while len(rest):
            rows, rest = np.split(rest, [settings.kind_batch])
            found = found.updated(rows, scored(rows))
            if found.score[rows].max() < settings.promising_kind:
                break
        found.score[rest] = np.minimum(found.score[rest], found.score[rows].min())
        return found

    def _as_kinds(self, objects: Detections, banks: Array, preview: bool = False) -> Detections:
        scores = self._run(objects.xyxy, self._settings.cropping(True, preview))[0].max(axis=2)
        scores = np.where(banks[:, None] == self._groups, scores, -np.inf)
        best = scores.argmax(axis=1)
        together = (self._lines[best, None] == self._lines).all(axis=2)
        score = shared_score(np.where(together, scores, -np.inf)) + self._support(objects.score)
        kinds = replace(objects, category=self._names[best], parent=objects.category, score=score)
        return _with_sizes(kinds, [self._categories[index] for index in best])

    def _fitted(self, xyxy: Array, support: Array, preview: bool = False) -> Detections:
        xyxy = boxes.clipped(xyxy, *self._image.shape[1::-1])
        views, outputs = self._run(xyxy, self._settings.cropping(False, preview))
        scores = np.where(self._groups == "", views.max(axis=2) + self._support(support), -np.inf)
        best = np.arange(len(xyxy)), scores.argmax(axis=1)
        anchors = crop_stage.anchors_of(xyxy)
        view = views[best].argmax(axis=1)
        found = heads.decode(outputs[best], anchors, view, self._names[best[1]], scores[best])
        return replace(found, xyxy=boxes.clipped(found.xyxy, *self._image.shape[1::-1]))

    def _run(self, xyxy: Array, cropping: Cropping) -> list[Array]:
        def run(*inputs: Array) -> list[Array]:
            return self._model.run(OUTPUTS, **dict(zip(INPUTS, inputs, strict=True)))

        return crop_stage.in_batches(run, self._image, xyxy, cropping)

    def _support(self, score: Array) -> Array:
        chance = np.clip(score, LEAST, 1 - LEAST)
        return self._settings.support_weight * np.log(chance / (1 - chance))

    def _calibrated(self, found: Detections) -> Detections:
        slope, shift = self._lines[(found.category[:, None] == self._names).argmax(axis=1)].T
        return replace(found, score=sigmoid(slope * found.score + shift))


def _with_sizes(objects: Detections, kinds: list[Category]) -> Detections:
    """A kind that was told its size fills the same pixels with that height."""
    told = np.array(
        [kind.size_lwh or size for kind, size in zip(kinds, objects.size_lwh, strict=True)]
    )
    scale = objects.pixels_per_metre * objects.size_lwh[:, 2] / told[:, 2]
    return replace(objects, size_lwh=told, pixels_per_metre=scale)
