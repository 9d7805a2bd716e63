"""How well a model finds little landmarks: the paper's detection rate, and what a robot needs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.perception import boxes
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.locator import Locator
from landprior_ros.progress import progress
from landprior_ros.samples import DONT_CARE, Keypoints, Sample

DISTANCES = (0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 5)  # of the curve, in tolerances
MISTAKEN = 3.0  # tolerances; a point that is farther off is on something else
ELLIPSES = (0.5, 0.9, 0.95)
PCP_DEVIATIONS = 1.5
Z_95 = 1.96


class Trial(NamedTuple):
    """One kind of landmark in one place: an object's box, or a whole image."""

    sample: Sample
    truth: Keypoints
    found: Landmarks  # every candidate, best first

    @property
    def errors(self) -> Array:
        """Candidate × true point, in the true point's units."""
        return np.linalg.norm(self.found.xy[:, None] - self.truth.xy, axis=-1) / self.truth.unit

    @property
    def best_error(self) -> float:
        return float(self.errors[:1].min(initial=np.inf))

    def is_within(self, pixels: Array) -> bool:
        """Whether the best guess is, of any true point."""
        return bool((self.errors[:1] * self.truth.unit <= pixels).any())

    def mahalanobis_sq(self, threshold: float, tolerance: float) -> Array:
        """Squared Mahalanobis distances of the reported points that are not mistaken."""
        if not len(self.truth):
            return np.zeros(0)
        rows = (self.found.score >= threshold) & (self.errors.min(axis=1) <= MISTAKEN * tolerance)
        offsets = (self.found.xy - self.truth.xy[self.errors.argmin(axis=1)])[rows]
        return np.einsum(
            "ni,nij,nj->n", offsets, np.linalg.inv(self.found.covariance[rows]), offsets
        )


def trials(samples: Sequence[Sample], locator: Locator) -> dict[str, list[Trial]]:
    """For each kind. The locator has threshold 0, and is given the labelled boxes."""
    card = locator.card
    results: dict[str, list[Trial]] = {name: [] for name in card.names}
    for sample in progress(samples, "locating"):
        labels = sample.labels
        truth = sample.landmarks(card.names, card.unit)
        rows = np.flatnonzero(labels.named(*card.within))
        found = locator(sample.image(), labels.xyxy[rows] if card.within else None)
        found = found[~boxes.contain(labels.xyxy[labels.named(DONT_CARE)], found.xy).any(axis=0)]
        places = [
            (truth[truth.box_index == r], found[found.box_index == i]) for i, r in enumerate(rows)
        ]
        for true, own in places if card.within else [(truth, found)]:
            for name in card.names:
                results[name].append(Trial(sample, true[true.named(name)], own[own.named(name)]))
    return results


def summarise(trials: Sequence[Trial], threshold: float, tolerance: float) -> dict[str, Any]:
    present = [trial for trial in trials if len(trial.truth)]
    errors = np.array([trial.best_error for trial in present])
    sure = [trial._replace(found=trial.found[trial.found.score >= threshold]) for trial in trials]
    near = [trial.errors <= tolerance for trial in sure]
    mahalanobis_sq = np.concatenate(
        [trial.mahalanobis_sq(threshold, tolerance) for trial in trials]
    )
    return {
        "tolerance": tolerance,
        "threshold": threshold,
        "detection_rate": {f"{d * tolerance:g}": share(errors <= d * tolerance) for d in DISTANCES},
        "reported": share([len(t.found) > 0 for t in sure if len(t.truth)]),
        "false_alarms": share([len(t.found) > 0 for t in sure if not len(t.truth)]),
        "found": share(np.concatenate([hits.any(axis=0) for hits in near])),
        "right": share(np.concatenate([hits.any(axis=1) for hits in near])),
        "pcp": share(
            [
                t.is_within(PCP_DEVIATIONS * t.truth.deviation)
                for t in present
                if np.isfinite(t.truth.deviation).all()
            ]
        ),
        "coverage": {f"{p:.0%}": share(mahalanobis_sq <= ellipse(p)) for p in ELLIPSES},
    }


def ellipse(probability: float) -> float:
    """The squared Mahalanobis distance that holds this much of a 2D Gaussian."""
    return float(-2 * np.log(1 - probability))


def share(outcomes: Sequence[bool] | Array) -> dict[str, Any]:
    """Per cent, with Wilson's 95% interval."""
    count = len(outcomes)
    hits = int(np.sum(outcomes))
    if not count:
        return {"of": 0}
    middle = (hits + Z_95**2 / 2) / (count + Z_95**2)
    half = Z_95 * np.sqrt(hits * (1 - hits / count) + Z_95**2 / 4) / (count + Z_95**2)
    percent, low, high = np.round(
        [100 * hits / count, 100 * (middle - half), 100 * (middle + half)], 1
    )
    return {"percent": float(percent), "interval": [abs(float(low)), float(high)], "of": count}


def format_summary(kind: str, summary: dict[str, Any]) -> str:
    sections = {
        f"{kind}: the best guess is within": summary["detection_rate"]
        | {"1.5 annotators' deviations (PCP)": summary["pcp"]},
        f"at threshold {summary['threshold']:g}": {
            "reported, where there is one": summary["reported"],
            "reported, where there is none": summary["false_alarms"],
            f"landmarks found within {summary['tolerance']:g}": summary["found"],
            f"reports within {summary['tolerance']:g}": summary["right"],
        },
        "the truth is in the ellipse of": summary["coverage"],
    }
    lines = []
    for title, rows in sections.items():
        lines.append(f"{title:40}{'%':>6}   95% interval    of")
        for name, row in rows.items():
            if row["of"]:
                low, high = row["interval"]
                lines.append(
                    f"  {name:38}{row['percent']:6.1f}  {low:5.1f} - {high:5.1f}{row['of']:6}"
                )
    return "\n".join(lines)
