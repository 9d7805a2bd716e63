import json
import shutil
import subprocess
import sys
import time

import cv2
import numpy as np
import psutil
import pytest

from landprior_ros.io.recordings.video import new_video
from tests.io.recordings.test_bags import write_greys
from tests.support import require


@pytest.fixture
def bags(tmp_path):
    good = [write_greys(tmp_path / f"robot{n}/bag", range(n + 2)) for n in range(3)]
    (tmp_path / "bad.mcap").write_text("not a bag")
    return [good[0], tmp_path / "bad.mcap", *good[1:]]


def lengths(folder):
    return {
        p.name: len(p.read_text().splitlines())
        for p in folder.iterdir()
        if p.name != ".landprior.json"
    }


def test_a_bad_bag_stops_nothing_and_a_rerun_does_only_what_is_missing(landprior, bags, tmp_path):
    out = tmp_path / "out"
    assert "bad.mcap: not a readable bag" in landprior("run", *bags, "--out", out, fails=True)
    assert lengths(out) == {"bag.jsonl": 2, "bag-2.jsonl": 3, "bag-3.jsonl": 4}
    (out / "bag-3.jsonl").unlink()
    written = (out / "bag-2.jsonl").stat().st_mtime_ns
    landprior("run", bags[3], bags[2], "--out", out)
    assert (lengths(out)["bag-3.jsonl"], (out / "bag-2.jsonl").stat().st_mtime_ns) == (4, written)
    assert "other models or options" in landprior(
        "run", *bags, "--out", out, "--threshold", 0.1, fails=True
    )


@pytest.mark.parametrize("names", ["a", "ab"])
def test_a_folder_of_bags_gives_one_format_however_many(landprior, tmp_path, names):
    for name in names:
        write_greys(tmp_path / "bags" / name, range(2))
    landprior("run", tmp_path / "bags", "--out", tmp_path / "out")
    assert lengths(tmp_path / "out") == {f"{name}.jsonl": 2 for name in names}


def test_a_stray_video_hides_no_images(landprior, tmp_path):
    image = np.zeros((48, 64, 3), np.uint8)
    with new_video(tmp_path / "in/stray.mp4", 10) as add:
        add(image)
    images = [tmp_path / "in/a.png", tmp_path / "in/b.png"]
    for path in images:
        cv2.imwrite(str(path), image)
    landprior("run", tmp_path / "in", "--out", tmp_path / "out")
    assert lengths(tmp_path / "out") == {"a.txt": 0, "b.txt": 0, "stray.jsonl": 1}
    landprior("run", *images, "--out", tmp_path / "both")
    assert lengths(tmp_path / "both") == {"a.txt": 0, "b.txt": 0}


def test_a_rerun_follows_a_changed_input_or_calibration(landprior, tmp_path):
    bags = [write_greys(tmp_path / name, range(1)) for name in "ab"]
    calib = tmp_path / "calib.txt"
    calib.write_text("P2: 500 0 250 0 0 500 200 0 0 0 1 0")

    def rerun():
        landprior("run", *bags, "--out", tmp_path / "out", "--calib", calib)
        return np.array([(tmp_path / f"out/{name}.jsonl").stat().st_mtime_ns for name in "ab"])

    first = rerun()
    shutil.rmtree(bags[1])
    write_greys(bags[1], range(2))
    second = rerun()
    assert (second != first).tolist() == [False, True]
    assert lengths(tmp_path / "out") == {"a.jsonl": 1, "b.jsonl": 2}
    calib.write_text("P2: 600 0 250 0 0 600 200 0 0 0 1 0")
    assert (rerun() != second).all()


def test_on_ray_a_killed_worker_loses_and_doubles_nothing(bags, tmp_path):
    require(
        psutil.net_if_addrs().keys() == {"lo"}, "Ray must stay on loopback: use scripts/isolated"
    )
    long = write_greys(tmp_path / "long", range(60))
    out = tmp_path / "out"
    command = [
        sys.executable,
        "-m",
        "landprior_ros.cli",
        "run",
        long,
        *bags,
        "--out",
        out,
        "--ray",
        "local",
    ]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        while not (writers := [p for p in run.children(recursive=True) if writes(p, "long.jsonl")]):
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.02)
        writers[0].kill()
        assert "bad.mcap: not a readable bag" in run.communicate(timeout=300)[1]
    assert run.returncode == 1
    assert lengths(out) == {"long.jsonl": 60, "bag.jsonl": 2, "bag-2.jsonl": 3, "bag-3.jsonl": 4}
    frames = [json.loads(line)["frame"] for line in (out / "long.jsonl").read_text().splitlines()]
    assert frames == [f"{index:06d}" for index in range(60)]


def writes(process, name):
    try:
        return any(file.path.endswith(name) for file in process.open_files())
    except psutil.Error:
        return False
