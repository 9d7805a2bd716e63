"""`landprior run`, `landprior frames` and `landprior kitti-to-bag`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from landprior_ros.cli.options import MODELS, Device, Ray, Threads
from landprior_ros.errors import InputError
from landprior_ros.files import check_output

INPUTS = "An image, a folder, a video, a KITTI drive or sequence, a bag, or `rendered`."
OUTPUTS = ".jsonl, .mcap, .mp4, .json (COCO), or a folder for KITTI result files."
FORMATS = ("jsonl", "mcap", "mp4", "json")
Topic = Annotated[str | None, Option(help="The image topic, if the bag has several.")]


def run(
    sources: Annotated[list[Path], Argument(metavar="INPUT...", help=INPUTS)],
    out: Annotated[Path, Option(help=f"{OUTPUTS} For several inputs, a folder.")],
    model: Annotated[
        list[str] | None, Option(help=f"{MODELS} May be repeated.  [default: cars]")
    ] = None,
    calib: Annotated[
        Path | None, Option(help="A ROS .yaml, a KITTI .txt or a folder of those.")
    ] = None,
    threshold: Annotated[float | None, Option(help="Lowest score.  [default: the model's]")] = None,
    topic: Topic = None,
    depth: Annotated[
        str | None, Option(help="A bag's depth topic, or a 16-bit PNG, or a folder of those.")
    ] = None,
    track: Annotated[bool, Option(help="Follow objects through a drive, a video or a bag.")] = True,
    form: Annotated[
        str | None,
        Option("--format", help=f"For several inputs: {', '.join(FORMATS)}.  [default: jsonl]"),
    ] = None,
    ray: Ray = None,
    threads: Threads = None,
    device: Device = "auto",
) -> None:
    """Find objects and landmarks in every frame of one input, or of many.

    Example: landprior run drive.mcap --model cars --model door_handles --out handles.mp4
    """
    from landprior_ros.io.recordings.batch import run_all
    from landprior_ros.io.recordings.inputs import recordings_in
    from landprior_ros.io.recordings.run import Run

    threads = threads or (1 if ray else None)
    job = Run(model or ["cars"], threshold, calib, topic, depth, track, threads, device)
    if out.suffix.lower()[1:] not in FORMATS:
        sources = [each for source in sources for each in recordings_in(source) or [source]]
    if len(sources) == 1 and not (ray or form):
        _conclude(*job(sources[0], out), out)
        return
    form = (form or FORMATS[0]).lower().lstrip(".")
    if form not in FORMATS or out.is_file() or out.suffix.lower()[1:] in FORMATS:
        raise InputError(
            f"for several inputs, --out is a folder and --format one of {', '.join(FORMATS)}"
        )
    run_all(job, sources, out, f".{form}", ray)
    print(f"the results are in {out}")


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
    """Write a drive's left colour camera as a bag, with CameraInfo and static TF.

    Example: landprior kitti-to-bag 2011_09_26/2011_09_26_drive_0009_sync drive_0009
    """
    from landprior_ros.io.recordings.inputs import open_input
    from landprior_ros.io.recordings.run import write_bag

    check_output(out, drive)
    _conclude(*write_bag(open_input(drive), out), out)


def _conclude(good: int, bad: int, out: Path) -> None:
    print(f"wrote {good} frames to {out}")
    if bad:
        raise InputError(f"{bad} more could not be read; see above")
