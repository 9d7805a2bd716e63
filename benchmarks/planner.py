"""What a planner gets: places, covariance, velocity, tracks and tilt, and the time they take.

    LANDPRIOR_DATA=… python benchmarks/planner.py [places speeds tracks tilts time]

Everything goes through `Pipeline.process`, at the model's own threshold. `tracks` needs
benchmarks/setup-peers.
"""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation
from timing import PEERS, milliseconds

from landprior_ros import Camera, Frame, Pipeline, load, up_from
from landprior_ros.arrays import Array
from landprior_ros.evaluation import overlaps
from landprior_ros.evaluation.kitti import Frames, precision_and_orientation
from landprior_ros.evaluation.protocol import MODERATE, Task
from landprior_ros.evaluation.tracks import steadiness
from landprior_ros.evaluation.uncertainty import ELLIPSOID, mahalanobis_sq, matches
from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.io.recordings.run import read_frames
from landprior_ros.perception import boxes, cuboid_fit, frustums
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.tracking import Tracker
from landprior_ros.perception.viewpoint import level_axes
from landprior_ros.samples import DONT_CARE, Labels
from landprior_ros.synthetic.street import CAMERA, Street

Labelled = Sequence[tuple[Labels, Frame]]

DATA = Path(os.environ.get("LANDPRIOR_DATA", ""))
CARS = load("cars")
SETTLED = 5  # sightings
PARKED = 0.5  # m/s, by the labels and the poses


@cache
def drive() -> Labelled:
    samples = read_dataset(DATA / "kitti/tracking/training/label_02/0001.txt", "val")
    frames = [frame for _, frame in read_frames(DATA / "kitti/raw")]
    return [(sample.labels, frame) for sample, frame in zip(samples, frames, strict=True)]


def stills() -> Labelled:
    labels = {sample.name: sample.labels for sample in read_dataset(DATA / "kitti_lidar", "val")}
    frames = read_frames(DATA / "kitti_lidar/training/image_2")
    return [(labels[name], frame) for name, frame in frames if name in labels]


def other_cameras() -> Labelled:
    samples = read_dataset(DATA / "other_cameras", "val")
    return [(sample.labels, Frame(sample.image(), camera=sample.camera)) for sample in samples]


