"""The detector: an image in, objects with their viewpoint out."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from landprior_ros.arrays import Array, Image
from landprior_ros.cores import serial_blas
from landprior_ros.errors import InputError
from landprior_ros.model.card import Category, DetectorCard
from landprior_ros.perception import boxes as rectangles
from landprior_ros.perception import crop_stage, taught_stage
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.close_ups import overview_of, with_close_ups
from landprior_ros.perception.cuboids import located
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.heads import Candidates
from landprior_ros.perception.image_plane import moved
from landprior_ros.perception.images import check_image, shrunk
from landprior_ros.perception.options import Configured
from landprior_ros.perception.suppression import cross_class_nms, nms, suppress

MIN_SIDE = 1.0  # pixels of a box that must lie in the image
HEADING = ("alpha", "heading_confidence")
METRIC = ("size_lwh", "centre_xy", "pixels_per_metre")

Refine = Callable[[Detections, Array], Detections]  # proposals, and their logits for each view


class Detector(Configured[DetectorCard]):
    card_type = DetectorCard

    @cached_property
    def _trained(self) -> list[str]:
        return [category.name for category in self.card.categories if not category.prior]

    @cached_property
    def _taught(self) -> list[Category]:
        return [category for category in self.card.on_crops if category.name in self.thresholds]

    @serial_blas()
    def __call__(
        self, image: Image, camera: Camera | None = None, boxes: ArrayLike | None = None
    ) -> Detections:
        """Objects in an H×W×3 uint8 BGR image, best first. A camera also places them in 3D.

        Given another detector's N×4 `boxes`, it describes those instead: one row each, in order.
        """
        check_image(image)
        found = self._found(image) if boxes is None else self._described(image, boxes)
        size = image.shape[1], image.shape[0]
        return located(found, camera, size, self.card.width_share) if camera else found

    def warm_up(self) -> None:
        image = np.zeros((128, 128, 3), np.uint8)
        self(image)
        if self.card.crops:
            self(image, boxes=[0, 0, 64, 64])  # through the later stages too

    def candidates(self, image: Image) -> Candidates:
        outputs = Candidates._fields if self.card.crops else Candidates._fields[:-1]
        return Candidates(*self.model.run(outputs, image=np.ascontiguousarray(image)))

    def known(self, image: Image) -> tuple[Detections, Candidates, dict[str, Detections]]:
        """All but what the taught stage names; and for it, the candidates and each bank's objects.

        The candidates' anchors are in the image's pixels too.
        """
        card = self.card
        small = shrunk(image, self.max_pixels)

        def refine(proposals: Detections, views: Array) -> Detections:
            assert card.crops
            xyxy = _rescaled(proposals, small, image).xyxy
            outputs = crop_stage.run_crops(self.model, image, xyxy, card.crops)
            proposals = _rescaled(proposals, small, small)
            return crop_stage.refined(proposals, views, outputs, card.crops, self._trained)

        candidates = self.candidates(small)
        by_bank = _by_bank(candidates, card, self.thresholds, refine)
        found = _merged(by_bank, card, self.thresholds)
        if card.close_ups and (copy := overview_of(small, candidates, card.close_ups)) is not None:
            coarse = self.candidates(copy)
            coarse = coarse._replace(score=coarse.score**card.close_ups.power)
            large = _rescaled(objects_among(coarse, card, self.thresholds), copy, small)
            found = with_close_ups(
                found, large, card.close_ups, card.suppression.cross_class_overlap
            )
        parents = {kind.group for kind in self._taught if kind.is_kind}
        return (
            _rescaled(found, small, image),
            candidates._replace(anchor=candidates.anchor * len(image) / len(small)),
            {bank: _rescaled(by_bank[bank], small, image) for bank in parents},
        )

    def _found(self, image: Image) -> Detections:
        found, candidates, parents = self.known(image)
        if self._taught:
            stage = taught_stage.TaughtStageRun(self.model, image, self.thresholds)
            others = stage.others(candidates, found)
            found = Detections.concatenate([stage.with_kinds(found, parents), others])
            found = _without_guesses(found[np.argsort(-found.score, kind="stable")], self.card)
        return found[rectangles.sizes(found.xyxy).min(axis=1) >= MIN_SIDE]

    def _described(self, image: Image, boxes: ArrayLike) -> Detections:
        if not self.card.crops:
            raise InputError(f"{self.model.origin} has no per-object stage, so it takes no boxes")
        given = rectangles.checked(boxes)
        if not len(given):
            return Detections.empty()
        xyxy = rectangles.clipped(given, *image.shape[1::-1])
        outputs = crop_stage.run_crops(self.model, image, xyxy, self.card.crops)
        found = crop_stage.described(xyxy, outputs, self.card.crops, self._trained)
        if self._taught:
            found = taught_stage.TaughtStageRun(self.model, image, self.thresholds).renamed(found)
        return _without_guesses(replace(found, xyxy=given), self.card)


def objects_among(
    candidates: Candidates, card: DetectorCard, thresholds: Mapping[str, float]
) -> Detections:
    """By the dense stage alone. `thresholds` has the names that are wanted."""
    return _merged(_by_bank(candidates, card, thresholds), card, thresholds)


def _by_bank(
    candidates: Candidates,
    card: DetectorCard,
    thresholds: Mapping[str, float],
    refine: Refine | None = None,
) -> dict[str, Detections]:
    """Each object once, down to the lowest score that a wanted category has a use for."""
    lowest: dict[str, float] = {}
    for category in card.categories:
        if category.name in thresholds and (category.is_kind or not category.calibration):
            own = thresholds[category.name]
            own = card.taught.parent_score if card.taught and category.is_kind else own
            lowest[category.bank] = min(own, lowest.get(category.bank, 1))
    trained = {category.bank for category in card.categories if not category.prior}
    found = {}
    for bank, score in lowest.items():
        index = card.banks.index(bank)
        if refine and card.crops and bank in trained:
            found[bank] = _refined(candidates, index, card, score, refine)
        else:
            name = next(category.name for category in card.categories if category.bank == bank)
            voters = candidates.detections(index, name, card.suppression.voter_score * score)
            found[bank] = suppress(voters, score, card.suppression)[0]
    return found


def _merged(
    by_bank: Mapping[str, Detections], card: DetectorCard, thresholds: Mapping[str, float]
) -> Detections:
    """Each object that passes its threshold once, under one name, best first."""
    parts = [found[found.passing(thresholds)] for found in by_bank.values()]
    found = parts[0] if len(parts) == 1 else Detections.concatenate(parts)
    if sum(map(bool, map(len, parts))) > 1:
        # Whatever the threshold, only what the model itself would report removes another.
        contending = found.passing(card.thresholds)
        taught = np.isin(found.category, [c.name for c in card.categories if c.prior])
        found = found[~cross_class_nms(found, contending, taught, card.suppression)]
    return _without_guesses(found[np.argsort(-found.score, kind="stable")], card)


def _refined(
    candidates: Candidates, bank: int, card: DetectorCard, threshold: float, refine: Refine
) -> Detections:
    assert card.crops and candidates.view_logits is not None
    # A weaker proposal could not reach the threshold, whatever its crop scored.
    lowest = threshold ** (1 / card.crops.dense_score)
    voters = candidates.detections(bank, card.banks[bank], card.suppression.voter_score * lowest)
    proposals, votes = suppress(voters, lowest, card.suppression, card.crops.proposals)
    if not len(proposals):
        return proposals
    views = votes @ candidates.view_logits[bank, : len(voters)]
    found = refine(proposals, views)
    # A box that moved far was cropped badly, so it is cropped again where it now is.
    overlap = rectangles.iou(proposals.xyxy, found.xyxy).diagonal()
    large = rectangles.heights(found.xyxy) >= card.crops.recrop_height
    if len(again := np.flatnonzero(large & (overlap < card.crops.settled))):
        own = found[again]
        better = replace(proposals[again], xyxy=own.xyxy)
        found = found.updated(again, refine(better, views[again]))
    return found[nms(found.xyxy, found.score, card.suppression.overlap)]


def _without_guesses(found: Detections, card: DetectorCard) -> Detections:
    """Blank what a category was never told."""
    blanked = {}
    for columns, told in ((HEADING, "has_heading"), (METRIC, "has_size")):
        rows = ~found.named(*(c.name for c in card.categories if getattr(c, told)))
        for name in columns if rows.any() else ():
            blanked[name] = getattr(found, name).copy()
            blanked[name][rows] = np.nan
    return replace(found, **blanked) if blanked else found


def _rescaled(found: Detections, seen: Image, whole: Image) -> Detections:
    height, width = whole.shape[:2]
    if seen is not whole:
        found = moved(found, (width / seen.shape[1], height / seen.shape[0]))
    return replace(found, xyxy=rectangles.clipped(found.xyxy, width, height))
