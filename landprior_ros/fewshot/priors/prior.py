"""What a source category leaves behind for later ones. It is learned once, and saved."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.fewshot.weights import Weights
from landprior_ros.files import read_bytes
from landprior_ros.model import archive

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Prior:
    category: str
    fingerprint: str  # of the features that it was learned on
    sources: tuple[Weights, ...]  # bootstrapped models, which every Σ is computed from
    mean: Weights  # the best detector of the source; its scores are on the SVM's scale
    shape: Array  # triangle × corner × (forward, left, up): the surface that relates views

    def to_bytes(self) -> bytes:
        arrays = {
            k: v for i, w in enumerate(self.sources) for k, v in w.arrays(f"source{i}").items()
        }
        return archive.pack(
            {
                "format_version": FORMAT_VERSION,
                "category": self.category,
                "fingerprint": self.fingerprint,
            }
            | {"sources": len(self.sources), "shape": self.shape.astype(np.float32)}
            | self.mean.arrays("mean")
            | arrays
        )

    @classmethod
    def from_bytes(cls, data: bytes, origin: str) -> "Prior":
        with archive.unpacked(data, f"{origin}: not a landprior prior, or a damaged one") as arrays:
            if arrays["format_version"] > FORMAT_VERSION:
                raise InputError(f"{origin}: the prior's format is newer; upgrade landprior_ros")
            return cls(
                str(arrays["category"]),
                str(arrays["fingerprint"]),
                tuple(Weights.from_arrays(arrays, f"source{i}") for i in range(arrays["sources"])),
                Weights.from_arrays(arrays, "mean"),
                arrays["shape"],
            )


def read_prior(path: Path) -> Prior:
    return Prior.from_bytes(read_bytes(path, archive.MAX_UNPACKED_BYTES), str(path))