def street(seed: int) -> Labelled:
    """Three seconds at 8 m/s, behind one car and toward another."""
    scene = Street(seed, traffic=[(1.5, 14, 10), (-1.7, 55, -7)])
    rows, columns = np.mgrid[:384:6, :1248:2].reshape(2, -1)
    rays = CAMERA.rays(np.c_[columns, rows] + 0.5)
    labelled = []
    for stamp in np.arange(30) / 10:
        view = scene.render(8 * stamp, stamp)
        pose = np.array([[0, 0, 1, 8 * stamp], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
        points = rays * view.depth[rows, columns, None]
        labelled.append((view.labels, Frame(view.image, stamp, CAMERA, pose, points=points)))
    return labelled


def every_fourth_beam(frame: Frame) -> Frame:
    """KITTI stores a scan beam by beam, each from right to left."""
    scan = frame.read_scan()
    beam = np.r_[0, np.diff(np.arctan2(scan.xyz[:, 0], scan.xyz[:, 2])) > 0.3].cumsum()
    return replace(frame, points=scan._replace(xyz=scan.xyz[beam % 4 == 0]))


SENSORS: dict[str, Callable[[Frame], Frame]] = {
    "64 beams": lambda frame: frame,
    "16 beams": every_fourth_beam,
    "no scan": lambda frame: replace(frame, points=None),
}


def processed(labelled: Labelled, sensors: str = "64 beams", track: bool = True) -> Frames:
    pipeline = Pipeline(CARS, track=track)
    change = SENSORS[sensors]
    return [(labels, pipeline.process(change(frame)).detections) for labels, frame in labelled]


def found_cars(frames: Frames) -> Iterator[tuple[Labels, Detections]]:
    for labels, found in frames:
        truth = labels[labels.named("car")]
        rows, columns = matches(truth, found)
        yield truth[rows], found[columns]


def joined(frames: Frames) -> tuple[Labels, Detections]:
    truths, founds = zip(*found_cars(frames), strict=True)
    return Labels.concatenate(truths), Detections.concatenate(founds)


def table(*heads: str) -> None:
    print(f"| {' | '.join(heads)} |\n{'| --- ' * len(heads)}|")


def places() -> None:
    heads = ("Moderate cars found", "Range error", "Miss", "Bird's-eye IoU > 0.7", "Bird's-eye AP")
    table("", *heads, "3D AP", "All cars in their ellipsoid", "Cut-off ones")
    sets = {"Drive": drive(), "Stills": stills()}
    runs = [(name, labelled, sensors) for name, labelled in sets.items() for sensors in SENSORS]
    for name, labelled, sensors in [*runs, ("Other cameras", other_cameras(), "no scan")]:
        frames = processed(labelled, sensors)
        truth, found = joined(frames)
        held = mahalanobis_sq(truth, found) < ELLIPSOID
        cut_off = held[truth.truncation > 0]
        counted = MODERATE.admits(replace(truth, occlusion=truth.occlusion % 3))  # 3 is unknown
        truth = truth[counted]
        found = found[counted]
        ranges = [np.linalg.norm(objects.centre_xyz, axis=1) for objects in (found, truth)]
        miss = np.linalg.norm(found.centre_xyz - truth.centre_xyz, axis=1)
        aps = [
            precision_and_orientation(frames, Task.usual("car"), MODERATE, overlap)[0].r40
            for overlap in (overlaps.from_above, overlaps.in_space)
        ]
        print(
            f"| {name}, {sensors} | {len(truth)} "
            f"| {np.median(np.abs(ranges[0] / ranges[1] - 1)):.1%} | {np.median(miss):.2f} m "
            f"| {np.mean(overlaps.from_above(truth, found).diagonal() > 0.7):.0%} "
            f"| {aps[0]:.1f} | {aps[1]:.1f} | {held.mean():.0%} of {len(held)} "
            f"| {cut_off.mean():.0%} of {len(cut_off)} |"
        )


def settled(frames: Frames) -> tuple[Labels, Detections]:
    """From each track's fifth sighting on, where it has a velocity."""
    sightings: Counter[int] = Counter()
    kept = []
    for labels, found in frames:
        sightings.update(found.track)
        old = np.array([sightings[track] >= SETTLED for track in found.track], bool)
        kept.append((labels, found[old & np.isfinite(found.velocity_xyz[:, 0])]))
    return joined(kept)


def parked_cars() -> list[int]:
    paths: dict[int, list[Array]] = {}
    for labels, frame in drive():
        for track, xyz in zip(labels.track, labels.centre_xyz, strict=True):
            paths.setdefault(track, []).append(np.r_[frame.stamp, frame.pose[:2] @ np.r_[xyz, 1]])
    spans = {track: path[-1] - path[0] for track, path in paths.items()}
    return [track for track, span in spans.items() if np.hypot(*span[1:]) < PARKED * span[0]]


def speeds() -> None:
    table("Median, 90th percentile", "Parked, drive", "Rendered, ahead", "Rendered, oncoming")
    streets = [street(seed) for seed in range(3)]
    for sensors in ("64 beams", "no scan"):
        truth, found = settled(processed(drive(), sensors))
        parked = np.linalg.norm(found.velocity_xyz[np.isin(truth.track, parked_cars())], axis=1)
        cells = ["{:.2f}, {:.2f} m/s".format(*np.quantile(parked, [0.5, 0.9]))]
        truths, founds = zip(*(settled(processed(own, sensors)) for own in streets), strict=True)
        true = Labels.concatenate(truths).velocity_xyz
        errors = np.linalg.norm(Detections.concatenate(founds).velocity_xyz - true, axis=1)
        for rows in (true[:, 2] > 0, true[:, 2] < 0):
            shares = errors[rows] / np.abs(true[rows, 2])
            cells.append("{:.0%}, {:.0%} off".format(*np.quantile(shares, [0.5, 0.9])))
        print(f"| {sensors} | {' | '.join(cells)} |")


def tracks() -> None:
    sys.path.append(str(PEERS / "tracking"))
    import supervision
    from trackers import ByteTrackTracker
    from trackers.eval import compute_hota_metrics, compute_identity_metrics

    def byte_tracked(**settings: float) -> Frames:
        tracker = ByteTrackTracker(frame_rate=10, **settings)
        frames = []
        for labels, found in bare:
            rows = np.arange(len(found))
            given = supervision.Detections(found.xyxy, confidence=found.score, data={"row": rows})
            kept = tracker.update(given)
            kept = kept[kept.tracker_id >= 0]
            own = found[np.asarray(kept.data.get("row", []), int)]
            frames.append((labels, replace(own, track=kept.tracker_id)))
        return frames

    def scored(labels: Labels, found: Detections) -> tuple[Array, Array, Array]:
        """Cars and vans count. As in KITTI, a detection in a DontCare region is excused."""
        truth = labels[labels.named("car", "van")]
        regions = labels.xyxy[labels.named(DONT_CARE)]
        counted = (boxes.coverage(found.xyxy, regions) <= 0.5).all(axis=1)
        counted[matches(truth, found)[1]] = True
        return truth.track, found.track[counted], boxes.iou(truth.xyxy, found.xyxy[counted])

    bare = processed(drive(), "no scan", track=False)
    eager = {"track_activation_threshold": 0, "high_conf_det_threshold": 0}
    contenders = {
        "No tracking": bare,
        "ByteTrack": byte_tracked(),
        "ByteTrack, starting tracks at once": byte_tracked(minimum_consecutive_frames=1, **eager),
        "Images alone": processed([(t, Frame(f.image, f.stamp)) for t, f in drive()]),
        "With poses": processed(drive(), "no scan"),
        "With poses and scans": processed(drive()),
    }
    table("", "HOTA", "IDF1", "Matches", "Id switches", "Flips", "Reversed")
    for name, frames in contenders.items():
        parts = list(zip(*(scored(*frame) for frame in frames), strict=True))
        hota = compute_hota_metrics(*parts)["HOTA"]
        idf1 = compute_identity_metrics(*parts)["IDF1"]
        counts = " | ".join(map(str, steadiness(frames, "car").values()))
        print(f"| {name} | {100 * hota:.1f} | {100 * idf1:.1f} | {counts} |")


def tilted(frame: Frame, pitch: float, roll: float) -> tuple[Frame, Array]:
    """As a camera with these angles would see it, and the rotation from that one to the true."""
    up = up_from(*np.radians([pitch, roll]))
    turn = level_axes(up)
    mapping = frame.camera.matrix @ turn @ np.linalg.inv(frame.camera.matrix)
    width, height = frame.size
    corners = np.array([[[0, 0], [width - 1, 0], [0, height - 1], [width - 1, height - 1]]], float)
    corners = cv2.perspectiveTransform(corners, mapping)[0]
    shift = np.eye(3)
    shift[:2, 2] = -corners.min(axis=0)
    size = (np.ptp(corners, axis=0) + 1).round().astype(int).tolist()
    image = cv2.warpPerspective(frame.image, shift @ mapping, size, borderValue=(114, 114, 114))
    return Frame(image, camera=Camera(shift @ frame.camera.matrix), up=up), turn.T


def tilts() -> None:
    table("Pitch, roll", "Of the cars found when level", "Range error", "Lean")
    labelled = [(labels, Frame(f.image, camera=f.camera)) for labels, f in drive()[::3]]
    pairs = list(found_cars(processed(labelled)))
    count = sum(len(truth) for truth, _ in pairs)
    for angles in ((0, 0), (20, 0), (-20, 0), (0, 20), (0, 90), (0, 180)):
        errors = []
        lean = 0.0
        for (truth, _), (_, level) in zip(pairs, labelled, strict=True):
            frame, to_level = tilted(level, *angles)
            found = Pipeline(CARS).process(frame).detections
            lean = max(lean, np.hypot(*(to_level @ found.axes)[:, ::2, 2].T).max(initial=0))
            # A tilted box is looser, so a car counts as found if a box is centred on its own.
            middles = level.camera.project(
                frame.camera.rays(boxes.centres(found.xyxy)) @ to_level.T
            )
            apart = (middles - boxes.centres(truth.xyxy)[:, None]) / boxes.sizes(truth.xyxy)[
                :, None
            ]
            for xyz, shares in zip(truth.centre_xyz, np.abs(apart).max(axis=2), strict=True):
                if shares.min(initial=1) < 0.35:
                    distance = np.linalg.norm(found.centre_xyz[shares.argmin()])
                    errors.append(abs(distance / np.linalg.norm(xyz) - 1))
        print(
            f"| {angles[0]}°, {angles[1]}° | {len(errors) / count:.0%} "
            f"| {np.median(errors):.1%} | {np.degrees(lean):.1f}° |"
        )


def time() -> None:
    """The drive's busiest frame, filled up to 10 cars, and its scan turned into a full circle."""
    busiest = int(np.argmax([len(labels) for labels, _ in drive()]))
    frame = drive()[busiest][1]
    cars = Pipeline(CARS).process(replace(frame, points=None)).detections
    cars = cars[np.arange(10) % len(cars)]
    ahead = frame.read_scan().xyz
    turns = [Rotation.from_euler("y", angle, degrees=True) for angle in (0, 90, 180, 270)]
    circle = np.concatenate([turn.apply(ahead) for turn in turns]).astype(np.float32)
    points = np.resize(circle, (120_000, 3))
    tracker = Tracker()

    def fuse_and_track(index: int) -> None:
        inside = frustums.from_scan(points, cars.xyxy, frame.camera)
        tracker(cuboid_fit.fitted(cars, inside, 0.1), frame.image, index / 10, frame.pose)

    times = milliseconds({"detect": lambda _: CARS(frame.image), "fuse": fuse_and_track}, 100)
    print(
        f"120,000 points, 10 cars and their tracks take {times['fuse'] / times['detect']:.2f} of "
        f"the detector's time ({times['fuse']:.1f} and {times['detect']:.1f} ms)"
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (places, speeds, tracks, tilts, time)}
    if "LANDPRIOR_DATA" not in os.environ or not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    for name in sys.argv[1:] or parts:
        parts[name]()
        print()
