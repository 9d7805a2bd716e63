"""No output replaces what landprior did not write, and no run leaves anything behind."""

import shutil
import signal
import subprocess
import sys

import cv2
import numpy as np
import PIL.Image
import pytest

from landprior_ros import InputError
from landprior_ros.files import is_own, staged, staged_files
from landprior_ros.model.session import SHIPPED
from tests.support import ROOT

PICTURE = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
WRITER = """
import sys, time
from pathlib import Path
from landprior_ros.cli.main import app, main
from landprior_ros.files import staged

@app.command()
def write(out: Path):
    with staged(out) as draft:
        draft.write_text("half")
        print(flush=True)
        time.sleep(60)
main()
"""


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("name", ["a.png", "a.JPG"])
def test_a_picture_is_replaced_until_another_program_saves_it(tmp_path, name):
    path = tmp_path / name
    plain = cv2.imencode(path.suffix, PICTURE)[1]
    for _ in range(2):
        with staged(path) as draft:
            draft.write_bytes(plain.tobytes())
    assert (cv2.imread(str(path)) == cv2.imdecode(plain, cv2.IMREAD_COLOR)).all()
    PIL.Image.open(path).verify()
    PIL.Image.open(path).save(path)
    with pytest.raises(InputError, match="not replaced"), staged(path):
        pytest.fail("it is refused before any work")


@pytest.mark.parametrize(
    "path", [*SHIPPED.glob("*.onnx"), *(ROOT / "tests/formats").glob("*_1.[no]*")]
)
def test_models_and_priors_of_every_release_are_known(path):
    assert is_own(path)


@pytest.mark.parametrize(
    "words",
    [
        "run rendered --out a.jsonl",
        "run rendered --out a.mcap",
        "run rendered --out a.mp4",
        "run rendered --out a.png",
        "kitti-to-bag rendered a.mcap",
        "eval cars --data . --plot a.png",
        "eval cars --data . --report a.html",
        "teach rendered --category car --out a.onnx",
        "prior rendered --category car --out a.npz",
        "train cars --data . --out a.onnx",
        "experiment a --data . --out . a.md",
    ],
)
def test_no_command_replaces_a_users_file(landprior, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    theirs = tmp_path / words.split()[-1]
    theirs.write_text("a user's work")
    assert "not replaced" in landprior(*words.removesuffix(" a.md").split(), fails=True)
    assert (names(tmp_path), theirs.read_text()) == ([theirs.name], "a user's work")


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    with pytest.raises(InputError, match="not replaced"), staged_files(tmp_path) as drafts:
        (drafts / "a.txt").write_text("ours")
        (drafts / "b.txt").write_text("ours")
        (tmp_path / "b.txt").write_text("theirs")
    assert (names(tmp_path), (tmp_path / "b.txt").read_text()) == (["b.txt"], "theirs")


def test_a_failed_write_leaves_no_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt), staged(tmp_path / "new/deeper/a.jsonl"):
        raise KeyboardInterrupt
    assert names(tmp_path) == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_nothing_past_the_next_write(tmp_path, number):
    def write_another():
        with staged(tmp_path / "b.md") as draft:
            draft.write_text("b")

    command = [sys.executable, "-c", WRITER, "write", tmp_path / "a.jsonl"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        write_another()
        drafts = list(tmp_path.glob(".partial-*/a.jsonl"))
        writer.send_signal(number)
    assert len(drafts) == 1  # a live writer's is left alone
    if number == signal.SIGKILL:
        write_another()
    assert names(tmp_path) == ["b.md"]


def test_a_literal_tilde_is_the_home_folder(landprior, kitti_drive, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    landprior("kitti-to-bag", kitti_drive, "~/a.mcap")
    assert "is an input" in landprior("run", "~/a.mcap", "--out=~/a.mcap", fails=True)
    assert names(tmp_path) == ["a.mcap"]


def test_results_never_replace_a_recording(landprior, kitti_drive, tmp_path):
    (split := tmp_path / "split").mkdir()
    for _ in range(2):  # but a drive's bag may be written again
        landprior("kitti-to-bag", kitti_drive, split / "d_0.mcap")
    shutil.copy(split / "d_0.mcap", split / "d_1.mcap")
    before = {path: path.stat().st_mtime_ns for path in split.iterdir()}
    assert "not replaced" in landprior("run", "--out", *sorted(before), fails=True)
    for name in ("d_1.mcap", "d_2.mcap"):
        assert "inside the input" in landprior("run", split, "--out", split / name, fails=True)
    assert {path: path.stat().st_mtime_ns for path in split.iterdir()} == before
