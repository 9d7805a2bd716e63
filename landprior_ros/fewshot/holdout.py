"""How a taught category does on photos that it was not taught from, and what would help it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.evaluation.ranking import match
from landprior_ros.files import staged
from landprior_ros.perception import boxes, warps
from landprior_ros.perception.detections import Detections
from landprior_ros.samples import DONT_CARE, Sample

OVERLAP = 0.5
MIN_F1 = 0.2  # below it, a category is of no use
MIN_EXAMPLES = 4  # fewer cannot show that
ENOUGH = 40  # examples, beyond which more of the same add little
TILE = 128  # pixels
TILES = 12  # in a row of the sheet
CONTEXT = 0.4  # of a box's size, on each side


class Instance(NamedTuple):
    photo: Sample
    xyxy: Array
    score: float = np.nan


@dataclass(frozen=True, eq=False)
class Outcome:
    name: str
    hits: list[Instance]
    misses: list[Instance]
    false_alarms: list[Instance]
    held_out: bool = True  # false if all examples were in one photo, which it was scored on

    @classmethod
    def of(cls, name: str, frames: Sequence[tuple[Sample, Detections]]) -> "Outcome":
        outcome = cls(name, [], [], [])
        for photo, found in frames:
            truth = photo.labels[photo.labels.named(name)]
            own = found[found.named(name)]
            taken = match(own, truth, OVERLAP)
            ignored = boxes.coverage(own.xyxy, photo.labels.xyxy[photo.labels.named(DONT_CARE)])
            for box, score, label, shares in zip(own.xyxy, own.score, taken, ignored, strict=True):
                if label >= 0 or shares.max(initial=0) <= OVERLAP:
                    cases = outcome.hits if label >= 0 else outcome.false_alarms
                    cases.append(Instance(photo, box, score))
            outcome.misses.extend(
                Instance(photo, box) for box in np.delete(truth.xyxy, taken[taken >= 0], 0)
            )
        return outcome

    @property
    def examples(self) -> int:
        return len(self.hits) + len(self.misses)

    @property
    def precision(self) -> float:
        return len(self.hits) / max(len(self.hits) + len(self.false_alarms), 1)

    @property
    def recall(self) -> float:
        return len(self.hits) / self.examples

    @property
    def f1(self) -> float:
        return 2 * len(self.hits) / (self.examples + len(self.hits) + len(self.false_alarms))

    @property
    def is_useless(self) -> bool:
        return self.f1 < MIN_F1 and (self.examples >= MIN_EXAMPLES or not self.held_out)

    def above(self, threshold: float) -> "Outcome":
        lost = [Instance(*case[:2]) for case in self.hits if case.score < threshold]
        return replace(
            self,
            hits=[case for case in self.hits if case.score >= threshold],
            misses=self.misses + lost,
            false_alarms=[case for case in self.false_alarms if case.score >= threshold],
        )

    def describe(self) -> str:
        where = "held out" if self.held_out else "on the one photo that it was taught from"
        reports = len(self.hits) + len(self.false_alarms)
        figures = (
            f"{where}: precision {self.precision:.0%} ({len(self.hits)} of {reports}), "
            f"recall {self.recall:.0%} ({len(self.hits)} of {self.examples})"
        )
        return "\n  ".join([figures, *(f"label next: {advice}" for advice in self._advice())])

    def _advice(self) -> list[str]:
        advice = []
        if self.examples < ENOUGH:
            advice.append(f"more photos of it, in other places; there are {self.examples} examples")
        if self.misses:
            missed, found = (
                np.median([boxes.heights(case.xyxy) for case in cases or self.misses])
                for cases in (self.misses, self.hits)
            )
            size = "smaller " if missed < 0.6 * found else "larger " if found < 0.6 * missed else ""
            advice.append(f"{size}ones like those missed in {_worst(self.misses)}")
        if self.false_alarms:
            advice.append(
                f"any that lack a label in {_worst(self.false_alarms)}; "
                "or else more photos of what was taken for it there"
            )
        return advice


def write_sheet(outcomes: Sequence[Outcome], path: Path) -> None:
    """For each category, a row each of hits, misses and false alarms."""
    rows = []
    for outcome in outcomes:
        for title, cases, colour in (
            ("hits", outcome.hits, (80, 220, 80)),
            ("misses", outcome.misses, (255, 170, 60)),
            ("false alarms", outcome.false_alarms, (70, 70, 255)),
        ):
            row = np.zeros((24 + TILE * bool(cases), TILES * TILE, 3), np.uint8)
            _write(row, f"{outcome.name}, {title}: {len(cases)}", colour)
            ranked = sorted(cases, key=lambda case: -case.score)
            shown = np.linspace(0, len(cases) - 1, min(len(cases), TILES)).astype(int)
            for place, index in enumerate(shown):
                row[-TILE:, place * TILE :][:, :TILE] = _tile(ranked[index], colour)
            rows.append(row)
    with staged(path) as draft:
        draft.write_bytes(cv2.imencode(".jpg", np.vstack(rows))[1].tobytes())


def _tile(case: Instance, colour: tuple[int, int, int]) -> Image:
    side = boxes.sizes(case.xyxy).max()
    square = np.tile(boxes.centres(case.xyxy), 2) + side / 2 * np.array([-1, -1, 1, 1])
    tile = warps.crops(case.photo.image(), square[None], TILE, CONTEXT)[0]
    half = boxes.sizes(case.xyxy) / side * TILE / (2 + 4 * CONTEXT)
    cv2.rectangle(tile, *np.int32([TILE / 2 - half, TILE / 2 + half]).tolist(), colour, 2)
    _write(tile, "" if np.isnan(case.score) else f"{case.score:.2f}", colour)
    return tile


def _write(image: Image, text: str, colour: tuple[int, int, int]) -> None:
    cv2.putText(image, text, (4, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.55, colour, 1, cv2.LINE_AA)


def _worst(cases: Sequence[Instance]) -> str:
    return ", ".join(name for name, _ in Counter(c.photo.name for c in cases).most_common(3))
