"""All measures of one category, as plain data and as text."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from landprior_ros.evaluation import overlaps
from landprior_ros.evaluation.breakdown import NEAR, by_scene, by_view, distance_error
from landprior_ros.evaluation.kitti import Frames, RecallCurve, precision_and_orientation
from landprior_ros.evaluation.protocol import DIFFICULTIES, UNKNOWN_OCCLUSION, UNOCCLUDED, Task
from landprior_ros.evaluation.ranking import rank
from landprior_ros.model.card import VIEWS
from landprior_ros.perception.detections import Detections
from landprior_ros.samples import Labels

KITTI_TITLES = {"ap_2d": "AP", "aos": "AOS", "ap_bev": "bird's-eye AP", "ap_3d": "3D AP"}
PAPER_TITLES = {"ap": "AP", "vp": "VP", "ap_vp_discrete": "AP+VP-D", "ap_vp_continuous": "AP+VP-C"}
PAPER_OVERLAPS = (0.5, 0.7)
PARTS = {"by_view": ["objects", "recall", "oriented"], "by_scene": ["objects", "AP", "AOS"]}

Summary = dict[str, Any]  # JSON


def summarise(frames: Frames, task: Task, scenes: Sequence[str] = ()) -> Summary:
    """Measures that the labels or the detections say nothing about are left out."""
    truth = Labels.concatenate([labels[labels.named(task.category)] for labels, _ in frames])
    found = Detections.concatenate([found[found.named(task.category)] for _, found in frames])
    angles = all(np.isfinite(objects.alpha).any() for objects in (truth, found))
    spatial = all(objects.has_cuboid.any() for objects in (truth, found))

    summary: Summary = {"iou": task.min_overlap}
    summary["objects"] = [int(level.admits(truth).sum()) for level in DIFFICULTIES.values()]
    kinds = {"ap_2d": overlaps.in_image}
    kinds |= {"ap_bev": overlaps.from_above, "ap_3d": overlaps.in_space} if spatial else {}
    for key, overlap in kinds.items() if any(summary["objects"]) else ():
        curves = [
            precision_and_orientation(frames, task, d, overlap) for d in DIFFICULTIES.values()
        ]
        summary[key] = _means([precision for precision, _ in curves], summary["objects"])
        if angles and key == "ap_2d":
            summary["aos"] = _means([orientation for _, orientation in curves], summary["objects"])

    frames = with_unknown_as_visible(frames)
    rankings = {
        iou: rank(frames, Task.usual(task.category, iou), UNOCCLUDED) for iou in PAPER_OVERLAPS
    }
    measures = list(PAPER_TITLES) if angles else ["ap"]
    if rankings[PAPER_OVERLAPS[0]].positives:
        summary["paper"] = {
            str(iou): {measure: round(getattr(ranking, measure), 2) for measure in measures}
            for iou, ranking in rankings.items()
        }
    if angles and "paper" in summary:
        summary["view_confusion"] = rankings[PAPER_OVERLAPS[0]].confusion.tolist()
    if spatial:
        summary |= distance_error(frames, task)
    parts = {
        "by_view": by_view(frames, task) if angles else {},
        "by_scene": by_scene(frames, task, scenes),
    }
    return summary | {key: part for key, part in parts.items() if part}


def with_unknown_as_visible(frames: Frames) -> Frames:
    """KITTI's own table leaves out objects of unknown occlusion. Elsewhere they count."""
    return [
        (replace(labels, occlusion=labels.occlusion % UNKNOWN_OCCLUSION), found)
        for labels, found in frames
    ]


def format_summary(category: str, summary: Summary) -> str:
    lines = []
    if own := summary.get("at_threshold"):
        lines.append(f"{category}, every object, IoU 0.5")
        lines += [_row(f"  {name.replace('_', ' ')}", [value]) for name, value in own.items()]
        names = ", ".join(f"{name} {count}" for name, count in summary["reported_as"].items())
        lines += [f"  reported as: {names}", ""]
    lines.append(_row(f"{category}, KITTI, IoU {summary['iou']}", list(DIFFICULTIES)))
    lines.append(_row("  objects", summary["objects"]))
    if not any(summary["objects"]):
        lines.append("  KITTI counts only objects above 25 pixels whose occlusion is known")
    for points in (40, 11):
        for key in filter(summary.__contains__, KITTI_TITLES):
            lines.append(
                _row(f"  {KITTI_TITLES[key]}, {points} points", summary[key][f"r{points}"])
            )

    if "distance_error" in summary:
        lines.append(_row(f"  distance error to {NEAR} m, %", [summary["distance_error"]]))
    for key, titles in PARTS.items():
        if key in summary:
            lines += ["", _row(f"moderate, {key.replace('_', ' ')}", titles)]
            lines += [_row(f"  {name[-27:]}", row) for name, row in summary[key].items()]

    if "paper" in summary:
        measures = summary["paper"][str(PAPER_OVERLAPS[0])]
        lines += ["", _row(f"{category}, unoccluded", [PAPER_TITLES[key] for key in measures])]
        lines += [_row(f"  IoU {iou}", list(row.values())) for iou, row in summary["paper"].items()]
    if "view_confusion" in summary:
        degrees = [f"{view * 360 // len(VIEWS)}°" for view in range(len(VIEWS))]
        lines += ["", _row("true view ↓, reported →", degrees, width=6)]
        for name, angle, counts in zip(VIEWS, degrees, summary["view_confusion"], strict=True):
            lines.append(_row(f"  {angle:>4} {name}", counts, width=6))
    return "\n".join(lines)


def _means(curves: list[RecallCurve], objects: list[int]) -> dict[str, list[float | None]]:
    """None for a difficulty that has no object."""
    return {
        points: [
            round(getattr(c, points), 2) if n else None
            for c, n in zip(curves, objects, strict=True)
        ]
        for points in ("r40", "r11")
    }


def _row(title: str, cells: list[Any], width: int = 10) -> str:
    texts = (
        f"{cell:.2f}" if isinstance(cell, float) else str("" if cell is None else cell)
        for cell in cells
    )
    return title.ljust(30) + "".join(text.rjust(width) for text in texts)
