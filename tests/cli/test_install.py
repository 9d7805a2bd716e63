import shutil
import subprocess
import sys
import zipfile
from xml.etree import ElementTree

import pytest

from landprior_ros.cli.main import app
from landprior_ros.errors import EXTRAS
from tests.support import ROOT


@pytest.mark.parametrize("command", app.registered_commands, ids=lambda c: c.callback.__name__)
def test_every_command_has_an_example(landprior, command):
    name = command.name or command.callback.__name__.replace("_", "-")
    assert f"Example: landprior {name}" in landprior(name, "--help")


def test_help_loads_nothing_heavy():
    code = "import sys, landprior_ros.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "cv2", "onnxruntime", "torch", "pydantic"} & set(loaded)


def test_a_wheel_holds_one_package_with_its_model_launch_files_and_config(tmp_path):
    leave_out = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "install", "log")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=leave_out)
    build = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*build, "--no-index", "-w", tmp_path, source], check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert wheel.name.split("-")[1] == ElementTree.parse(ROOT / "package.xml").findtext("version")
    assert all(name.startswith("landprior_ros") for name in names)
    for needed in (
        "models/cars.onnx",
        "models/door_handles.onnx",
        "models/light_switches.onnx",
        "models/room_door_handles.onnx",
        "evaluation/report.html",
        "launch/cars.launch.py",
        "config/cars.yaml",
        "recipes/cars.yaml",
    ):
        assert any(name.endswith(needed) for name in names)


@pytest.mark.parametrize("name", ["cost$5.mp4", "a$(error no) `b` 'c\" #1%.mp4"])
def test_make_passes_names_on_as_they_are(tmp_path, name):
    (tmp_path / "scripts").mkdir()
    for script, body in (("setup", ""), ("isolated", 'printf "%s\\n" "$@"')):
        (tmp_path / "scripts" / script).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / "scripts" / script).chmod(0o755)
    make = ["make", "-f", ROOT / "Makefile", "demo", f"INPUT={name}", f"VIDEO=new {name}"]
    words = subprocess.check_output(make, cwd=tmp_path, text=True).splitlines()
    assert {f"input:={name}", f"video:=new {name}"} <= set(words)


@pytest.mark.parametrize(
    "words", ["eval cars --data .", "inspect cars", "experiment k-shot --data . --out results"]
)
def test_a_command_that_lacks_an_extra_names_the_line_that_installs_it(tmp_path, words):
    hidden = f"import sys; sys.modules.update(dict.fromkeys({EXTRAS['tools']}))"
    code = f"{hidden}; from landprior_ros.cli.main import main; main()"
    command = [sys.executable, "-c", code, *words.split()]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert ended.stderr.strip().endswith('pip install "landprior_ros[tools]"')
    assert "Traceback" not in ended.stderr
