import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import landprior_ros
from landprior_ros.cli.main import main
from landprior_ros.synthetic.street import Street
from tests.support import require, write_kitti_drive, write_kitti_object

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("LANDPRIOR_DATA")
    require(folder, "LANDPRIOR_DATA is not set")
    assert Path(folder, "kitti").is_dir(), f"LANDPRIOR_DATA={folder} has no kitti folder"
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def cars():
    return landprior_ros.load("cars")


@pytest.fixture(scope="session")
def street():
    """Six frames of a drive along a rendered street that no model was trained on."""
    scene = Street(seed=2)
    return [scene.sample(distance) for distance in range(6)]


@pytest.fixture(scope="session")
def streets():
    return [Street(seed).sample() for seed in range(10, 26)]


@pytest.fixture(scope="session")
def kitti_object(streets, tmp_path_factory):
    return write_kitti_object(
        tmp_path_factory.mktemp("object"), train=streets[:10], val=streets[10:]
    )


@pytest.fixture(scope="session")
def kitti_drive(street, tmp_path_factory):
    return write_kitti_drive(tmp_path_factory.mktemp("raw"), street)


@pytest.fixture
def landprior(monkeypatch, capsys):
    """Runs the command and returns what it printed. With `fails`, returns its error message."""

    def run(*words, fails=False):
        monkeypatch.setattr(sys, "argv", ["landprior", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        assert bool(ended.value.code) == fails, ended.value.code
        return str(ended.value.code) if fails else capsys.readouterr().out

    return run


@pytest.fixture(scope="session")
def handles():
    return landprior_ros.load("door_handles")


@pytest.fixture(scope="session")
def switches():
    return landprior_ros.load("light_switches")
