"""What a source category leaves behind for later ones. It is learned once, and saved."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.fewshot.weights import Weights
from landprior_ros.files import read_bytes
from landprior_ros.model import archive

FORMAT_VERSION = 2
CROPS = "crops."
EXAMPLE_STEPS = 127  # an example is stored in bytes


@dataclass(frozen=True, eq=False)
class Prior:
    category: str
    fingerprint: str  # of the features that it was learned on
    sources: tuple[Weights, ...]  # bootstrapped models, which every Σ is computed from
    mean: Weights  # the best detector of the source; its scores are on the SVM's scale
    shape: Array  # triangle × corner × (forward, left, up): the surface that relates views
    crops: "Prior | None" = None  # the same on general crop features
    # There, the windows of some of the source's objects: negatives that few photos would lack.
    examples: Array | None = None

    def to_bytes(self) -> bytes:
        arrays = {
            "format_version": FORMAT_VERSION,
            "category": self.category,
            "fingerprint": self.fingerprint,
            "shape": self.shape.astype(np.float32),
        } | self._arrays("")
        if self.crops and self.crops.examples is not None:
            arrays |= {k: _halved(v) for k, v in self.crops._arrays(CROPS).items()}
            steps = np.abs(self.crops.examples).max(axis=0).clip(1e-6) / EXAMPLE_STEPS
            arrays[f"{CROPS}examples"] = (self.crops.examples / steps).round().astype(np.int8)
            arrays[f"{CROPS}steps"] = steps
        return archive.pack(arrays)

    @classmethod
    def from_bytes(cls, data: bytes, origin: str) -> "Prior":
        with archive.unpacked(data, f"{origin}: not a landprior prior, or a damaged one") as arrays:
            if arrays["format_version"] > FORMAT_VERSION:
                raise InputError(f"{origin}: the prior's format is newer; upgrade landprior_ros")
            if f"{CROPS}sources" not in arrays:
                return cls._from_arrays(arrays, "")
            whole = {
                k: v.astype(np.float32) if v.dtype == np.float16 else v for k, v in arrays.items()
            }
            examples = arrays[f"{CROPS}examples"] * arrays[f"{CROPS}steps"]
            crops = replace(cls._from_arrays(whole, CROPS), examples=examples)
            return replace(cls._from_arrays(arrays, ""), crops=crops)

    def _arrays(self, prefix: str) -> dict[str, Any]:
        named = {f"source{i}": w for i, w in enumerate(self.sources)} | {"mean": self.mean}
        arrays = {k: v for name, w in named.items() for k, v in w.arrays(prefix + name).items()}
        return {f"{prefix}sources": len(self.sources), **arrays}

    @classmethod
    def _from_arrays(cls, arrays: dict[str, Array], prefix: str) -> "Prior":
        count = arrays[f"{prefix}sources"]
        return cls(
            str(arrays["category"]),
            str(arrays["fingerprint"]),
            tuple(Weights.from_arrays(arrays, f"{prefix}source{i}") for i in range(count)),
            Weights.from_arrays(arrays, f"{prefix}mean"),
            arrays["shape"],
        )


def _halved(value: Any) -> Array:
    array = np.asarray(value)
    return array.astype(np.float16) if array.dtype.kind == "f" else array


def read_prior(path: Path) -> Prior:
    return Prior.from_bytes(read_bytes(path, archive.MAX_UNPACKED_BYTES), str(path))
