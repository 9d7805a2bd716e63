"""The entry point. Commands import what they need when they run, so that `--help` is instant."""

import logging
import os
import sys

import typer

from landprior_ros.cli.evaluate import evaluate
from landprior_ros.cli.experiment import experiment
from landprior_ros.cli.inspect import inspect
from landprior_ros.cli.run import frames, kitti_to_bag, run
from landprior_ros.cli.teach import prior, teach
from landprior_ros.cli.train import check, train
from landprior_ros.errors import InputError

app = typer.Typer(
    help="Cars with their viewpoint, handles and switches: run, evaluate, train and teach models.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run)
app.command("eval")(evaluate)
app.command()(frames)
app.command()(check)
app.command()(train)
app.command()(teach)
app.command()(prior)
app.command()(inspect)
app.command()(kitti_to_bag)
app.command()(experiment)


def main() -> None:
    # We report unreadable images and videos ourselves, by name.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("landprior_ros").setLevel(logging.INFO)
    try:
        app(prog_name="landprior")
    except InputError as error:
        sys.exit(f"error: {error}")
