"""KITTI raw drives and tracking sequences as streams: the left colour camera, scans and poses."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from landprior_ros.arrays import Array, Image
from landprior_ros.errors import InputError
from landprior_ros.files import files_in, read_bytes, read_lines
from landprior_ros.io.labels.kitti_calibration import (
    read_camera,
    read_matrix,
    read_motion,
    scanner_to_camera,
)
from landprior_ros.io.labels.parsing import parse_numbers, split_fields
from landprior_ros.io.recordings.stream import RecordedFrame, Stream, say_once, stamp_at
from landprior_ros.messages.camera_info import check_matrix
from landprior_ros.messages.transforms import BASE_FRAME, FIXED_FRAME, Transform
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.frame import MAX_POINTS
from landprior_ros.perception.images import IMAGE_SUFFIXES, read_image

log = logging.getLogger(__name__)

# The frames' names are kitti2bag's.
CAMERA_FRAME = "camera_color_left"  # optical axes
SCAN_FRAME = "velo_link"
# On the ground under the middle of the 2.71 m wheelbase, from KITTI's drawing of the vehicle.
IMU = Transform(BASE_FRAME, "imu_link", (-1.405, 0.32, 0.93), (0, 0, 0, 1))
EARTH_RADIUS = 6_378_137.0  # metres
POINT_BYTES = 16  # x, y, z and intensity, as float32

Line = tuple[str, str]  # its place, and its text


class Rig(NamedTuple):
    camera: Camera | None = None
    transforms: Sequence[Transform] = ()


def find_drives(folder: Path) -> list[Path]:
    """The image folders of the drives or sequences that `folder` is, holds or is part of."""
    if folder.parent.name == "image_02" and (folder.name == "data" or folder.name.isdigit()):
        return [folder]
    depths = ("image_02", "*/image_02", "*/*/image_02")
    cameras = [folder] if folder.name == "image_02" else [c for d in depths for c in folder.glob(d)]
    return sorted(p for c in cameras for p in c.glob("*/") if p.name == "data" or p.name.isdigit())


def open_drive(images: Path) -> Stream:
    """KITTI's frames are synchronised, so a frame's scan and pose take its image's stamp."""
    paths = files_in(images, IMAGE_SUFFIXES)
    if not paths:
        raise InputError(f"{images}: no images here")
    if odd := [path for path in paths if not path.stem.isdigit()]:
        raise InputError(f"{odd[0]}: a KITTI frame is named by its number")
    root = images.parents[1]
    numbers = [int(path.stem) for path in paths]
    if images.name == "data":
        # The calibration is the day's, in the folder above the drive, and a separate download.
        day = root if (root / "calib_cam_to_cam.txt").exists() else root.parent
        calibration = [day / f"calib_{n}.txt" for n in ("cam_to_cam", "velo_to_cam", "imu_to_velo")]
        rig = Rig() if root.name.endswith("_extract") else _raw_rig(*calibration)  # not rectified
        stamps = _read_stamps(times := images.parent / "timestamps.txt", paths)
        scans = root / "velodyne_points" / "data"
        oxts = [root / "oxts" / "data" / f"{path.stem}.txt" for path in paths]
        lines = [next(read_lines(path), None) if path.exists() else None for path in oxts]
        files = [*calibration, times, *oxts]
    else:
        files = [root / kind / f"{images.name}.txt" for kind in ("calib", "oxts")]
        rig = _tracking_rig(files[0])
        stamps = list(map(stamp_at, numbers))
        scans = root / "velodyne" / images.name
        by_number = dict(enumerate(read_lines(files[1]))) if files[1].exists() else {}
        lines = list(map(by_number.get, numbers))

    has_scans = bool(rig.transforms) and scans.is_dir()
    scan_files = [scans / f"{path.stem}.bin" for path in paths]
    poses = _poses(lines) if rig.transforms else [None] * len(paths)
    warn = say_once()
    frames = [
        RecordedFrame(
            path.stem,
            stamp,
            partial(read_with, path, rig.camera, warn),
            CAMERA_FRAME,
            scan=partial(read_scan, scan) if has_scans else None,
            transforms=[pose] if pose else [],
        )
        for path, stamp, scan, pose in zip(paths, stamps, scan_files, poses, strict=True)
    ]
    return Stream(
        frames,
        len(frames),
        static_transforms=rig.transforms,
        scan_frame=SCAN_FRAME if has_scans else "",
        files=[*paths, *scan_files, *files],
    )


def read_with(
    path: Path, camera: Camera | None, warn: Callable[[str], None]
) -> tuple[Image, Camera | None]:
    """An image, and its camera unless the image was resized: KITTI's files name no size."""
    image = read_image(path)
    try:
        if camera:
            check_matrix(camera.matrix, "P2", (image.shape[1], image.shape[0]))
    except InputError as error:
        warn(f"{path.parent}: nothing is placed in 3D: {error}")
        camera = None
    return image, camera


