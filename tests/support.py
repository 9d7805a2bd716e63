"""Rendered data in KITTI's layouts, and comparisons with ground truth."""

import os
import re
import shlex
import shutil
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest

from landprior_ros.evaluation.protocol import EASY
from landprior_ros.messages.common import header
from landprior_ros.perception import boxes
from landprior_ros.perception.viewpoint import wrap
from landprior_ros.synthetic.street import CAMERA

ROOT = Path(__file__).parents[1]
BASELINE = 0.06  # the colour camera is this far left of the rig's reference, as KITTI's is
PROJECTION = " ".join(map(str, (CAMERA.matrix @ np.c_[np.eye(3), [BASELINE, 0, 0]]).ravel()))
UNKNOWN = [-10, *[0] * 4, *[-1] * 3, *[-1000] * 3, -10]  # as KITTI writes each of a label's numbers
FIRST_STAMP = 1_317_042_504_067_930_880  # 2011-09-26 13:08:24.067930880 UTC


def require(condition, reason):
    """Skip what cannot run here, except in CI, where everything must."""
    if not condition:
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason, allow_module_level=True)


def label_lines(labels):
    for row in range(len(labels)):
        length, width, height = labels.size_lwh[row]
        bottom = labels.centre_xyz[row] + (-BASELINE, height / 2, 0)
        numbers = [
            labels.alpha[row],
            *labels.xyxy[row],
            height,
            width,
            length,
            *bottom,
            labels.rotation_y[row],
        ]
        numbers = np.where(np.isnan(numbers), UNKNOWN, numbers)
        start = f"{labels.category[row]} {labels.truncation[row]:.2f} {labels.occlusion[row]:.0f}"
        yield f"{start} {' '.join(f'{number:.3f}' for number in numbers)}\n"


def write_kitti_object(root, **splits):
    for folder in ("ImageSets", "training/image_2", "training/label_2", "training/calib"):
        (root / folder).mkdir(parents=True)
    names = (f"{number:06d}" for number in range(1000))
    for split, samples in splits.items():
        listed = dict(zip(samples, names, strict=False))
        (root / f"ImageSets/{split}.txt").write_text("\n".join(listed.values()))
        for sample, name in listed.items():
            cv2.imwrite(str(root / f"training/image_2/{name}.png"), sample.image())
            (root / f"training/label_2/{name}.txt").write_text("".join(label_lines(sample.labels)))
            (root / f"training/calib/{name}.txt").write_text(f"P2: {PROJECTION}\n")
    return root


def write_kitti_drive(day, samples):
    drive = day / "2011_09_26_drive_0001_sync"
    (drive / "image_02/data").mkdir(parents=True)
    for index, sample in enumerate(samples):
        cv2.imwrite(str(drive / f"image_02/data/{index:010d}.png"), sample.image())
    times = [f"2011-09-26 13:08:24.{index}67930880\n" for index in range(len(samples))]
    (drive / "image_02/timestamps.txt").write_text("".join(times))
    cameras = (
        f"calib_time: 09-Jan-2012 13:57:47\nR_rect_00: 1 0 0 0 1 0 0 0 1\nP_rect_02: {PROJECTION}\n"
    )
    (day / "calib_cam_to_cam.txt").write_text(cameras)
    (day / "calib_velo_to_cam.txt").write_text("R: 0 -1 0 0 0 -1 1 0 0\nT: 0 -0.08 -0.27\n")
    (day / "calib_imu_to_velo.txt").write_text("R: 1 0 0 0 1 0 0 0 1\nT: -0.81 0.32 -0.8\n")
    return drive


def with_poses_and_scans(drive, folder, scans):
    """A copy of a drive that heads north at 1 m a frame, with these N×4 scans."""
    drive = shutil.copytree(drive.parent, folder / "day") / drive.name
    (drive / "oxts/data").mkdir(parents=True)
    (drive / "velodyne_points/data").mkdir(parents=True)
    for index, scan in enumerate(scans):
        latitude = 49 + np.degrees(index / 6_378_137)
        (drive / f"oxts/data/{index:010d}.txt").write_text(f"{latitude} 8.4 100 0 0 {np.pi / 2} 0")
        np.float32(scan).tofile(drive / f"velodyne_points/data/{index:010d}.bin")
    return drive


def degrees_apart(a, b):
    return np.degrees(np.abs(wrap(np.asarray(a) - b)))


def pair_with_easy(labels, found, min_iou=0.7):
    """The plainly visible objects, and the detection on each. All of them must be found."""
    truth = labels[EASY.admits(labels)]
    overlap = boxes.iou(truth.xyxy, found.xyxy)
    assert len(truth)
    assert (overlap.max(axis=1, initial=0) > min_iou).all()
    return truth, found[overlap.argmax(axis=1)]


def assert_headings_agree(found, truth):
    assert degrees_apart(found, truth).max() < 20


DEPTH_FORMS = (
    "16UC1",
    "32FC1",
    "16UC1 big",
    "32FC1 big",
    "16UC1; compressedDepth png",
    "32FC1; compressedDepth",
)


def depth_message(make, metres, form, stamp_ns=0):
    stamped = header(make, stamp_ns, "eye")
    known = np.where(np.isfinite(metres), metres, 0)
    millimetres = (1000 * known).round().astype(np.uint16)
    if "compressed" in form:
        a = 10100.0
        b = -1009.0
        inverse = np.where(known > 0, a / np.maximum(known, 0.2) + b, 0).round().astype(np.uint16)
        png = cv2.imencode(".png", inverse if "32F" in form else millimetres)[1].ravel()
        data = np.r_[np.frombuffer(struct.pack("<iff", 0, a, b), np.uint8), png]
        return make("sensor_msgs/CompressedImage", header=stamped, format=form, data=data)
    values = metres.astype(np.float32) if "32F" in form else millimetres
    big = "big" in form
    rows = np.pad((values.byteswap() if big else values).view(np.uint8), [(0, 0), (0, 3 * big)])
    size = {"height": len(rows), "width": metres.shape[1], "step": rows.shape[1]}
    return make(
        "sensor_msgs/Image",
        header=stamped,
        encoding=form[:5],
        is_bigendian=int(big),
        data=rows.ravel(),
        **size,
    )


def tutorial_commands(page, *names):
    """The words of each `landprior` command of these names in a page of the docs."""
    lines = re.findall(
        r"^landprior (.*)", (ROOT / "docs" / page).read_text().replace("\\\n", ""), re.MULTILINE
    )
    return [
        words for words in (shlex.split(line, comments=True) for line in lines) if words[0] in names
    ]


def scan_of(depth, every=4):
    """Points on a rendering's surfaces, in its camera's frame."""
    rows, columns = np.mgrid[: len(depth) : every, : depth.shape[1] : every].reshape(2, -1)
    xyz = CAMERA.rays(np.c_[columns, rows] + 0.5) * depth[rows, columns, None]
    return xyz[np.isfinite(xyz).all(axis=1)]
