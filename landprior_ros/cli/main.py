"""The entry point. Commands import what they need when they run, so that `--help` is instant."""

import logging
import os
import re
import signal
import sys
from pathlib import Path

import typer

from landprior_ros.cli.evaluate import evaluate
from landprior_ros.cli.experiment import experiment
from landprior_ros.cli.inspect import inspect
from landprior_ros.cli.run import frames, kitti_to_bag, run
from landprior_ros.cli.teach import prior, teach
from landprior_ros.cli.train import check, train
from landprior_ros.errors import InputError, naming_extras
from landprior_ros.files import expanded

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
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # we name unreadable images ourselves
    # At OpenMP's own count, torch takes over ten times as long beside one busy core.
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("landprior_ros").setLevel(logging.INFO)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    for number in signal.Signals:
        # As with Ctrl-C, drafts are removed on the way out. Under nohup, SIGHUP stays ignored.
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        with naming_extras():
            app([_with_home(word) for word in sys.argv[1:]], prog_name="landprior")
    except InputError as error:
        sys.exit(f"error: {error}")


def _with_home(word: str) -> str:
    """The shell leaves `~` as it is in quotes, and after `--out=`."""
    match = re.fullmatch(r"(--[\w-]+=)?(~(?:[\w.-]*/.*)?)", word, re.DOTALL)
    return f"{match[1] or ''}{expanded(Path(match[2]))}" if match else word
