"""`landprior run` and `landprior kitti-to-bag`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from landprior_ros import load
from landprior_ros.cli.options import Device, Threads
from landprior_ros.errors import InputError
from landprior_ros.files import check_output

if TYPE_CHECKING:
    from landprior_ros.streams.run import Reading

INPUTS = "An image, a folder, a video, a KITTI drive or sequence, a bag, or `rendered`."


def run(
    source: Annotated[Path, Argument(metavar="INPUT", help=INPUTS)],
    out: Annotated[Path, Option(help=".jsonl, .mcap, .mp4, or a folder for KITTI result files.")],
    model: Annotated[
        list[str] | None, Option(help="`cars` (the default) or an .onnx file; may be repeated.")
    ] = None,
    calib: Annotated[
        Path | None, Option(help="A ROS .yaml, a KITTI .txt or a folder of those.")
    ] = None,
    threshold: Annotated[float | None, Option(help="Lowest score.  [default: the model's]")] = None,
    topic: Annotated[str | None, Option(help="The image topic, if the bag has several.")] = None,
    threads: Threads = None,
    device: Device = "auto",
) -> None:
    """Detect objects in every frame of an input.

    Example: landprior run drive.mcap --model cars --out cars.mp4
    """
    from landprior_ros.streams.calibration import calibrated
    from landprior_ros.streams.inputs import open_input
    from landprior_ros.streams.run import detect_all

    check_output(out, source)
    stream = open_input(source, topic)
    detectors = [
        load(name, threshold=threshold, threads=threads, device=device)
        for name in model or ["cars"]
    ]
    _conclude(detect_all(calibrated(stream, calib) if calib else stream, detectors, out), out)


def kitti_to_bag(
    drive: Annotated[Path, Argument(help="A KITTI raw drive or tracking sequence, or `rendered`.")],
    out: Annotated[Path, Argument(help="A new folder (SQLite), or an .mcap file.")],
) -> None:
    """Write a drive's left colour camera as a bag, with CameraInfo and static TF.

    Example: landprior kitti-to-bag 2011_09_26/2011_09_26_drive_0009_sync drive_0009
    """
    from landprior_ros.streams.inputs import open_input
    from landprior_ros.streams.run import write_bag

    check_output(out, drive)
    _conclude(write_bag(open_input(drive), out), out)


def _conclude(reading: "Reading", out: Path) -> None:
    print(f"wrote {reading.good} frames to {out}")
    if reading.bad:
        raise InputError(f"{reading.bad} more could not be read; see above")
