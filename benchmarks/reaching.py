"""How well landmarks are placed: cars' handles on KITTI, and a switch in a rendered walk.

    LANDPRIOR_DATA=… python benchmarks/reaching.py [handles walks]

Everything goes through `Pipeline.process`, at the models' own thresholds.
"""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from landprior_ros import Frame, Pipeline, load
from landprior_ros.arrays import Array
from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.io.recordings.run import read_frames
from landprior_ros.perception import boxes
from landprior_ros.samples import Labels

sys.path.append(str(Path(__file__).parents[1]))
from tests import walks as scene

DATA = Path(os.environ.get("LANDPRIOR_DATA", ""))
# KITTI labels no handles. The doors are this part of a box's side, in shares of the box from its
# middle: the middle half of its length, and from 45% to 75% of its height.
DOORS = np.reshape(
    np.meshgrid(np.linspace(-0.25, 0.25, 81), 0.5, np.linspace(-0.05, 0.25, 25)), (3, -1)
).T
MIN_OVERLAP = 0.5
WALKS = 10


def doors_of(car: Labels) -> Array:
    """Points on the side that faces the camera."""
    axes = car.axes[0]
    side = -np.sign(car.centre_xyz[0] @ axes[:, 1])
    return (DOORS * car.size_lwh * (1, side, 1)) @ axes.T + car.centre_xyz


def misses(labelled: Iterable[tuple[Labels, Frame]]) -> Array:
    """For each handle: its car's truncation, and how far it is from the doors, in metres and in σ.

    The first is NaN if its box is on no labelled vehicle, and the others if it is not placed.
    """
    pipeline = Pipeline("cars", "door_handles")
    rows = []
    for labels, frame in labelled:
        result = pipeline.process(frame)
        found = result.landmarks
        cars = labels[labels.has_cuboid]
        for row in range(len(found)):
            # One that has no box is held against the labelled box that it lies in.
            overlap = boxes.contain(cars.xyxy, found.xy[[row]])[:, 0] * 1.0
            if (box := found.box_index[row]) >= 0:
                overlap = boxes.iou(result.detections.xyxy[[box]], cars.xyxy)[0]
            if overlap.max(initial=0) < MIN_OVERLAP:
                rows.append([np.nan] * 3)
                continue
            car = cars[overlap.argmax()]
            distances = [np.nan] * 2
            if found.is_placed[row]:
                miss = doors_of(car) - found.xyz[row]
                squares = (miss * np.linalg.solve(found.covariance_xyz[row], miss.T).T).sum(axis=1)
                distances = [np.linalg.norm(miss, axis=1).min(), np.sqrt(squares.min())]
            rows.append([car.truncation[0], *distances])
    return np.array(rows)


def handles(split: str = "val") -> None:
    samples = read_dataset(DATA / "kitti/object", split)
    stills = misses((s.labels, Frame(s.image(), camera=s.camera)) for s in samples)
    labels = {sample.name: sample.labels for sample in read_dataset(DATA / "kitti_lidar", split)}
    frames = read_frames(DATA / "kitti_lidar/training/image_2")
    scanned = misses((labels[name], frame) for name, frame in frames if name in labels)
    print("| | Handles | In 3D | Of those, beyond 3σ | Miss: median, 90th percentile |")
    print("| --- " * 5 + "|")
    sets = {
        "Camera alone": stills,
        "Its cut-off cars": stills[stills[:, 0] > 0],
        "With a scan": scanned,
    }
    for name, rows in sets.items():
        _, metres, sigmas = rows[np.isfinite(rows[:, 1])].T
        print(
            f"| {name} | {np.isfinite(rows[:, 0]).sum()} | {len(metres)} "
            f"| {(sigmas > 3).sum()} ({np.mean(sigmas > 3):.1%}) "
            f"| {np.median(metres):.2f}, {np.quantile(metres, 0.9):.2f} m |"
        )
    print(f"\n{np.isnan(stills[:, 0]).sum()} more are on no labelled vehicle, and are left out.")


def walks() -> None:
    switches = load("light_switches")
    poses = scene.approach()
    poses += scene.turn_away(poses[-1])
    print("| | Walks with one id | Final error: median, worst | Its stated deviation |")
    print("| --- " * 4 + "|")
    rows: dict[str, list[tuple[bool, float, float]]] = {"With depth": [], "Without": []}
    for seed in range(WALKS):
        rng = np.random.default_rng(seed)
        views = [scene.view(pose, rng) for pose in poses]
        for name, own in rows.items():
            pipeline = Pipeline(switches)
            ids = set()
            for index, view in enumerate(views):
                depth = view.depth if name == "With depth" else None
                frame = Frame(view.image, index / 10, scene.CAMERA, view.pose, depth=depth)
                result = pipeline.process(frame)
                ids.update(result.landmarks.id)
            known = result.landmark_map
            error = np.linalg.norm(known.xyz - scene.TARGET, axis=1).min(initial=np.inf)
            variance = known.covariance_xyz.trace(axis1=1, axis2=2).min(initial=np.inf)
            own.append((len(ids) == 1, 1000 * error, 1000 * np.sqrt(variance)))
    for name, own in rows.items():
        single, errors, deviations = np.transpose(own)
        print(
            f"| {name} | {single.sum():.0f} of {WALKS} "
            f"| {np.median(errors):.1f}, {errors.max():.1f} mm | {np.median(deviations):.1f} mm |"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (handles, walks)}
    names = sys.argv[1:] or parts
    if not set(names) <= set(parts) or ("handles" in names and "LANDPRIOR_DATA" not in os.environ):
        sys.exit(__doc__)
    for name in names:
        parts[name]()
        print()
