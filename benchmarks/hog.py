"""Eight HOG templates over a pyramid, beside dlib's eight."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from timing import PEERS, frames, milliseconds

import landprior_ros
from landprior_ros.evaluation.protocol import EASY
from landprior_ros.synthetic.street import training_streets

# Runs in dlib's own environment: trains a 96×48 window, then detects once for each line of input.
DLIB = """
import sys, dlib, numpy as np
data, options = np.load(sys.argv[1]), dlib.simple_object_detector_training_options()
options.detection_window_size = 96 * 48
boxes = [[dlib.rectangle(*box)] for box in data["boxes"].tolist()]
detectors = [dlib.train_simple_object_detector(list(data["train"]), boxes, options)] * 8
images = data["images"]
for line in sys.stdin:
    found = dlib.fhog_object_detector.run_multiple(detectors, images[int(line)], 0, 0.5)
    print(len(found[0]), flush=True)
"""


def teach(base: str, out: Path) -> None:
    words = ["teach", "rendered", "--from", base, "--category", "car", "--shots", "1"]
    subprocess.run(
        ["landprior", *words, "--backgrounds", "15", "--out", out], check=True, capture_output=True
    )


def main(folder: Path) -> None:
    images = frames()
    cars = []
    for sample in training_streets(8):
        for left, top, right, bottom in sample.labels.xyxy[EASY.admits(sample.labels)].astype(int):
            middle = (left + right) // 2
            height = bottom - top
            cars.append((sample.image(), [middle - height, top, middle + height, bottom]))
    train, boxes = zip(*cars[:6], strict=True)
    np.savez(folder / "dlib.npz", train=train, boxes=boxes, images=images)
    for kind in ("hog", "hog_parts"):
        teach(kind, folder / f"{kind}.onnx")
    rigid, parts = (
        landprior_ros.load(folder / f"{kind}.onnx", threads=1) for kind in ("hog", "hog_parts")
    )

    command = [PEERS / "dlib/bin/python", "-c", DLIB, folder / "dlib.npz"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as dlib:

        def ask_dlib(index: int) -> int:
            print(index % len(images), file=dlib.stdin, flush=True)
            return int(dlib.stdout.readline())

        contenders = {
            "ours": lambda i: rigid(images[i % len(images)]),
            "dlib": ask_dlib,
            "with parts": lambda i: parts(images[i % len(images)]),
        }
        ours, theirs, with_parts = milliseconds(contenders, rounds=20).values()
    print(
        f"HOG {ours:.0f} ms, dlib {theirs:.0f} ms: {theirs / ours:.2f}×; "
        f"with parts {with_parts:.0f} ms"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
