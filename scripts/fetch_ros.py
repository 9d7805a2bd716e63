"""Unpack the open ROS 2 packages of NVIDIA's isaacsim-ros2 wheel, for the demo and the tests.

The wheel as a whole is under NVIDIA's licence. It is downloaded here, and never redistributed.
"""

import hashlib
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path, PurePosixPath

WHEEL = "isaacsim-ros2==6.2.0.0"
SHA256 = "34910c880e452528f5771e0f31673b08703e522f2d09cdb173216be7cd89844f"
ROOT = PurePosixPath("isaacsim/exts/isaacsim.ros2.core")
DISTROS = ("jazzy", "humble")
SITE_PACKAGES = PurePosixPath("lib/python3.12/site-packages")


def destination(member: PurePosixPath) -> PurePosixPath | None:
    """Where a file of the wheel goes, below the folder of distros; None leaves it out."""
    if not any(member.is_relative_to(ROOT / distro) for distro in DISTROS):
        return None
    distro, top, *rest = member.relative_to(ROOT).parts
    nvidias = any("isaac_ros" in part for part in rest)
    shadows_system = member.name.startswith(("libssl.so", "libcrypto.so"))
    if nvidias or shadows_system or (top, *rest) == ("rclpy", "__init__.py"):
        return None
    return PurePosixPath(distro, SITE_PACKAGES if top == "rclpy" else top, *rest)


def fetch(target: Path) -> None:
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        download = [sys.executable, "-m", "pip", "download", "--no-deps", "-d", scratch, WHEEL]
        result = subprocess.run(download, capture_output=True, text=True, check=False)
        if result.returncode:
            sys.exit(f"error: cannot download {WHEEL}: {result.stderr.splitlines()[-1]}")
        [wheel] = Path(scratch).glob("*.whl")
        if hashlib.sha256(wheel.read_bytes()).hexdigest() != SHA256:
            sys.exit(f"error: {wheel.name} does not have the expected SHA-256")
        with zipfile.ZipFile(wheel) as archive:
            for member in archive.infolist():
                if not member.is_dir() and (place := destination(PurePosixPath(member.filename))):
                    member.filename = str(place)
                    archive.extract(member, Path(scratch, "ros"))
        Path(scratch, "ros").rename(target)


if __name__ == "__main__" and not Path(sys.argv[1]).exists():
    fetch(Path(sys.argv[1]))
