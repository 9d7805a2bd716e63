import json
import subprocess
import sys
import time

import psutil
import pytest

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


def test_a_folder_of_bags_is_many_inputs(landprior, tmp_path):
    for name in ("a", "b"):
        write_greys(tmp_path / "bags" / name, range(2))
    landprior("run", tmp_path / "bags", "--out", tmp_path / "out")
    assert lengths(tmp_path / "out") == {"a.jsonl": 2, "b.jsonl": 2}


def test_on_ray_a_killed_worker_loses_and_doubles_nothing(bags, tmp_path):
    require(
        psutil.net_if_addrs().keys() == {"lo"}, "Ray must stay on loopback: use scripts/isolated"
    )
    long, out = write_greys(tmp_path / "long", range(60)), tmp_path / "out"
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
