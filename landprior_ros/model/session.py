"""Finding a model file and opening it in ONNX Runtime."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.cores import usable_cores
from landprior_ros.errors import InputError, missing_extra
from landprior_ros.files import read_bytes
from landprior_ros.model.card import Card, DetectorCard, card_from
from landprior_ros.model.float_twin import float_twin
from landprior_ros.model.stages import FIRST_STAGE, TAUGHT_STAGE, parse_model, stage_of, stages

try:
    import onnxruntime

    from landprior_ros.model import cuda
except ModuleNotFoundError as error:
    raise missing_extra("running a model", "cpu") from error

log = logging.getLogger(__name__)

SHIPPED = Path(__file__).parents[1] / "models"
MAX_MODEL_BYTES = 1 << 30
DEFAULT_THREADS = 4  # at most; the network is too small to gain from more
MAX_THREADS = 256
SPIN_MICROSECONDS = 50  # a thread that spins for longer loses its turn on a core that it shares
DEVICES = ("auto", "cpu", "cuda")

Session: TypeAlias = onnxruntime.InferenceSession | cuda.SteadySessions
Wanted = TypeVar("Wanted", bound=Card)


@dataclass(frozen=True)
class OpenModel:
    origin: str  # for messages
    card: Card
    sessions: dict[str, Session]  # one for each stage

    @property
    def provider(self) -> str:
        return self.sessions[FIRST_STAGE].get_providers()[0]

    def card_as(self, kind: type[Wanted]) -> Wanted:
        if not isinstance(self.card, kind):
            wanted = kind.model_fields["kind"].default
            raise InputError(
                f"{self.origin} is a {self.card.kind} model; this needs a {wanted} one"
            )
        return self.card

    def run(self, outputs: Sequence[str], **inputs: Array) -> list[Array]:
        try:
            results = self.sessions[stage_of(outputs[0])].run(outputs, inputs)
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise InputError(f"{self.origin}: the model cannot run: {_gist(error)}") from error
        if not (
            results[0].shape[-2] == self._rows(stage_of(outputs[0]))
            and all(np.isfinite(result).all() for result in results)
        ):
            raise InputError(f"{self.origin}: the model is damaged: its output makes no sense")
        return results

    def _rows(self, stage: str) -> int:
        """How many categories or banks a stage answers for."""
        card = self.card
        if not isinstance(card, DetectorCard):
            return len(card.categories)
        if stage == FIRST_STAGE:
            return len(card.banks) + card.proposes_any_object
        return len(card.crops.categories if card.crops and stage != TAUGHT_STAGE else card.on_crops)


def find_model(model: str | Path) -> Path:
    """The shipped model of that name, or else the file."""
    shipped = {path.stem: path for path in SHIPPED.glob("*.onnx")}
    # Unlike Path's, these do not raise on `~nobody`, a name too long, or a forbidden folder.
    path = shipped.get(str(model).casefold()) or Path(os.path.expanduser(model))  # noqa: PTH111
    if not os.path.isfile(path):  # noqa: PTH113
        raise InputError(
            f"{model}: no such model file; the shipped models are: {', '.join(shipped)}"
        )
    return path


def open_model(model: str | Path, threads: int | None = None, device: str = "auto") -> OpenModel:
    path = find_model(model)
    return open_bytes(read_bytes(path, MAX_MODEL_BYTES), str(path), threads, device)


def open_bytes(
    data: bytes, origin: str, threads: int | None = None, device: str = "auto"
) -> OpenModel:
    model = parse_model(data, origin)
    card = card_from({entry.key: entry.value for entry in model.metadata_props}, origin)
    sessions = {
        name: open_session(stage.SerializeToString(), origin, threads, device)
        for name, stage in stages(model).items()
        if name != TAUGHT_STAGE or (isinstance(card, DetectorCard) and card.on_crops)
    }
    return OpenModel(origin, card, sessions)


def open_session(data: bytes, origin: str, threads: int | None, device: str = "cpu") -> Session:
    options = _options(threads)
    on_gpu = _runs_on_gpu(device)
    try:
        if not on_gpu:
            return onnxruntime.InferenceSession(data, options, [cuda.CPU], enable_fallback=False)
        options.intra_op_num_threads = 1  # the CPU computes little more than shapes
        arguments = (float_twin(data), options, cuda.PROVIDERS)
        return cuda.SteadySessions(
            lambda: onnxruntime.InferenceSession(*arguments, enable_fallback=False)
        )
    except Exception as error:  # as above
        raise InputError(f"{origin}: cannot be loaded as an ONNX model: {_gist(error)}") from error


def wants_gpu(device: str) -> bool:
    """Without starting CUDA, which may be for other machines to do."""
    return cuda.cuda_is_installed() if device == "auto" else device != "cpu"


@cache  # so that each warning is given once
def _runs_on_gpu(device: str) -> bool:
    if device == "tensorrt":  # stored parameter files may hold it
        log.warning("device tensorrt is no longer offered, so cuda is used")
    elif device not in DEVICES:
        raise InputError(f"device is {device!r}; choose from {', '.join(DEVICES)}")
    if not wants_gpu(device):
        return False
    if (failure := cuda.cuda_failure()) and device != "auto":
        raise InputError(f"device cuda did not start: {failure}")
    if failure:
        log.warning("running on the CPU, as CUDA did not start: %s", failure)
    return not failure


def _options(threads: int | None) -> onnxruntime.SessionOptions:
    if threads is not None and not 1 <= threads <= MAX_THREADS:
        raise InputError(f"threads is {threads}; give 1 to {MAX_THREADS}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or min(DEFAULT_THREADS, usable_cores())
    options.add_session_config_entry("session.force_spinning_stop", "1")  # idle between frames
    options.add_session_config_entry("session.intra_op.spin_duration_us", str(SPIN_MICROSECONDS))
    options.log_severity_level = 4  # errors are raised, so they need not be printed as well
    return options


def _gist(error: Exception) -> str:
    return " ".join(str(error).split(" : ")[-1].split())[:300]
