"""KITTI's raw drives with their tracklets, which are 3D boxes in the laser scanner's frame."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import Problems
from landprior_ros.files import files_in
from landprior_ros.io.labels.kitti_calibration import (
    read_camera,
    read_matrix,
    read_motion,
    scanner_to_camera,
)
from landprior_ros.io.labels.kitti_tracking import name_frames_without_image
from landprior_ros.io.labels.parsing import child_numbers, parse_numbers, read_xml
from landprior_ros.io.labels.shapes import size_of
from landprior_ros.perception import boxes, cuboids
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.images import IMAGE_SUFFIXES
from landprior_ros.perception.viewpoint import bearing, wrap
from landprior_ros.samples import Labels, Sample

FILE = "tracklet_labels.xml"
NEAR = 0.1  # metres; corners behind the camera are brought forward to this
UNKNOWN_OCCLUSION = 3


def tracklet_files(path: Path) -> list[Path]:
    """Of a drive, a day, or a folder of days."""
    nested = (file for depth in range(3) for file in path.glob("*/" * depth + FILE))
    return [path] if path.name == FILE else sorted(nested)


def read_tracklets(path: Path) -> list[Sample]:
    drive = path.absolute().parent
    day = drive if (drive / "calib_cam_to_cam.txt").exists() else drive.parent
    camera = read_camera(day / "calib_cam_to_cam.txt")
    rectification = read_matrix(day / "calib_cam_to_cam.txt", ("R_rect_00",), (3, 3))
    motion = scanner_to_camera(camera, rectification, read_motion(day / "calib_velo_to_cam.txt"))
    frames = defaultdict(list)
    samples = []
    with Problems() as problems:
        for track, item in enumerate(read_xml(path).findall("tracklets/item")):
            with problems.noted():
                first, *size = child_numbers(item, "first_frame", "l", "w", "h")
                for frame, pose in enumerate(item.findall("poses/item"), start=int(first)):
                    frames[frame].append(
                        _placed(item.findtext("objectType", ""), track, size, pose, motion)
                    )
    for image in files_in(drive / "image_02/data", IMAGE_SUFFIXES):
        frame = int(parse_numbers(str(image), ["its name"], [image.stem])[0])
        labels = _as_seen(Labels.concatenate(frames.pop(frame, [])), camera, size_of(image))
        samples.append(Sample(f"{drive.name}_{image.stem}", image, labels, drive.name, camera))
    name_frames_without_image(path, frames)
    return samples


def _placed(name: str, track: int, size_lwh: list[float], pose: Element, motion: Array) -> Labels:
    x, y, bottom, yaw, occlusion = child_numbers(pose, "tx", "ty", "tz", "rz", "occlusion")
    forward = motion[:, :3] @ [np.cos(yaw), np.sin(yaw), 0]
    return Labels(
        [name.replace("Person (sitting)", "Person_sitting")],
        size_lwh=size_lwh,
        centre_xyz=motion @ [x, y, bottom + size_lwh[2] / 2, 1],
        rotation_y=np.arctan2(-forward[2], forward[0]),
        track=[track],
        occlusion=[occlusion if 0 <= occlusion <= 2 else UNKNOWN_OCCLUSION],
    )


def _as_seen(labels: Labels, camera: Camera, size: tuple[int, int]) -> Labels:
    labels = labels[labels.centre_xyz[:, 2] > NEAR]
    corners = np.maximum(cuboids.corners(labels), (-np.inf, -np.inf, NEAR))
    outline = camera.project(corners.reshape(-1, 3)).reshape(-1, 8, 2)
    whole = np.c_[outline.min(axis=1), outline.max(axis=1)]
    xyxy = boxes.clipped(whole, *size)
    alpha = wrap(labels.rotation_y - bearing(labels.centre_xyz))
    truncation = 1 - boxes.areas(xyxy) / np.maximum(boxes.areas(whole), boxes.TINY)
    return camera.observe(replace(labels, xyxy=xyxy, alpha=alpha, truncation=truncation))[
        truncation < 1
    ]
