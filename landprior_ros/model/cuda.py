"""Running a graph on CUDA, which plans a convolution anew whenever its input changes shape."""

import io
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from functools import cache

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from landprior_ros.arrays import Array

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
# The default search takes far longer for each new shape.
PROVIDERS = [(CUDA, {"cudnn_conv_algo_search": "HEURISTIC"}), CPU]
BATCH_SIZES = (1, 8, 32)  # a larger batch is padded to a multiple of the last
MAX_SESSIONS = 9  # of one graph; each holds the weights and its own scratch memory

Shapes = tuple[tuple[int, ...], ...]


def cuda_is_installed() -> bool:
    return CUDA in onnxruntime.get_available_providers()


@cache
def cuda_failure() -> str:
    """Why CUDA cannot run here; empty if it can. ONNX Runtime itself would fall back silently."""
    if not cuda_is_installed():
        return "it needs the gpu extra's onnxruntime-gpu in place of onnxruntime"
    # pip's CUDA libraries are on no search path. Builds without this use the system's.
    if hasattr(onnxruntime, "preload_dlls"):
        with redirect_stdout(io.StringIO()):  # it would print into `--json`
            onnxruntime.preload_dlls()
    try:
        session = onnxruntime.InferenceSession(_probe(), None, PROVIDERS, enable_fallback=False)
        session.run(None, {"x": np.ones((1, 1, 1, 1), np.float32)})
    except Exception as error:  # ONNX Runtime's errors share no base class
        return " ".join(str(error).split())[-300:]
    return "" if CUDA in session.get_providers() else "its driver or libraries did not load"


class SteadySessions:
    """Stands in for one session: it pads batches, and keeps a session for each input shape."""

    def __init__(self, make: Callable[[], onnxruntime.InferenceSession]) -> None:
        self._make = make
        self._first = make()
        self._by_shape: dict[Shapes, onnxruntime.InferenceSession] = {}  # the last used is last
        self._lock = threading.Lock()
        shape = self._first.get_inputs()[0].shape
        self._batched = len(shape) == 4 and not isinstance(shape[0], int)

    def get_providers(self) -> list[str]:
        return self._first.get_providers()

    def get_inputs(self) -> list[onnxruntime.NodeArg]:
        return self._first.get_inputs()

    def run(self, outputs: Sequence[str] | None, inputs: Mapping[str, Array]) -> list[Array]:
        if not self._batched:
            return self._session_for(inputs).run(outputs, inputs)
        count = len(next(iter(inputs.values())))
        padded = {name: _padded(values) for name, values in inputs.items()}
        return [result[:count] for result in self._session_for(padded).run(outputs, padded)]

    def _session_for(self, inputs: Mapping[str, Array]) -> onnxruntime.InferenceSession:
        shapes = tuple(inputs[name].shape for name in sorted(inputs))
        with self._lock:
            if shapes in self._by_shape:
                session = self._by_shape.pop(shapes)
            elif len(self._by_shape) == MAX_SESSIONS:  # planning again costs less than a new one
                session = self._by_shape.pop(next(iter(self._by_shape)))
            else:
                session = self._make() if self._by_shape else self._first
            self._by_shape[shapes] = session
        return session


def _padded(batch: Array) -> Array:
    missing = next((n - len(batch) for n in BATCH_SIZES if n >= len(batch)), None)
    if missing is None:
        missing = -len(batch) % BATCH_SIZES[-1]
    if not missing:
        return batch
    return np.concatenate([batch, np.zeros((missing, *batch.shape[1:]), batch.dtype)])


def _probe() -> bytes:
    """One convolution, since cuDNN is loaded only when one runs."""
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1] * 4) for name in "xy")
    weight = numpy_helper.from_array(np.ones((1, 1, 1, 1), np.float32), "w")
    graph = helper.make_graph([helper.make_node("Conv", "xw", "y")], "probe", [x], [y], [weight])
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
