"""`landprior run`, `landprior frames` and `landprior kitti-to-bag`."""

import logging
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from landprior_ros.cli.options import MODELS, Device, Ray, Threads
from landprior_ros.errors import InputError
from landprior_ros.files import check_output

log = logging.getLogger(__name__)

INPUTS = "An image, a folder, a video, a KITTI drive or sequence, a bag, or `rendered`."
OUTPUTS = ".jsonl, .mcap, .mp4, .json (COCO), .png or .jpg; or a folder, which takes many inputs."
FORMATS = {
    "kitti": ".txt",
    **{name: f".{name}" for name in ("jsonl", "mcap", "mp4", "json", "png", "jpg", "jpeg")},
}
Topic = Annotated[str | None, Option(help="The image topic, if the bag has several.")]


class Images(str, Enum):
    auto = "auto"
    raw = "raw"
    rectified = "rectified"


def run(
    sources: Annotated[list[Path], Argument(metavar="INPUT...", help=INPUTS)],
    out: Annotated[Path, Option(help=OUTPUTS)],
    model: Annotated[
        list[str] | None, Option(help=f"{MODELS} May be repeated.  [default: cars]")
    ] = None,
    categories: Annotated[
        list[str] | None,
        Option(help="`all`, or names with commas.  [default: vehicles, and what was taught]"),
    ] = None,
    threshold: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]SCORE", help="Lowest score. May be repeated.  [default: the model's]"
        ),
    ] = None,
    max_pixels: Annotated[
        int | None, Option(help="Larger images are shrunk to this.  [default: the model's]")
    ] = None,
    calib: Annotated[
        Path | None, Option(help="A file of ROS, OpenCV, Kalibr or KITTI, or a folder of KITTI's.")
    ] = None,
    rectification: Annotated[
        Images, Option(help="Raw images take K and D, and rectified ones P.")
    ] = Images.auto,
    attitude: Annotated[
        tuple[float, float] | None,
        Option(metavar="PITCH ROLL", help="Degrees; pitch > 0 looks down.  [default: from TF]"),
    ] = None,
    topic: Topic = None,
    depth: Annotated[
        str | None, Option(help="A bag's depth topic, a 16-bit PNG, a folder of those, or `none`.")
    ] = None,
    points: Annotated[str | None, Option(help="A bag's PointCloud2 topic, or `none`.")] = None,
    fixed_frame: Annotated[
        str | None, Option(help="A TF frame with z up.  [default: odom, map or world]")
    ] = None,
    track: Annotated[bool, Option(help="Follow objects and map landmarks over time.")] = True,
    form: Annotated[
        str | None,
        Option(
            "--format",
            help=f"In a folder: {', '.join(FORMATS)}.  [default: kitti; jsonl for bags and videos]",
        ),
    ] = None,
    ray: Ray = None,
    threads: Threads = None,
    device: Device = "auto",
) -> None:
    """Find objects and landmarks in every frame of one input, or of many.

    Example: landprior run drive.mcap --model cars --model door_handles --out handles.mp4
    """
    from landprior_ros.io.recordings.batch import run_all
    from landprior_ros.io.recordings.inputs import inputs_in, is_bag
    from landprior_ros.io.recordings.run import Run

    if attitude and not (abs(attitude[0]) <= 90 and abs(attitude[1]) <= 360):
        raise InputError("--attitude takes a pitch of up to 90 and a roll of up to 360 degrees")
    thresholds = _thresholds(threshold or [])
    job = Run(
        models=model or ["cars"],
        threshold=thresholds.pop("", None),
        thresholds=thresholds,
        categories=[name.strip() for own in categories or [] for name in own.split(",")],
        max_pixels=max_pixels,
        calib=calib,
        rectification=rectification.value,
        topic=topic,
        depth=depth,
        points=points,
        attitude=attitude,
        fixed_frame=fixed_frame,
        track=track,
        threads=threads or (1 if ray else None),
        device=device,
    )
    suffix = form and FORMATS.get(form.lower().lstrip(".").replace("txt", "kitti"))
    if form and not suffix:
        raise InputError(f"--format is one of {', '.join(FORMATS)}")
    if out.is_dir() or not (out.exists() or out.suffix[1:2].isalpha()):
        run_all(job, sources, out, suffix, ray)
        print(f"the results are in {out}")
    elif len(sources) > 1 or ray or suffix not in (None, out.suffix.lower()):
        raise InputError(f"{out}: for several inputs, --ray or --format, --out is a folder")
    elif out.suffix.lower() not in FORMATS.values():
        raise InputError(f"{out}: cannot write that; give {OUTPUTS.rstrip('.')}")
    else:
        if not is_bag(sources[0]) and sources[0] in (inputs := inputs_in(sources[0])):
            for other in inputs[1:]:
                log.warning("%s is left out; a folder as --out takes it too", other)
        _conclude(*job(sources[0], out), out)


def frames(
    source: Annotated[Path, Argument(metavar="INPUT", help=INPUTS)],
    out: Annotated[Path, Option(help="The folder for the JPEG files.")],
    count: Annotated[int, Option(min=1, max=100_000, help="How many frames.")] = 50,
    topic: Topic = None,
) -> None:
    """Take sharp, well-spread frames from a bag or a video, for labelling.

    Example: landprior frames robot.mcap --count 60 --out to_label
    """
    from landprior_ros.io.recordings.inputs import open_input
    from landprior_ros.io.recordings.picking import write_frames

    _conclude(write_frames(partial(open_input, source, topic), count, out), 0, out)


def kitti_to_bag(
    drive: Annotated[Path, Argument(help="A KITTI raw drive or tracking sequence, or `rendered`.")],
    out: Annotated[Path, Argument(help="A new folder (SQLite), or an .mcap file.")],
) -> None:
    """Write a drive's left colour camera, scans and poses as a bag.

    Example: landprior kitti-to-bag 2011_09_26/2011_09_26_drive_0009_sync drive_0009
    """
    from landprior_ros.io.recordings.bag_writer import write_bag
    from landprior_ros.io.recordings.inputs import open_input

    check_output(out, drive, own=Path.is_file)  # the writer checks whose it is
    _conclude(*write_bag(open_input(drive), out), out)


def _thresholds(words: list[str]) -> dict[str, float]:
    """By category; a score with no name is under the empty one."""
    thresholds = {}
    for word in words:
        name, _, score = word.rpartition("=")
        try:
            thresholds[name.strip()] = float(score)
        except ValueError as error:
            raise InputError(f"--threshold is {word!r}; give 0.3, or car=0.3") from error
    return thresholds


def _conclude(good: int, bad: int, out: Path) -> None:
    print(f"wrote {good} frames to {out}")
    if bad:
        raise InputError("not all of the input could be read; see above")
