import math

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

from landprior_ros import Frame, Pipeline, cores
from landprior_ros.fewshot.bootstrap import learn_prior
from landprior_ros.fewshot.examples import shots_of
from landprior_ros.fewshot.model import read_model
from landprior_ros.fewshot.teach import teach
from landprior_ros.fewshot.training_set import TrainingSet
from landprior_ros.synthetic.street import CAMERA, Street

V1 = "4:memory:/other\n2:cpu,cpuacct:/docker/abc\n0::/\n"


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/\n", {"cpu.max": "150000 100000\n"}, 1.5),
        ("0::/\n", {"cpu.max": "max 100000\n"}, math.inf),
        (
            "0::/robot.slice/cars.service\n",
            {"robot.slice/cpu.max": "50000 100000", "robot.slice/cars.service/cpu.max": "max 1"},
            0.5,
        ),
        (V1, {"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 2),
        (V1, {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, math.inf),
    ],
)
def test_the_quota_is_the_least_on_the_way_to_the_root(tmp_path, membership, files, expected):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cores.cpu_quota(membership, tmp_path) == expected


@pytest.mark.parametrize(("quota", "expected"), [(math.inf, 3), (2.5, 2), (0.5, 1)])
def test_cores_are_the_mask_cut_to_the_quota(monkeypatch, quota, expected):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 4, 5})
    monkeypatch.setattr(cores, "cpu_quota", lambda *_: quota)
    assert cores.usable_cores() == expected


def test_blas_has_one_thread_during_a_frame_and_its_own_number_after(cars):
    cores._thread_pools.cache_clear()  # other tests may have loaded more libraries since
    blas = ThreadpoolController().select(user_api="blas")
    during = []

    def scan():
        during.extend(library["num_threads"] for library in blas.info())
        return np.zeros((0, 3))

    with blas.limit(limits=2):
        before = blas.info()
        Pipeline(cars).process(Frame(Street(0).render().image, 0, CAMERA, points=scan))
        assert set(during) == {1}
        assert blas.info() == before


@pytest.mark.parametrize("learn", [teach, learn_prior])
def test_blas_has_one_thread_while_templates_are_fitted(street, monkeypatch, learn):
    cores._thread_pools.cache_clear()
    blas = ThreadpoolController().select(user_api="blas")

    def stop(*_):
        raise InterruptedError({library["num_threads"] for library in blas.info()})

    monkeypatch.setattr(TrainingSet, "bags", stop)
    training_set = TrainingSet(read_model("hog"), street, ["car"], np.random.default_rng(0))
    shots = shots_of(street, "car")
    with blas.limit(limits=2), pytest.raises(InterruptedError) as stopped:
        learn(training_set, *([{"car": shots}] if learn is teach else ["car", shots]))
    assert stopped.value.args == ({1},)
