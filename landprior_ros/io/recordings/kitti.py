"""KITTI raw drives and tracking sequences as streams: the left colour camera, and its mount."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.files import files_in, read_lines
from landprior_ros.io.labels.kitti_calibration import (
    read_camera,
    read_matrix,
    read_motion,
    scanner_to_camera,
)
from landprior_ros.io.recordings.pictures import read_with
from landprior_ros.io.recordings.stream import Frame, Stream, stamp_at
from landprior_ros.messages.transforms import Transform
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.images import IMAGE_SUFFIXES

CAMERA_FRAME = "camera_color_left"  # optical axes; the names are kitti2bag's
# On the ground under the middle of the 2.71 m wheelbase, from KITTI's drawing of the vehicle.
IMU_MOUNT = Transform("base_link", "imu_link", (-1.405, 0.32, 0.93), (0, 0, 0, 1))


def find_drives(folder: Path) -> list[Path]:
    """The image folders of the drives or sequences that `folder` is, holds or is part of."""
    if folder.parent.name == "image_02" and (folder.name == "data" or folder.name.isdigit()):
        return [folder]
    depths = ("image_02", "*/image_02", "*/*/image_02")
    cameras = [folder] if folder.name == "image_02" else [c for d in depths for c in folder.glob(d)]
    return sorted(p for c in cameras for p in c.glob("*/") if p.name == "data" or p.name.isdigit())


def open_drive(images: Path) -> Stream:
    paths = files_in(images, IMAGE_SUFFIXES)
    if not paths:
        raise InputError(f"{images}: no images here")
    if odd := [path for path in paths if not path.stem.isdigit()]:
        raise InputError(f"{odd[0]}: a KITTI frame is named by its number")
    camera, mounts = _raw_rig(images.parents[1]) if images.name == "data" else _tracking_rig(images)
    stamps = (
        _read_stamps(images.parent / "timestamps.txt", paths) if images.name == "data" else None
    )
    frames = [
        Frame(
            path.stem,
            stamps[int(path.stem)] if stamps else stamp_at(int(path.stem)),
            partial(read_with, path, camera),
            CAMERA_FRAME,
        )
        for path in paths
    ]
    return Stream(frames, len(frames), mounts=mounts)


def _read_stamps(path: Path, frames: Sequence[Path]) -> list[int]:
    """Nanoseconds. KITTI names no time zone; as UTC they are the same on every computer."""
    stamps = []
    for place, line in read_lines(path):
        try:
            stamp = int(np.datetime64(line.strip('"'), "ns").astype(np.int64))
        except ValueError:
            stamp = 0
        if stamp <= 0 or ":" not in line:
            raise InputError(
                f"{place}: {line[:40]!r} is not a time like 2011-09-26 13:08:24.967930880"
            )
        stamps.append(stamp)
    if int(frames[-1].stem) >= len(stamps):
        raise InputError(f"{path}: has {len(stamps)} times, so none for {frames[-1].name}")
    return stamps


def _raw_rig(drive: Path) -> tuple[Camera | None, list[Transform]]:
    """The calibration is the day's, in the folder above the drive, and a separate download."""
    day = drive if (drive / "calib_cam_to_cam.txt").exists() else drive.parent
    cameras, scanner, imu = (
        day / f"calib_{n}.txt" for n in ("cam_to_cam", "velo_to_cam", "imu_to_velo")
    )
    if not cameras.exists() or drive.name.endswith("_extract"):  # those are not rectified
        return None, []
    camera = read_camera(cameras)
    if not (scanner.exists() and imu.exists()):
        return camera, []
    rigid = read_motion(imu), read_motion(scanner)
    return camera, _mounts(camera, read_matrix(cameras, ("R_rect_00",), (3, 3)), *rigid)


def _tracking_rig(sequence: Path) -> tuple[Camera | None, list[Transform]]:
    path = sequence.parents[1] / "calib" / f"{sequence.name}.txt"
    if not path.exists():
        return None, []
    camera = read_camera(path)
    return camera, _mounts(
        camera,
        read_matrix(path, ("R_rect", "R0_rect"), (3, 3)),
        read_matrix(path, ("Tr_imu_velo", "Tr_imu_to_velo"), (3, 4)),
        read_matrix(path, ("Tr_velo_cam", "Tr_velo_to_cam"), (3, 4)),
    )


def _mounts(
    camera: Camera, rectification: Array, imu_to_velo: Array, velo_to_reference: Array
) -> list[Transform]:
    velo_to_camera = scanner_to_camera(camera, rectification, velo_to_reference)
    return [
        IMU_MOUNT,
        _inverse("imu_link", "velo_link", imu_to_velo),
        _inverse("velo_link", CAMERA_FRAME, velo_to_camera),
    ]


def _inverse(parent: str, child: str, parent_to_child: Array) -> Transform:
    """KITTI's 3×4 matrices take points into the child's frame; TF goes the other way."""
    from scipy.spatial.transform import Rotation  # slow to import, and most inputs never need it

    rotation = Rotation.from_matrix(parent_to_child[:, :3].T)
    return Transform(
        parent, child, tuple(-rotation.apply(parent_to_child[:, 3])), tuple(rotation.as_quat())
    )
