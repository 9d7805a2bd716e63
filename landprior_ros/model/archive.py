"""Named arrays as NumPy's .npz, which holds no pickle."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError

MAX_UNPACKED_BYTES = 1 << 30


def pack(arrays: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


@contextmanager
def unpacked(data: bytes, failure: str) -> Iterator[dict[str, Array]]:
    """A damaged archive, or an array that the block misses, raises `failure` as an InputError."""
    try:
        if (
            sum(m.file_size for m in zipfile.ZipFile(io.BytesIO(data)).infolist())
            > MAX_UNPACKED_BYTES
        ):
            raise InputError(f"{failure}: it unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB")
        yield dict(np.load(io.BytesIO(data), allow_pickle=False))
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, EOFError, OSError) as error:
        raise InputError(failure) from error
