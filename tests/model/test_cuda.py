"""What can be known of the CUDA path without a GPU. `benchmarks/gpu.py` checks the rest."""

import numpy as np
import onnxruntime
import pytest

import landprior_ros
from landprior_ros import InputError
from landprior_ros.model import cuda, session
from tests.support import ROOT

FLOAT_HANDLES = ROOT / "tests/formats/door_handles_1.onnx"


class Recording(onnxruntime.InferenceSession):
    """A real session on the CPU that keeps the shapes that it is given."""

    def run(self, outputs, inputs):
        self.shapes = {*getattr(self, "shapes", ()), tuple(v.shape for v in inputs.values())}
        return super().run(outputs, inputs)


@pytest.fixture(autouse=True)
def forget_devices():
    session._runs_on_gpu.cache_clear()
    yield
    session._runs_on_gpu.cache_clear()
    cuda.cuda_failure.cache_clear()


@pytest.fixture
def made(monkeypatch):
    """The sessions of the CUDA path, with the CPU in CUDA's place."""
    sessions = []

    def make(*arguments, **options):
        sessions.append(Recording(*arguments, **options))
        return sessions[-1]

    cuda.cuda_failure.cache_clear()
    monkeypatch.setattr(cuda, "CUDA", cuda.CPU)
    monkeypatch.setattr(cuda, "PROVIDERS", [cuda.CPU])
    assert cuda.cuda_failure() == ""
    monkeypatch.setattr(onnxruntime, "InferenceSession", make)
    return sessions


@pytest.fixture
def float_handles():
    """An INT8 model would differ by its rounding too."""
    return landprior_ros.load(FLOAT_HANDLES, threshold=0, device="cpu")


def test_each_session_sees_one_shape_and_padding_changes_no_result(float_handles, street, made):
    image = street[0].image()
    xyxy = np.array([[150 * i, 150, 150 * i + 180, 250] for i in range(5)])
    on_gpu = landprior_ros.load(FLOAT_HANDLES, threshold=0, device="cuda")
    for count in (2, 1, 5):
        found = on_gpu(image, xyxy[:count])
        assert len(found) == count
        assert found.xy == pytest.approx(float_handles(image, xyxy[:count]).xy, abs=0.05)
    assert sorted([shapes[0][0] for shapes in own.shapes] for own in made) == [[1], [8]]


def test_images_of_many_sizes_share_a_few_sessions(made):
    model = session.open_model("cars", device="auto")
    before = len(made)
    for width in range(64, 64 + 2 * cuda.MAX_SESSIONS):
        model.run(["score"], image=np.zeros((64, width, 3), np.uint8))
    assert len(made) - before == cuda.MAX_SESSIONS - 1


@pytest.mark.parametrize(("count", "padded"), [(1, 1), (2, 8), (9, 32), (32, 32), (33, 64)])
def test_batches_come_in_few_sizes(count, padded):
    assert len(cuda._padded(np.ones((count, 2)))) == padded


def test_where_cuda_does_not_start_auto_keeps_int8(monkeypatch, caplog, street):
    cuda.cuda_failure.cache_clear()
    monkeypatch.setattr(cuda, "cuda_is_installed", lambda: True)
    monkeypatch.setattr(cuda, "PROVIDERS", [cuda.CPU])  # what ONNX Runtime falls back to
    image = street[0].image()
    on_cpu = landprior_ros.load("cars", device="cpu")
    assert np.array_equal(landprior_ros.load("cars")(image).score, on_cpu(image).score)
    assert "CUDA did not start" in caplog.text
    with pytest.raises(InputError, match="device cuda did not start"):
        landprior_ros.load("cars", device="cuda")


def test_a_stored_tensorrt_means_cuda(made, caplog):
    model = session.open_model("door_handles", device="tensorrt")
    assert isinstance(model.sessions[""], cuda.SteadySessions)
    assert "so cuda is used" in caplog.text