def read_scan(path: Path) -> Array:
    """N×4, in the scanner's frame."""
    data = read_bytes(path, MAX_POINTS * POINT_BYTES)
    if not data or len(data) % POINT_BYTES:
        raise InputError(f"{path}: empty or cut short; a scan has {POINT_BYTES} bytes a point")
    return np.frombuffer(data, "<f4").reshape(-1, 4)


def read_object_scan(path: Path, calibration: Path) -> Array:
    """N×3, in the camera's frame."""
    motion = _scanner_to_camera(calibration).astype(np.float32)
    return read_scan(path)[:, :3] @ motion[:, :3].T + motion[:, 3]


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
    return [stamps[int(frame.stem)] for frame in frames]


def _poses(lines: Sequence[Line | None]) -> list[Transform | None]:
    """From OXTS lines. `odom` is level, and starts where `base_link` does, facing the same way."""
    rows = [index for index, line in enumerate(lines) if line]
    if not rows:
        return [None] * len(lines)
    if len(rows) < len(lines):
        log.warning("%d of %d frames have no pose in oxts", len(lines) - len(rows), len(lines))
    readings = np.array([_oxts_reading(*line) for line in lines if line])
    latitude, longitude = np.radians(readings[:, :2].T)
    # Mercator's projection, scaled to be true at the first latitude, as in KITTI's devkit.
    scale = EARTH_RADIUS * np.cos(latitude[0])
    imu_xyz = np.c_[scale * longitude, scale * np.arcsinh(np.tan(latitude)), readings[:, 2]]
    attitudes = Rotation.from_euler("xyz", readings[:, 3:])
    base_xyz = imu_xyz - attitudes.apply(IMU.xyz)
    to_odom = Rotation.from_euler("z", -readings[0, 5])
    places = to_odom.apply(base_xyz - base_xyz[0]).tolist()
    turns = (to_odom * attitudes).as_quat().tolist()
    poses = {
        row: Transform(FIXED_FRAME, BASE_FRAME, tuple(xyz), tuple(xyzw))
        for row, xyz, xyzw in zip(rows, places, turns, strict=True)
    }
    return list(map(poses.get, range(len(lines))))


def _oxts_reading(place: str, line: str) -> list[float]:
    """Latitude and longitude in degrees, altitude, then roll, pitch and yaw in radians."""
    values = parse_numbers(place, repeat("a value", 6), split_fields(line))
    if len(values) < 6 or abs(values[0]) >= 90 or max(map(abs, values[3:5])) > np.pi:
        raise InputError(f"{place}: not latitude, longitude, altitude, roll, pitch and yaw")
    return values


def _raw_rig(cameras: Path, scanner: Path, imu: Path) -> Rig:
    if not cameras.exists():
        return Rig()
    camera = read_camera(cameras)
    if not (scanner.exists() and imu.exists()):
        log.warning("scans and poses are left out: they need %s and %s", scanner, imu.name)
        return Rig(camera)
    rectification = read_matrix(cameras, ("R_rect_00",), (3, 3))
    to_camera = scanner_to_camera(camera, rectification, read_motion(scanner))
    return Rig(camera, _transforms(read_motion(imu), to_camera))


def _tracking_rig(path: Path) -> Rig:
    if not path.exists():
        return Rig()
    to_scanner = read_matrix(path, ("Tr_imu_velo", "Tr_imu_to_velo"), (3, 4))
    return Rig(read_camera(path), _transforms(to_scanner, _scanner_to_camera(path)))


def _scanner_to_camera(path: Path) -> Array:
    """3×4, from the calibration file of an object frame or a tracking sequence."""
    rectification = read_matrix(path, ("R_rect", "R0_rect"), (3, 3))
    to_reference = read_matrix(path, ("Tr_velo_cam", "Tr_velo_to_cam"), (3, 4))
    return scanner_to_camera(read_camera(path), rectification, to_reference)


def _transforms(imu_to_scanner: Array, scanner_to_camera: Array) -> list[Transform]:
    return [
        IMU,
        _inverse(IMU.child, SCAN_FRAME, imu_to_scanner),
        _inverse(SCAN_FRAME, CAMERA_FRAME, scanner_to_camera),
    ]


def _inverse(parent: str, child: str, motion: Array) -> Transform:
    """KITTI's 3×4 matrices take points into the child's frame; TF goes the other way."""
    rotation = motion[:, :3].T
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01) or np.linalg.det(rotation) < 0:
        raise InputError(f"the calibration from {parent} to {child} holds no rotation")
    return Transform.from_matrix(parent, child, np.c_[rotation, -rotation @ motion[:, 3]])
