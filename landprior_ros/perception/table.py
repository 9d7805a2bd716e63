"""Parallel arrays with one row per thing: what detections and landmarks have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from landprior_ros.arrays import Array
from landprior_ros.perception.names import canonical

Self = TypeVar("Self", bound="Table")

NONE = -1  # in a column of indices or ids


def column(*shape: int, default: ArrayLike = np.nan) -> Any:
    """One entry of `shape` per row, typed like `default`, which fills in if none is given."""
    return field(default=None, metadata={"shape": shape, "default": np.asarray(default)})


@dataclass(frozen=True, eq=False)
class Table:
    category: Array

    def __post_init__(self) -> None:
        object.__setattr__(self, "category", np.asarray(self.category, dtype=str))
        for spec in fields(self)[1:]:
            shape = (len(self), *spec.metadata["shape"])
            default = spec.metadata["default"]
            given = getattr(self, spec.name)
            values = np.full(shape, default) if given is None else given
            object.__setattr__(self, spec.name, np.asarray(values, default.dtype).reshape(shape))

    def __len__(self) -> int:
        return len(self.category)

    def __getitem__(self: Self, rows: Any) -> Self:
        """The rows picked by an index, a slice, a mask or a list of indices."""
        picked = np.atleast_1d(np.arange(len(self))[rows])
        table = object.__new__(type(self))  # the columns are already what `__post_init__` makes
        vars(table).update({name: values[picked] for name, values in vars(self).items()})
        return table

    @classmethod
    def empty(cls: type[Self]) -> Self:
        return cls(np.array([], dtype=str))

    @classmethod
    def concatenate(cls: type[Self], parts: Sequence[Self]) -> Self:
        parts = parts or [cls.empty()]
        names = [spec.name for spec in fields(cls)]
        return cls(**{name: np.concatenate([getattr(p, name) for p in parts]) for name in names})

    def named(self, *names: str) -> Array:
        """Which rows are of one of these categories, in any letter case."""
        wanted = {canonical(name) for name in names}
        return np.array([canonical(name) in wanted for name in self.category], dtype=bool)
